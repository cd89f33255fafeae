package azure

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/choice"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/cluster"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fleet"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/offerings"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/parking"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/rebalance"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/resolver"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/template"
	"github.com/azureautoscaler/azure-autoscaler/internal/journal"
)

// services are what all node groups of a manager share.
type services struct {
	config    *Config
	client    *azClient
	cache     *azureCache
	offerings *offerings.Offerings
	log       klog.Logger
	journal   *journal.Journal
	// cluster is nil if Nodes are not watched.
	cluster *cluster.View
	// readOnly is for a manager that only looks. It deletes nothing by itself.
	readOnly bool
	// rebalancer is nil if no work is moved, and steering then changes nothing.
	rebalancer *rebalance.Rebalancer
	steering   rebalance.Steering
}

// holds reports whether the VM's ID puts it in the resource group.
func (s *services) holds(resourceGroup string, vm armid.VM) bool {
	if known := s.client.subscription; known != "" && !strings.EqualFold(vm.Subscription, known) {
		return false
	}
	return strings.EqualFold(vm.ResourceGroup, resourceGroup) || strings.EqualFold(vm.ResourceGroup, s.config.listedAs(resourceGroup))
}

// nodeGroup is the part of cloudprovider.NodeGroup that is the same for every kind. Each kind embeds it.
type nodeGroup struct {
	*services
	id  string
	key resolver.Key
	// state is that of the whole resource, and slot the group's part of it.
	state *fleet.Resource
	slot  *fleet.Slot

	template  groupTemplate
	events    groupEvents
	mode      atomic.Pointer[parking.Mode]
	retiredAt atomic.Pointer[time.Time]
}

func newNodeGroup(s *services, id string, key resolver.Key) *nodeGroup {
	return &nodeGroup{
		services: s, id: id, key: key, events: groupEvents{failures: map[armerr.Class]int{}, deleteFailures: map[armerr.Class]int{}},
		template: groupTemplate{id: id, config: s.config, offerings: s.offerings, log: s.log},
	}
}

// update takes in what the latest list says of the group.
func (g *nodeGroup) update(found resolver.Candidate, _ *snapshot) { g.template.define(found.Source) }

// evictedGrace is CA's default --scale-down-unready-time, after which it removes such a node for the in-tree provider.
const evictedGrace = 20 * time.Minute

// rules follow from the settings and from what the latest list says of the group.
func (g *nodeGroup) rules(found resolver.Group) scaling.Rules {
	mode := parking.ModeOf(parking.Group{
		Source: found.Source, Max: found.Bounds.Max, ScaleSet: found.CanPark, PoolDeallocates: found.PoolDeallocates,
		Watched: g.cluster != nil,
	})
	if mode != g.scaleDownMode() && mode.Obstacle.What != "" {
		g.log.Error(mode.Obstacle, "Deallocate mode cannot work, so the group's machines are deleted", "group", g.id)
	}
	g.mode.Store(&mode)
	rules := scaling.Rules{
		Name: g.id, Min: found.Bounds.Min, Max: found.Bounds.Max, Ceiling: found.Source.Ceiling.Machines, Hold: found.Hold,
		ReportFailed: g.config.EnableFastDeleteOnFailedProvisioning, Parks: mode.Parks, Parked: mode.Limit,
	}
	switch {
	case g.readOnly:
		rules.Parked = scaling.Limit{}
	case g.config.DeleteEvictedSpotVMs:
		rules.Evicted = scaling.Limit{Applies: true}
	case !g.config.KeepEvictedSpotVMs:
		rules.Evicted = scaling.Limit{Applies: true, Count: found.Bounds.Max, Age: evictedGrace}
	}
	return rules
}

func (g *nodeGroup) scaleDownMode() parking.Mode { return armval.Of(g.mode.Load()) }

// source is what the group's machines are like.
func (g *nodeGroup) source() *template.Source { return &g.template.definition.Load().Source }

// supply answers from memory.
func (g *nodeGroup) supply() choice.Supply {
	source, view := g.source(), g.slot.View()
	supply := choice.Supply{Outlook: g.offerings.Outlook(source), Parked: g.slot.Startable()}
	if room := source.Ceiling.Machines - view.Target - supply.Parked; source.Ceiling.Machines > 0 && room < supply.Room {
		supply.Room, supply.Full = max(room, 0), source.Ceiling.Of
	}
	return supply
}

// Id returns the name that --nodes gave, or that discovery found.
func (g *nodeGroup) Id() string { return g.id } //nolint:revive // CA's spelling.

// MinSize returns the minimum, less the protected machines, which CA does not see.
func (g *nodeGroup) MinSize() int { return g.slot.View().Min }

// MaxSize returns the maximum, less the protected and stopped machines that CA does not see.
// While a move is buying in a pool, it is lowered so that CA grows other groups.
func (g *nodeGroup) MaxSize() int {
	view := g.slot.View()
	if view.BusyWithSpares {
		return min(view.Max, max(view.Target+view.Spare, view.Min))
	}
	return view.Max
}

// Debug returns the ID and the bounds.
func (g *nodeGroup) Debug() string {
	view := g.slot.View()
	return fmt.Sprintf("%s (%d:%d)", g.id, view.Min, view.Max)
}

// TargetSize counts the machines that exist or are asked for, less those that are leaving or hidden from CA.
func (g *nodeGroup) TargetSize(context.Context) (int, error) { return g.slot.View().Target, nil }

// Nodes lists the machines, and a placeholder for each that could not be created.
func (g *nodeGroup) Nodes(context.Context) ([]cloudprovider.Instance, error) {
	return g.slot.Instances(), nil
}

// HasBootingNodes reports whether a machine is on its way, or is under 15 minutes old and its Node not seen to be ready.
func (g *nodeGroup) HasBootingNodes() bool {
	view := g.slot.View()
	return view.Coming || time.Now().Before(view.BootingUntil)
}

// GetOptions applies the group's option tags to the defaults, and then a move's overrides.
func (g *nodeGroup) GetOptions(
	_ context.Context, defaults cloudprovider.NodeGroupAutoscalingOptions,
) (*cloudprovider.NodeGroupAutoscalingOptions, error) {
	overrides := g.template.definition.Load().overrides
	options := overrides.Apply(defaults)
	if hastened := g.steering.Hasten(g.id, &options); !hastened && overrides.Empty() {
		return nil, nil
	}
	return &options, nil
}

// TemplateNodeInfo returns the Node that a new machine would register. For a size that neither Azure nor the
// built-in table describes it fails with ErrNotImplemented, the one error that no release of CA abandons its loop for.
func (g *nodeGroup) TemplateNodeInfo(ctx context.Context) (*corev1.Node, error) {
	built := g.template.build(ctx)
	return built.node, built.err
}

// IncreaseSize adds delta machines to however many Azure has now. It starts parked ones before it buys any.
func (g *nodeGroup) IncreaseSize(ctx context.Context, delta int) error {
	return g.failedTo("grow", g.slot.Increase(ctx, delta))
}

// AtomicIncreaseSize never asks for a part of delta, and fails if Azure's operation does within 30 seconds.
// A later failure, or that of a start, shows in Nodes. Machines that Azure did create are kept.
func (g *nodeGroup) AtomicIncreaseSize(ctx context.Context, delta int) error {
	return g.failedTo("grow", g.slot.IncreaseAtomically(ctx, delta))
}

// DecreaseTargetSize gives up on machines that do not exist. It writes nothing to Azure.
func (g *nodeGroup) DecreaseTargetSize(_ context.Context, delta int) error {
	if delta >= 0 {
		return g.failedTo("lower the target of", fmt.Errorf("%w: a decrease must be negative, not %d", cloudprovider.ErrRefused, delta))
	}
	g.slot.Decrease(-delta)
	return nil
}

// DeleteNodes deletes or parks the nodes' machines, unless real nodes would take the group below its minimum.
func (g *nodeGroup) DeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	return g.remove(ctx, nodes, false)
}

// ForceDeleteNodes ignores the minimum. It has nothing to do with the setting enableForceDelete.
func (g *nodeGroup) ForceDeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	return g.remove(ctx, nodes, true)
}

func (g *nodeGroup) remove(ctx context.Context, nodes []*corev1.Node, force bool) error {
	victims := make([]scaling.Victim, len(nodes))
	for i, node := range nodes {
		victims[i] = scaling.Victim{ProviderID: node.Spec.ProviderID, Reason: reasonToDelete(node)}
	}
	return g.failedTo("delete from", g.slot.Delete(ctx, victims, force))
}

// reasonToDelete tells a real Node from one that CA has made up for an instance.
func reasonToDelete(node *corev1.Node) scaling.Reason {
	switch reason, fake := node.Annotations[cloudprovider.FakeNodeReasonAnnotation]; {
	case !fake:
		return scaling.Drained
	case reason == cloudprovider.FakeNodeCreateError:
		return scaling.CreateError
	}
	return scaling.Unregistered
}

func (g *nodeGroup) failedTo(action string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s node group %s: %w", action, g.id, err)
}

// retired is when the group left the directory, or zero.
func (g *nodeGroup) retired() time.Time { return armval.Of(g.retiredAt.Load()) }

func (g *nodeGroup) readAt() time.Time { return g.state.ReadAt(g.config.VMSSVMsCacheTTL) }
