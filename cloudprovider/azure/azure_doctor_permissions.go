package azure

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/doctor"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/nodespec"
)

const permissionsAPI = "2022-04-01"

// readPermissions asks about the wide scopes while the groups are being read, and then about single scale sets
// only where the resource group's roles fall short.
func (in *inspector) readPermissions(ctx context.Context, subscription string) ([]doctor.Need, map[string]doctor.Grant) {
	home := in.scopes(subscription, "")
	wide := []string{home.Subscription, home.Cluster}
	for _, resourceGroup := range in.refresher.resourceGroups {
		wide = append(wide, in.scopes(subscription, resourceGroup).ResourceGroup)
	}
	grants := map[string]doctor.Grant{}
	in.readGrants(ctx, wide, grants)

	forGroups := ctx
	if deadline, ok := ctx.Deadline(); ok { // A group that hangs must leave time for the second reading.
		var cancel context.CancelFunc
		forGroups, cancel = context.WithTimeout(ctx, time.Until(deadline)*3/4)
		defer cancel()
	}
	in.awaitGroups(forGroups)
	needs := in.needs(subscription)
	var narrow []string
	for _, need := range needs {
		if !grants[need.Scope].Allows(need.Action) {
			narrow = append(narrow, need.Resource)
		}
	}
	in.readGrants(ctx, narrow, grants)
	return needs, grants
}

func (in *inspector) readGrants(ctx context.Context, scopes []string, into map[string]doctor.Grant) {
	var mu sync.Mutex
	var reads errgroup.Group
	reads.SetLimit(maxParallelReads)
	slices.Sort(scopes)
	for _, scope := range slices.Compact(scopes) {
		if scope == "" {
			continue
		}
		reads.Go(func() error {
			found, err := listAt[doctor.Permission](ctx, in.client, scope+"/providers/Microsoft.Authorization/permissions", permissionsAPI)
			mu.Lock()
			defer mu.Unlock()
			into[scope] = doctor.Grant{Permissions: found, Err: err}
			return nil
		})
	}
	_ = reads.Wait() // Each failure is in its Grant.
}

// scopes spells a resource group as the settings do. An empty one means the main one.
func (in *inspector) scopes(subscription, resourceGroup string) doctor.Scopes {
	c := in.config
	if i := indexFold(in.refresher.resourceGroups, resourceGroup); i >= 0 {
		resourceGroup = in.refresher.resourceGroups[i]
	}
	s := doctor.Scopes{Subscription: "/subscriptions/" + url.PathEscape(subscription)}
	listed := in.cache.listedAs(cmp.Or(resourceGroup, c.ResourceGroup))
	s.ResourceGroup = s.Subscription + "/resourceGroups/" + url.PathEscape(listed)
	if in.client.agentPools != nil {
		s.Cluster = "/subscriptions/" + url.PathEscape(cmp.Or(c.SubscriptionID, subscription)) +
			"/resourceGroups/" + url.PathEscape(c.ClusterResourceGroup) +
			"/providers/Microsoft.ContainerService/managedClusters/" + url.PathEscape(c.ClusterName)
	}
	return s
}

// needs lists the actions of the groups that exist, and of those that a failed list may be hiding.
func (in *inspector) needs(subscription string) (needs []doctor.Need) {
	add := func(group string, its []doctor.Need) {
		for _, need := range its {
			need.Group = group
			needs = append(needs, need)
		}
	}
	view, snapshot, wanted := in.directory.current(), in.cache.snapshot.Load(), in.directory.wanted
	for _, g := range view.groups {
		add(g.id, g.needs(in.scopes(subscription, g.resource.key.resourceGroup)))
	}
	for _, spec := range wanted.specs {
		hidden := func(left leftOut) bool { return left.id == spec.ID && errors.Is(left.reason, errNotListed) }
		if slices.ContainsFunc(view.leftOut, hidden) {
			add(spec.ID, likelyNeeds(spec, in.scopes(subscription, spec.ResourceGroup)))
		}
	}
	for _, resourceGroup := range in.refresher.resourceGroups {
		if wanted.discovery.Enabled() && !snapshot.hasListed(resourceGroup) {
			add("", in.scopes(subscription, resourceGroup).ScaleSetNeeds("", false))
		}
	}
	home := in.scopes(subscription, "")
	if wanted.discovery.Enabled() && in.config.DiscoverVMsPools && home.Cluster != "" && snapshot.agentPools == nil {
		add("", home.VMsPoolNeeds())
	}
	return append(needs, home.MarketNeeds(in.config.EnableDynamicInstanceList)...)
}

func (g *nodeGroup) needs(scopes doctor.Scopes) []doctor.Need {
	if backend, ok := g.resource.backend.(*scaleSetBackend); ok {
		set := backend.info.Load()
		id := scopes.ResourceGroup + scaleSetsPath + url.PathEscape(set.source.Name)
		needs := scopes.ScaleSetNeeds(id, set.flexible)
		if !set.flexible && g.manager.config.VacantCapacity == reclaimVacancies {
			needs = append(needs, scopes.VacancyNeed(id))
		}
		if set.source.AKS && scopes.Cluster != "" {
			needs = append(needs, scopes.AKSScaleSetNeed())
		}
		return needs
	}
	switch {
	case g.resource.key.kind == availabilitySetKind:
		return scopes.AvailabilitySetNeeds()
	case g.resource.keepsEvicted.Load():
		return append(scopes.VMsPoolNeeds(), scopes.EvictionNeed())
	}
	return scopes.VMsPoolNeeds()
}

func likelyNeeds(spec nodespec.Spec, scopes doctor.Scopes) []doctor.Need {
	if spec.Size != "" {
		return scopes.VMsPoolNeeds()
	}
	return scopes.ScaleSetNeeds("", false)
}
