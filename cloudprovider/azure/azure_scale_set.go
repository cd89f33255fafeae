package azure

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	sdkerrors "github.com/Azure/azure-sdk-for-go-extensions/pkg/errors"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/doctor"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fleet"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/inspector"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/nodespec"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/parking"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/refresher"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/resolver"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// ScaleSet is the node group of a virtual machine scale set, Uniform or Flexible.
type ScaleSet struct {
	*nodeGroup
	// info is the set as last listed. It is kept here too, so that it outlives the set's removal from the cache.
	info atomic.Pointer[scaleSetInfo]
	// forceRefused saves asking for a forced delete again once Azure has said no.
	forceRefused atomic.Bool
	// membersAreBare saves listing a Flexible set's members again once that list has come without their properties.
	membersAreBare atomic.Bool
}

var kindScaleSet = kind{
	name: scaleSetKind, listing: refresher.AsScaleSet, newGroup: newScaleSet,
	finder: func(s search) resolver.Kind { return scaleSetFinder{s} },
}

// isolatedSize matches the sizes that fill a whole host. Azure does not force their deletion.
var isolatedSize = regexp.MustCompile(`(?i)^Standard_(E80id?s_v4|E104id?s?_v5|M192id?m?s_v2|F72s_v2|M128ms)$`)

func newScaleSet(g *nodeGroup, found resolver.Candidate) kindGroup {
	if found.Source.AKS {
		g.log.Info("AKS keeps its own count for this scale set, and may go back to it when the cluster or pool is updated; "+
			"name the pool in --nodes to keep that count in step", "group", g.id, "pool", found.Source.PoolName)
	}
	return &ScaleSet{nodeGroup: g}
}

func (s *ScaleSet) update(found resolver.Candidate, from *snapshot) {
	s.info.Store(from.scaleSets[s.key.ResourceGroup][s.key.Name])
	s.nodeGroup.update(found, from)
}

func (s *ScaleSet) listedCounts(*snapshot) scaling.Reading { return s.info.Load().counts }

func (s *ScaleSet) reader() scaleSetReader { return scaleSetReader{s.services, s.info.Load()} }

func (s *ScaleSet) backend() fleet.Backend {
	return fleet.Backend{
		Overlaps: true, ReadCounts: s.readCounts, ReadMachines: s.readMachines, Delete: s.delete, Park: s.park, Start: s.start,
		CouldOwn:       func(vm armid.VM) bool { return s.reader().couldOwn(vm) },
		ReadSummary:    func(ctx context.Context) (scaling.Summary, error) { return s.reader().readSummary(ctx) },
		ReadProtection: func(ctx context.Context, vm armid.VM) (bool, error) { return s.reader().readProtection(ctx, vm) },
	}
}

func (s *ScaleSet) readCounts(ctx context.Context) (scaling.Reading, fleet.GrowFunc, error) {
	set := s.reader()
	counts, err := set.readCounts(ctx)
	// PATCH, unlike PUT, needs nothing but the capacity and cannot bring back a set that has been deleted.
	return counts, func(ctx context.Context, growth scaling.Growth, _ func() error) (fleet.Operation, error) {
		update := armcompute.VirtualMachineScaleSetUpdate{SKU: &armcompute.SKU{Capacity: new(int64(growth.Counts[onlySlot]))}}
		options := &armcompute.VirtualMachineScaleSetsClientBeginUpdateOptions{IfMatch: s.client.ifMatch(ctx, counts.ETag)}
		return started(s.client.scaleSets.BeginUpdate(ctx, set.resourceGroup, set.source.Name, update, options))
	}, err
}

func (s *ScaleSet) readMachines(ctx context.Context, _ scaling.Reading) ([]scaling.Machine, error) {
	set := s.reader()
	if !set.flexible {
		return set.readUniform(ctx)
	}
	machines, err := set.readFlexible(ctx)
	if err == nil && !s.membersAreBare.Load() {
		s.membersAreBare.Store(set.addListedProtection(ctx, machines))
	}
	return machines, err
}

func (s *ScaleSet) delete(ctx context.Context, machines []scaling.Machine, recheck func() error) (fleet.Operation, error) {
	set := s.info.Load()
	send := func(force *bool) (fleet.Operation, error) { // Azure Stack's API version has no such parameter.
		return started(s.client.scaleSets.BeginDeleteInstances(ctx, set.resourceGroup, set.source.Name,
			armcompute.VirtualMachineScaleSetVMInstanceRequiredIDs{InstanceIDs: machineNames(machines)},
			&armcompute.VirtualMachineScaleSetsClientBeginDeleteInstancesOptions{ForceDeletion: force}))
	}
	if !s.config.EnableForceDelete || set.dedicatedHost || isolatedSize.MatchString(set.size()) || s.forceRefused.Load() {
		return send(nil)
	}
	operation, err := send(new(true))
	if !armerr.Is(err, armerr.Other) || armerr.Of(err).Code != sdkerrors.OperationNotAllowed {
		return operation, err
	}
	s.forceRefused.Store(true)
	if err := recheck(); err != nil {
		return nil, err
	}
	return send(nil)
}

func (s *ScaleSet) park(ctx context.Context, machines []scaling.Machine) (fleet.Operation, error) {
	return s.switchPower(machines, func(resourceGroup, name string, ids *instanceIDs) (fleet.Operation, error) {
		options := &armcompute.VirtualMachineScaleSetsClientBeginDeallocateOptions{VMInstanceIDs: ids}
		return started(s.client.scaleSets.BeginDeallocate(ctx, resourceGroup, name, options))
	})
}

func (s *ScaleSet) start(ctx context.Context, machines []scaling.Machine) (fleet.Operation, error) {
	return s.switchPower(machines, func(resourceGroup, name string, ids *instanceIDs) (fleet.Operation, error) {
		options := &armcompute.VirtualMachineScaleSetsClientBeginStartOptions{VMInstanceIDs: ids}
		return started(s.client.scaleSets.BeginStart(ctx, resourceGroup, name, options))
	})
}

type instanceIDs = armcompute.VirtualMachineScaleSetVMInstanceIDs

// switchPower never sends a request that names no machine, which Azure would take to mean all.
func (s *ScaleSet) switchPower(
	machines []scaling.Machine, send func(resourceGroup, name string, ids *instanceIDs) (fleet.Operation, error),
) (fleet.Operation, error) {
	if len(machines) == 0 {
		return nil, armerr.Refused("NoMachines", "the request names no machine")
	}
	set := s.info.Load()
	return send(set.resourceGroup, set.source.Name, &instanceIDs{InstanceIDs: machineNames(machines)})
}

func (s *ScaleSet) describe(group *inspector.Group) {
	set := s.info.Load()
	group.ScaleSet = &inspector.ScaleSet{ID: set.resourceID(), Overprovisions: set.overprovisions}
	if set.flexible {
		group.CheckDelete = s.checkProtectionRead
	}
	group.Needs = func(scopes doctor.Scopes) []doctor.Need {
		id := scopes.ScaleSet(set.source.Name)
		needs := scopes.ScaleSetNeeds(id, set.flexible)
		if !set.flexible && s.config.VacantCapacity == reclaimVacancies {
			needs = append(needs, scopes.VacancyNeed(id))
		}
		if mode := s.scaleDownMode(); mode.Parks || mode.Obstacle == parking.Unwatched {
			needs = append(needs,
				doctor.Need{Action: doctor.ScaleSets + "/deallocate/action", Scope: scopes.ResourceGroup, Resource: id, Purpose: "park machines"},
				doctor.Need{Action: doctor.ScaleSets + "/start/action", Scope: scopes.ResourceGroup, Resource: id, Purpose: "start parked machines"})
		}
		if set.source.AKS && scopes.Cluster != "" {
			needs = append(needs, doctor.Need{
				Action: doctor.AgentPools + "/read", Scope: scopes.Cluster, Purpose: "know the pool's labels, taints and upgrades", Optional: true,
			})
		}
		return needs
	}
}

// checkProtectionRead tries one VM, or up to three if they are not found, as one may have just gone. Transient
// failures are ignored.
func (s *ScaleSet) checkProtectionRead(ctx context.Context) (err error) {
	tries := 3
	for _, instance := range s.slot.Instances() {
		if vm, ok := armid.FromProviderID(instance.Id); ok && instance.Status.State == cloudprovider.InstanceRunning {
			_, err = s.reader().readProtection(ctx, vm)
			if tries--; tries == 0 || !armerr.Is(err, armerr.NotFound) {
				break
			}
		}
	}
	if err != nil && armerr.Of(err).Class.Transient() {
		return nil
	}
	return err
}

// scaleSetFinder answers for a name without a size, if a scale set has it.
type scaleSetFinder struct{ search }

func (f scaleSetFinder) Find(spec nodespec.Spec) (resolver.Candidate, bool) {
	set := f.scaleSets[strings.ToLower(cmp.Or(spec.ResourceGroup, f.config.ResourceGroup))][strings.ToLower(spec.Name)]
	switch {
	case set == nil || spec.Size != "":
		return resolver.Candidate{}, false
	case spec.Subscription != "" && !strings.EqualFold(spec.Subscription, set.subscription):
		return resolver.Unusable("the scale set must be in subscription "+set.subscription, ""), true
	}
	return f.candidate(set), true
}

func (f scaleSetFinder) Candidates() (all []resolver.Candidate) {
	searched := map[string]bool{}
	for _, resourceGroup := range slices.Concat([]string{f.config.ResourceGroup}, f.config.ExtraResourceGroups) {
		if key := strings.ToLower(resourceGroup); !searched[key] {
			searched[key] = true
			for _, name := range slices.Sorted(maps.Keys(f.scaleSets[key])) {
				all = append(all, f.candidate(f.scaleSets[key][name]))
			}
		}
	}
	return all
}

func (f scaleSetFinder) Names() (names []string) {
	for _, sets := range f.scaleSets {
		for _, set := range sets {
			names = append(names, set.source.Name)
		}
	}
	return names
}

func (f scaleSetFinder) candidate(set *scaleSetInfo) resolver.Candidate {
	found := resolver.Candidate{
		ID: set.source.Name, Name: set.source.Name, Resource: set.key(), Slot: onlySlot, Source: set.source, KeepsEvicted: set.keepsEvicted,
		CanPark: true,
	}
	switch {
	case set.flexible && !f.config.EnableVMSSFlex:
		found.Unusable = resolver.Unusable("Flexible scale sets are turned off", "remove enableVmssFlex, or set it to true").Unusable
	case set.noProfile:
		found.Unusable = resolver.Unusable("the scale set has no VM profile, so Azure cannot make machines in it",
			"use a scale set that was created with a VM size and an image").Unusable
	}
	if !strings.EqualFold(set.resourceGroup, f.config.ResourceGroup) {
		found.ID = set.configuredID() // Equal names in two resource groups stay apart.
	} else if pool := f.agentPools[strings.ToLower(set.source.PoolName)]; pool != nil && set.source.AKS {
		found.Source, found.Hold, found.PoolDeallocates = set.source.WithAgentPool(pool.source), pool.holdOfSets(f.config), pool.deallocates
	}
	return found
}
