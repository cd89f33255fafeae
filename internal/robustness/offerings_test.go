package robustness

import (
	"math"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

// quotaRunsShort counts as having fired when the provider's log names the quota.
const quotaRunsShort = "quota runs short"

// tightenQuota leaves room for a few cores at most in one of the quotas that the group draws on.
func tightenQuota(w *world, name string, g *group) bool {
	size, _ := w.sim.Size(pick(w.rng, g.offers...))
	quota := pick(w.rng, size.Family, azuresim.QuotaRegional)
	if g.spot {
		quota = azuresim.QuotaSpot
	}
	limit := w.sim.QuotaUsed(quota) + pick(w.rng, 0, 3, 6, 10)
	w.note("  %s is %d", quota, limit)
	w.sim.SetQuota(quota, limit)
	return w.holdUntil(fault{name: name, end: func() int {
		w.sim.SetQuota(quota, math.MaxInt32)
		return 0
	}})
}

// price wants an error, or the price of the dearest machine that the group may get.
func price(w *world, _ string, g *group) bool {
	handle := w.handle(g)
	// While its list is refused, a scale set passes for an empty availability set.
	if _, untemplated := handle.(*azure.AvailabilitySet); handle == nil || untemplated {
		return false
	}
	node, err := handle.TemplateNodeInfo(w.ctx)
	if err != nil {
		w.violate("%s has no template: %v", g.id, err)
		return false
	}
	model, _ := w.manager.Pricing()
	var got, want float64
	err = w.timed("NodePrice", writeLimit, func() (err error) {
		now := time.Now()
		got, err = model.NodePrice(w.ctx, node, now, now.Add(time.Hour))
		return err
	})
	for _, size := range g.offers {
		if prices := w.sim.Price(size); g.spot {
			want = max(want, prices.LinuxSpot)
		} else {
			want = max(want, prices.Linux)
		}
	}
	if err == nil && got != want {
		w.violate("%s costs %v an hour, and we said %v", g.id, want, got)
	}
	return err == nil
}
