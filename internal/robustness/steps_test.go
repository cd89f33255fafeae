package robustness

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

// A step reports whether it had an effect. One that injects a fault leaves that to the fault.
type step struct {
	name   string
	weight int
	run    func(w *world, name string, g *group) bool
}

var steps = []step{
	{"increase", 32, increase},
	{"atomic increase", 2, increase},
	{"delete", 22, scaleDown},
	{"forced delete", 2, scaleDown},
	{"delete failed creations", 16, removeFailed},
	{"delete unregistered", 4, removeUnregistered},
	{"decrease", 3, decrease},
	{"price", 1, price},
	{"extra loop", 4, func(w *world, _ string, _ *group) bool { w.loop(); return true }},
	{"lull", 1, func(w *world, _ string, _ *group) bool {
		w.pass(pick(w.rng, time.Minute, time.Minute, 6*time.Minute))
		return true
	}},

	{"restart", 2, restartAll},
	{"crash in a write", 1, crashMidWrite},
	{"CA restarts", 2, restartAutoscaler},
	{"CA vanishes", 1, loseAutoscaler},

	{"other writer grows", 4, func(w *world, _ string, g *group) bool { return w.writeCount(g, 1+w.rng.IntN(4)) }},
	{"other writer shrinks", 1, func(w *world, _ string, g *group) bool { return w.writeCount(g, -1) }},
	{"other writer rewrites", 1, func(w *world, _ string, g *group) bool { return w.writeCount(g, 0) }},
	{"rolling replacement", 1, replaceMachines},
	{"other writer races", 4, raceOurWrite},
	{"other writer deletes", 2, onMachine((*azuresim.Sim).DeleteMachine)},
	{"other operation", 2, func(w *world, _ string, g *group) bool {
		return g.pool != "" && w.sim.UpdatePool(g.resource, 45*time.Second)
	}},
	{"upgrade", 1, upgradePool},
	{"eviction", 6, onMachine((*azuresim.Sim).Evict)},
	{"old machine fails", 3, onMachine(failToStart)},
	{"protection", 1, toggleProtection},

	{"throttling", 2, request(azuresim.Fault{RetryAfter: 30 * time.Second, Times: 1}, azuresim.Reads, azuresim.Writes, azuresim.Polls)},
	{"outage", 2, request(azuresim.Fault{Status: http.StatusServiceUnavailable}, azuresim.ARMCalls, azuresim.Writes, azuresim.Lists)},
	{"refused credential", 1, request(azuresim.Fault{Status: http.StatusForbidden}, azuresim.ARMCalls, azuresim.Writes, azuresim.Polls)},
	{"broken connection", 2, request(azuresim.Fault{Disconnect: true, Times: 1}, azuresim.Writes, azuresim.Reads)},
	{"lost reply", 5, request(azuresim.Fault{LoseReply: true, Times: 1}, azuresim.CountWrites, azuresim.Deletes)},
	{"empty list", 2, request(azuresim.Fault{EmptyList: true, Times: 2}, azuresim.Lists)},
	{"slow calls", 2, alone(request(azuresim.Fault{Latency: maxLatency}, azuresim.Reads, azuresim.Writes))},
	{"stale reads", 7, stale(readKinds)},
	{"one stale read", 2, stale(singleReads)},

	{"allocation fails", 5, operation(azuresim.OperationFault{Code: azuresim.ZonalAllocationFailed})},
	{"allocation fails in part", 2, operation(azuresim.OperationFault{Created: 1})},
	{"extension fails", 1, operation(azuresim.OperationFault{Code: azuresim.VMExtensionProvisioningError})},
	{"increase preempted", 2, operation(azuresim.OperationFault{Code: azuresim.OperationPreempted})},
	{"delete preempted", 3, operation(azuresim.OperationFault{Calls: azuresim.Deletes, Code: azuresim.OperationPreempted})},
	{"delete fails", 2, operation(azuresim.OperationFault{Calls: azuresim.Deletes})},
	{"delete sticks", 1, stickDelete},
	{quotaRunsShort, 3, alone(tightenQuota)},
	{"no capacity", 1, func(w *world, name string, g *group) bool {
		return w.hold(fault{name: name}, w.sim.Exhaust(azuresim.Shortage{Size: g.offers[0]}))
	}},
	{"size unavailable", 1, func(w *world, name string, _ *group) bool {
		return w.hold(fault{name: name}, w.sim.Exhaust(azuresim.Shortage{AtOnce: true}))
	}},
}

func stepsOf(watched bool) []step {
	if watched {
		return slices.Concat(steps, clusterSteps)
	}
	return steps
}

func pickStep(rng *rand.Rand, steps []step) step {
	total := 0
	for _, s := range steps {
		total += s.weight
	}
	n := rng.IntN(total)
	return steps[slices.IndexFunc(steps, func(s step) bool {
		n -= s.weight
		return n < 0
	})]
}

// writeCount has someone else change the count, within the group's bounds.
func (w *world) writeCount(g *group, delta int) bool {
	before := w.count(g)
	count := before + delta
	if count > g.max || count < 0 || g.deployed {
		return false
	}
	var done bool
	if g.size != "" {
		done = w.sim.SetCount(g.resource, g.size, count)
	} else {
		done = w.sim.SetCapacity(g.resource, count)
	}
	if done {
		w.note("other writer: %s from %d to %d", g.id, before, count)
	}
	return done
}

func upgradePool(w *world, _ string, g *group) bool {
	duration := pick(w.rng, 20*time.Second, 90*time.Second)
	if g.pool == "" || !w.sim.UpgradePool(g.resource, w.rng.IntN(3), duration) {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, sibling := range w.groups {
		if sibling.pool == g.pool {
			sibling.upgradeEnds = time.Now().Add(duration)
		}
	}
	return true
}

// replaceMachines starts another controller that adds a machine and deletes the oldest, a few times over.
func replaceMachines(w *world, _ string, g *group) bool {
	gap, replace := pick(w.rng, 20*time.Second, time.Minute), func() {
		machines := w.machines(g)
		if oldest := slices.IndexFunc(machines, azuresim.Machine.Working); oldest >= 0 && w.writeCount(g, 1) {
			w.sim.DeleteMachine(machines[oldest].ProviderID)
		}
	}
	for round := range pick(w.rng, 2, 6) {
		w.timers = append(w.timers, time.AfterFunc(time.Duration(round)*gap, replace))
	}
	return g.isScaleSet() && g.pool == ""
}

// raceOurWrite grows the group just before our next write to its resource lands.
func raceOurWrite(w *world, name string, g *group) bool {
	return w.hold(fault{name: name}, w.sim.Inject(azuresim.Fault{
		Calls: azuresim.CountWrites, Resource: lastSegment(g.resource), Times: 1, Before: func() { w.writeCount(g, 3) },
	}))
}

func onMachine(act func(sim *azuresim.Sim, id string) bool) func(*world, string, *group) bool {
	return func(w *world, _ string, g *group) bool {
		machines := w.machines(g)
		if len(machines) == 0 {
			return false
		}
		m := pick(w.rng, machines...)
		done := act(w.sim, m.ProviderID)
		w.observe()
		w.note("  on %s: %v", lastSegment(m.ProviderID), done)
		return done
	}
}

// failToStart makes a machine that has worked look as much like a failed creation as it can.
func failToStart(sim *azuresim.Sim, id string) bool {
	return sim.Deallocate(id) && sim.Fail(id, azuresim.AllocationFailed)
}

func toggleProtection(w *world, name string, g *group) bool {
	return g.isScaleSet() && onMachine(func(sim *azuresim.Sim, id string) bool {
		m, _ := sim.Machine(id)
		w.noteProtection(m)
		return sim.Protect(id, azuresim.Protection{FromScaleIn: !m.Protection.FromScaleIn})
	})(w, name, g)
}
