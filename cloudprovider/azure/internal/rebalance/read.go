package rebalance

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fit"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/survey"
	"github.com/azureautoscaler/azure-autoscaler/internal/kube"
)

const (
	// nodesPerRound bounds the reads of pods, beyond those for the nodes of a move. The others take turns.
	nodesPerRound = 50
	// settleIntervals is how old a node must be to be replaced, so that pods which have just started are left alone.
	settleIntervals = 5
)

// reader reads the pods of the nodes that matter. Only the rebalancer's goroutine uses it.
type reader struct {
	survey.Reader
	settings Settings
	turns    turns
}

// A finding is what one round has read.
type finding struct {
	sources []*source
	// empty are the candidates without work, which are CA's to remove.
	empty     []string
	cluster   *fit.Cluster
	allowance allowance
}

// candidates are the nodes that a cheaper group might replace: those of the move, and then the youngest of those whose
// turn it is. CA's fallback nodes are the newest.
func (r *reader) candidates(dear []*Group, inMove []string) (found []*source) {
	shunned := r.turns.shunned()
	for _, g := range dear {
		for _, m := range g.Members {
			node := m.Node
			settled := time.Since(m.Created) >= settleIntervals*r.settings.Interval
			if !node.Pinned && (slices.Contains(inMove, node.Name) || settled && takesPods(node) && !node.Unneeded && !shunned.Has(node.Name)) {
				found = append(found, &source{Member: m, group: g})
			}
		}
	}
	place := func(s *source) int {
		if i := slices.Index(inMove, s.Node.Name); i >= 0 {
			return i
		}
		return len(inMove)
	}
	slices.SortFunc(found, func(a, b *source) int {
		return cmp.Or(cmp.Compare(place(a), place(b)), r.turns.compare(a.Node.Name, b.Node.Name),
			b.Created.Compare(a.Created), cmp.Compare(a.Node.Name, b.Node.Name))
	})
	if len(inMove) > 0 { // A move reads more often.
		return found[:min(len(found), 2*r.settings.MaxNodes)]
	}
	return found[:min(len(found), max(nodesPerRound, r.settings.MaxNodes))]
}

func takesPods(node scaling.Node) bool { return !node.Cordoned && !node.Draining }

// readSources keeps the candidates whose pods may all be evicted.
func (r *reader) readSources(ctx context.Context, candidates []*source, inMove []string) (f finding, err error) {
	budgets, err := r.Budgets(ctx)
	if err != nil {
		return f, err
	}
	f.allowance = allowance{budgets, map[int]int32{}}
	var all []*corev1.Pod
	for _, s := range candidates {
		if err := r.readWork(ctx, s); err != nil {
			return f, err
		}
		switch why := f.whyStays(s, slices.Contains(inMove, s.Node.Name)); {
		case why != "":
			r.passOver(ctx, s, why)
		case len(s.pods) > 0:
			f.sources, all = append(f.sources, s), append(all, s.pods...)
		case len(inMove) > 0: // It keeps its turn, or the move would hold it again before CA has acted.
			f.empty = append(f.empty, s.Node.Name)
		default:
			r.turns.passOver(s.Node.Name)
		}
	}
	if len(f.sources) > 0 {
		f.cluster, err = r.Surroundings(ctx, all)
	}
	return f, err
}

func (r *reader) readWork(ctx context.Context, s *source) error {
	pods, err := r.PodsOn(ctx, s.Node.Name)
	s.pods = workOf(pods)
	if err != nil || !slices.ContainsFunc(s.pods, func(pod *corev1.Pod) bool { return len(preferences(pod)) > 0 }) {
		return err
	}
	s.labelled, err = r.readNode(ctx, s.Node.Name)
	return err
}

// readNode returns nil if it has gone.
func (r *reader) readNode(ctx context.Context, name string) (*corev1.Node, error) {
	node, err := kube.GetNode(ctx, r.Client, name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return node, nil
}

// whyStays lets a node of the move wait for a budget, which each drain uses up for a while.
func (f finding) whyStays(s *source, inMove bool) string {
	for _, pod := range s.pods {
		if why := whyStays(pod, f.allowance.budgets); why != "" {
			return pod.Namespace + "/" + pod.Name + " " + why
		}
	}
	if !inMove && !f.allowance.allows(s.pods) {
		return "a disruption budget allows no eviction"
	}
	return ""
}

// passOver logs only the first time.
func (r *reader) passOver(ctx context.Context, s *source, why string) {
	if r.turns[s.Node.Name].passedOver.IsZero() {
		klog.FromContext(ctx).V(2).Info("Not moving the work of a node", "group", s.group.ID, "node", s.Node.Name, "reason", why)
	}
	r.turns.passOver(s.Node.Name)
}

// readPattern reads the youngest Node of a group, which tells more of the next than the template does.
// That of a mix is not read, as only the template has its smallest size.
func (r *reader) readPattern(ctx context.Context, g *Group) (fit.Group, error) {
	pattern := fit.Group{Node: r.settings.Readiness.Pattern(g.Template), Source: *g.Source}
	if len(g.Members) == 0 || len(g.Source.Sizes) != 1 {
		return pattern, nil
	}
	youngest := slices.MaxFunc(g.Members, func(a, b scaling.Member) int { return a.Created.Compare(b.Created) })
	node, err := r.readNode(ctx, youngest.Node.Name)
	if node != nil {
		pattern.Node = r.settings.Readiness.Pattern(node)
	}
	return pattern, err
}

// readHosts reads the group's Nodes that are likeliest to have room: those of the move, the unneeded and the youngest.
func (r *reader) readHosts(ctx context.Context, g *Group, inMove sets.Set[string]) (hosts []host, _ error) {
	members := slices.DeleteFunc(slices.Clone(g.Members), func(m scaling.Member) bool { return !takesPods(m.Node) })
	slices.SortFunc(members, func(a, b scaling.Member) int {
		return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.Node.Name, b.Node.Name))
	})
	for i, m := range members {
		if i >= r.settings.MaxNodes && !inMove.Has(m.Node.Name) && (!m.Node.Unneeded || len(hosts) >= nodesPerRound) {
			continue
		}
		node, err := r.readNode(ctx, m.Node.Name)
		if err != nil {
			return nil, err
		} else if node == nil {
			continue
		}
		pods, err := r.PodsOn(ctx, node.Name)
		if err != nil {
			return nil, err
		}
		h := host{Host: fit.HostOf(fit.Group{Node: node, Source: *g.Source}, pods)}
		if len(workOf(pods)) == 0 {
			h.state = idle
		}
		hosts = append(hosts, h)
	}
	slices.SortStableFunc(hosts, func(a, b host) int { return cmp.Compare(a.state, b.state) })
	return hosts, nil
}
