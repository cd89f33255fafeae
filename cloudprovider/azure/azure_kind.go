package azure

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fleet"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/inspector"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/nodespec"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/refresher"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/resolver"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// A kind is one way in which Azure scales machines. Each has a file of its own, and a row in the directory's table.
type kind struct {
	name    string
	listing refresher.Listing
	// finder says which of the names in --nodes, and which of the things in Azure, are of this kind.
	finder func(search) resolver.Kind
	// newGroup wraps the shared nodeGroup in this kind's type.
	newGroup func(*nodeGroup, resolver.Candidate) kindGroup
}

// A kindGroup is a node group with its kind's calls.
type kindGroup interface {
	cloudprovider.NodeGroup
	// update takes in what the latest list says of the group.
	update(found resolver.Candidate, from *snapshot)
	// listedCounts are those that the lists have brought. Their At is zero if no list has brought any.
	listedCounts(from *snapshot) scaling.Reading
	// backend has the calls for the whole resource. Where groups share one, the first of them makes the calls for all.
	backend() fleet.Backend
	// describe adds what the operator commands need to know of this kind.
	describe(*inspector.Group)
}

// A vmsPicker is a kindGroup whose machines are in the one list of the node resource group's VMs.
type vmsPicker interface {
	pick(vms poolVMs) []scaling.Machine
}

// A search holds what the finders need to match names: the cache's snapshot and the settings.
type search struct {
	*snapshot
	config     *Config
	poolRegion string
	// managed returns the group that has this ID so far, or nil.
	managed func(id string) *nodeGroup
}

// answered reports whether the lists of scale sets and agent pools have both succeeded or failed for a lasting reason.
// Until then, the kind of a plain name is unknown.
func (s search) answered() bool { return s.scaleSetsAnswered && s.agentPoolsAnswered }

// explainUnknown is for a name that no kind answers for.
func (s search) explainUnknown(spec nodespec.Spec) resolver.Candidate {
	resourceGroup := cmp.Or(spec.ResourceGroup, s.config.ResourceGroup)
	scaleSets, listed := s.scaleSets[strings.ToLower(resourceGroup)]
	if !listed || spec.ResourceGroup == "" && !s.answered() {
		return resolver.Pending()
	}
	name := strings.ToLower(spec.Name)
	if err := s.undecodable[resolver.Key{Kind: scaleSetKind, ResourceGroup: strings.ToLower(resourceGroup), Name: name}]; err != nil {
		return resolver.Unusable("Azure's description of it cannot be read: "+err.Error(), "upgrade azure-autoscaler, or report this")
	}
	if pool, ok := s.undecodablePool(name); ok && spec.ResourceGroup == "" {
		return pool
	}
	missing := fmt.Sprintf("resource group %s has no scale set of that name", resourceGroup)
	for _, set := range scaleSets {
		if strings.EqualFold(set.source.PoolName, spec.Name) {
			return resolver.Unusable(missing, "to scale that pool through AKS, set clusterName and clusterResourceGroup and let the identity "+
				"read agent pools; or name its scale set, "+set.source.Name)
		}
	}
	if spec.ResourceGroup == "" && !s.config.namesCluster() {
		return resolver.Unusable(missing, "if it is a VMs pool, set clusterName and clusterResourceGroup")
	}
	return resolver.Absent(missing)
}

func (s search) undecodablePool(name string) (resolver.Candidate, bool) {
	err := s.undecodable[resolver.Key{Kind: anyAgentPool, Name: name}]
	return resolver.Unusable(fmt.Sprint("AKS's description of the pool cannot be read: ", err),
		"remove agentPoolAPIVersion if it is set, since previews differ from the stable API"), err != nil
}
