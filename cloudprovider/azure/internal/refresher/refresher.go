// Package refresher does all background reading. It starts with the first call, and stops when CA stops calling Refresh.
//
// schedule.go says what is due, job.go runs it, and inventory.go says who waits for it.
package refresher

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/tasks"
)

const (
	// tick is how often the refresher looks for reads that are due. Every cache setting is in whole seconds.
	tick = time.Second
	// IdleAfter is how long the refresher outlasts CA's last Refresh. It is above the longest usual --scan-interval.
	IdleAfter = 90 * time.Second
)

// Source makes the reads that serve many resources, and knows which resources there are.
type Source interface {
	// Resources are those with a node group. A list may change them.
	Resources() []*Resource
	// ListScaleSets and ListAgentPools also bring the counts of what they list.
	ListScaleSets(ctx context.Context, resourceGroup string) error
	ListAgentPools(ctx context.Context) error
	// ListPoolVMs brings the machines of every resource that is no scale set. With checkSpot it also sees to a
	// read of whether spot VMs are running.
	ListPoolVMs(ctx context.Context, checkSpot bool) error
	// DueLoads are other reads, which keep their own schedules. No call waits for them here.
	DueLoads() []func(context.Context)
}

// Settings say what to list, and how often.
type Settings struct {
	// ResourceGroups have the scale sets. The first also has the VMs of the pools.
	ResourceGroups []string
	// Cluster has the agent pools, and is empty if there are none to list. NeedsAgentPools means that some group can
	// only be one of them.
	Cluster         string
	NeedsAgentPools bool

	// ListPeriod is for the lists, and SpotPeriod for whatever shows an eviction.
	ListPeriod, SpotPeriod time.Duration
	// MachinesPeriod is for an idle scale set's machines. Up to MachinesJitter comes off it, to spread the calls.
	MachinesPeriod, MachinesJitter time.Duration

	// WhileAwake, if set, is other background work. Its context ends when the refresher goes idle.
	WhileAwake func(context.Context)
}

// Refresher is safe for concurrent use.
type Refresher struct {
	settings Settings
	source   Source
	tasks    *tasks.Group
	wake     chan struct{}
	// Routine reads and those of a changing resource have a bound each, so that the second never queue behind the first.
	routine, urgent *bound
	// hadInventory is set for good by the first usable inventory.
	hadInventory atomic.Bool
	// round is replaced under the mutex, at each start.
	round atomic.Pointer[round]

	mu      sync.Mutex
	running bool
	idleAt  time.Time
	// scaleSetLists are in the order of the settings' resource groups.
	scaleSetLists     []job
	poolList, vmsList job
	spotChecked       time.Time
	lastFailure       error
	// knownEmpty is when Azure was last known to have none of the groups.
	knownEmpty time.Time
}

// New returns a Refresher that is idle, and whose goroutines will belong to the group.
func New(group *tasks.Group, source Source, settings Settings) *Refresher {
	r := &Refresher{
		settings: settings, source: source, tasks: group, wake: make(chan struct{}, 1),
		routine: newBound(), urgent: newBound(),
		poolList: job{subject: "the agent pools of " + settings.Cluster},
		vmsList:  job{subject: "the VMs of " + settings.ResourceGroups[0]},
	}
	for _, name := range settings.ResourceGroups {
		r.scaleSetLists = append(r.scaleSetLists, job{subject: "the scale sets of " + name})
	}
	return r
}

// KeepAwake starts the refresher, or puts off its going idle. It triggers no scan, as that would delay the reply to CA.
func (r *Refresher) KeepAwake() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idleAt = time.Now().Add(IdleAfter)
	if !r.running {
		r.round.Store(newRound())
		r.running = r.tasks.Go(r.run)
	}
}

// Awake reports whether the refresher is reading.
func (r *Refresher) Awake() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running
}

// Rest makes the refresher go idle now.
func (r *Refresher) Rest() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idleAt = time.Time{}
	r.poke()
}

func (r *Refresher) poke() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *Refresher) run(ctx context.Context) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	if work := r.settings.WhileAwake; work != nil {
		awake, rest := context.WithCancel(ctx)
		defer rest()
		r.tasks.Go(func(context.Context) { work(awake) })
	}
	for r.Scan(ctx) {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-r.wake:
		}
	}
}

// Scan starts the reads that are due, and reports whether the refresher is still wanted. It is called at every tick.
func (r *Refresher) Scan(ctx context.Context) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running = time.Now().Before(r.idleAt); r.running {
		_ = tasks.Contain(ctx, func() error { // Contain has logged it, and the next scan may do better.
			r.startDueReads()
			return nil
		})
	}
	r.reviewRound()
	return r.running
}
