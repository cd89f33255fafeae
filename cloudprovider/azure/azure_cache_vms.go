package azure

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// The tags that name a VM's pool, the first winning. Azure ignores the case of a tag's name.
const (
	poolTag       = "aks-managed-poolName"
	legacyPoolTag = "poolName"
)

// poolVMs are the node resource group's VMs, by the lower-case name of their pool.
type poolVMs map[string][]scaling.Machine

func (vms poolVMs) contain(is func(scaling.Machine) bool) bool {
	for _, machines := range vms {
		if slices.ContainsFunc(machines, is) {
			return true
		}
	}
	return false
}

func hasPower(m scaling.Machine) bool { return m.Power != scaling.PowerUnread }
func isSpot(m scaling.Machine) bool   { return m.Spot }

// poolOf names the pool that a VM belongs to. A scale set's VM carries the same tags, and belongs to its set.
func poolOf(vm *armcompute.VirtualMachine) string {
	if armval.Of(vm.Properties).VirtualMachineScaleSet != nil {
		return ""
	}
	var pool, legacyPool string
	for name, value := range vm.Tags {
		switch {
		case strings.EqualFold(name, poolTag):
			pool = armval.Of(value)
		case strings.EqualFold(name, legacyPoolTag):
			legacyPool = armval.Of(value)
		}
	}
	return strings.ToLower(cmp.Or(pool, legacyPool))
}

// listPoolVMs lists the machines of every VMs pool and availability set in one call.
// With checkSpot it also looks for spot VMs that Azure should have deleted on eviction and has only stopped.
func (c *azureCache) listPoolVMs(ctx context.Context, checkSpot bool) (poolVMs, error) {
	subscription, err := c.client.subscriptionID(ctx)
	if err != nil {
		return nil, err
	}
	parent := armid.VM{Subscription: subscription, ResourceGroup: c.config.ResourceGroup}
	known := c.snapshot.Load()
	vms, region, needViews := poolVMs{}, "", false
	err = c.client.eachVM(ctx, c.config.listedAs(c.config.ResourceGroup), nil, func(vm *armcompute.VirtualMachine) {
		name := poolOf(vm)
		pool := armval.Of(known.agentPools[name])
		machine, ok := fromVM(vm, parent, pool.source.Spot)
		if !ok || name == "" {
			return
		}
		if machine.Size == "" && len(pool.sizes) == 1 {
			machine.Size = pool.sizes[0]
		}
		vms[name] = append(vms[name], machine)
		region = cmp.Or(region, armval.Of(vm.Location))
		mayHaveFailedCreation := machine.State == scaling.Failed && time.Since(machine.Created) < scaling.NewMachineAge
		needViews = needViews || mayHaveFailedCreation || machine.Spot && (pool.keepsEvicted || checkSpot)
	})
	if err != nil {
		return nil, err
	}
	if region != "" && region != known.vmRegion {
		c.update(func(s *snapshot) { s.vmRegion = region })
	}
	if needViews {
		c.addViews(ctx, vms)
	}
	return vms, nil
}

// addViews adds power states and failures, which a resource group's list does not have but the subscription's does.
// Without them a machine keeps its last known power state, and counts as running if it never had one.
func (c *azureCache) addViews(ctx context.Context, vms poolVMs) {
	byKey := map[string]*scaling.Machine{}
	for _, machines := range vms {
		for i := range machines {
			byKey[machines[i].ID.Key()] = &machines[i]
		}
	}
	err := c.client.eachVMStatus(ctx, func(vm *armcompute.VirtualMachine) {
		id, _ := armid.FromResourceID(armval.Of(vm.ID))
		if machine, view := byKey[id.Key()], armval.Of(vm.Properties).InstanceView; machine != nil && view != nil {
			applyStatuses(machine, view.Statuses)
		}
	})
	if wasFailing := c.viewsFailing.Swap(err != nil); err != nil && !wasFailing {
		klog.FromContext(ctx).Error(err, "Cannot read the power states of pool VMs")
	}
}
