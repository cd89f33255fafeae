package azure

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"

	sdkerrors "github.com/Azure/azure-sdk-for-go-extensions/pkg/errors"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fleet"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/throttle"
)

// ScaleSet is the node group of a virtual machine scale set, Uniform or Flexible.
type ScaleSet struct{ *nodeGroup }

var _ cloudprovider.NodeGroup = (*ScaleSet)(nil)

// onlySlot is the slot of a resource that has a single count.
const onlySlot = ""

// isolatedSize matches the sizes that fill a whole host. Azure does not force their deletion.
var isolatedSize = regexp.MustCompile(`(?i)^Standard_(E80id?s_v4|E104id?s?_v5|M192id?m?s_v2|F72s_v2|M128ms)$`)

// scaleSetBackend makes the calls for one scale set.
type scaleSetBackend struct {
	cache *azureCache
	// info is the set as last listed. It is kept here too, so that it outlives the set's removal from the cache.
	info atomic.Pointer[scaleSetInfo]
	// forceRefused saves asking for a forced delete again once Azure has said no.
	forceRefused atomic.Bool
}

func (b *scaleSetBackend) Overlaps() bool { return true }

func (b *scaleSetBackend) CouldOwn(vm armid.VM) bool {
	set := b.info.Load()
	if !b.cache.holds(set.resourceGroup, vm) {
		return false
	}
	cut := strings.LastIndex(vm.Name, "_") // A Flexible set names its VMs {set}_{suffix}.
	return strings.EqualFold(cmp.Or(vm.ScaleSet, vm.Name[:max(cut, 0)]), set.source.Name)
}

func (b *scaleSetBackend) ReadCounts(ctx context.Context) (scaling.Reading, fleet.GrowFunc, error) {
	set := b.info.Load()
	var response *http.Response
	got, err := b.cache.client.scaleSets.Get(policy.WithCaptureResponse(ctx, &response), set.resourceGroup, set.source.Name, nil)
	if err != nil {
		return scaling.Reading{}, nil, armerr.Of(err)
	}
	counts, ok := scaleSetCounts(&got.VirtualMachineScaleSet)
	if !ok {
		return scaling.Reading{}, nil, armerr.New(armerr.Unanswered, "NoCapacityInReply", "Azure described the scale set without its capacity")
	}
	if counts.ETag == "" && response != nil {
		counts.ETag = response.Header.Get("ETag")
	}

	// PATCH, unlike PUT, needs nothing but the capacity and cannot bring back a set that has been deleted.
	grow := func(ctx context.Context, growth scaling.Growth) (fleet.Operation, error) {
		update := armcompute.VirtualMachineScaleSetUpdate{SKU: &armcompute.SKU{Capacity: new(int64(growth.Counts[onlySlot]))}}
		options := &armcompute.VirtualMachineScaleSetsClientBeginUpdateOptions{IfMatch: b.cache.condition(ctx, counts.ETag)}
		return started(b.cache.client.scaleSets.BeginUpdate(ctx, set.resourceGroup, set.source.Name, update, options))
	}
	return counts, grow, nil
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

func (b *scaleSetBackend) ReadMachines(ctx context.Context) ([]scaling.Machine, error) {
	set := b.info.Load()
	if set.flexible {
		return b.readFlexible(ctx, set)
	}
	return b.readMembers(ctx, set, &armcompute.VirtualMachineScaleSetVMsClientListOptions{Expand: new("instanceView")})
}

func (b *scaleSetBackend) readMembers(
	ctx context.Context, set *scaleSetInfo, options *armcompute.VirtualMachineScaleSetVMsClientListOptions,
) (machines []scaling.Machine, err error) {
	err = eachItem(ctx, b.cache.client.scaleSetVMs.NewListPager(set.resourceGroup, set.source.Name, options),
		func(page armcompute.VirtualMachineScaleSetVMsClientListResponse) []*armcompute.VirtualMachineScaleSetVM {
			return page.Value
		},
		func(vm *armcompute.VirtualMachineScaleSetVM) {
			if machine, ok := fromScaleSetVM(vm, set, b.cache.config.EnableDetailedCSEMessage); ok {
				machines = append(machines, machine)
			}
		})
	return machines, err
}

// readFlexible needs two lists: the VM API has the states, and only the scale set's has the protection policies.
func (b *scaleSetBackend) readFlexible(ctx context.Context, set *scaleSetInfo) (machines []scaling.Machine, err error) {
	members, err := b.readMembers(ctx, set, nil)
	if err != nil && !armerr.Is(err, armerr.Other) { // An API version that lacks this list lacks protection too.
		return nil, err
	}
	protected := map[string]bool{}
	for _, member := range members {
		protected[member.ID.Key()] = member.Protected
	}

	options := &armcompute.VirtualMachinesClientListOptions{
		Filter: new("'virtualMachineScaleSet/id' eq '" + strings.ReplaceAll(set.resourceID(), "'", "''") + "'"),
		Expand: new(armcompute.ExpandTypeForListVMsInstanceView),
	}
	err = b.cache.eachVM(ctx, set.resourceGroup, options, func(vm *armcompute.VirtualMachine) {
		if machine, ok := fromVM(vm, set.memberID(), set.source.Spot); ok {
			isProtected, listed := protected[machine.ID.Key()]
			machine.Protected, machine.ProtectionUnread = isProtected, !listed
			machines = append(machines, machine)
		}
	})
	return machines, err
}

// ReadSummary counts the members by another API than the one that lists them. A Flexible set has no instance view.
func (b *scaleSetBackend) ReadSummary(ctx context.Context) (summary scaling.Summary, _ error) {
	set := b.info.Load()
	ctx = throttle.Patient(ctx) // It shares a budget with the list before it, which would take each new token.
	if set.flexible {
		members, err := b.readMembers(ctx, set, nil)
		return scaling.Summary{Machines: len(members)}, explainSummary(err)
	}
	view, err := b.cache.client.scaleSets.GetInstanceView(ctx, set.resourceGroup, set.source.Name, nil)
	for _, status := range armval.Of(view.VirtualMachine).StatusesSummary {
		if status := armval.Of(status); provisioningStatus(status.Code) != "" {
			summary.Machines += int(armval.Of(status.Count))
		}
	}
	for _, status := range view.Statuses {
		if status := armval.Of(status); hasFailed(provisioningStatus(status.Code)) {
			summary.FailedAt = armval.Of(status.Time)
		}
	}
	return summary, explainSummary(err)
}

// provisioningStatus returns the state in a code of the form ProvisioningState/{state}[/{error}], or "".
func provisioningStatus(code *string) string {
	parts := strings.Split(armval.Of(code), "/")
	if len(parts) < 2 || !strings.EqualFold(parts[0], "ProvisioningState") {
		return ""
	}
	return parts[1]
}

func explainSummary(err error) error {
	cause := armerr.Of(err)
	if cause == nil || cause.Class.Transient() {
		return armerr.Wrap(err)
	}
	return armerr.New(cause.Class, cause.Code, "the scale set's count has vacant places, and the call that would prove them empty "+
		"has failed; allow that call, or set vacantCapacity to keep: "+cause.Message)
}

func (b *scaleSetBackend) Delete(ctx context.Context, machines []scaling.Machine, recheck func() error) (fleet.Operation, error) {
	set := b.info.Load()
	send := func(force *bool) (fleet.Operation, error) { // Azure Stack's API version has no such parameter.
		return started(b.cache.client.scaleSets.BeginDeleteInstances(ctx, set.resourceGroup, set.source.Name,
			armcompute.VirtualMachineScaleSetVMInstanceRequiredIDs{InstanceIDs: machineNames(machines)},
			&armcompute.VirtualMachineScaleSetsClientBeginDeleteInstancesOptions{ForceDeletion: force}))
	}
	if !b.cache.config.EnableForceDelete || set.dedicatedHost || isolatedSize.MatchString(set.size()) || b.forceRefused.Load() {
		return send(nil)
	}
	operation, err := send(new(true))
	if !armerr.Is(err, armerr.Other) || armerr.Of(err).Code != sdkerrors.OperationNotAllowed {
		return operation, err
	}
	b.forceRefused.Store(true)
	if err := recheck(); err != nil {
		return nil, err
	}
	return send(nil)
}

func machineNames(machines []scaling.Machine) []*string {
	names := make([]*string, len(machines))
	for i := range machines {
		names[i] = &machines[i].ID.Name
	}
	return names
}
