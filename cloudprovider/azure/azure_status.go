package azure

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/internal/inspect"
)

// Status implements inspect.Inspector. It fails only if Azure has told it nothing at all.
func (in *inspector) Status(ctx context.Context, withPrices bool) (inspect.Status, error) {
	in.awaitGroups(ctx)
	view := in.directory.current()
	if err := in.refresher.checkInventory(); err != nil && len(view.groups) == 0 {
		return inspect.Status{}, whyUnread(err)
	}
	in.awaitMarket(ctx, quotaSubject)

	status := inspect.Status{Groups: []inspect.Group{}}
	warn := func(warning string) {
		if !slices.Contains(status.Warnings, warning) {
			status.Warnings = append(status.Warnings, warning)
		}
	}
	for _, failure := range in.refresher.listFailures() {
		warn("Failed " + failure.Error())
	}
	for _, g := range view.groups {
		group := in.describe(ctx, g)
		if err := in.market.quota.Err(group.Region); err != nil {
			warn("The quota of " + group.Region + " cannot be read: " + err.Error())
		} else if group.Quota == nil && group.Counts != nil && ctx.Err() != nil {
			warn("The quota of " + group.Region + " has not come in time")
		}
		if withPrices && group.Counts != nil {
			var err error
			if group.HourlyCost, err = in.cost(ctx, g); err != nil {
				warn("The cost of " + g.id + " is unknown: " + err.Error())
			}
		}
		status.Groups = append(status.Groups, group)
	}
	for _, left := range view.leftOut {
		why := &inspect.Failure{Code: "LeftOut", Message: strings.ReplaceAll(left.reason.Error(), "\n", "; ")}
		status.Groups = append(status.Groups, inspect.Group{Name: left.id, LastError: why})
	}
	return status, nil
}

func (in *inspector) describe(ctx context.Context, g *nodeGroup) inspect.Group {
	d, census := g.definition.Load(), g.slot.Census()
	group := inspect.Group{
		Name: g.id, Kind: string(g.resource.key.kind), Sizes: d.Sizes, Region: d.Region, Zones: d.Zones, Priority: d.priority(),
	}
	if failure := in.refresher.failureOf(g.resource); failure != nil {
		group.LastError = &inspect.Failure{Code: failure.cause.Code, Message: failure.Error()}
	} else if shown := census.ShownFailure; shown != nil {
		group.LastError = &inspect.Failure{Code: shown.Cause.Code, Message: shown.Cause.Error(), At: shown.At}
	}
	if !g.resource.state.Loaded() {
		if group.LastError == nil {
			group.LastError = &inspect.Failure{Code: "NoReply", Message: "Azure has not listed the group's machines in time"}
		}
		return group
	}
	view := g.slot.View()
	group.Counts = &inspect.Counts{
		Min: view.Min, Max: view.Max, Target: census.Target, Machines: machinesOf(census), Vacant: census.Vacant, ReadAt: g.readAt(),
	}
	if room, ok := in.market.quota.Headroom(g.demand(ctx)); ok {
		group.Quota = &inspect.Quota{Name: room.Quota, Headroom: room.Machines, Used: room.Used, Limit: room.Limit}
	}
	return group
}

// machinesOf counts every failed VM as failed, although CA is told only of those that provably never worked.
func machinesOf(c scaling.Census) inspect.Machines {
	return inspect.Machines{
		Running: c.Running - c.Broken, Requested: c.Requested, Creating: c.Creating, Failed: c.Failed + c.Broken,
		Deleting: c.Deleting, Evicted: c.Evicted, Protected: c.Protected,
	}
}

// cost fetches the prices that the group needs. The price book's own wait is cut to fit a call from CA.
func (in *inspector) cost(ctx context.Context, g *nodeGroup) (*float64, error) {
	census := g.slot.Census()
	for key := range g.billed(census) {
		if _, err := in.market.prices.Hourly(noWait(), key); err == nil {
			continue
		}
		in.awaitMarket(ctx, pricesSubject)
		if _, err := in.market.prices.Hourly(noWait(), key); err != nil {
			return nil, err
		}
	}
	if cost, ok := g.knownCost(census); ok {
		return &cost, nil
	}
	return nil, errors.New("the group has no VM size")
}

// whyUnread is the failure behind an inventory that cannot be used.
func whyUnread(err error) error {
	if failure, ok := errors.AsType[readError](err); ok {
		return failure
	}
	return errTooSlow
}
