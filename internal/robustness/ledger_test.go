package robustness

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

const (
	// onTheWire is how long after CA has withdrawn an increase its write may still land.
	onTheWire = 2*maxLatency + 5*time.Second
	// A delete is stuck after stuckDelete. So are another writer's, once they have held up an increase for churnLimit.
	stuckDelete = 9 * time.Minute
	churnLimit  = 4 * time.Minute
	// newFor is longer than a machine can stay out of the provider's sight because reads lag or fail.
	newFor = 20 * time.Minute
)

// A ledger counts the machines that Azure makes for one group against those that CA has asked for.
// Each exception to that is a row of docs/reliability.md.
type ledger struct {
	// credit is how many machines we may still make.
	credit int
	// owed machines have been asked for, and neither made nor reported as failed. Below zero, it counts unasked ones
	// that CA has yet to see, and which may serve its next increase.
	owed int
	// told is what CA was lately told is on its way. What it is no longer waiting for must not be made.
	told         []sample
	waitingSince time.Time
	evicted      []sample
	// shown has the instances of CA's last view, and view is how the journal has it.
	shown map[string]bool
	view  string

	// The machines that fill a place, and those that have left one, by vmId.
	members, left map[string]*entry
}

type sample struct {
	at    time.Time
	count int
}

// entry is the referee's note on one machine.
type entry struct {
	ordered, left, returned, refilled, started time.Time
	// ours means that this run of the provider ordered it, and deletedByUs that this run deleted it.
	ours, deletedByUs bool
	// settled means that CA has been shown it as running or failed, and unwanted that CA has asked for its delete.
	settled, unwanted bool
	// revived is when another writer has started it, until CA is shown it.
	revived time.Time
	// stoppedAgain means that it has been off since our last start.
	stoppedAgain bool
	// Its place may be bought again once, if it was lost unseen, and room may be made for it once.
	replaced, hasRoom bool
	// roomFor is the stuck machine whose room it fills.
	roomFor *entry
}

func newLedger(machines []azuresim.Machine) *ledger {
	l := &ledger{told: []sample{{}}, members: map[string]*entry{}, left: map[string]*entry{}}
	for _, m := range machines {
		l.members[m.VMID] = &entry{settled: true}
	}
	return l
}

// peak forgets the samples that were superseded before since, and returns the highest of the rest.
func peak(samples *[]sample, since time.Time) (count int) {
	for len(*samples) > 1 && (*samples)[1].at.Before(since) {
		*samples = (*samples)[1:]
	}
	for _, s := range *samples {
		count = max(count, s.count)
	}
	return count
}

// account runs a change to a group's ledger, after all that Azure has done so far.
func (w *world) account(g *group, change func(*ledger)) {
	w.observe()
	w.mu.Lock()
	defer w.mu.Unlock()
	l := w.ledgers[g]
	owed := l.owed
	if change(l); l.owed != owed {
		w.write("  referee: %s is owed %d", g.id, l.owed)
	}
}

func (l *ledger) ask(delta int) {
	l.credit += delta
	l.owed += delta
	l.tell(l.told[len(l.told)-1].count + delta)
}

// refuse follows an increase that has failed. If it was never on the wire, nothing may be made for it.
func (l *ledger) refuse(delta int, err error) {
	l.release(delta)
	if errors.Is(err, cloudprovider.ErrRefused) {
		l.credit = max(l.credit-delta, 0)
	}
}

func (l *ledger) tell(coming int) {
	if coming == 0 || l.waitingSince.IsZero() {
		l.waitingSince = time.Now()
	}
	l.told = append(l.told, sample{time.Now(), coming})
}

// release lets the provider off machines that CA has taken back, or has heard will not come.
func (l *ledger) release(machines int) {
	unseen := 0
	for _, e := range l.members {
		if !e.settled && time.Since(e.ordered) < newFor || time.Since(e.revived) < newFor {
			unseen++
		}
	}
	l.owed = max(l.owed-machines, -unseen)
}

// disown follows a restart of the provider, which knows nothing of what its predecessor did.
func (l *ledger) disown() {
	l.credit = 0
	for _, e := range slices.Concat(slices.Collect(maps.Values(l.members)), slices.Collect(maps.Values(l.left))) {
		e.deletedByUs, e.ours, e.hasRoom = false, false, false
	}
}

// noteView takes in what CA is told of a group.
func (w *world) noteView(g *group, target int, instances []cloudprovider.Instance) {
	w.account(g, func(l *ledger) {
		coming, reported, shown := target, 0, map[string]bool{}
		for _, instance := range instances {
			status := instance.Status
			shown[instance.Id] = true
			if status.State != cloudprovider.InstanceRunning && status.ErrorInfo == nil {
				// A stale list can bring up a machine that came and went unseen. It passes for one that we ordered.
				if m, ok := w.sim.Machine(instance.Id); !l.shown[instance.Id] && status.State == cloudprovider.InstanceCreating &&
					w.lags(g.memberLists()) && (!ok || m.ProvisioningState != azuresim.Creating) {
					reported++
				}
				continue
			}
			coming--
			if m, _ := w.sim.Machine(instance.Id); l.members[m.VMID] != nil && m.ProvisioningState != azuresim.Creating && w.replied[m.VMID] {
				l.members[m.VMID].settled, l.members[m.VMID].revived = true, time.Time{}
			}
			if isPlaceholder(instance) && !w.placeholders[instance.Id] {
				w.placeholders[instance.Id] = true
				reported++
			}
		}
		if view := describe(instances); view != l.view {
			l.view = view
			w.write("  CA sees %s: %d of %s", g.id, target, view)
		}
		l.shown = shown
		l.release(reported)
		l.tell(coming)
		l.credit = min(l.credit, peak(&l.told, time.Now().Add(-onTheWire)))
		l.noteEvicted(w.machines(g))
	})
}

// describe marks the instances that are being created (+) or deleted (-), or have failed (!).
func describe(instances []cloudprovider.Instance) string {
	names := make([]string, len(instances))
	for i, instance := range instances {
		names[i] = instance.Id[strings.LastIndexAny(instance.Id, "/-_")+1:] + []string{"", "", "+", "-"}[instance.Status.State]
		if instance.Status.ErrorInfo != nil {
			names[i] += "!"
		}
	}
	return strings.Join(names, " ")
}

func (l *ledger) noteEvicted(machines []azuresim.Machine) {
	hidden := slices.DeleteFunc(slices.Clone(machines), func(m azuresim.Machine) bool { return !evicted(m) })
	l.evicted = append(l.evicted, sample{time.Now(), len(hidden)})
}

// observe enters what has happened in Azure since the last call, and judges the writes among it.
func (w *world) observe() {
	w.mu.Lock()
	defer w.mu.Unlock()
	changes := w.sim.Changes(w.observed)
	w.observed += len(changes)
	for _, c := range changes {
		g := w.groups[slices.IndexFunc(w.groups, func(g *group) bool { return g.has(c.Machine) })]
		l := w.ledgers[g]
		l.enter(c)
		w.write("  azure: %s/%s %s, by us: %t (credit %d, owed %d)", c.ResourceGroup, c.Name, c.Kind, c.ByClient, l.credit, l.owed)
		w.observePower(g, c)
		if c.Kind != azuresim.Ordered {
			continue
		}
		key := strings.ToLower(c.ProviderID)
		w.vmIDs[key] = append(w.vmIDs[key], c.VMID)
		if c.ByClient {
			w.checkOrder(g, c)
		}
	}
	for _, g := range w.groups {
		if g.parks {
			w.ledgers[g].noteStops(w.machines(g))
		}
	}
}

func (l *ledger) enter(c azuresim.Change) {
	switch e := l.members[c.VMID]; {
	case c.Kind == azuresim.Ordered:
		l.members[c.VMID] = &entry{ordered: c.At, ours: c.ByClient}
		l.owed--
	case c.Kind == azuresim.Started:
		l.owed--
	case c.Kind == azuresim.Parked:
	case c.Kind == azuresim.Returned:
		e = l.left[c.VMID]
		e.returned, e.replaced, e.hasRoom, l.members[c.VMID] = c.At, false, false, e
		delete(l.left, c.VMID)
	case e != nil:
		e.left, e.deletedByUs, l.left[c.VMID] = c.At, c.ByClient, e
		delete(l.members, c.VMID)
		if c.Kind == azuresim.Abandoned && !e.unwanted && !e.settled {
			l.owed++
		}
		if e.ours && !c.ByClient && (c.Kind == azuresim.Abandoned || !e.settled) {
			l.credit++ // CA has not had it.
		}
		if e.roomFor != nil && !e.settled {
			e.roomFor.hasRoom = false
		}
	}
}

// checkOrder judges one machine that a write of ours has ordered.
func (w *world) checkOrder(g *group, c azuresim.Change) {
	l, machines := w.ledgers[g], w.machines(g)
	blindSince := c.At.Add(-w.blindSpot(g))
	uncounted := slices.DeleteFunc(slices.Clone(machines), func(m azuresim.Machine) bool { return l.members[m.VMID] == nil || m.InCapacity })
	switch {
	case !g.deployed && l.replaces(blindSince), g.isScaleSet() && g.pool == "" && l.makesRoom(c, machines), l.replacesUncounted(c, uncounted):
	case l.credit > 0:
		l.credit--
	default:
		w.fail("we made %s in %s, which CA has not asked for", c.Name, g.id)
	}

	if g.parks {
		w.checkNoneParked(g, c)
	}
	l.noteEvicted(machines)
	size := len(l.members) - len(uncounted) - peak(&l.evicted, blindSince.Add(-maxStale))
	for _, e := range l.members {
		if g.deployed && e.returned.After(blindSince) {
			size--
		}
	}
	if size > g.max {
		w.fail("we took %s to %d machines, above its maximum of %d", g.id, size, g.max)
	}
}

// replaces spends the place of a machine that was lost too lately for any read to show it.
func (l *ledger) replaces(blindSince time.Time) bool {
	var oldest *entry
	for _, e := range l.left {
		if !e.deletedByUs && !e.replaced && !e.left.Before(blindSince) && (oldest == nil || e.left.Before(oldest.left)) {
			oldest = e
		}
	}
	if oldest != nil {
		oldest.replaced = true
	}
	return oldest != nil
}

// replacesUncounted spends, for this write, the place of a failed VM that Azure has taken out of the count.
func (l *ledger) replacesUncounted(c azuresim.Change, uncounted []azuresim.Machine) bool {
	for _, m := range uncounted {
		if e := l.members[m.VMID]; m.ProvisioningState == azuresim.Failed && !e.refilled.Equal(c.At) {
			e.refilled = c.At
			return true
		}
	}
	return false
}

// makesRoom spends the room of a machine whose delete is stuck.
func (l *ledger) makesRoom(c azuresim.Change, machines []azuresim.Machine) bool {
	for _, m := range machines {
		e := l.left[m.VMID]
		if e == nil || e.hasRoom {
			continue
		}
		if c.At.Sub(e.left) >= stuckDelete || !e.deletedByUs && c.At.Sub(l.waitingSince) >= churnLimit {
			e.hasRoom, l.members[c.VMID].roomFor = true, e
			return true
		}
	}
	return false
}

// checkDestroyed wants no count of ours to destroy a machine. AKS's status does not show a failed VM, so a pool's
// count may leave out one that no list has shown either.
func (w *world) checkDestroyed() {
	w.mu.Lock()
	defer w.mu.Unlock()
	destroyed := w.sim.Destroyed(azuresim.CountLowered)
	for _, d := range destroyed[w.destroyed:] {
		g := w.groups[slices.IndexFunc(w.groups, func(g *group) bool { return g.has(d.Machine) })]
		e := w.ledgers[g].left[d.VMID]
		unlistedFailure := g.size != "" && !d.EverRan && d.ProvisioningState == azuresim.Failed && !e.settled
		if !unlistedFailure || d.Requested.Sub(d.Created) > w.createDuration+w.blindSpot(g) {
			w.fail("a count that we wrote destroyed %s", d.Name)
		}
	}
	w.destroyed = len(destroyed)
}

func evicted(m azuresim.Machine) bool {
	return m.Spot && m.PowerState == azuresim.PowerDeallocated
}
