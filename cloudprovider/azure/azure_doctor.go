package azure

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/doctor"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/throttle"
	"github.com/azureautoscaler/azure-autoscaler/internal/inspect"
)

var errTooSlow = armerr.New(armerr.Unanswered, "NoReply", "Azure has not answered in time")

// Diagnose implements inspect.Inspector. It gathers the facts side by side, and package doctor judges them.
func (in *inspector) Diagnose(ctx context.Context) []inspect.Check {
	facts := doctor.Facts{
		Credential: in.client.credentialName, Discovers: in.directory.wanted.discovery.Enabled(),
		KeepsVacancies: in.config.VacantCapacity == keepVacancies,
	}
	var subscription string
	if _, facts.SignInErr = in.client.tokens.Token(ctx); facts.SignInErr == nil {
		subscription, facts.SignInErr = in.client.subscriptionID(ctx)
	}
	if facts.SignInErr != nil {
		return doctor.Examine(facts)
	}

	ctx = throttle.Background(ctx) // These reads wait for the request budget, where others would fail.
	var others otherWriters
	var reads sync.WaitGroup
	reads.Go(func() { others = in.readOtherWriters(ctx, subscription) })
	reads.Go(func() { facts.Needs, facts.Grants = in.readPermissions(ctx, subscription) })
	in.awaitGroups(ctx)
	in.awaitMarket(ctx, quotaSubject)
	in.awaitMarket(ctx, sizesSubject)
	reads.Wait()

	view := in.directory.current()
	for _, g := range view.groups {
		group := in.examine(g)
		others.describe(g, &group)
		facts.Groups = append(facts.Groups, group)
	}
	in.addLeftOut(&facts, view)
	facts.NearMisses = in.nearMisses(view)
	return doctor.Examine(facts)
}

// examine answers from memory.
func (in *inspector) examine(g *nodeGroup) doctor.Group {
	ctx, source := noWait(), g.definition.Load().Source
	group := doctor.Group{
		Group: in.describe(ctx, g), Source: source, TagProblems: tagProblems(source),
		ResourceGroup: g.resource.key.resourceGroup, Cluster: in.config.ClusterName, ClusterResourceGroup: in.config.ClusterResourceGroup,
		ScaleSet: g.resource.key.kind == scaleSetKind, Cores: g.demand(ctx).Cores,
		QuotaErr: in.market.quota.Err(source.Region), LiveSizesErr: in.market.sizes.Err(source.Region),
	}
	group.Machines, group.SizeErr = g.sizes(ctx)
	if group.Counts == nil {
		group.ReadErr = cmp.Or(armval.Of(in.refresher.failureOf(g.resource)).cause, errTooSlow)
	}
	if !in.config.EnableDynamicInstanceList {
		group.LiveSizesErr = doctor.ErrLiveSizesOff
	}
	if in.refresher.isReading(marketRead{sizesSubject, source.Region}) && group.LiveSizesErr == nil {
		group.LiveSizesErr, group.SizeErr = errTooSlow, nil
	}
	if in.refresher.isReading(marketRead{quotaSubject, source.Region}) && group.Quota == nil {
		group.QuotaErr = errTooSlow
	}
	return group
}

func (in *inspector) addLeftOut(facts *doctor.Facts, view *directoryView) {
	snapshot, wanted := in.cache.snapshot.Load(), in.directory.wanted
	for _, left := range view.leftOut {
		found := doctor.LeftOut{Name: left.id, Reason: left.reason.Error()}
		switch {
		case errors.Is(left.reason, errNotListed):
			facts.Incomplete = true
		case left.named:
			found.Nearest = snapshot.nearestName(left.id)
			facts.Missing = append(facts.Missing, found)
		default:
			facts.Skipped = append(facts.Skipped, found)
		}
	}
	unlisted := len(snapshot.scaleSets) < len(in.refresher.resourceGroups) ||
		snapshot.agentPools == nil && wanted.needsAgentPools(in.config)
	facts.Incomplete = facts.Incomplete || unlisted && (facts.Discovers || len(view.groups) == 0)
	for _, failure := range in.refresher.listFailures() {
		facts.ListErrs = append(facts.ListErrs, failure)
	}
	if facts.Incomplete && len(facts.ListErrs) == 0 {
		facts.ListErrs = []error{readError{"the list of groups", errTooSlow}}
	}
}

// nearestName is "" also for a name that exists, whose group is left out for another reason.
func (s *snapshot) nearestName(id string) string {
	var names []string
	for _, scaleSets := range s.scaleSets {
		for _, set := range scaleSets {
			names = append(names, set.source.Name)
		}
	}
	for pool := range s.vmsPools {
		names = append(names, pool)
		for _, size := range s.agentPools[pool].sizes {
			names = append(names, pool+"/"+size)
		}
	}
	if strings.HasPrefix(id, "/") {
		id = strings.TrimSuffix(id, "/")
		id = id[strings.LastIndex(id, "/")+1:]
	}
	slices.Sort(names)
	if nearest := inspect.Nearest(id, names); !strings.EqualFold(nearest, id) {
		return nearest
	}
	return ""
}

// nearMisses are the scale sets and VMs pools that auto-discovery almost matches.
func (in *inspector) nearMisses(view *directoryView) (misses []doctor.LeftOut) {
	snapshot, discovery := in.cache.snapshot.Load(), in.directory.wanted.discovery
	reasons := map[string]string{}
	for _, scaleSets := range snapshot.scaleSets {
		for _, set := range scaleSets {
			if view.resources[set.key()] == nil {
				reasons[set.source.Name] = discovery.Mismatch(set.source.Tags)
			}
		}
	}
	for name := range snapshot.vmsPools {
		tags := snapshot.agentPools[name].source.Tags
		switch _, matched, _ := discovery.Match(tags); {
		case view.resources[resourceKey{kind: vmsPoolKind, name: name}] != nil:
		case matched && !in.config.DiscoverVMsPools:
			reasons[name] = "it is a VMs pool, and discoverVMsPools is off"
		default:
			reasons[name] = discovery.Mismatch(tags)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(reasons)) {
		if reasons[name] != "" {
			misses = append(misses, doctor.LeftOut{Name: name, Reason: reasons[name]})
		}
	}
	return misses
}
