package doctor

import (
	"net/url"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armlist"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/signals"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/template"
)

// Role actions, and the resource types that begin them.
const (
	ScaleSets  = "Microsoft.Compute/virtualMachineScaleSets"
	VMs        = "Microsoft.Compute/virtualMachines"
	AgentPools = "Microsoft.ContainerService/managedClusters/agentPools"
	Interfaces = "Microsoft.Network/networkInterfaces"
	readSizes  = "Microsoft.Compute/skus/read"
	readView   = ScaleSets + "/instanceView/read"
	readUsage  = "Microsoft.Compute/locations/usages/read"
)

// Scopes are the resource IDs of the places where a group's roles are assigned.
type Scopes struct {
	Subscription, ResourceGroup, Cluster string
}

// ScaleSet is the resource ID of a scale set in the resource group.
func (s Scopes) ScaleSet(name string) string {
	return s.ResourceGroup + "/providers/" + ScaleSets + "/" + url.PathEscape(name)
}

// OfferingsNeeds are those of every set-up.
func (s Scopes) OfferingsNeeds(liveSizes bool) []Need {
	needs := []Need{{Action: readUsage, Scope: s.Subscription, Purpose: "trim an increase to the quota", Optional: true}}
	if liveSizes {
		needs = append(needs, Need{Action: readSizes, Scope: s.Subscription, Purpose: "know the newest VM sizes", Optional: true})
	}
	return needs
}

// ComparingNeeds are those of a group that is compared with others.
func (s Scopes) ComparingNeeds(group *template.Source) (needs []Need) {
	if group.Spot {
		needs = append(needs, Need{Action: signals.ScorePermission, Scope: s.Subscription, Purpose: "weigh spot placement scores", Optional: true})
	}
	if group.Reservation != "" {
		needs = append(needs, Need{
			Action: signals.ReservationPermission, Scope: s.Subscription, Resource: armlist.Escape(group.Reservation), Purpose: "prefer free reserved places", Optional: true,
		})
	}
	return needs
}

// ReadScaleSet is what it takes to read a scale set and its machines.
func (s Scopes) ReadScaleSet(id string) []Need {
	return []Need{
		{Action: ScaleSets + "/read", Scope: s.ResourceGroup, Resource: id, Purpose: "find scale sets"},
		{Action: ScaleSets + "/virtualMachines/read", Scope: s.ResourceGroup, Resource: id, Purpose: "list machines"},
	}
}

// ScaleSetNeeds are those of a scale set. Its resource ID is empty if a name is only taken for one.
func (s Scopes) ScaleSetNeeds(id string, flexible bool) []Need {
	needs := append(s.ReadScaleSet(id),
		Need{Action: ScaleSets + "/write", Scope: s.ResourceGroup, Resource: id, Purpose: "add machines"},
		Need{Action: ScaleSets + "/delete/action", Scope: s.ResourceGroup, Resource: id, Purpose: "delete machines"})
	if !flexible {
		return needs
	}
	needs = append(needs, s.ListVMs())
	// Azure's page on orchestration modes asks for these, and does not say that a write of the capacity alone is exempt.
	for _, action := range []string{VMs + "/write", VMs + "/delete", Interfaces + "/write", Interfaces + "/join/action"} {
		needs = append(needs, Need{Action: action, Scope: s.ResourceGroup, Purpose: "scale a Flexible set, by Azure's documentation", Optional: true})
	}
	return needs
}

// VacancyNeed is that of a Uniform scale set whose vacant places are reclaimed.
func (s Scopes) VacancyNeed(id string) Need {
	return Need{Action: readView, Scope: s.ResourceGroup, Resource: id, Purpose: "leave vacant places out of an increase", Optional: true}
}

// AgentPoolNeeds are those of any group that is scaled through AKS.
func (s Scopes) AgentPoolNeeds() []Need {
	return []Need{
		{Action: AgentPools + "/read", Scope: s.Cluster, Purpose: "find agent pools"},
		{Action: AgentPools + "/write", Scope: s.Cluster, Purpose: "add machines"},
		{Action: AgentPools + "/deleteMachines/action", Scope: s.Cluster, Purpose: "delete machines"},
	}
}

// VMsPoolNeeds are those of a VMs pool, or of a name that is taken for one.
func (s Scopes) VMsPoolNeeds() []Need { return append(s.AgentPoolNeeds(), s.ListVMs()) }

// ReadPower is what it takes to read the power states of VMs that are in no scale set.
func (s Scopes) ReadPower() Need {
	return Need{Action: VMs + "/read", Scope: s.Subscription, Purpose: "see which VMs are stopped or evicted", Optional: true}
}

// ListVMs is what it takes to list the resource group's VMs.
func (s Scopes) ListVMs() Need {
	return Need{Action: VMs + "/read", Scope: s.ResourceGroup, Purpose: "list machines"}
}
