package robustness

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

// group is a node group with its place in the simulator.
type group struct {
	id, resource string
	// size is set for a VMs pool.
	size string
	// pool is set for any group that is scaled through AKS, and upgradeEnds is when its last upgrade does.
	pool        string
	upgradeEnds time.Time
	// deployed is set for an availability set.
	deployed bool
	// offers are the sizes that a new machine may have, and spot says that it is sure to be spot.
	offers                               []string
	spot                                 bool
	flexible, overprovisions, autoscales bool
	parks                                bool
	min, max                             int
}

func (g *group) isScaleSet() bool { return g.size == "" && !g.deployed }

// machineLists are the calls that show the group's machines.
func (g *group) machineLists() azuresim.Call {
	switch {
	case g.flexible:
		return azuresim.ListVMs | azuresim.ListScaleSetVMs
	case g.isScaleSet():
		return azuresim.ListScaleSetVMs
	}
	return azuresim.ListVMs | azuresim.ListSubscriptionVMs
}

// memberLists are those of them that say which machines exist. The other only adds power states.
func (g *group) memberLists() azuresim.Call { return g.machineLists() &^ azuresim.ListSubscriptionVMs }

// etagRead is the call that gives a write to the group its ETag.
func (g *group) etagRead() azuresim.Call {
	if g.pool != "" {
		return azuresim.GetAgentPool
	}
	return azuresim.GetScaleSet
}

// guardReads are those that say whether a machine must be spared. A Flexible set's protection is read VM by VM.
func (g *group) guardReads() azuresim.Call {
	if g.flexible {
		return g.machineLists() | azuresim.GetScaleSetVM
	}
	return g.machineLists()
}

// deleteCalls are all that a delete from the group needs.
func (g *group) deleteCalls() azuresim.Call {
	const throughAKS = azuresim.GetAgentPool | azuresim.DeleteMachines | azuresim.GetPoolOperation
	switch {
	case g.deployed:
		return g.machineLists() | azuresim.ListDeployments | azuresim.GetVM | azuresim.DeleteVM | azuresim.GetOperation
	case g.pool == "":
		return g.guardReads() | azuresim.GetScaleSet | azuresim.DeleteInstances | azuresim.DeallocateInstances | azuresim.GetOperation
	case g.isScaleSet():
		return g.machineLists() | throughAKS | azuresim.GetScaleSet
	}
	return g.machineLists() | throughAKS
}

func (g *group) has(m azuresim.Machine) bool {
	namesake := strings.Contains(g.resource, "/") && !strings.Contains(g.resource, "/"+m.ResourceGroup+"/")
	return m.Group == lastSegment(g.resource) && !namesake && (g.size == "" || m.Size == g.size)
}

// isTargetOf reports whether a request for the URL may change the group.
func (g *group) isTargetOf(url string) bool {
	path, _, _ := strings.Cut(url, "?")
	if g.deployed { // The names of its VMs and deployments hold its own.
		return strings.Contains(lastSegment(path), "-"+g.resource+"-")
	}
	return strings.Contains(path+"/", "/"+cmp.Or(g.pool, strings.TrimPrefix(g.resource, "/"))+"/")
}

// A kind adds something to Azure, with n machines in each group, and returns its node groups.
type kind func(w *world, n int) []*group

var kinds = []kind{
	scaleSet(azuresim.ScaleSet{Name: "uniform", Size: "Standard_D2s_v3"}),
	scaleSet(azuresim.ScaleSet{Name: "flex", Size: "Standard_D4s_v3", Flexible: true}),
	scaleSet(azuresim.ScaleSet{Name: "spot", Size: "Standard_D2s_v3", Spot: true}),
	scaleSet(azuresim.ScaleSet{Name: "kept", Size: "Standard_D4s_v3", Spot: true, DeallocateOnEviction: true}),
	scaleSet(azuresim.ScaleSet{Name: "mix", Mix: []string{"Standard_D4s_v3", "Standard_D2s_v5"}}),
	scaleSet(azuresim.ScaleSet{Name: "priorities", Size: "Standard_D2s_v3", PriorityMix: &azuresim.PriorityMix{BaseRegular: 2}}),
	scaleSet(azuresim.ScaleSet{Name: "over", Size: "Standard_D2s_v3", Overprovision: true}),
	vmsPool(azuresim.VMsPool{Name: "auto", Autoscale: true}, "Standard_D4s_v5"),
	vmsPool(azuresim.VMsPool{Name: "pool"}, "Standard_D2s_v5", "Standard_D4s_v5"),
	vmsPool(azuresim.VMsPool{Name: "spotpool", Spot: true}, "Standard_D8s_v5"),
	vmsPool(azuresim.VMsPool{Name: "spotsizes", Spot: true}, "Standard_D2s_v5", "Standard_D4s_v5"),
	scaleSetPool("aks", azuresim.ScaleSet{Size: "Standard_D2s_v3"}),
	scaleSetPool("aksspot", azuresim.ScaleSet{Size: "Standard_D4s_v3", Spot: true}),
	namesakes,
	availabilitySet,
}

func scaleSet(spec azuresim.ScaleSet) kind {
	return func(w *world, n int) []*group {
		spec := spec
		spec.Capacity = n
		w.sim.AddScaleSet(spec)
		offers := spec.Mix
		if spec.Size != "" {
			offers = []string{spec.Size}
		}
		return []*group{{
			id: spec.Name, resource: spec.Name, offers: offers, spot: spec.Spot, overprovisions: spec.Overprovision,
			flexible: spec.Flexible || spec.Mix != nil || spec.PriorityMix != nil,
		}}
	}
}

func scaleSetPool(name string, spec azuresim.ScaleSet) kind {
	spec.Name, spec.Pool = "aks-"+name+"-20261225-vmss", &azuresim.AgentPool{Name: name, ScaledByAKS: true}
	return func(w *world, n int) []*group {
		groups := scaleSet(spec)(w, n)
		groups[0].id, groups[0].pool = name, name
		return groups
	}
}

func vmsPool(spec azuresim.VMsPool, sizes ...string) kind {
	return func(w *world, n int) (groups []*group) {
		spec := spec
		for _, size := range sizes {
			spec.Sizes = append(spec.Sizes, azuresim.PoolSize{Size: size, Count: n})
			groups = append(groups, &group{
				id: spec.Name + "/" + size, resource: spec.Name, pool: spec.Name, size: size, offers: []string{size},
				spot: spec.Spot, autoscales: spec.Autoscale,
			})
		}
		w.sim.AddVMsPool(spec)
		return groups
	}
}

// namesakes differ only in their resource group, so they share instance IDs, a quota and every shortage.
func namesakes(w *world, n int) (groups []*group) {
	for _, resourceGroup := range []string{"east", "west"} {
		if len(groups) > 0 && w.watched {
			break // In a watched history their Nodes would have the same names.
		}
		id := w.sim.AddScaleSet(azuresim.ScaleSet{Name: "twin", ResourceGroup: resourceGroup, Capacity: n})
		groups = append(groups, &group{id: id, resource: id, offers: []string{azuresim.DefaultSize}})
	}
	return groups
}

func availabilitySet(w *world, n int) []*group {
	const name = "agents"
	w.sim.AddAvailabilitySet(azuresim.AvailabilitySet{Name: name, Count: n})
	w.config.VMType, w.config.Deployment = "standard", azuresim.Deployment
	w.config.DeploymentParameters = azure.SecretJSON(`{"agentsCount": {"value": 2}}`)
	return []*group{{id: name, resource: name, deployed: true, offers: []string{azuresim.DefaultSize}}}
}

// addGroups draws one or two kinds. In a watched history the first is a set that parks.
func (w *world) addGroups() {
	for n, i := range w.rng.Perm(len(kinds))[:1+w.rng.IntN(2)] {
		add := kinds[i]
		if w.watched && n == 0 {
			add = parkingSet
		}
		w.groups = append(w.groups, add(w, 2+w.rng.IntN(3))...)
	}
	for _, g := range w.groups {
		w.ledgers[g] = newLedger(w.machines(g))
		for _, m := range w.machines(g) {
			w.vmIDs[strings.ToLower(m.ProviderID)] = []string{m.VMID}
			w.seenWorking[m.VMID] = true
		}
		g.min, g.max = w.rng.IntN(3), 7+w.rng.IntN(6)
		if w.config.VMType == "standard" {
			g.min = max(g.min, 1)
		}
	}
}

// machines are the group's true machines.
func (w *world) machines(g *group) []azuresim.Machine {
	return slices.DeleteFunc(w.sim.Machines(g.resource), func(m azuresim.Machine) bool { return g.size != "" && m.Size != g.size })
}

// count is the group's true capacity.
func (w *world) count(g *group) int {
	if g.size != "" {
		return w.sim.Count(g.resource, g.size)
	}
	return w.sim.Capacity(g.resource)
}
