package azure

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/doctor"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fleet"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/inspector"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/nodespec"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/refresher"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/resolver"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// ScaleSetPool is the node group of an AKS agent pool of type VirtualMachineScaleSets. It reads the pool's scale sets,
// of which there is usually one, and writes only to AKS.
type ScaleSetPool struct {
	agentPool
	// sets are as last listed, and never empty.
	sets atomic.Pointer[[]scaleSetReader]
}

const scaleSetPoolKind = "ScaleSetPool"

var kindScaleSetPool = kind{
	name: scaleSetPoolKind, listing: refresher.AsScaleSetPool,
	newGroup: func(g *nodeGroup, _ resolver.Candidate) kindGroup { return &ScaleSetPool{agentPool: agentPool{g}} },
	finder:   func(s search) resolver.Kind { return scaleSetPoolFinder{s} },
}

func (p *ScaleSetPool) update(found resolver.Candidate, from *snapshot) {
	var sets []scaleSetReader
	for _, set := range from.setsOfPool(p.config, p.key.Name) {
		sets = append(sets, scaleSetReader{p.services, set})
	}
	sameCapacity := func(a, b scaleSetReader) bool { return maps.Equal(a.counts.Capacity, b.counts.Capacity) }
	if before := p.sets.Swap(&sets); before != nil && !slices.EqualFunc(*before, sets, sameCapacity) {
		p.state.Missed() // AKS's count may hide the change, such as an eviction.
	}
	p.nodeGroup.update(found, from)
}

func (p *ScaleSetPool) listedCounts(from *snapshot) scaling.Reading {
	var sets []scaling.Reading
	for _, set := range *p.sets.Load() {
		sets = append(sets, set.counts)
	}
	return withScaleSets(from.agentPools[p.key.Name].counts, sets)
}

// withScaleSets completes the reading of a pool. AKS's count may be the one that it was last given, and a set's capacity
// may lag behind the pool's ETag. The higher one stands, since only a count that is too low destroys machines.
func withScaleSets(pool scaling.Reading, sets []scaling.Reading) scaling.Reading {
	capacity := 0
	for _, set := range sets {
		capacity += set.Capacity[onlySlot]
		pool.Busy, pool.Evicts = pool.Busy || set.Busy, pool.Evicts || set.Evicts
		if set.At.Order < pool.At.Order {
			pool.At = set.At
		}
	}
	pool.Capacity, pool.SetCapacity = map[string]int{onlySlot: max(capacity, pool.Capacity[onlySlot])}, map[string]int{onlySlot: capacity}
	return pool
}

// backend has writes that do not overlap, as AKS runs one operation at a time on a pool.
func (p *ScaleSetPool) backend() fleet.Backend {
	return fleet.Backend{
		CouldOwn: p.couldOwn, ReadCounts: p.readCounts, ReadMachines: p.readMachines, ReadSummary: p.readSummary, Delete: p.delete,
	}
}

func (p *ScaleSetPool) couldOwn(vm armid.VM) bool {
	return slices.ContainsFunc(*p.sets.Load(), func(set scaleSetReader) bool { return set.couldOwn(vm) })
}

// readSets reads each of the pool's sets. One that has gone is passed over, unless all have.
func readSets[T any](ctx context.Context, p *ScaleSetPool, read func(scaleSetReader, context.Context) (T, error)) (all []T, _ error) {
	var gone error
	for _, set := range *p.sets.Load() {
		switch got, err := read(set, ctx); {
		case armerr.Is(err, armerr.NotFound):
			gone = err
		case err != nil:
			return nil, err
		default:
			all = append(all, got)
		}
	}
	if len(all) == 0 {
		return nil, gone
	}
	return all, nil
}

func (p *ScaleSetPool) readCounts(ctx context.Context) (scaling.Reading, fleet.GrowFunc, error) {
	pool, err := p.get(ctx)
	if err != nil {
		return scaling.Reading{}, nil, err
	}
	counts, ok := agentPoolCounts(pool)
	if !ok {
		return scaling.Reading{}, nil, armerr.New(armerr.Unanswered, "NoCountInReply", "AKS described the pool without its count")
	}
	sets, err := readSets(ctx, p, scaleSetReader.readCounts)
	// A pool of this type is sent whole: what a PUT leaves out, such as its taints, may be cleared.
	return withScaleSets(counts, sets), func(ctx context.Context, growth scaling.Growth, _ func() error) (fleet.Operation, error) {
		pool.Count = new(int32(growth.Counts[onlySlot]))
		return p.putWhole(ctx, pool)
	}, err
}

func (p *ScaleSetPool) readMachines(ctx context.Context, _ scaling.Reading) ([]scaling.Machine, error) {
	lists, err := readSets(ctx, p, scaleSetReader.readUniform)
	return slices.Concat(lists...), err
}

func (p *ScaleSetPool) readSummary(ctx context.Context) (total scaling.Summary, _ error) {
	summaries, err := readSets(ctx, p, scaleSetReader.readSummary)
	for _, summary := range summaries {
		total.Machines += summary.Machines
		if summary.FailedAt.After(total.FailedAt) {
			total.FailedAt = summary.FailedAt
		}
	}
	return total, err
}

// delete asks AKS what it calls the machines. If AKS lists no name for one, its computer name is used.
func (p *ScaleSetPool) delete(ctx context.Context, machines []scaling.Machine, recheck func() error) (fleet.Operation, error) {
	listed := map[string]string{}
	err := p.client.eachPoolMachine(ctx, p.config.ClusterResourceGroup, p.config.ClusterName, p.key.Name, func(m *armcontainerservice.Machine) {
		if id, ok := armid.FromResourceID(armval.Of(armval.Of(m.Properties).ResourceID)); ok {
			listed[id.Key()] = armval.Of(m.Name)
		}
	})
	if err != nil {
		p.log.V(1).Info("Cannot list the pool's machines; going by their computer names", "group", p.id, "cause", err.Error())
	}
	names := make([]*string, len(machines))
	for i, m := range machines {
		names[i] = new(cmp.Or(listed[m.ID.Key()], m.HostName))
	}
	if err := recheck(); err != nil {
		return nil, err
	}
	return p.deleteMachines(ctx, names)
}

func (p *ScaleSetPool) describe(group *inspector.Group) {
	sets := *p.sets.Load()
	group.ScaleSet = &inspector.ScaleSet{ID: sets[0].resourceID(), ThroughAKS: true}
	group.Needs = func(scopes doctor.Scopes) []doctor.Need {
		id := scopes.ScaleSet(sets[0].source.Name)
		names := doctor.Need{Action: doctor.AgentPools + "/machines/read", Scope: scopes.Cluster, Purpose: "ask AKS for its machines' names", Optional: true}
		needs := slices.Concat(scopes.ReadScaleSet(id), scopes.AgentPoolNeeds(), []doctor.Need{names})
		if p.config.VacantCapacity == reclaimVacancies {
			needs = append(needs, scopes.VacancyNeed(id))
		}
		return needs
	}
}

// scaleSetPoolFinder answers for a plain name, if an agent pool of scale sets has it. Auto-discovery finds the sets.
type scaleSetPoolFinder struct{ search }

func (f scaleSetPoolFinder) Find(spec nodespec.Spec) (resolver.Candidate, bool) {
	pool := f.agentPools[strings.ToLower(spec.Name)]
	if spec.Size != "" || spec.ResourceGroup != "" || pool == nil || !pool.ofScaleSets || !f.scaleSetsAnswered {
		return resolver.Candidate{}, false
	}
	sets := f.setsOfPool(f.config, pool.name)
	switch {
	case len(sets) == 0:
		return resolver.Unusable("resource group "+f.config.ResourceGroup+" shows no scale set of agent pool "+pool.name,
			"set resourceGroup to the cluster's node resource group, or wait until AKS has made the set"), true
	case pool.deallocates:
		return resolver.Unusable("agent pool "+pool.name+" has the scale-down mode Deallocate, with which its count leaves out machines",
			"set the mode to Delete, or name its scale set, "+sets[0].source.Name), true
	}
	found := resolver.Candidate{
		ID: pool.name, Name: pool.name, Slot: onlySlot, Source: sets[0].source.WithAgentPool(pool.source), Hold: pool.counts.Hold,
		Resource:     resolver.Key{Kind: scaleSetPoolKind, ResourceGroup: strings.ToLower(f.config.ResourceGroup), Name: pool.name},
		KeepsEvicted: sets[0].keepsEvicted,
	}
	for _, set := range sets {
		found.Covers = append(found.Covers, set.key())
	}
	return found, true
}

func (scaleSetPoolFinder) Candidates() []resolver.Candidate { return nil }

func (f scaleSetPoolFinder) Names() (names []string) {
	for name, pool := range f.agentPools {
		if pool.ofScaleSets {
			names = append(names, name)
		}
	}
	return names
}
