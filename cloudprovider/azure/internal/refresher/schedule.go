package refresher

import (
	"context"
	"strings"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

const (
	// maxSingleReads is how many spot sets are read one by one. For more, one list call serves them all.
	maxSingleReads = 5
	// evictionListGap spaces the lists that look for deallocated spot VMs, over all sets together.
	// It keeps them to a third of the 360 a minute that Azure allows a subscription.
	evictionListGap = 500 * time.Millisecond
)

// singleReadCost weighs a pool of scale sets so that it always forces a list call.
var singleReadCost = map[Listing]int{AsScaleSet: 1, AsScaleSetPool: maxSingleReads + 1}

// due allows half a tick, or a period of n ticks would always take n+1.
func due(last time.Time, period time.Duration) bool { return time.Since(last) >= period-tick/2 }

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// startDueReads is the refresher's schedule.
func (r *Refresher) startDueReads() {
	byResourceGroup := map[string][]*Resource{}
	var pools []*Resource
	keepingEvicted, poolPeriod := 0, r.settings.ListPeriod
	for _, res := range r.source.Resources() {
		if res.listing != AsScaleSet && res.spot.Load() {
			poolPeriod = min(poolPeriod, r.settings.SpotPeriod)
		}
		if !res.listing.ownsMachines() {
			pools = append(pools, res)
			continue
		}
		byResourceGroup[res.resourceGroup] = append(byResourceGroup[res.resourceGroup], res)
		if res.keepsEvicted.Load() {
			keepingEvicted++
		}
	}
	evictionPeriod := max(r.settings.SpotPeriod, time.Duration(keepingEvicted)*evictionListGap)
	for i, name := range r.settings.ResourceGroups {
		r.readScaleSets(&r.scaleSetLists[i], name, byResourceGroup[strings.ToLower(name)], evictionPeriod)
	}
	r.readPools(pools, poolPeriod)
	for _, load := range r.source.DueLoads() {
		r.tasks.Go(func(ctx context.Context) {
			_ = readInBackground(ctx, func(ctx context.Context) error { load(ctx); return nil }) // A panic is logged.
		})
	}
}

// readScaleSets schedules the reads of one resource group.
func (r *Refresher) readScaleSets(list *job, resourceGroup string, scaleSets []*Resource, evictionPeriod time.Duration) {
	needs := make([]scaling.Need, len(scaleSets))
	spotDue := make([]bool, len(scaleSets))
	spotsDue := 0
	for i, set := range scaleSets {
		needs[i] = set.state.Tick()
		if set.spot.Load() && due(latest(list.started, set.countsAsked), r.settings.SpotPeriod) {
			spotDue[i] = set.listing == AsScaleSet
			spotsDue += singleReadCost[set.listing]
		}
	}
	listDue := spotsDue > maxSingleReads || due(list.started, r.settings.ListPeriod)
	if listDue {
		r.start(list, nil, func(ctx context.Context) error { return r.source.ListScaleSets(ctx, resourceGroup) })
	}

	for i, set := range scaleSets {
		need := needs[i]
		// A list that is failing serves nobody, so a few spot sets go on being read one by one.
		servedByList := spotsDue > maxSingleReads || listDue && list.failure == nil
		need.Counts = need.Counts || spotDue[i] && !servedByList || need.CountsRead.IsZero() && !list.running
		period := max(r.settings.MachinesPeriod-time.Duration(set.jitter*float64(r.settings.MachinesJitter)), tick)
		if set.keepsEvicted.Load() {
			period = min(period, evictionPeriod)
		}
		r.readResource(set, need, due(need.MachinesRead, period))
	}
}

// readResource reads the counts before the machines, so that the second read explains any change in the first.
func (r *Refresher) readResource(res *Resource, need scaling.Need, machinesDue bool) {
	if !need.Counts && !need.Machines && !machinesDue || !res.reading.ready() {
		return
	}
	bound := r.routine
	if need.Counts || need.Machines {
		bound = r.urgent
	}
	if need.Counts {
		res.countsAsked = time.Now()
	}
	r.start(&res.reading, bound, func(ctx context.Context) error {
		var countsErr error
		if need.Counts {
			countsErr = res.state.ReadCounts(ctx)
		}
		// A changed count has just made the machines due. A pool's are left to the shared list.
		if res.listing.ownsMachines() && (machinesDue || res.state.Tick().Machines) {
			if err := res.state.ReadMachines(ctx); err != nil {
				return err
			}
		}
		return countsErr
	})
}

// readPools schedules the list of agent pools, and the one list of VMs that serves every pool.
func (r *Refresher) readPools(pools []*Resource, period time.Duration) {
	vmsDue := false
	for _, pool := range pools {
		need := pool.state.Tick()
		ownPeriod := r.settings.ListPeriod
		if pool.spot.Load() {
			ownPeriod = min(ownPeriod, r.settings.SpotPeriod)
		}
		// An empty list that the pool distrusted still restarts the period: the pool asks for another through need.Machines.
		vmsDue = vmsDue || need.Machines || need.MachinesRead.IsZero() || due(latest(need.MachinesRead, r.vmsList.started), ownPeriod)
		uncounted := need.CountsRead.IsZero() && pool.listing == AsAgentPool && !r.poolList.running
		r.readResource(pool, scaling.Need{Counts: need.Counts || uncounted}, false)
	}
	if r.settings.Cluster != "" && due(r.poolList.started, period) {
		r.start(&r.poolList, nil, r.source.ListAgentPools)
	}
	if vmsDue && r.vmsList.ready() {
		checkSpot := due(r.spotChecked, r.settings.MachinesPeriod)
		if checkSpot {
			r.spotChecked = time.Now()
		}
		r.start(&r.vmsList, nil, func(ctx context.Context) error { return r.source.ListPoolVMs(ctx, checkSpot) })
	}
}
