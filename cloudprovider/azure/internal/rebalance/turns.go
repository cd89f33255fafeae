package rebalance

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/backoff"
)

// shunning is how long a node is left alone that has stalled more than one move.
var shunning = backoff.Doubling(time.Hour, 6*time.Hour)

// turns put the nodes that have been tried in vain behind the others, so that they cannot block them.
type turns map[string]turn

type turn struct {
	// passedOver is when the node was last found to have nowhere to go.
	passedOver time.Time
	// stalled is when a move last gave up on it. Once may be due to CA's delay after a scale-up.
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

func (t turns) neverStalled(node string) bool { return t[node].stalls == 0 }

func (t turns) stall(node string) {
	t[node] = turn{stalled: time.Now(), stalls: t[node].stalls + 1}
}

func (t turns) shunned(node string) bool {
	return t[node].stalls > 1 && time.Since(t[node].stalled) < shunning.Delay(t[node].stalls-2)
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
