// Package rebalance moves work to cheaper groups. It buys the cheaper machines itself, and then steers CA into
// draining the dear ones. It evicts no pod and stores nothing: each round plans afresh from the cluster as it is.
//
// Each round of rebalancer.go has search.go find a plan: read.go reads the nodes that could go, and pack.go finds
// places for their pods. move.go says how much of a plan to act on, steering.go is what CA is told, and setbacks.go
// says when to leave a group alone.
package rebalance

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/choice"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/cluster"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/template"
)

// Tag keeps work from being moved to or from a group, with the value false.
const Tag = "azure-autoscaler_rebalance"

// Settings are the user's.
type Settings struct {
	Interval time.Duration
	// MinSaving is a share of what the nodes cost that are replaced.
	MinSaving float64
	MaxNodes  int
	Readiness cluster.Readiness
}

// Group is a node group at one moment.
type Group struct {
	ID     string
	Source *template.Source
	// Template is nil if it has none.
	Template *corev1.Node
	Supply   choice.Supply
	View     scaling.View
	// NeverDrained means that the user has turned CA's scale-down off for it.
	NeverDrained bool
	// Coming counts the machines that are asked for, or whose Nodes are not ready yet.
	Coming int
	// Members are those whose Nodes are ready.
	Members []scaling.Member
	Buy     func(ctx context.Context, machines int) error
}

// Excluded reports whether a group has opted out. Any value but true does, as a slip must not move work.
func Excluded(source *template.Source) bool {
	value := strings.TrimSpace(source.Tag(Tag))
	return value != "" && !strings.EqualFold(value, "true")
}

// canShrink is false also where that saves nothing, as the hardware is paid for with or without a machine on it.
func (g *Group) canShrink() bool {
	return g.View.Target > g.View.Min && g.Supply.Price > 0 && !g.Source.OwnHardware && !g.NeverDrained
}

// surplus is how many more of its nodes may be drained.
func (g *Group) surplus() int {
	surplus := g.View.Target - g.View.Min
	for _, m := range g.Members {
		if m.Node.Draining {
			surplus--
		}
	}
	return surplus
}

// mayUndercut is a first test that needs no pod: a machine, or some resource of it, costs at most this share of the other's.
func (g *Group) mayUndercut(dear *Group, share float64) bool {
	price, known := g.Supply.Bill(1)
	if !known {
		return false
	}
	if price <= share*dear.Supply.Price || dear.Template == nil {
		return true
	}
	for name, theirs := range dear.Template.Status.Allocatable {
		ours := g.Template.Status.Allocatable[name]
		if name != corev1.ResourceEphemeralStorage && !theirs.IsZero() && price*theirs.AsApproximateFloat64() <= share*dear.Supply.Price*ours.AsApproximateFloat64() {
			return true
		}
	}
	return false
}
