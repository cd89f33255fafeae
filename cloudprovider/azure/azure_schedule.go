package azure

import (
	"context"
	"strings"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fleet"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

const (
	// maxSingleReads is how many spot sets are read one by one. For more, one list call serves them all.
	maxSingleReads = 5
	// evictionListGap spaces the lists that look for deallocated spot VMs, over all sets together.
	// It keeps them to a third of the 360 a minute that Azure allows a subscription.
	evictionListGap = 500 * time.Millisecond
)

// due allows half a tick, or a period of n ticks would always take n+1.
func due(last time.Time, period time.Duration) bool { return time.Since(last) >= period-tick/2 }

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// startDueReads is the refresher's schedule.
func (r *refresher) startDueReads() {
	view := r.manager.directory.current()
	byResourceGroup := map[string][]*resource{}
	var pools []*resource
	keepingEvicted := 0
	for _, res := range view.resources {
		if res.key.kind != scaleSetKind {
			pools = append(pools, res)
			continue
		}
		byResourceGroup[res.key.resourceGroup] = append(byResourceGroup[res.key.resourceGroup], res)
		if res.keepsEvicted.Load() {
			keepingEvicted++
		}
	}
	evictionPeriod := max(r.manager.config.GetVMSSSizeRefreshPeriod, time.Duration(keepingEvicted)*evictionListGap)
	for i, name := range r.resourceGroups {
		r.readScaleSets(&r.scaleSetLists[i], name, byResourceGroup[strings.ToLower(name)], evictionPeriod)
	}
	r.readPools(pools)
	r.readMarket(view)
}

// readScaleSets schedules the reads of one resource group.
func (r *refresher) readScaleSets(list *job, resourceGroup string, scaleSets []*resource, evictionPeriod time.Duration) {
	m := r.manager
	needs := make([]scaling.Need, len(scaleSets))
	spotDue := make([]bool, len(scaleSets))
	spotsDue := 0
	for i, set := range scaleSets {
		needs[i] = set.state.Tick()
		if set.spot.Load() && due(latest(list.started, set.countsAsked), m.config.GetVMSSSizeRefreshPeriod) {
			spotDue[i] = true
			spotsDue++
		}
	}
	listDue := spotsDue > maxSingleReads || due(list.started, m.config.VMSSCacheTTL)
	if listDue {
		r.startList(list, "the scale sets of "+resourceGroup, func(ctx context.Context) (listedCounts, error) {
			return m.cache.listScaleSets(ctx, resourceGroup)
		})
	}

	for i, set := range scaleSets {
		need := needs[i]
		// A list that is failing serves nobody, so a few spot sets go on being read one by one.
		servedByList := spotsDue > maxSingleReads || listDue && list.failure == nil
		need.Counts = need.Counts || spotDue[i] && !servedByList || need.CountsRead.IsZero() && !list.running
		period := max(m.config.VMSSVMsCacheTTL-set.jitter, tick)
		if set.keepsEvicted.Load() {
			period = min(period, evictionPeriod)
		}
		r.readResource(set, need, due(need.MachinesRead, period))
	}
}

// readResource reads the counts before the machines, so that the second read explains any change in the first.
func (r *refresher) readResource(res *resource, need scaling.Need, machinesDue bool) {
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
	r.start(&res.reading, res.key.name, bound, func(ctx context.Context) error {
		var countsErr error
		if need.Counts {
			countsErr = res.state.ReadCounts(ctx)
		}
		// A changed count has just made the machines due. A pool's are left to the shared list.
		if res.key.kind == scaleSetKind && (machinesDue || res.state.Tick().Machines) {
			if err := res.state.ReadMachines(ctx); err != nil {
				return err
			}
		}
		return countsErr
	})
}

// readPools schedules the list of agent pools, and the one list of VMs that serves every pool.
func (r *refresher) readPools(pools []*resource) {
	m := r.manager
	period := m.config.VMSSCacheTTL
	vmsDue := false
	for _, pool := range pools {
		need := pool.state.Tick()
		ownPeriod := m.config.VMSSCacheTTL
		if pool.spot.Load() {
			ownPeriod = min(ownPeriod, m.config.GetVMSSSizeRefreshPeriod)
		}
		period = min(period, ownPeriod)
		// A list that the pool did not believe counts too. The pool asks for the next.
		vmsDue = vmsDue || need.Machines || need.MachinesRead.IsZero() || due(latest(need.MachinesRead, r.vmsList.started), ownPeriod)
		uncounted := need.CountsRead.IsZero() && pool.key.kind == vmsPoolKind && !r.poolList.running
		r.readResource(pool, scaling.Need{Counts: need.Counts || uncounted}, false)
	}
	if m.client.agentPools != nil && due(r.poolList.started, period) {
		r.startList(&r.poolList, "the agent pools of "+m.config.ClusterName, m.cache.listAgentPools)
	}
	if vmsDue && r.vmsList.ready() {
		checkSpot := due(r.spotChecked, m.config.VMSSVMsCacheTTL)
		if checkSpot {
			r.spotChecked = time.Now()
		}
		r.start(&r.vmsList, "the VMs of "+m.config.ResourceGroup, nil, func(ctx context.Context) error {
			return m.readPoolMachines(ctx, pools, checkSpot)
		})
	}
}

func (m *AzureManager) readPoolMachines(ctx context.Context, pools []*resource, checkSpot bool) error {
	at, region := fleet.Now(), m.cache.snapshot.Load().vmRegion
	vms, err := m.cache.listPoolVMs(ctx, checkSpot)
	if err != nil {
		return err
	}
	if m.cache.snapshot.Load().vmRegion != region {
		m.directory.rebuild(at, nil)
	}
	for _, pool := range pools {
		if backend, ok := pool.backend.(poolBackend); ok {
			pool.state.ObserveMachines(at, backend.pick(vms))
		}
	}
	return nil
}

// startList runs a list that can change which groups there are.
func (r *refresher) startList(j *job, subject string, list func(context.Context) (listedCounts, error)) {
	r.start(j, subject, nil, func(ctx context.Context) error {
		at := fleet.Now()
		counts, err := list(ctx)
		r.manager.directory.rebuild(at, counts)
		return err
	})
}

// readMarket loads sizes, quota and prices. Each keeps its own schedule, and nobody's first use waits for them here.
func (r *refresher) readMarket(view *directoryView) {
	for read, load := range r.manager.market.due(view.regions) {
		if r.marketReads[read] {
			continue
		}
		r.marketReads[read] = true
		r.manager.fleet.Go(func(ctx context.Context) {
			_ = readInBackground(ctx, func(ctx context.Context) error { // The loaders log their own failures.
				load(ctx, read.region)
				return nil
			})
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.marketReads, read)
		})
	}
}
