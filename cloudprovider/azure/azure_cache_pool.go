package azure

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/refresher"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/resolver"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/template"
)

type poolProperties = armcontainerservice.ManagedClusterAgentPoolProfileProperties

// agentPoolInfo is the little that we keep of an agent pool.
type agentPoolInfo struct {
	name string
	// vms means that the pool is of type VirtualMachines, and then it has sizes.
	vms, ofScaleSets bool
	sizes            []string
	// source describes the pool without its region and, for a VMs pool, without a size.
	source       template.Source
	keepsEvicted bool
	// deallocates means that AKS scales the pool down by stopping machines.
	deallocates bool
	// aksAutoscales means that AKS's own autoscaler is on. autoscaledSizes have bounds in place of a count.
	aksAutoscales   bool
	autoscaledSizes []string
	// hold is why the pool's scale sets must not be resized, or empty. readAt is when it was read.
	hold   string
	readAt time.Time
	// counts came with the list. Their At is zero if the list had no counts.
	counts scaling.Reading
}

func newAgentPoolInfo(pool *armcontainerservice.AgentPool, at scaling.Stamp) *agentPoolInfo {
	properties := armval.Of(pool.Properties)
	counts, ok := agentPoolCounts(properties)
	if ok {
		counts.At = at
	}
	return &agentPoolInfo{
		name:            strings.ToLower(armval.Of(pool.Name)),
		vms:             isVMsPool(properties),
		ofScaleSets:     armval.Of(properties.Type) == armcontainerservice.AgentPoolTypeVirtualMachineScaleSets,
		sizes:           poolSizes(scaleProfile(properties)),
		source:          template.FromAgentPool(pool, "", ""),
		keepsEvicted:    armval.Of(properties.ScaleSetEvictionPolicy) == armcontainerservice.ScaleSetEvictionPolicyDeallocate,
		deallocates:     armval.Of(properties.ScaleDownMode) == armcontainerservice.ScaleDownModeDeallocate,
		aksAutoscales:   armval.Of(properties.EnableAutoScaling),
		autoscaledSizes: poolSizes(armcontainerservice.ScaleProfile{Autoscale: scaleProfile(properties).Autoscale}),
		hold:            holdOf(properties),
		readAt:          at.Time,
		counts:          counts,
	}
}

func isVMsPool(pool poolProperties) bool {
	return armval.Of(pool.Type) == armcontainerservice.AgentPoolTypeVirtualMachines || pool.VirtualMachinesProfile != nil
}

// key is that of a VMs pool.
func (p *agentPoolInfo) key() resolver.Key { return resolver.Key{Kind: vmsPoolKind, Name: p.name} }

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

// agentPoolCounts reports false for a reply without a count or a scale profile.
func agentPoolCounts(pool poolProperties) (scaling.Reading, bool) {
	state := armval.Of(pool.ProvisioningState)
	counts := scaling.Reading{
		ETag: armval.Of(pool.ETag), Busy: !atRest(state), Hold: cmp.Or(holdOf(pool), unfinishedUpgrade(pool)),
		Evicts: armval.Of(pool.ScaleSetPriority) == armcontainerservice.ScaleSetPrioritySpot &&
			armval.Of(pool.ScaleSetEvictionPolicy) != armcontainerservice.ScaleSetEvictionPolicyDeallocate,
	}
	if hasFailed(state) {
		detail := armval.Of(armval.Of(pool.Status).ProvisioningError)
		counts.Failure = armerr.FromCode(armval.Of(detail.Code), "the pool's last operation failed. "+armval.Of(detail.Message))
	}
	if !isVMsPool(pool) {
		counts.Capacity = map[string]int{onlySlot: int(armval.Of(pool.Count))}
		return counts, pool.Count != nil
	}
	counts.Capacity, counts.Running = countsBySize(pool)
	return counts, len(counts.Running) > 0
}

// countsBySize has no capacity for a size with an autoscale profile.
func countsBySize(pool poolProperties) (capacity, running map[string]int) {
	capacity, running = map[string]int{}, map[string]int{}
	for _, size := range poolSizes(scaleProfile(pool)) {
		running[sizeSlot(size)] = 0 // The status leaves out a size that has none.
	}
	for _, nodes := range pool.VirtualMachineNodesStatus {
		nodes := armval.Of(nodes)
		if _, ok := running[sizeSlot(armval.Of(nodes.Size))]; ok {
			running[sizeSlot(*nodes.Size)] += int(armval.Of(nodes.Count))
		}
	}
	for _, manual := range scaleProfile(pool).Manual {
		if manual := armval.Of(manual); armval.Of(manual.Size) != "" && manual.Count != nil {
			capacity[sizeSlot(*manual.Size)] = int(*manual.Count)
		}
	}
	return capacity, running
}

// holdOf says why a pool must be left at its size, if so. The state is free text, such as UpgradingNodeImageVersion.
// Any other that is busy, such as DeletingMachines, only makes a write wait.
func holdOf(pool poolProperties) string {
	switch state := strings.ToLower(armval.Of(pool.ProvisioningState)); {
	case state == "deleting":
		return "AKS is deleting the pool"
	case strings.Contains(state, "upgrad"), strings.Contains(state, "roll"):
		return "AKS is upgrading the pool"
	case state == "starting":
		return "AKS is starting the pool"
	case state == "stopping", strings.EqualFold(string(armval.Of(armval.Of(pool.PowerState).Code)), "Stopped"):
		return "the pool is stopped"
	}
	return ""
}

// unfinishedUpgrade holds a pool whose next PUT would take up an upgrade that has failed or been aborted.
func unfinishedUpgrade(pool poolProperties) string {
	state, wanted, current := armval.Of(pool.ProvisioningState), armval.Of(pool.OrchestratorVersion), armval.Of(pool.CurrentOrchestratorVersion)
	ended := hasFailed(state) || strings.EqualFold(state, "Canceled")
	if ended && wanted != "" && current != "" && !strings.HasPrefix(current+".", wanted+".") {
		return "its upgrade to " + wanted + " has not finished, and a write to the pool could take it up again"
	}
	return ""
}

// holdOfSets is the pool's hold on its scale sets. It lapses if AKS cannot be read for long, as they scale without AKS.
func (p *agentPoolInfo) holdOfSets(config *Config) string {
	if time.Since(p.readAt) > refresher.InventoryLife(config.VMSSCacheTTL) {
		return ""
	}
	return p.hold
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

func scaleProfile(pool poolProperties) armcontainerservice.ScaleProfile {
	return armval.Of(armval.Of(pool.VirtualMachinesProfile).Scale)
}
