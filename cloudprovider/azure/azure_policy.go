package azure

import (
	"context"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/chronicle"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/internal/journal"
)

// groupPolicy is the group's fleet.Policy.
type groupPolicy struct{ *nodeGroup }

func (p groupPolicy) Admit(ctx context.Context, machines, parked int) scaling.Admission {
	return p.offerings.Admit(ctx, p.id, p.source(), machines, parked)
}

func (p groupPolicy) Observe(t scaling.Transition) {
	p.offerings.Observe(p.id, p.source(), t)
	p.events.observe(t)
	p.chronicle(t)
	if p.rebalancer != nil {
		p.rebalancer.Observe(p.id, p.slot.View, t)
	}
}

func (g *nodeGroup) chronicle(t scaling.Transition) {
	entry, ok := chronicle.Entry(g.id, t)
	if ok {
		g.journal.Record(entry)
	}
	if t.Kind == scaling.TargetChanged || t.Kind == scaling.IncreaseSucceeded || ok && t.Kind != scaling.MachineArrived {
		g.meter()
	}
}

// meter tells the journal what the group uses now.
func (g *nodeGroup) meter() {
	var rate journal.Rate
	if g.retired().IsZero() {
		census := g.slot.Census()
		for _, machines := range census.Billed {
			rate.Machines += machines
		}
		rate.Hourly, rate.Priced = g.offerings.KnownCost(g.source(), census)
	}
	g.journal.Meter(g.id, rate)
}
