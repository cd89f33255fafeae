package azure

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fleet"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// nodeGroup is all of cloudprovider.NodeGroup, for every kind. The kinds differ only in their fleet.Backend.
type nodeGroup struct {
	id       string
	manager  *AzureManager
	resource *resource
	slot     *fleet.Slot
	// public is the ScaleSet, VMsPool or AvailabilitySet that embeds this group.
	public cloudprovider.NodeGroup

	definition atomic.Pointer[definition]
	template   atomic.Pointer[builtTemplate]
	retiredAt  atomic.Pointer[time.Time]
}

// Id returns the name that --nodes gave, or that discovery found.
func (g *nodeGroup) Id() string { return g.id } //nolint:revive // CA's spelling.

// MinSize returns the minimum, less the protected machines, which CA does not see.
func (g *nodeGroup) MinSize() int { return g.slot.View().Min }

// MaxSize returns the maximum, less the protected machines, which CA does not see.
func (g *nodeGroup) MaxSize() int { return g.slot.View().Max }

// Debug returns the ID and the bounds.
func (g *nodeGroup) Debug() string {
	view := g.slot.View()
	return fmt.Sprintf("%s (%d:%d)", g.id, view.Min, view.Max)
}

// TargetSize counts the machines that exist or are asked for, less those that are leaving, evicted or protected.
func (g *nodeGroup) TargetSize(context.Context) (int, error) { return g.slot.View().Target, nil }

// Nodes lists the machines, and a placeholder for each that could not be created.
func (g *nodeGroup) Nodes(context.Context) ([]cloudprovider.Instance, error) {
	return g.slot.Instances(), nil
}

// HasBootingNodes reports whether a machine is on its way or less than 15 minutes old.
func (g *nodeGroup) HasBootingNodes() bool {
	view := g.slot.View()
	return view.Coming || time.Now().Before(view.BootingUntil)
}

// IncreaseSize adds delta machines to however many Azure has now.
func (g *nodeGroup) IncreaseSize(ctx context.Context, delta int) error {
	return g.failedTo("grow", g.slot.Increase(ctx, delta))
}

// AtomicIncreaseSize never asks for a part of delta, and fails if Azure's operation does within 30 seconds.
// A later failure shows in Nodes. Machines that Azure did create are kept.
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

// DeleteNodes deletes the nodes' machines, unless real nodes would take the group below its minimum.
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

func (g *nodeGroup) readAt() time.Time {
	return g.resource.state.ReadAt(g.manager.config.VMSSVMsCacheTTL)
}
