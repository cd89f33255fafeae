package azure

import (
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/template"
)

// scaleSetInfo is the little that we keep of a scale set's model.
type scaleSetInfo struct {
	subscription, resourceGroup string
	// id is the resource ID as Azure spells it. It may be empty.
	id            string
	source        template.Source
	flexible      bool
	dedicatedHost bool
	// keepsEvicted means that an eviction deallocates the VM, which shows in no count.
	keepsEvicted bool
}

func newScaleSetInfo(set *armcompute.VirtualMachineScaleSet, subscription, resourceGroup string) *scaleSetInfo {
	properties := armval.Of(set.Properties)
	return &scaleSetInfo{
		subscription:  subscription,
		resourceGroup: resourceGroup,
		id:            armval.Of(set.ID),
		source:        template.FromScaleSet(set),
		flexible:      armval.Of(properties.OrchestrationMode) == armcompute.OrchestrationModeFlexible,
		dedicatedHost: properties.HostGroup != nil,
		keepsEvicted:  armval.Of(armval.Of(properties.VirtualMachineProfile).EvictionPolicy) == armcompute.VirtualMachineEvictionPolicyTypesDeallocate,
	}
}

func (s *scaleSetInfo) key() resourceKey {
	return resourceKey{scaleSetKind, strings.ToLower(s.resourceGroup), strings.ToLower(s.source.Name)}
}

func (s *scaleSetInfo) resourceID() string {
	if s.id != "" {
		return s.id
	}
	return s.configuredID()
}

// configuredID spells the resource ID as the settings spell its parts, which unlike Azure's spelling never varies.
func (s *scaleSetInfo) configuredID() string {
	return "/subscriptions/" + s.subscription + "/resourceGroups/" + s.resourceGroup +
		"/providers/Microsoft.Compute/virtualMachineScaleSets/" + s.source.Name
}

// memberID is the ID of one of the set's VMs, without the VM's name.
func (s *scaleSetInfo) memberID() armid.VM {
	return armid.VM{Subscription: s.subscription, ResourceGroup: s.resourceGroup, ScaleSet: s.source.Name}
}

// size is the set's VM size, or empty if it has several.
func (s *scaleSetInfo) size() string {
	if len(s.source.Sizes) != 1 {
		return ""
	}
	return s.source.Sizes[0]
}

// agentPoolInfo is the little that we keep of an agent pool.
type agentPoolInfo struct {
	name string
	// vms means that the pool is of type VirtualMachines, and then it has sizes.
	vms   bool
	sizes []string
	// source describes the pool without its region and, for a VMs pool, without a size.
	source       template.Source
	keepsEvicted bool
}

func newAgentPoolInfo(pool *armcontainerservice.AgentPool) *agentPoolInfo {
	properties := armval.Of(pool.Properties)
	return &agentPoolInfo{
		name:         strings.ToLower(armval.Of(pool.Name)),
		vms:          armval.Of(properties.Type) == armcontainerservice.AgentPoolTypeVirtualMachines || properties.VirtualMachinesProfile != nil,
		sizes:        poolSizes(scaleProfile(properties)),
		source:       template.FromAgentPool(pool, "", ""),
		keepsEvicted: armval.Of(properties.ScaleSetEvictionPolicy) == armcontainerservice.ScaleSetEvictionPolicyDeallocate,
	}
}

// findSize returns the pool's own spelling of a size, or "" if it has no such size.
func (p *agentPoolInfo) findSize(size string) string {
	if i := slices.IndexFunc(p.sizes, func(own string) bool { return strings.EqualFold(own, size) }); i >= 0 {
		return p.sizes[i]
	}
	return ""
}

// sourceOf describes one size of a VMs pool.
func (p *agentPoolInfo) sourceOf(size, region string) template.Source {
	source := p.source
	source.Sizes, source.Region = []string{size}, armval.Fold(region)
	return source
}
