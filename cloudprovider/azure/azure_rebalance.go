package azure

import (
	"errors"
	"math"
	"time"

	"k8s.io/client-go/rest"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/cluster"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/offerings"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/rebalance"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/internal/journal"
)

// newRebalancer returns nil if no work is to be moved.
func newRebalancer(d *directory, client rest.Interface, readiness cluster.Readiness, usable func() bool) *rebalance.Rebalancer {
	config := d.config
	switch {
	case !config.Rebalance || d.readOnly:
		return nil
	case client == nil:
		d.log.Error(errors.New("give serve --watch-nodes; run watches by default"), "Not rebalancing, as that needs a view of the cluster")
		return nil
	}
	settings := rebalance.Settings{
		Interval: config.RebalanceInterval, MinSaving: config.RebalanceMinSaving / 100, MaxNodes: config.RebalanceMaxNodes, Readiness: readiness,
	}
	return rebalance.New(settings, client, rebalance.Provider{
		Groups: func() ([]*rebalance.Group, error) {
			switch {
			case !usable():
				return nil, errors.New("the groups have not been read from Azure")
			case d.cluster.Watch() != scaling.WatchCurrent:
				return nil, errors.New("the view of the cluster is not current")
			case d.cluster.Unhealthy():
				return nil, errors.New("so many Nodes are unready that Cluster Autoscaler drains none")
			}
			return groupsToRebalance(d.current()), nil
		},
		Released: func(group, node, why string) {
			d.log.Info("Letting a node be drained", "group", group, "node", node, "reason", why)
			d.journal.Record(journal.Entry{Kind: journal.Move, Group: group, Machines: 1, Nodes: []string{node}, Cause: why})
		},
	}, &d.steering)
}

func groupsToRebalance(view *directoryView) (groups []*rebalance.Group) {
	for _, g := range view.groups {
		options := g.template.definition.Load().overrides.Apply(cloudprovider.NodeGroupAutoscalingOptions{
			ScaleDownUtilizationThreshold: 1, ScaleDownGpuUtilizationThreshold: 1,
		})
		if g.state.Loaded() && !options.ZeroOrMaxNodeScaling && !rebalance.Excluded(g.source()) {
			group := g.toRebalance()
			group.NeverDrained = options.ScaleDownUtilizationThreshold == 0 || options.ScaleDownGpuUtilizationThreshold == 0
			groups = append(groups, group)
		}
	}
	return groups
}

func (g *listedGroup) toRebalance() *rebalance.Group {
	census := g.slot.Census() // First, so that a machine which arrives meanwhile is counted twice and not bought twice.
	group := &rebalance.Group{
		ID: g.id, Source: g.source(), Supply: g.supply(), Coming: census.Requested + census.Starting,
		Buy: g.slot.BuySpare,
	}
	group.Template, _ = g.public.TemplateNodeInfo(offerings.NoWait()) // Without one, nothing is moved there.
	for _, m := range g.state.Members() {
		switch {
		case m.Slot != g.slot.Key() || !m.Running && !m.Creating:
		case m.Node.Usable:
			group.Members = append(group.Members, m)
		case m.Creating || time.Since(m.Created) < cluster.StartupTime && !m.Node.Silent:
			group.Coming++
		}
	}
	// Read after the members, so that a machine which has just failed shows as a failure.
	group.View = g.slot.View()
	// The reservation may have been read before the coming machines were bought.
	group.Supply.Reserved = max(group.Supply.Reserved-group.Coming, 0)
	return group
}

// keptGroup is the group as CA gets it for a node that a move needs to stay.
type keptGroup struct{ cloudprovider.NodeGroup }

// MinSize is so high that CA removes no node.
func (keptGroup) MinSize() int { return math.MaxInt32 }
