package robustness

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
	"github.com/azureautoscaler/azure-autoscaler/internal/kubesim"
)

// A watched history gives the provider a view of the cluster, and has a scale set in deallocate mode.

const (
	// controllerPeriod is how often the cluster's controllers act.
	controllerPeriod = 5 * time.Second
	// evictedGrace is how long an evicted VM is kept by default.
	evictedGrace = 20 * time.Minute
	parkedCap    = 4
)

var clusterSteps = []step{
	{"API server away", 2, refuseVerbs(kubesim.Verbs...)},
	{"Nodes cannot be updated", 1, refuseVerbs("update")},
	{"somebody stops a machine", 2, onMachine((*azuresim.Sim).Deallocate)},
	{"somebody starts a machine", 2, startFromOutside},
	{"lost reply to a park or start", 3, request(azuresim.Fault{LoseReply: true, Times: 1}, azuresim.PowerWrites)},
	{"park or start refused", 1, request(azuresim.Fault{Status: http.StatusForbidden}, azuresim.DeallocateInstances, azuresim.StartInstances)},
	{"park fails", 2, operation(azuresim.OperationFault{Calls: azuresim.DeallocateInstances})},
	{"start fails", 2, operation(azuresim.OperationFault{Calls: azuresim.StartInstances})},
	{"start fails in part", 1, operation(azuresim.OperationFault{Calls: azuresim.StartInstances, Created: 1})},
	{"start preempted", 1, operation(azuresim.OperationFault{Calls: azuresim.StartInstances, Code: azuresim.OperationPreempted})},
}

func parkingSet(w *world, n int) []*group {
	groups := scaleSet(azuresim.ScaleSet{Name: "parks", Size: azuresim.DefaultSize, Flexible: w.rng.IntN(3) == 0, Tags: map[string]string{
		"azure-autoscaler_scale-down-mode": "Deallocate", "azure-autoscaler_max-parked": fmt.Sprint(parkedCap),
	}})(w, n)
	groups[0].parks = true
	return groups
}

func (w *world) startCluster() {
	w.cluster = kubesim.New(w.sim, kubesim.Options{
		Configure: func(node *corev1.Node, m azuresim.Machine) { node.Spec.ProviderID = w.spell(m.ProviderID) },
	})
	go w.cluster.Run(w.ctx, controllerPeriod)
}

func refuseVerbs(verbs ...string) func(*world, string, *group) bool {
	return alone(func(w *world, name string, _ *group) bool {
		w.cluster.Refuse(errors.New("connection refused"), verbs...)
		return w.holdUntil(fault{name: name, unwatches: true, end: func() int { w.cluster.Refuse(nil, verbs...); return 1 }})
	})
}

// startFromOutside counts as another writer's order.
func startFromOutside(w *world, name string, g *group) bool {
	return onMachine(func(sim *azuresim.Sim, id string) bool {
		m, _ := sim.Machine(id)
		started := m.PowerState == azuresim.PowerDeallocated && m.ProvisioningState != azuresim.Updating && sim.Start(id)
		if started && g.parks {
			w.account(g, func(l *ledger) {
				l.owed--
				if e := l.members[m.VMID]; e != nil {
					e.revived = time.Now()
				}
			})
		}
		return started
	})(w, name, g)
}

// realNode is the cluster's Node for one of CA's, or nil. Two machines can have one host name, and then only one has it.
func (w *world) realNode(providerID string) *corev1.Node {
	m, ok := w.sim.Machine(providerID)
	if !ok || w.cluster == nil {
		return nil
	}
	if node := w.cluster.Node(kubesim.NodeName(m)); node != nil && strings.EqualFold(node.Spec.ProviderID, providerID) {
		return node
	}
	return nil
}

// noteStops lets a machine be replaced that we have started, and that is off again before CA has had it.
func (l *ledger) noteStops(machines []azuresim.Machine) {
	for _, m := range machines {
		if e := l.members[m.VMID]; e != nil && isOff(m) {
			if !e.started.IsZero() && !e.settled && !e.stoppedAgain {
				l.credit++
			}
			e.stoppedAgain, e.revived = true, time.Time{}
		}
	}
}

func (w *world) eachRealNode(nodes []*corev1.Node, do func(c *kubesim.Cluster, name string)) {
	for _, n := range nodes {
		if node := w.realNode(n.Spec.ProviderID); node != nil && n.Annotations == nil {
			do(w.cluster, node.Name)
		}
	}
}

// clearTaints is what CA does at its start, to the Nodes that have a group.
func (w *world) clearTaints() {
	if w.cluster == nil || !w.hadInventory {
		return
	}
	for _, node := range w.cluster.Nodes() {
		if group, _ := w.manager.NodeGroupForNode(w.ctx, node); group != nil {
			w.cluster.Undrain(node.Name)
		}
	}
}

// isOff is for a machine that is parked or stopped, or on its way there.
func isOff(m azuresim.Machine) bool {
	return m.EverRan && (m.PowerState == azuresim.PowerDeallocated || m.PowerState == azuresim.PowerDeallocating)
}

// checkPark wants no pod to be able to land on a machine that we stop.
func (c checkpoint) checkPark(g *group, names []string) {
	if !g.parks || len(names) == 0 {
		c.violate("we asked Azure to deallocate %q of %s", names, g.id)
	}
	for _, m := range c.machines(g) {
		if node := c.realNode(m.ProviderID); slices.Contains(names, lastSegment(m.ProviderID)) && node != nil && kubesim.TakesPods(node) {
			c.violate("we asked Azure to deallocate %s, whose Node takes pods", m.Name)
		}
	}
}

// observePower judges a start as an order. A start also ends CA's leave to remove the machine. The caller holds the lock.
func (w *world) observePower(g *group, c azuresim.Change) {
	if c.Kind != azuresim.Parked && c.Kind != azuresim.Started {
		return
	}
	w.fired.add(string(c.Kind), 1)
	for _, l := range w.licences {
		if l.parked = l.parked || l.vmID == c.VMID; l.vmID == c.VMID && c.Kind == azuresim.Started {
			l.revoke()
		}
	}
	l := w.ledgers[g]
	e := l.members[c.VMID]
	switch {
	case c.Kind == azuresim.Parked:
		e.started = time.Time{}
		return
	case !e.settled && c.At.Sub(e.started) < writeStep+maxLatency: // It was stopped before CA had it, and the request was sent again.
		l.owed++
	case l.credit > 0:
		l.credit--
	default:
		w.fail("we started %s in %s, which CA has not asked for", c.Name, g.id)
	}
	e.started, e.ours, e.settled, e.stoppedAgain = c.At, true, false, false
}

// checkNoneParked follows a purchase. The caller holds the lock.
func (w *world) checkNoneParked(g *group, bought azuresim.Change) {
	if time.Since(w.lastStartTrouble) < 2*longFault {
		return
	}
	for _, m := range w.machines(g) {
		parkedForLong := time.Since(w.lastWorked[m.VMID]) > maxStale+writeStep+maxStale && time.Since(w.protectionChanged[m.VMID]) > longFault
		if isOff(m) && m.ProvisioningState == azuresim.Succeeded && !m.Protection.FromScaleIn && parkedForLong && !w.isNamed(m) {
			w.fail("we bought %s, although %s was parked", bought.Name, m.Name)
		}
	}
}

// isNamed reports whether CA has lately asked for the machine's delete.
func (w *world) isNamed(m azuresim.Machine) bool {
	return slices.ContainsFunc(w.licences, func(l *licence) bool { return l.vmID == m.VMID && time.Since(l.granted) < longFault })
}

// clusterComplaint says what is wrong with the Nodes once all is at rest.
func (w *world) clusterComplaint(g *group) string {
	parked := 0
	for _, m := range w.machines(g) {
		node := w.realNode(m.ProviderID)
		if node == nil {
			continue
		}
		hidden := evicted(m) || isOff(m) && (g.parks || m.Protection.FromScaleIn && !w.hasUnlistedProtection(g, m.ProviderID))
		if complaint := markComplaint(node, m.Working(), hidden); complaint != "" {
			return complaint
		}
		if g.parks && isOff(m) && !m.Protection.FromScaleIn {
			parked++
		}
	}
	if parked > parkedCap {
		return fmt.Sprintf("%s has %d parked machines", g.id, parked)
	}
	return ""
}

func markComplaint(node *corev1.Node, works, hidden bool) string {
	mark, _, _ := strings.Cut(node.Annotations[cloudprovider.MarkAnnotation], " ")
	switch taint := kubesim.Taint(node, kubesim.DeletionTaint); {
	case works && (mark != "" || taint == corev1.TaintEffectPreferNoSchedule):
		return node.Name + " works, and is still marked " + mark
	case mark != "" && (node.Spec.Unschedulable || taint != corev1.TaintEffectPreferNoSchedule):
		return node.Name + " is marked " + mark + ", and cordoned or without its taint"
	case hidden && taint == "":
		return node.Name + " is hidden from CA, and counts as unready"
	}
	return ""
}

// isHiddenAsOff reports whether CA need not be shown a machine that is neither evicted nor protected.
func (w *world) isHiddenAsOff(g *group, m azuresim.Machine) bool {
	node := w.realNode(m.ProviderID)
	// A VM that never ran can have the Node of the last one with its ID.
	marked := node != nil && node.Annotations[cloudprovider.MarkAnnotation] != "" && m.PowerState == azuresim.PowerDeallocated
	return g.parks && isOff(m) || marked
}
