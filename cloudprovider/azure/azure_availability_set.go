package azure

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armdeployments"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/availset"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fleet"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/template"
)

// AvailabilitySet is the node group of a pool of plain VMs, which grows by template deployment (vmType standard).
type AvailabilitySet struct{ *nodeGroup }

var _ cloudprovider.NodeGroup = (*AvailabilitySet)(nil)

// standardVMType is the vmType that turns availability sets on.
const standardVMType = "standard"

// vmsPoolMember is the name of a VMs pool's VM. Such a pool passes for an availability set until AKS has listed it.
var vmsPoolMember = regexp.MustCompile(`(?i)^aks-.+-vms[0-9]+$`)

// availabilitySetBackend makes the calls for one availability set.
type availabilitySetBackend struct {
	cache    *azureCache
	name     string
	deployer *availset.Deployer
	remover  *availset.Remover

	// sample is what the newest VM is like, or was before the pool became empty. resampled hears of a change.
	sample    atomic.Pointer[vmSample]
	resampled func()
}

type vmSample struct {
	size, namePrefix string
	windows          bool
}

func newAvailabilitySetBackend(cache *azureCache, name string, resampled func()) *availabilitySetBackend {
	config, client := cache.config, cache.client
	return &availabilitySetBackend{
		cache: cache, name: name, resampled: resampled,
		deployer: &availset.Deployer{
			Deployments: client.deployments, VMs: client.vms, ResourceGroup: config.ResourceGroup, Pool: name,
			Source: config.Deployment, Keep: config.MaxDeploymentsCount,
			Parameters: func() []byte { return config.DeploymentParameters },
		},
		remover: &availset.Remover{VMs: client.vms, ARM: client.arm, Blobs: client.blobs, ResourceGroup: config.ResourceGroup},
	}
}

// availabilitySet cannot fail: a pool is no more than a tag on VMs, and may have none.
func (c *chooser) availabilitySet(name string) choice {
	key := resourceKey{kind: availabilitySetKind, name: name}
	source := template.Source{Name: name, PoolName: name, Region: armval.Fold(c.poolRegion)}
	if sample := c.sample(key); sample.size != "" {
		source.Sizes, source.Windows = []string{sample.size}, sample.windows
	}
	return choice{key: key, slot: onlySlot, source: source}
}

func (v *directoryView) sample(key resourceKey) vmSample {
	if r := v.resources[key]; r != nil {
		if set, ok := r.backend.(*availabilitySetBackend); ok {
			return armval.Of(set.sample.Load())
		}
	}
	return vmSample{}
}

// Overlaps is false: a running deployment could create again a VM that we delete, and hides the indexes that it takes.
func (b *availabilitySetBackend) Overlaps() bool { return false }

// CouldOwn needs a sample for a Windows name, which has the pool's number in place of its name.
func (b *availabilitySetBackend) CouldOwn(vm armid.VM) bool {
	name, ok := availset.ParseName(strings.ToLower(vm.Name))
	if !ok || !b.cache.holds(b.cache.config.ResourceGroup, vm) {
		return false
	}
	if prefix := armval.Of(b.sample.Load()).namePrefix; prefix != "" {
		return name.Prefix == prefix
	}
	return strings.HasPrefix(name.Prefix[len("k8s"):], "-"+b.name+"-")
}

func (b *availabilitySetBackend) pick(vms poolVMs) (members []scaling.Machine) {
	var names []string
	var sample vmSample
	highest := -1
	for _, machine := range vms[b.name] {
		if vmsPoolMember.MatchString(machine.ID.Name) {
			continue
		}
		members, names = append(members, machine), append(names, machine.ID.Name)
		if name, ok := availset.ParseName(strings.ToLower(machine.ID.Name)); ok && name.Index > highest {
			highest, sample = name.Index, vmSample{cmp.Or(machine.Size, sample.size), name.Prefix, name.Windows}
		}
		sample.size = cmp.Or(sample.size, machine.Size)
	}
	b.deployer.Observe(names)
	if len(members) > 0 && armval.Of(b.sample.Swap(&sample)) != sample {
		b.resampled()
	}
	return members
}

func (b *availabilitySetBackend) ReadMachines(ctx context.Context) ([]scaling.Machine, error) {
	vms, err := b.cache.listPoolVMs(ctx, false)
	if err != nil {
		return nil, err
	}
	return b.pick(vms), nil
}

// ReadCounts has no capacity to report: the pool has as many VMs as it has.
func (b *availabilitySetBackend) ReadCounts(ctx context.Context) (scaling.Reading, fleet.GrowFunc, error) {
	history := b.deployer.NewHistory()
	err := eachItem(ctx, b.cache.client.deployments.NewListByResourceGroupPager(b.cache.config.ResourceGroup, nil),
		func(page armdeployments.DeploymentsClientListByResourceGroupResponse) []*armdeployments.DeploymentExtended {
			return page.Value
		}, history.Add)
	if err != nil {
		return scaling.Reading{}, nil, err
	}
	counts := scaling.Reading{Busy: history.Busy(), Failure: b.deployer.Failure(history), Deployed: b.deployer.Recent(history)}
	return counts, func(ctx context.Context, growth scaling.Growth) (fleet.Operation, error) {
		return b.deployer.Grow(ctx, history, growth.Add)
	}, nil
}

func (b *availabilitySetBackend) Delete(ctx context.Context, machines []scaling.Machine, recheck func() error) (fleet.Operation, error) {
	return b.remover.Delete(ctx, machines, recheck)
}
