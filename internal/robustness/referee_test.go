package robustness

import (
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

// referee holds what CA has asked for, to judge the provider's writes and answers by.
type referee struct {
	licences []*licence
	ledgers  map[*group]*ledger
	// observed and destroyed are how far the simulator's records have been read.
	observed, destroyed int
	// vmIDs lists the machines that have had each lower-case provider ID.
	vmIDs        map[string][]string
	placeholders map[string]bool
	// These are by vmId. lastIdle is when a machine was last seen not to work.
	protectionChanged, lastIdle, lastWorked, firstEvicted map[string]time.Time
	// seenWorking has the machines, by vmId, that have worked at the time of one of CA's loops or views.
	seenWorking map[string]bool
	// replied has those that a reply to the provider has named.
	replied map[string]bool
	// sent has the latest times of each request, by method and URL.
	sent map[string][]time.Time

	// These belong to the test's own goroutine.
	hadInventory           bool
	firstLoop, lastSilence time.Time
	// lastOutage is when a fault was last in force that can outlast the inventory.
	lastOutage time.Time
	// lastStartTrouble is when one was last in force that can keep a parked machine from being started.
	lastStartTrouble time.Time
}

func newReferee() referee {
	return referee{
		ledgers: map[*group]*ledger{}, vmIDs: map[string][]string{}, placeholders: map[string]bool{}, sent: map[string][]time.Time{},
		protectionChanged: map[string]time.Time{}, lastIdle: map[string]time.Time{}, seenWorking: map[string]bool{},
		lastWorked: map[string]time.Time{}, firstEvicted: map[string]time.Time{}, replied: map[string]bool{},
	}
}

// A licence is CA's leave to delete one machine. It ends when CA puts the node back to work.
type licence struct {
	group *group
	id    string
	// vmID is the machine that had the ID when CA named it, if any.
	vmID    string
	drained bool
	// revoked is zero while the licence holds.
	revoked time.Time
	granted time.Time
	// owed means that the provider has accepted it, and hindered that Azure may have been in its way.
	owed, hindered bool
	// used means that a request has named the machine.
	used bool
	// parked means that the machine has been deallocated in place of its delete.
	parked bool
}

// holds allows for the order of a request and a revocation in one instant, which nobody controls.
func (l *licence) holds() bool { return l.revoked.IsZero() || l.revoked.Equal(time.Now()) }

func (l *licence) revoke() {
	if l.revoked.IsZero() {
		l.revoked = time.Now()
	}
}

func (w *world) license(g *group, nodes []*corev1.Node) (granted []*licence) {
	for _, n := range nodes {
		m, _ := w.sim.Machine(n.Spec.ProviderID)
		l := &licence{group: g, id: strings.ToLower(n.Spec.ProviderID), vmID: m.VMID, drained: n.Annotations == nil, granted: time.Now()}
		// Naming a live Node as unregistered is a mistake that the provider must catch.
		if live := w.nodes[l.id]; l.drained || live == nil || !live.lookedUp || !m.EverRan {
			granted = append(granted, l)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.licences = append(w.licences, granted...)
	for _, l := range granted {
		if e := w.ledgers[g].members[l.vmID]; e != nil {
			e.unwanted = true
		} else if !l.drained && !isPlaceholder(cloudprovider.Instance{Id: l.id}) {
			w.ledgers[g].release(1) // CA has given up on a machine that Azure had dropped already.
		}
	}
	return granted
}

// settleLicences follows a delete call. After a failed one CA puts its real nodes back to work.
func (w *world) settleLicences(granted []*licence, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range granted {
		l.owed = l.drained && err == nil
		for _, other := range w.licences {
			if err != nil && l.drained && other.id == l.id {
				other.revoke()
			}
		}
	}
}

// forgetRequests follows a restart of CA, whose successor has asked for nothing.
func (w *world) forgetRequests() {
	w.firstLoop = time.Time{}
	w.observe()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range w.licences {
		l.revoke()
	}
	for _, l := range w.ledgers {
		l.release(math.MaxInt32)
	}
}

func (w *world) noteProtection(m azuresim.Machine) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.protectionChanged[m.VMID] = time.Now()
}

// noteLog takes a line of the provider's log. Nothing in it excuses the provider.
func (w *world) noteLog(line string) {
	w.note("  log: %s", line)
	if strings.Contains(line, "Recovered from a panic") {
		w.violate("the provider panicked")
	}
	if strings.Contains(line, `"class"="quota"`) {
		w.fired.add(quotaRunsShort, 1)
	}
}

// review follows every lapse of time.
func (w *world) review() {
	w.observe()
	w.checkDestroyed()
	for _, name := range w.sim.Redeployed() {
		w.violate("a deployment of ours wrote over %s", name)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range w.sim.AllMachines() {
		if !m.Working() {
			w.lastIdle[m.VMID] = time.Now()
		}
		if evicted(m) && w.firstEvicted[m.VMID].IsZero() {
			w.firstEvicted[m.VMID] = time.Now()
		}
		if !isOff(m) {
			w.lastWorked[m.VMID] = time.Now()
		}
	}
	if slices.ContainsFunc(w.faults, func(f fault) bool { return f.unwatches || f.calls&azuresim.StartInstances != 0 }) {
		w.lastStartTrouble = time.Now()
	}
	if slices.ContainsFunc(w.faults, func(f fault) bool { return f.blinds }) {
		w.lastOutage = time.Now()
	}
	for _, l := range w.licences {
		if !l.hindered && time.Since(l.granted) < deleteExpiry+scanInterval {
			l.hindered = w.hinders(l)
		}
	}
}

// deleteExpiry is how long a delete may wait before CA puts the node back to work.
const deleteExpiry = 4 * time.Minute

// hinders reports whether a delete could be dropped just now for a reason that is not the provider's.
func (w *world) hinders(l *licence) bool {
	g := l.group
	staying := slices.DeleteFunc(w.machines(g), func(m azuresim.Machine) bool {
		return m.VMID == l.vmID || !m.Working()
	})
	var busy []string // Pools may share one operation.
	if g.pool == "" {
		busy = append(busy, g.resource)
	}
	waitedForOperation := time.Since(l.granted) > deleteExpiry-2*scanInterval && w.sim.Busy(busy...)
	m, _ := w.sim.Machine(l.id)
	protected := m.Protection.FromScaleIn || time.Since(w.protectionChanged[l.vmID]) < w.blindSpotOf(g.guardReads())+maxStale
	upgrading := time.Since(g.upgradeEnds) < maxLatency || w.lags(azuresim.ListAgentPools) && time.Since(g.upgradeEnds) < maxStale
	return len(staying) < g.min || waitedForOperation || protected || upgrading ||
		slices.ContainsFunc(w.faults, func(f fault) bool { return f.calls&g.deleteCalls() != 0 })
}

// checkAnswers judges what CA is told of a group.
func (w *world) checkAnswers(g *group) {
	handle := w.handle(g)
	if handle == nil {
		return
	}
	target, instances := w.view(handle)
	w.noteView(g, target, instances)
	staying := 0
	for _, instance := range instances {
		// Nothing tells which of an overprovisioning set's new machines are to go.
		mayGo := g.overprovisions && instance.Status == cloudprovider.InstanceStatus{State: cloudprovider.InstanceCreating}
		if instance.Status.State != cloudprovider.InstanceDeleting && !mayGo {
			staying++
		}
		if n := w.nodes[strings.ToLower(instance.Id)]; n != nil && n.lookedUp && n.orphaned.IsZero() && instance.Id != n.Spec.ProviderID {
			w.violate("instance %s is not spelled as its Node is", instance.Id)
		}
		if instance.Status.ErrorInfo != nil {
			w.checkFailedCreation(instance)
		} else if m, _ := w.sim.Machine(instance.Id); m.Working() && instance.Status.State == cloudprovider.InstanceRunning {
			w.seenWorking[m.VMID] = true
		}
	}
	if target < staying {
		w.violate("%s has target %d and %d instances that are staying", g.id, target, staying)
	}
}

func (w *world) checkFailedCreation(instance cloudprovider.Instance) {
	if instance.Status.State != cloudprovider.InstanceCreating || instance.Status.ErrorInfo.ErrorCode == "" {
		w.violate("CA would ignore the error of %s: %+v", instance.Id, instance.Status)
	}
	m, _ := w.sim.Machine(instance.Id)
	// A failed machine may have been repaired, or its ID reused, since the provider last could read it.
	// That ends with the look-up of its Node.
	n := w.nodes[strings.ToLower(instance.Id)]
	// Nor can anything show that a machine ran between two of CA's loops.
	if m.EverRan && (m.ProvisioningState == azuresim.Failed && w.seenWorking[m.VMID] || n != nil && n.lookedUp) {
		w.violate("%s has worked, and is reported as a failed creation", instance.Id)
	}
}
