package inspector

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/doctor"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/offerings"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/refresher"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/resolver"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/throttle"
	"github.com/azureautoscaler/azure-autoscaler/internal/inspect"
)

// Diagnose implements inspect.Inspector. It gathers the facts side by side, and package doctor judges them.
func (in *Inspector) Diagnose(ctx context.Context) []inspect.Check {
	facts := doctor.Facts{
		Credential: in.Access.Credential, Discovers: in.Selection.Discovery.Enabled(), KeepsVacancies: in.KeepsVacancies, Choosing: in.Choosing,
	}
	var subscription string
	if _, facts.SignInErr = in.Access.Tokens.Token(ctx); facts.SignInErr == nil {
		subscription, facts.SignInErr = in.Access.Subscription(ctx)
	}
	if facts.SignInErr != nil {
		return doctor.Examine(facts)
	}

	ctx = throttle.Background(ctx) // These reads wait for the request budget, where others would fail.
	var rules autoscaleRules
	var reads sync.WaitGroup
	reads.Go(func() { rules.byResource, rules.err = in.readAutoscaleRules(ctx, subscription) })
	reads.Go(func() { facts.Needs, facts.Grants = in.readPermissions(ctx, subscription) })
	reads.Go(func() { facts.Cluster = in.readCluster(ctx) })
	in.awaitGroups(ctx)
	in.awaitOfferings(ctx, offerings.Quota)
	in.awaitOfferings(ctx, offerings.Sizes)
	in.awaitOfferings(ctx, offerings.Subnets)
	reads.Wait()

	snapshot, managed := in.Snapshot(), sets.New[resolver.Key]()
	facts.Groups = make([]doctor.Group, len(snapshot.Groups))
	for i, g := range snapshot.Groups {
		facts.Groups[i] = in.examine(g)
		in.addOtherWriters(&facts.Groups[i], g, snapshot, rules)
		managed.Insert(g.Resource)
		if in.Choosing.NeedsPrices() {
			facts.Groups[i].PriceErr = in.fetchPrices(ctx, slices.Values(offerings.PriceKeys(g.Source)))
		}
		if g.CheckDelete != nil {
			reads.Go(func() { facts.Groups[i].DeleteErr = g.CheckDelete(ctx) })
		}
	}
	reads.Wait()
	if facts.Cluster != nil {
		matchNodes(facts.Cluster.Nodes, snapshot.Groups, facts.Groups)
	}
	in.addLeftOut(&facts, snapshot)
	facts.NearMisses = in.Selection.NearMisses(snapshot.Kinds, managed.Has)
	return doctor.Examine(facts)
}

// examine answers from memory.
func (in *Inspector) examine(g Group) doctor.Group {
	ctx, source := offerings.NoWait(), *g.Source
	group := doctor.Group{
		Group: in.describe(ctx, g), Source: source, TagProblems: tagProblems(source), Mode: g.Mode,
		ResourceGroup: g.Resource.ResourceGroup, Cluster: in.Cluster, ClusterResourceGroup: in.ClusterResourceGroup,
		IfEmpty: g.IfEmpty, OfScaleSet: g.ScaleSet != nil,
		ScaleSet: g.ScaleSet != nil && !g.ScaleSet.ThroughAKS, Cores: in.Offerings.Demand(ctx, g.Source).Units,
		QuotaErr: in.Offerings.Quota.Err(source.Region), LiveSizesErr: in.Offerings.Sizes.Err(source.Region),
	}
	group.Machines, group.SizeErr = in.Offerings.SizesOf(ctx, g.Source)
	group.Template, _ = g.Template(ctx) // The check of sizes says why there is none.
	if room, ok := in.Offerings.SubnetRoom(g.Source); ok {
		group.Subnet = &room
	}
	for _, demand := range offerings.SubnetDemands(g.Source) {
		group.SubnetErr = cmp.Or(group.SubnetErr, in.Offerings.Subnets.Err(demand.Scope))
	}
	if group.Counts == nil {
		group.ReadErr = cmp.Or(armval.Of(g.ReadErr).Cause, errTooSlow)
	}
	if !in.LiveSizes {
		group.LiveSizesErr = doctor.ErrLiveSizesOff
	}
	if in.Offerings.Loading(offerings.Sizes, source.Region) && group.LiveSizesErr == nil {
		group.LiveSizesErr, group.SizeErr = errTooSlow, nil
	}
	if in.Offerings.Loading(offerings.Quota, source.Region) && group.Quota == nil {
		group.QuotaErr = errTooSlow
	}
	return group
}

func (in *Inspector) addLeftOut(facts *doctor.Facts, snapshot Snapshot) {
	for _, left := range snapshot.LeftOut {
		found := doctor.LeftOut{Name: left.ID, Problems: left.Reason.Problems}
		switch {
		case left.Reason.Pending:
			facts.Incomplete = true
		case left.Named:
			found.Nearest = resolver.Nearest(left.ID, snapshot.Kinds)
			facts.Missing = append(facts.Missing, found)
		default:
			facts.Skipped = append(facts.Skipped, found)
		}
	}
	unlisted := len(snapshot.Listed) < len(in.ResourceGroups) || snapshot.AgentPools == nil && in.NeedsAgentPools
	facts.Incomplete = facts.Incomplete || unlisted && (facts.Discovers || len(snapshot.Groups) == 0)
	for _, failure := range snapshot.FailedLists {
		facts.ListErrs = append(facts.ListErrs, failure)
	}
	if facts.Incomplete && len(facts.ListErrs) == 0 {
		facts.ListErrs = []error{&refresher.ReadError{Subject: "the list of groups", Cause: errTooSlow}}
	}
}
