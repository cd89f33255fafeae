package doctor

import (
	"errors"
	"slices"
	"strings"

	"github.com/azureautoscaler/azure-autoscaler/internal/inspect"
)

// clusterAPITag starts the name of the tag that Cluster API puts on all it owns. The cluster's name follows.
const clusterAPITag = "sigs.k8s.io_cluster-api-provider-azure_cluster_"

// ErrNoCluster is a Group's PoolErr when the settings do not let us read agent pools.
var ErrNoCluster = errors.New("the settings name no AKS cluster")

func (g Group) writers() []inspect.Finding {
	return slices.Concat(g.autoscaleRule(), g.aksAutoscaler(), g.aksCount(), g.clusterAPI())
}

func (g Group) autoscaleRule() []inspect.Finding {
	switch {
	case g.AutoscaleRuleErr != nil:
		return unreadable("Azure's autoscale settings", g.AutoscaleRuleErr,
			"Microsoft.Insights/autoscalesettings/read, which only this check needs")
	case g.AutoscaleRule != "":
		return finding(inspect.Error,
			"The Azure autoscale setting "+g.AutoscaleRule+" also scales it. It undoes increases, and removes nodes undrained.",
			"Disable the setting: "+
				az("monitor autoscale update", "--resource-group", g.ResourceGroup, "--name", g.AutoscaleRule, "--enabled", "false"))
	}
	return nil
}

func (g Group) aksAutoscaler() []inspect.Finding {
	switch {
	case errors.Is(g.PoolErr, ErrNoCluster):
		return unchecked("Whether AKS's own autoscaler is on shows only in the agent pool.",
			"Set clusterName and clusterResourceGroup, and leave enableVMsAgentPool on.")
	case g.PoolErr != nil:
		return unreadable("the agent pools", g.PoolErr, AgentPools+"/read")
	case g.AKSAutoscales:
		return finding(inspect.Error, "AKS's own autoscaler also scales the pool "+g.Source.PoolName+".",
			"Turn it off: "+az("aks nodepool update", "--resource-group", g.ClusterResourceGroup, "--cluster-name", g.Cluster,
				"--name", g.Source.PoolName, "--disable-cluster-autoscaler"))
	case g.AutoscaleProfile:
		return finding(inspect.Warning, "The size has an autoscale profile, which is how AKS's own autoscaler is given a VMs pool.",
			"Give the size a manual profile, unless this is the autoscaler that AKS runs.")
	}
	return nil
}

func (g Group) aksCount() []inspect.Finding {
	if !g.ScaleSet || !g.Source.AKS {
		return nil
	}
	fix := "Name the pool, " + g.Source.PoolName + ", in --nodes instead. It is then scaled through AKS, whose count stays in step."
	if g.PoolDeallocates {
		fix = "Set the pool's scale-down mode to Delete. " + fix
	}
	return finding(inspect.Advice,
		"AKS keeps its own count for this scale set, and may go back to it when the cluster or the pool is updated.", fix)
}

func (g Group) clusterAPI() []inspect.Finding {
	for name, value := range g.Source.Tags {
		if strings.HasPrefix(strings.ToLower(name), clusterAPITag) && strings.EqualFold(value, "owned") {
			return finding(inspect.Warning,
				"Cluster API owns it, and undoes outside scaling unless its MachinePool is annotated. Azure does not show whether it is.",
				"Annotate the MachinePool with cluster.x-k8s.io/replicas-managed-by=external-autoscaler.")
		}
	}
	return nil
}
