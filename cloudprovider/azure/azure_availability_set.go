package azure

import (
	"cmp"
	"context"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/availset"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/doctor"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fleet"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/inspector"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/nodespec"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/refresher"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/resolver"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/template"
)

// AvailabilitySet is the node group of a pool of plain VMs, which grows by template deployment (vmType standard).
type AvailabilitySet struct {
	*nodeGroup
	deployer *availset.Deployer
	remover  *availset.Remover

	// sample is what the newest VM is like, or was before the pool became empty.
	sample atomic.Pointer[vmSample]
	// defining orders the changes of the group's definition, which come from the directory and from the sample.
	defining sync.Mutex
}

type vmSample struct {
	size, namePrefix string
	windows          bool
}

const availabilitySetKind = "AvailabilitySet"

var kindAvailabilitySet = kind{
	name: availabilitySetKind, listing: refresher.AsVMs, newGroup: newAvailabilitySet,
	finder: func(s search) resolver.Kind { return availabilitySetFinder{s} },
}

// vmsPoolMember is the name of a VMs pool's VM. Such a pool passes for an availability set until AKS has listed it.
var vmsPoolMember = regexp.MustCompile(`(?i)^aks-.+-vms[0-9]+$`)

func newAvailabilitySet(g *nodeGroup, _ resolver.Candidate) kindGroup {
	config, client := g.config, g.client
	return &AvailabilitySet{
		nodeGroup: g,
		deployer: &availset.Deployer{
			Deployments: client.deployments, VMs: client.vms, ResourceGroup: config.ResourceGroup, Pool: g.key.Name,
			Source: config.Deployment, Keep: config.MaxDeploymentsCount,
			Parameters: func() []byte { return config.DeploymentParameters },
		},
		remover: &availset.Remover{VMs: client.vms, ARM: client.arm, Blobs: client.blobs, ResourceGroup: config.ResourceGroup},
	}
}

// TemplateNodeInfo fails with ErrNotImplemented, so that CA copies one of the group's Nodes instead.
func (*AvailabilitySet) TemplateNodeInfo(context.Context) (*corev1.Node, error) {
	return nil, cloudprovider.ErrNotImplemented
}

func (a *AvailabilitySet) update(found resolver.Candidate, _ *snapshot) { a.define(&found.Source) }

// define sets the group's definition to base, with the size and OS of the sampled VM. A nil base keeps the present one.
func (a *AvailabilitySet) define(base *template.Source) {
	a.defining.Lock()
	defer a.defining.Unlock()
	if base == nil {
		base = a.source()
	}
	source := *base
	if sample := armval.Of(a.sample.Load()); sample.size != "" {
		source.Sizes, source.Windows = []string{sample.size}, sample.windows
	}
	a.template.define(source)
}

// backend lets no writes overlap: a running deployment could create again a VM that we delete, and hides the indexes
// that it takes.
func (a *AvailabilitySet) backend() fleet.Backend {
	return fleet.Backend{CouldOwn: a.couldOwn, ReadCounts: a.readCounts, ReadMachines: a.readMachines, Delete: a.remover.Delete}
}

// couldOwn needs a sample for a Windows name, which has the pool's number in place of its name.
func (a *AvailabilitySet) couldOwn(vm armid.VM) bool {
	name, ok := availset.ParseName(strings.ToLower(vm.Name))
	if !ok || !a.holds(a.config.ResourceGroup, vm) {
		return false
	}
	if prefix := armval.Of(a.sample.Load()).namePrefix; prefix != "" {
		return name.Prefix == prefix
	}
	return strings.HasPrefix(name.Prefix[len("k8s"):], "-"+a.key.Name+"-")
}

func (a *AvailabilitySet) pick(vms poolVMs) (members []scaling.Machine) {
	var names []string
	var sample vmSample
	highest := -1
	for _, machine := range vms[a.key.Name] {
		if vmsPoolMember.MatchString(machine.ID.Name) {
			continue
		}
		members, names = append(members, machine), append(names, machine.ID.Name)
		if name, ok := availset.ParseName(strings.ToLower(machine.ID.Name)); ok && name.Index > highest {
			highest, sample = name.Index, vmSample{cmp.Or(machine.Size, sample.size), name.Prefix, name.Windows}
		}
		sample.size = cmp.Or(sample.size, machine.Size)
	}
	a.deployer.Observe(names)
	if len(members) > 0 && armval.Of(a.sample.Swap(&sample)) != sample {
		a.define(nil)
	}
	return members
}

func (a *AvailabilitySet) readMachines(ctx context.Context, _ scaling.Reading) ([]scaling.Machine, error) {
	vms, err := a.cache.listPoolVMs(ctx, false)
	if err != nil {
		return nil, err
	}
	return a.pick(vms), nil
}

func (*AvailabilitySet) listedCounts(*snapshot) scaling.Reading { return scaling.Reading{} }

// readCounts has no capacity to report: the pool has as many VMs as it has.
func (a *AvailabilitySet) readCounts(ctx context.Context) (scaling.Reading, fleet.GrowFunc, error) {
	history := a.deployer.NewHistory()
	if err := a.client.eachDeployment(ctx, a.config.ResourceGroup, history.Add); err != nil {
		return scaling.Reading{}, nil, err
	}
	counts := scaling.Reading{Busy: history.Busy(), Failure: a.deployer.Failure(history), Deployed: a.deployer.Recent(history)}
	return counts, func(ctx context.Context, growth scaling.Growth, recheck func() error) (fleet.Operation, error) {
		return a.deployer.Grow(ctx, history, growth.Add, recheck)
	}, nil
}

func (*AvailabilitySet) describe(group *inspector.Group) {
	group.Needs = availabilitySetNeeds
	group.IfEmpty = doctor.Advice{
		Problem: "No VM has this name in its poolName tag, and an availability set cannot grow from zero.",
		Fix:     "Correct the name in --nodes, or add the pool's first VM yourself.",
	}
	group.NoTemplate = "is an availability set, which has no template: CA copies one of its Nodes"
}

// availabilitySetNeeds omits the permissions for a template's other resources.
func availabilitySetNeeds(scopes doctor.Scopes) []doctor.Need {
	const deployments = "Microsoft.Resources/deployments"
	needs := []doctor.Need{scopes.ListVMs(), scopes.ReadPower()}
	add := func(purpose string, actions ...string) {
		for _, action := range actions {
			needs = append(needs, doctor.Need{Action: action, Scope: scopes.ResourceGroup, Purpose: purpose})
		}
	}
	add("add machines", deployments+"/read", deployments+"/write", deployments+"/exportTemplate/action",
		deployments+"/operationstatuses/read", doctor.VMs+"/write", doctor.Interfaces+"/write")
	add("delete machines", doctor.VMs+"/delete", doctor.Interfaces+"/delete", "Microsoft.Compute/disks/delete")
	return append(needs, doctor.Need{Action: deployments + "/delete", Scope: scopes.ResourceGroup, Purpose: "remove old deployments", Optional: true})
}

// availabilitySetFinder answers, with vmType standard, for every plain name that no other kind has. It also does so
// when listing scale sets or agent pools is denied, since an availability set needs neither permission.
type availabilitySetFinder struct{ search }

func (f availabilitySetFinder) Find(spec nodespec.Spec) (resolver.Candidate, bool) {
	name := strings.ToLower(spec.Name)
	return resolver.Candidate{
		Resource: resolver.Key{Kind: availabilitySetKind, Name: name}, Slot: onlySlot,
		Source: template.Source{Name: name, PoolName: name, Region: armval.Fold(f.poolRegion), Ceiling: template.AvailabilitySetCeiling},
	}, f.config.VMType == standardVMType && spec.ResourceGroup == "" && f.answered()
}

func (availabilitySetFinder) Candidates() []resolver.Candidate { return nil }
func (availabilitySetFinder) Names() []string                  { return nil }
