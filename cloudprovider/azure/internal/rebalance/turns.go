package rebalance

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/backoff"
)

var shunning = backoff.Doubling(time.Hour, 6*time.Hour)

// turns put the nodes that have been tried in vain behind the others, so that they cannot block them.
type turns map[string]turn

type turn struct {
	// passedOver is when the node was last found to have nowhere to go.
	passedOver time.Time
	// stalled is when a move last gave up on it. A single stall may only be CA's delay after a scale-up.
	stalled time.Time
	stalls  int
}

func (t turns) passOver(node string) {
	turn := t[node]
	turn.passedOver = time.Now()
	t[node] = turn
}

// restore undoes passOver.
func (t turns) restore(node string) {
	t[node] = turn{stalled: t[node].stalled, stalls: t[node].stalls}
}

func (t turns) stall(nodes sets.Set[string]) {
	for node := range nodes {
		t[node] = turn{stalled: time.Now(), stalls: t[node].stalls + 1}
	}
}

// shunned are the nodes that have stalled more than one move. They share one wait, or many would take turns without a pause.
func (t turns) shunned() sets.Set[string] {
	nodes, repeats, latest := sets.New[string](), 0, time.Time{}
	for node, turn := range t {
		if turn.stalls > 1 {
			nodes.Insert(node)
			repeats += turn.stalls - 1
			if turn.stalled.After(latest) {
				latest = turn.stalled
			}
		}
	}
	if repeats == 0 || time.Since(latest) >= shunning.Delay(repeats-1) {
		return nil
	}
	return nodes
}

// compare puts first the node that has waited longest since it was tried.
func (t turns) compare(a, b string) int { return t[a].tried().Compare(t[b].tried()) }

func (t turn) tried() time.Time {
	if t.stalled.After(t.passedOver) {
		return t.stalled
	}
	return t.passedOver
}

func (t turns) forgetAllBut(groups []*Group) {
	present := sets.New[string]()
	for _, g := range groups {
		for _, m := range g.Members {
			present.Insert(m.Node.Name)
		}
	}
	maps.DeleteFunc(t, func(node string, _ turn) bool { return !present.Has(node) })
}
