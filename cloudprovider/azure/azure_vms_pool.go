package azure

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fleet"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// VMsPool is the node group of one VM size in an AKS agent pool of type VirtualMachines.
type VMsPool struct{ *nodeGroup }

var _ cloudprovider.NodeGroup = (*VMsPool)(nil)

// hostedSystemMode is the mode of pools that AKS grows only when asked by header. The SDK has no name for it.
const hostedSystemMode = "HostedSystem"

// sizeSlot is the slot of one of a VMs pool's sizes.
func sizeSlot(size string) string { return strings.ToLower(size) }

// vmsPoolBackend makes the calls for one VMs pool, on behalf of all its sizes.
type vmsPoolBackend struct {
	cache *azureCache
	name  string
	// wantsWholePool saves a refused write, which would spend the one that AKS allows a minute.
	wantsWholePool atomic.Bool
	// running is what the status said in the reading before a write, until the next list.
	running atomic.Pointer[int]
}

// Overlaps is false: AKS runs one operation at a time on a pool.
func (b *vmsPoolBackend) Overlaps() bool { return false }

// CouldOwn goes by the name that AKS gives, aks-{pool}-{digits}-vms{n}.
func (b *vmsPoolBackend) CouldOwn(vm armid.VM) bool {
	return b.cache.holds(b.cache.config.ResourceGroup, vm) && strings.HasPrefix(strings.ToLower(vm.Name), "aks-"+b.name+"-")
}

func (b *vmsPoolBackend) pick(vms poolVMs) []scaling.Machine {
	machines := vms[b.name]
	for i := range machines {
		machines[i].Slot = sizeSlot(machines[i].Size)
	}
	return machines
}

func (b *vmsPoolBackend) ReadMachines(ctx context.Context) ([]scaling.Machine, error) {
	vms, err := b.cache.listPoolVMs(ctx, b.cache.config.DeleteEvictedSpotVMs) // That delete needs a fresh power state.
	// Without their power states, VMs that someone has stopped would keep the list from ever agreeing with the status.
	if running := b.running.Swap(nil); err == nil && running != nil && *running < len(vms[b.name]) {
		b.cache.addViews(ctx, vms)
	}
	return b.pick(vms), err
}

func (b *vmsPoolBackend) ReadCounts(ctx context.Context) (scaling.Reading, fleet.GrowFunc, error) {
	pool, err := b.cache.getAgentPool(ctx, b.name)
	if err != nil {
		return scaling.Reading{}, nil, err
	}
	counts, ok := agentPoolCounts(pool)
	if !ok {
		return scaling.Reading{}, nil, armerr.New(armerr.Unanswered, "NoProfileInReply", "AKS described the pool without its sizes")
	}
	if running := 0; !counts.Busy {
		for _, machines := range counts.Running {
			running += machines
		}
		b.running.Store(&running)
	}
	return counts, func(ctx context.Context, growth scaling.Growth) (fleet.Operation, error) {
		b.running.Store(nil)
		return b.grow(ctx, *pool.Properties, growth)
	}, nil
}

// agentPoolCounts reports false for a reply without a scale profile. A size with an autoscale profile has no count.
func agentPoolCounts(pool *armcontainerservice.AgentPool) (scaling.Reading, bool) {
	properties := armval.Of(pool.Properties)
	scale, state := scaleProfile(properties), armval.Of(properties.ProvisioningState)
	counts := scaling.Reading{
		Capacity: map[string]int{},
		Running:  map[string]int{},
		ETag:     armval.Of(properties.ETag),
		Busy:     !atRest(state),
		Evicts: armval.Of(properties.ScaleSetPriority) == armcontainerservice.ScaleSetPrioritySpot &&
			armval.Of(properties.ScaleSetEvictionPolicy) != armcontainerservice.ScaleSetEvictionPolicyDeallocate,
	}
	for _, size := range poolSizes(scale) {
		counts.Running[sizeSlot(size)] = 0 // The status leaves out a size that has none.
	}
	for _, nodes := range properties.VirtualMachineNodesStatus {
		nodes := armval.Of(nodes)
		if _, ok := counts.Running[sizeSlot(armval.Of(nodes.Size))]; ok {
			counts.Running[sizeSlot(*nodes.Size)] += int(armval.Of(nodes.Count))
		}
	}
	for _, manual := range scale.Manual {
		if manual := armval.Of(manual); armval.Of(manual.Size) != "" && manual.Count != nil {
			counts.Capacity[sizeSlot(*manual.Size)] = int(*manual.Count)
		}
	}
	if hasFailed(state) {
		detail := armval.Of(armval.Of(properties.Status).ProvisioningError)
		counts.Failure = armerr.FromCode(armval.Of(detail.Code), "the pool's last operation failed. "+armval.Of(detail.Message))
	}
	return counts, len(scale.Manual)+len(scale.Autoscale) > 0
}

// poolSizes names each size of a scale profile once.
func poolSizes(scale armcontainerservice.ScaleProfile) (sizes []string) {
	add := func(size string) {
		if size != "" && !slices.ContainsFunc(sizes, func(other string) bool { return strings.EqualFold(other, size) }) {
			sizes = append(sizes, size)
		}
	}
	for _, manual := range scale.Manual {
		add(armval.Of(armval.Of(manual).Size))
	}
	for _, autoscale := range scale.Autoscale {
		add(armval.Of(armval.Of(autoscale).Size))
	}
	return sizes
}

func scaleProfile(properties armcontainerservice.ManagedClusterAgentPoolProfileProperties) armcontainerservice.ScaleProfile {
	return armval.Of(armval.Of(properties.VirtualMachinesProfile).Scale)
}

// grow writes the whole scale profile, as AKS demands, on the condition that none of it has changed.
func (b *vmsPoolBackend) grow(
	ctx context.Context, read armcontainerservice.ManagedClusterAgentPoolProfileProperties, growth scaling.Growth,
) (fleet.Operation, error) {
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
		return b.growAutoscaled(ctx, read, growth)
	}

	least := armcontainerservice.ManagedClusterAgentPoolProfileProperties{Type: read.Type, VirtualMachinesProfile: read.VirtualMachinesProfile}
	switch armval.Of(read.Mode) {
	case armcontainerservice.AgentPoolModeSystem:
		least.Mode = read.Mode // Left out, it would be taken for User.
	case hostedSystemMode:
		ctx = withTargetCount(ctx, manualSize, growth.Counts[growth.Slot])
	default:
	}
	if !b.wantsWholePool.Load() {
		if operation, err := b.put(ctx, &least, read.ETag); !isBadRequest(err) {
			return operation, err
		}
	}
	// That AKS takes a partial pool is not documented. What is documented is to send back what was read.
	read.Count = nil
	operation, err := b.put(ctx, &read, read.ETag)
	b.wantsWholePool.Store(!isBadRequest(err))
	return operation, err
}

func isBadRequest(err error) bool {
	return armerr.Is(err, armerr.Other) && armerr.Of(err).Status == http.StatusBadRequest
}

// growAutoscaled grows a size that has bounds in place of a count. AKS takes the count from two headers.
func (b *vmsPoolBackend) growAutoscaled(
	ctx context.Context, read armcontainerservice.ManagedClusterAgentPoolProfileProperties, growth scaling.Growth,
) (fleet.Operation, error) {
	for _, profile := range scaleProfile(read).Autoscale {
		if size := armval.Of(armval.Of(profile).Size); sizeSlot(size) == growth.Slot {
			return b.put(withTargetCount(ctx, size, growth.Counts[growth.Slot]), nil, read.ETag)
		}
	}
	return nil, armerr.New(armerr.Other, "SizeNotInPool", "pool "+b.name+" no longer has the size "+growth.Slot)
}

func withTargetCount(ctx context.Context, size string, count int) context.Context {
	header := http.Header{}
	header.Set("Target-Count", strconv.Itoa(count))
	header.Set("SKU", size)
	return policy.WithHTTPHeader(ctx, header)
}

func (b *vmsPoolBackend) put(
	ctx context.Context, properties *armcontainerservice.ManagedClusterAgentPoolProfileProperties, etag *string,
) (fleet.Operation, error) {
	c := b.cache
	return started(c.client.agentPools.BeginCreateOrUpdate(ctx, c.config.ClusterResourceGroup, c.config.ClusterName, b.name,
		armcontainerservice.AgentPool{Properties: properties},
		&armcontainerservice.AgentPoolsClientBeginCreateOrUpdateOptions{IfMatch: c.condition(ctx, armval.Of(etag))}))
}

func (b *vmsPoolBackend) Delete(ctx context.Context, machines []scaling.Machine, _ func() error) (fleet.Operation, error) {
	c := b.cache
	return started(c.client.agentPools.BeginDeleteMachines(ctx, c.config.ClusterResourceGroup, c.config.ClusterName, b.name,
		armcontainerservice.AgentPoolDeleteMachinesParameter{MachineNames: machineNames(machines)}, nil))
}
