package azure

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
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

// VMsPool is the node group of one VM size in an AKS agent pool of type VirtualMachines.
type VMsPool struct {
	agentPool
	// wantsWholePool remembers that AKS refused a partial pool. It allows one write a minute, so none may be wasted.
	wantsWholePool atomic.Bool
}

var kindVMsPool = kind{
	name: vmsPoolKind, listing: refresher.AsAgentPool,
	newGroup: func(g *nodeGroup, _ resolver.Candidate) kindGroup { return &VMsPool{agentPool: agentPool{g}} },
	finder:   func(s search) resolver.Kind { return vmsPoolFinder{s} },
}

// hostedSystemMode is the mode of pools that AKS grows only when asked by header. The SDK has no name for it.
const hostedSystemMode = "HostedSystem"

func (p *VMsPool) listedCounts(from *snapshot) scaling.Reading {
	return from.agentPools[p.key.Name].counts
}

// backend serves all the pool's sizes. Its writes do not overlap, as AKS runs one operation at a time on a pool.
func (p *VMsPool) backend() fleet.Backend {
	return fleet.Backend{CouldOwn: p.couldOwn, ReadCounts: p.readCounts, ReadMachines: p.readMachines, Delete: p.delete}
}

// couldOwn goes by the name that AKS gives, aks-{pool}-{digits}-vms{n}.
func (p *VMsPool) couldOwn(vm armid.VM) bool {
	return p.holds(p.config.ResourceGroup, vm) && strings.HasPrefix(strings.ToLower(vm.Name), "aks-"+p.key.Name+"-")
}

func (p *VMsPool) pick(vms poolVMs) []scaling.Machine {
	machines := vms[p.key.Name]
	for i := range machines {
		machines[i].Slot = sizeSlot(machines[i].Size)
	}
	return machines
}

func (p *VMsPool) readMachines(ctx context.Context, counts scaling.Reading) ([]scaling.Machine, error) {
	vms, err := p.cache.listPoolVMs(ctx, p.config.DeleteEvictedSpotVMs) // Deleting an evicted VM needs its fresh power state.
	running := 0
	for _, machines := range counts.Running {
		running += machines
	}
	// Without their power states, VMs that someone has stopped would keep the list from ever agreeing with the status.
	if err == nil && counts.Running != nil && !counts.Busy && running < len(vms[p.key.Name]) {
		p.cache.addViews(ctx, vms)
	}
	return p.pick(vms), err
}

func (p *VMsPool) readCounts(ctx context.Context) (scaling.Reading, fleet.GrowFunc, error) {
	pool, err := p.get(ctx)
	if err != nil {
		return scaling.Reading{}, nil, err
	}
	counts, ok := agentPoolCounts(pool)
	if !ok || !isVMsPool(pool) {
		return scaling.Reading{}, nil, armerr.New(armerr.Unanswered, "NoProfileInReply", "AKS described the pool without its sizes")
	}
	return counts, func(ctx context.Context, growth scaling.Growth, _ func() error) (fleet.Operation, error) {
		return p.grow(ctx, pool, growth)
	}, nil
}

// grow writes the whole scale profile, as AKS demands, on the condition that none of it has changed.
func (p *VMsPool) grow(ctx context.Context, read poolProperties, growth scaling.Growth) (fleet.Operation, error) {
	scale := scaleProfile(read)
	var manualSize string
	for _, manual := range scale.Manual {
		if slot := sizeSlot(armval.Of(armval.Of(manual).Size)); slot != "" {
			manual.Count = new(int32(growth.Counts[slot]))
			if slot == growth.Slot {
				manualSize = *manual.Size
			}
		}
	}
	if manualSize == "" {
		return p.growAutoscaled(ctx, read, growth)
	}

	least := poolProperties{Type: read.Type, VirtualMachinesProfile: read.VirtualMachinesProfile}
	switch armval.Of(read.Mode) {
	case armcontainerservice.AgentPoolModeSystem:
		least.Mode = read.Mode // Left out, it would be taken for User.
	case hostedSystemMode:
		ctx = withTargetCount(ctx, manualSize, growth.Counts[growth.Slot])
	default:
	}
	if !p.wantsWholePool.Load() {
		if operation, err := p.put(ctx, &least, read.ETag); !isBadRequest(err) {
			return operation, err
		}
	}
	// That AKS takes a partial pool is not documented. What is documented is to send back what was read.
	read.Count = nil
	operation, err := p.putWhole(ctx, read)
	p.wantsWholePool.Store(!isBadRequest(err))
	return operation, err
}

func isBadRequest(err error) bool {
	return armerr.Is(err, armerr.Other) && armerr.Of(err).Status == http.StatusBadRequest
}

// growAutoscaled grows a size that has bounds in place of a count. AKS takes the count from two headers.
func (p *VMsPool) growAutoscaled(ctx context.Context, read poolProperties, growth scaling.Growth) (fleet.Operation, error) {
	for _, profile := range scaleProfile(read).Autoscale {
		if size := armval.Of(armval.Of(profile).Size); sizeSlot(size) == growth.Slot {
			return p.put(withTargetCount(ctx, size, growth.Counts[growth.Slot]), nil, read.ETag)
		}
	}
	return nil, armerr.New(armerr.Other, "SizeNotInPool", "pool "+p.key.Name+" no longer has the size "+growth.Slot)
}

func withTargetCount(ctx context.Context, size string, count int) context.Context {
	header := http.Header{}
	header.Set("Target-Count", strconv.Itoa(count))
	header.Set("SKU", size)
	return policy.WithHTTPHeader(ctx, header)
}

func (p *VMsPool) delete(ctx context.Context, machines []scaling.Machine, _ func() error) (fleet.Operation, error) {
	return p.deleteMachines(ctx, machineNames(machines))
}

func (p *VMsPool) describe(group *inspector.Group) {
	group.Needs = func(scopes doctor.Scopes) []doctor.Need { return append(scopes.VMsPoolNeeds(), scopes.ReadPower()) }
}

// vmsPoolFinder answers for every name with a size, and for a plain name if a VMs pool has it.
type vmsPoolFinder struct{ search }

func (f vmsPoolFinder) Find(spec nodespec.Spec) (resolver.Candidate, bool) {
	name, size := strings.ToLower(spec.Name), spec.Size
	if size == "" && (spec.ResourceGroup != "" || !f.vmsPools.Has(name)) {
		return resolver.Candidate{}, false
	}
	// A group that is named by its pool alone keeps its size when the pool gains another.
	if g := f.managed(spec.ID); size == "" && g != nil && g.key.Kind == vmsPoolKind {
		size = g.source().Sizes[0]
	}
	return f.candidate(name, size), true
}

func (f vmsPoolFinder) Candidates() (all []resolver.Candidate) {
	for _, name := range slices.Sorted(maps.Keys(f.vmsPools)) {
		for _, size := range f.agentPools[name].sizes {
			all = append(all, f.candidate(name, size))
		}
	}
	return all
}

func (f vmsPoolFinder) Names() (names []string) {
	for _, found := range f.Candidates() {
		names = append(names, found.Name, found.ID)
	}
	return names
}

// candidate is one size of a pool. An empty size means the pool's only one.
func (f vmsPoolFinder) candidate(name, size string) resolver.Candidate {
	pool := f.agentPools[name]
	switch undecodable, lost := f.undecodablePool(name); {
	case f.agentPools == nil:
		return resolver.Pending()
	case pool == nil && lost:
		return undecodable
	case pool == nil:
		return resolver.Absent("cluster " + f.config.ClusterName + " has no agent pool " + name)
	case !f.vmsPools.Has(name):
		return resolver.Unusable("agent pool "+name+" is not a VMs pool", "name it without a size")
	case size == "" && len(pool.sizes) == 1:
		size = pool.sizes[0]
	}
	if size = pool.findSize(size); size == "" {
		return resolver.Unusable("name one of the pool's sizes as "+name+"/SIZE: it has "+cmp.Or(strings.Join(pool.sizes, ", "), "none"), "")
	}
	found := resolver.Candidate{
		ID: name + "/" + size, Name: name, Resource: pool.key(), Slot: sizeSlot(size),
		Source: pool.sourceOf(size, f.poolRegion), KeepsEvicted: pool.keepsEvicted,
	}
	if !f.config.DiscoverVMsPools {
		found.Undiscoverable = "it is a VMs pool, and discoverVMsPools is off"
	}
	return found
}
