package azure

import (
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// failureCauses are the classes whose counters start at zero, which an alert on an increase needs.
var failureCauses = []armerr.Class{
	armerr.Quota, armerr.Allocation, armerr.Overconstrained, armerr.Restricted, armerr.Exhausted,
	armerr.Denied, armerr.NotFound, armerr.Throttled, armerr.Busy, armerr.Changed, armerr.Preempted,
	armerr.Unanswered, armerr.Other,
}

// deleteFailureCauses are fewer, as a delete that may yet succeed is tried again.
var deleteFailureCauses = []armerr.Class{armerr.Denied, armerr.Other}

// startBuckets are in seconds. A VM takes a minute or a few, and CA gives up on it after 15.
var startBuckets = [...]float64{30, 45, 60, 90, 120, 180, 300, 600, 900}

// groupEvents counts what happens to one group. Prometheus's own counters would take 10 KB for each group.
type groupEvents struct {
	mu                       sync.Mutex
	failures, deleteFailures map[armerr.Class]int
	evictions                int
	arrivals                 uint64
	arrivalsWithin           [len(startBuckets)]uint64
	arrivalTime              time.Duration
}

func (e *groupEvents) observe(t scaling.Transition) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch t.Kind {
	case scaling.MachineArrived:
		e.arrivals, e.arrivalTime = e.arrivals+1, e.arrivalTime+t.Took
		for i, bound := range startBuckets {
			e.arrivalsWithin[i] += uint64(oneIf(t.Took.Seconds() <= bound))
		}
	case scaling.MachineEvicted:
		e.evictions += t.Machines
	case scaling.IncreaseFailed:
		e.failures[t.Cause.Class]++
	case scaling.DeleteFailed:
		cause := t.Cause.Class
		if !slices.Contains(deleteFailureCauses, cause) {
			cause = armerr.Other
		}
		e.deleteFailures[cause] += t.Machines
	default:
	}
}

// eventSeries describe what groupEvents counts.
type eventSeries struct{ failures, deleteFailures, evictions, arrivals *prometheus.Desc }

func (e *groupEvents) series(of eventSeries, group string) (all []prometheus.Metric) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, cause := range failureCauses {
		all = append(all, counter(of.failures, e.failures[cause], group, string(cause)))
	}
	for _, cause := range deleteFailureCauses {
		all = append(all, counter(of.deleteFailures, e.deleteFailures[cause], group, string(cause)))
	}
	buckets := map[float64]uint64{}
	for i, bound := range startBuckets {
		buckets[bound] = e.arrivalsWithin[i]
	}
	arrivals, err := prometheus.NewConstHistogram(of.arrivals, e.arrivals, e.arrivalTime.Seconds(), buckets, group)
	if err != nil {
		arrivals = prometheus.NewInvalidMetric(of.arrivals, err)
	}
	return append(all, counter(of.evictions, e.evictions, group), arrivals)
}
