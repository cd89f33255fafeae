package azure

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/tasks"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/throttle"
)

const (
	// tick is how often the refresher looks for reads that are due. Every cache setting is in whole seconds.
	tick = time.Second
	// idleAfter is how long the refresher outlasts CA's last Refresh. It is above the longest usual --scan-interval.
	idleAfter = 90 * time.Second
	// maxParallelReads loads 100 scale sets in a few round trips, without holding all their replies at once.
	maxParallelReads = 32
	// readTimeout bounds one read, with its pages, its retries and its wait for the request budget.
	readTimeout = 3 * time.Minute
	// A failed read is tried again after minReadRetry, doubling to maxReadRetry, unless Azure names a time.
	minReadRetry = 2 * time.Second
	maxReadRetry = 30 * time.Second
)

// refresher does all background reading. It starts with the first call and stops when CA stops calling Refresh.
// azure_schedule.go says what is due; azure_inventory.go, who waits for it.
type refresher struct {
	manager *AzureManager
	wake    chan struct{}
	// Routine reads and those of a changing resource have a bound each, so that the second never queue behind the first.
	routine, urgent *semaphore.Weighted
	// hadInventory is set for good by the first usable inventory.
	hadInventory atomic.Bool

	mu      sync.Mutex
	running bool
	idleAt  time.Time
	round   *round
	// scaleSetLists are in the order of resourceGroups.
	resourceGroups    []string
	scaleSetLists     []job
	poolList, vmsList job
	spotChecked       time.Time
	marketReads       map[marketRead]bool
	lastFailure       error
	// knownEmpty is when Azure was last known to have none of the groups.
	knownEmpty time.Time
}

// job is one recurring read. Its fields are guarded by the refresher's mutex.
type job struct {
	running bool
	// started is when the last successful run started.
	started time.Time
	// round is the last round in which it has run.
	round *round

	failure *armerr.Error
	retryAt time.Time
	delay   time.Duration
}

func newRefresher(m *AzureManager, resourceGroups []string) *refresher {
	return &refresher{
		manager:        m,
		wake:           make(chan struct{}, 1),
		routine:        semaphore.NewWeighted(maxParallelReads),
		urgent:         semaphore.NewWeighted(maxParallelReads),
		resourceGroups: resourceGroups,
		scaleSetLists:  make([]job, len(resourceGroups)),
		marketReads:    map[marketRead]bool{},
	}
}

// keepAwake starts the refresher, or puts off its going idle. It returns the round that began with its start.
func (r *refresher) keepAwake() *round {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idleAt = time.Now().Add(idleAfter)
	if !r.running {
		r.round = newRound()
		r.running = r.manager.fleet.Go(r.run)
	}
	r.poke()
	return r.round
}

func (r *refresher) awake() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running
}

// rest makes the refresher go idle now.
func (r *refresher) rest() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idleAt = time.Time{}
	r.poke()
}

func (r *refresher) poke() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *refresher) run(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for r.scan(ctx) {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-r.wake:
		}
	}
}

// scan starts the reads that are due, and reports whether the refresher is still wanted.
func (r *refresher) scan(ctx context.Context) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running = time.Now().Before(r.idleAt); r.running {
		_ = tasks.Contain(ctx, func() error { // Contain has logged it, and the next scan may do better.
			r.startDueReads()
			return nil
		})
	}
	r.round.review(r.running, r.manager.directory.current())
	return r.running
}

// ready reports whether the job may start: it is not running, and not waiting after a failure.
func (j *job) ready() bool { return !j.running && !time.Now().Before(j.retryAt) }

// start runs a job that is ready, within a bound if there is one. The subject names it in logs.
func (r *refresher) start(j *job, subject string, bound *semaphore.Weighted, read func(context.Context) error) {
	if !j.ready() {
		return
	}
	round, first := r.round, j.round != r.round
	j.running, j.round = true, round
	if first {
		round.pending++
	}
	r.manager.fleet.Go(func(ctx context.Context) {
		if bound != nil {
			if bound.Acquire(ctx, 1) != nil {
				return
			}
			defer bound.Release(1)
		}
		started := time.Now()
		err := readInBackground(ctx, read)
		if ctx.Err() != nil {
			return
		}

		r.mu.Lock()
		defer r.mu.Unlock()
		r.finish(klog.FromContext(ctx), j, subject, started, armerr.Of(err))
		// A list may bring new work; a single resource's read can only end the round.
		if first && round.finishOne() || bound == nil {
			r.poke()
		}
	})
}

func readInBackground(ctx context.Context, read func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(throttle.Background(ctx), readTimeout)
	defer cancel()
	return tasks.Contain(ctx, func() error { return read(ctx) })
}

// finish records a job's result, and logs it if it differs from the last.
func (r *refresher) finish(log klog.Logger, j *job, subject string, started time.Time, failure *armerr.Error) {
	previous := j.failure
	j.running, j.failure = false, failure
	if failure == nil {
		j.started, j.delay = started, 0
		if previous != nil {
			log.Info("Reading from Azure works again", "subject", subject)
		}
		return
	}
	j.delay = min(max(2*j.delay, minReadRetry), maxReadRetry)
	if j.retryAt = time.Now().Add(j.delay); failure.RetryAt.After(j.retryAt) {
		j.retryAt = failure.RetryAt
	}
	r.lastFailure = readError{subject, failure}
	if previous == nil || previous.Class != failure.Class {
		log.Error(failure, "Cannot read from Azure; keeping the last good state and trying again", "subject", subject)
	}
}

// readError is a failed background read.
type readError struct {
	subject string
	cause   *armerr.Error
}

func (e readError) Error() string { return "reading " + e.subject + ": " + e.cause.Error() }
func (e readError) Unwrap() error { return e.cause }
