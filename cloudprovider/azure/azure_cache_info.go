package azure

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/resolver"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/template"
)

// The kinds of resource that the cache discovers.
const (
	scaleSetKind = "ScaleSet"
	vmsPoolKind  = "VMsPool"
)

// A slot is one count of a resource that can be changed on its own. A VMs pool has one for each VM size.
// onlySlot is that of a scale set or an availability set, which have a single count.
const onlySlot = ""

// sizeSlot is the slot of one of a VMs pool's sizes.
func sizeSlot(size string) string { return strings.ToLower(size) }

// scaleSetInfo is the little that we keep of a scale set's model.
type scaleSetInfo struct {
	subscription, resourceGroup string
	// id is the resource ID as Azure spells it. It may be empty.
	id       string
	source   template.Source
	flexible bool
	// noProfile means a Flexible set that only holds VMs which others attach.
	noProfile      bool
	dedicatedHost  bool
	overprovisions bool
	// keepsEvicted means that an eviction deallocates the VM, which shows in no count.
	keepsEvicted       bool
	computerNamePrefix string
	// counts came with the list. They are zero if it had none.
	counts scaling.Reading
	// digest hashes its listed JSON.
	digest [sha256.Size]byte
}

// scaleSetDescriber decodes only the items of a list that have changed. To decode all is most of an idle provider's work.
func scaleSetDescriber(known map[string]*scaleSetInfo, subscription, resourceGroup string, at scaling.Stamp) func(json.RawMessage) (*scaleSetInfo, error) {
	byDigest := make(map[[sha256.Size]byte]scaleSetInfo, len(known))
	for _, info := range known {
		byDigest[info.digest] = *info
	}
	return func(item json.RawMessage) (*scaleSetInfo, error) {
		digest := sha256.Sum256(item)
		if info, unchanged := byDigest[digest]; unchanged {
			if info.counts.Capacity != nil {
				info.counts.At = at
			}
			return &info, nil
		}
		var set armcompute.VirtualMachineScaleSet
		if err := json.Unmarshal(item, &set); err != nil {
			return nil, err
		}
		info := newScaleSetInfo(&set, subscription, resourceGroup, at)
		info.digest = digest
		return info, nil
	}
}

func newScaleSetInfo(set *armcompute.VirtualMachineScaleSet, subscription, resourceGroup string, at scaling.Stamp) *scaleSetInfo {
	properties := armval.Of(set.Properties)
	profile, flexible := armval.Of(properties.VirtualMachineProfile), armval.Of(properties.OrchestrationMode) == armcompute.OrchestrationModeFlexible
	info := &scaleSetInfo{
		subscription:   subscription,
		resourceGroup:  resourceGroup,
		id:             armval.Of(set.ID),
		source:         template.FromScaleSet(set),
		flexible:       flexible,
		noProfile:      flexible && properties.VirtualMachineProfile == nil,
		dedicatedHost:  properties.HostGroup != nil,
		overprovisions: armval.Of(properties.Overprovision),
		keepsEvicted:   armval.Of(profile.EvictionPolicy) == armcompute.VirtualMachineEvictionPolicyTypesDeallocate,

		computerNamePrefix: armval.Of(armval.Of(profile.OSProfile).ComputerNamePrefix),
	}
	if counts, ok := scaleSetCounts(set); ok {
		info.counts, info.counts.At = counts, at
	}
	return info
}

func (s *scaleSetInfo) key() resolver.Key {
	return resolver.Key{Kind: scaleSetKind, ResourceGroup: strings.ToLower(s.resourceGroup), Name: strings.ToLower(s.source.Name)}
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

// hostName is a Uniform set's prefix and the instance ID in six digits of base 36, in lower case.
func (s *scaleSetInfo) hostName(instanceID string) string {
	instance, err := strconv.ParseUint(instanceID, 10, 31)
	if err != nil {
		return ""
	}
	digits := strconv.FormatUint(instance, 36)
	return strings.ToLower(cmp.Or(s.computerNamePrefix, s.source.Name)) + "000000"[len(digits):] + digits
}

// size is the set's VM size, or empty if it has several.
func (s *scaleSetInfo) size() string {
	if len(s.source.Sizes) != 1 {
		return ""
	}
	return s.source.Sizes[0]
}

// scaleSetCounts reports false for a reply without a capacity, which must not pass for a capacity of 0.
func scaleSetCounts(set *armcompute.VirtualMachineScaleSet) (scaling.Reading, bool) {
	capacity, properties := armval.Of(set.SKU).Capacity, armval.Of(set.Properties)
	state, profile := armval.Of(properties.ProvisioningState), armval.Of(properties.VirtualMachineProfile)
	counts := scaling.Reading{
		Capacity:       map[string]int{onlySlot: int(armval.Of(capacity))},
		ETag:           armval.Of(set.Etag),
		Busy:           !atRest(state),
		Overprovisions: armval.Of(properties.Overprovision),
		Evicts:         armval.Of(profile.EvictionPolicy) == armcompute.VirtualMachineEvictionPolicyTypesDelete,
	}
	if hasFailed(state) {
		counts.Failure = armerr.FromCode("", "the scale set's last operation failed; its activity log in Azure says why")
	}
	return counts, capacity != nil && *capacity >= 0
}
