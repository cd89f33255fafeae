package scaling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
)

var (
	errDeletesRunning = armerr.New(armerr.Busy, "DeletesRunning",
		"the new count has no room for the machines that are being deleted, and writing it could undo their delete")
	errDeletesFirst = armerr.New(armerr.Busy, "DeletesFirst", "the queued deletes must be sent first")
	waitForList     = wait("ListLags", "the list still shows machines that Azure no longer counts")
	errMayBeFull    = armerr.New(armerr.Busy, "MayBeFull", "VMs that the list cannot vouch for yet may have filled the group")
)

// A sizing works out the count that one slot gets in a write. Azure then has exactly that many machines, so a count
// that is too low destroys some, and one that is too high buys some. Its checks return nil, or what to do first.
type sizing struct {
	Evidence
	state    *State
	slot     *slot
	increase *increase
	now      Moment

	// known machines are listed or on their way, gap is the capacity beyond them, and add are to be bought.
	known, gap, add int
	notes           []Transition
}

// slotsWritten are in a fixed order, so that a plan depends on nothing but its inputs.
func (s *State) slotsWritten(growing *slot, r Reading) (slots []*slot) {
	for _, key := range slices.Sorted(maps.Keys(s.slots)) {
		_, hasCapacity := r.Capacity[key]
		if _, hasStatus := r.Running[key]; hasCapacity || hasStatus || key == growing.key {
			slots = append(slots, s.slots[key])
		}
	}
	return slots
}

func (s *State) newSizing(sl *slot, q *increase, e Evidence, now Moment) *sizing {
	z := &sizing{
		Evidence: e, state: s, slot: sl, increase: q, now: now, known: sl.counts.members + sl.counts.missing, gap: sl.gap(e.Reading),
	}
	if capacity, ok := e.Capacity[sl.key]; ok {
		z.known = capacity - z.gap
	}
	if sl == q.slot {
		z.add = q.delta
	}
	return z
}

func (z *sizing) count() (int, *Action) {
	existing, first := z.existing()
	if first != nil {
		return 0, first
	}
	count := existing + z.add
	if listed := z.leastForList(); count < listed {
		since, surplus := z.increase.requested.Time, listed-count
		if surplus > maxRebought || z.state.listedAt.since(since) < readLag || z.state.vanishedSince(z.slot, since) < surplus {
			return 0, waitForList
		}
		count = listed // The list is catching up, but under steady evictions it never will have.
	}
	if capacity := z.known + z.gap; z.state.KeepVacancies && count < capacity && z.gap > 0 {
		z.note(VacanciesRefilled, capacity-count)
		count = capacity
	}
	if least := z.leastBesideDeletes(existing); count < least {
		if !z.deletesAreStuck() || z.slot.counts.missing > 0 {
			return 0, &Action{Kind: Wait, Reason: errDeletesRunning}
		}
		z.note(RoomMade, least-count)
		count = least
	}
	if vacant := z.known + z.gap - count; vacant > 0 && z.gap > 0 {
		z.note(VacanciesReclaimed, vacant)
	}
	return count, z.checkMax(existing, count)
}

// leastForList keeps the places of machines that only the list still shows, as Azure has been seen to report a count
// of 0 for a moment. Failed VMs go without only if they explain the whole difference.
func (z *sizing) leastForList() int {
	if -z.gap > z.slot.counts.broken {
		return z.known
	}
	return z.known - z.uncounted()
}

func (z *sizing) note(kind TransitionKind, machines int) {
	z.notes = append(z.notes, Transition{Kind: kind, Slot: z.slot.key, Machines: machines})
}

// existing is how many of Azure's places have a machine, or will have without this write.
func (z *sizing) existing() (int, *Action) {
	c := z.slot.counts
	if c.retried > 0 { // The earlier try may have worked, and the reads not show it.
		return 0, &Action{Kind: Wait, Reason: errDeletesFirst}
	}
	outwaited := z.state.listedAt.since(z.increase.requested.Time) > MaxLag && z.state.listOutlastsWrites()
	if sign := z.signOfLag(); sign != "" && !outwaited {
		return 0, wait("ListLags", "the list of machines is out of date: "+sign)
	}
	_, hasCapacity := z.Capacity[z.slot.key]
	_, hasStatus := z.Running[z.slot.key]
	switch unevicted := z.known - z.slot.evictions(z.Reading); {
	case outwaited && hasCapacity && z.gap <= 0 && (z.gap < -c.broken || unevicted < z.known):
		return z.known, nil // No lag explains the reading by now, so the machines decide.
	case !hasCapacity && hasStatus:
		return unevicted, z.proveListWhole()
	case z.gap > 0:
		return z.existingBelowCapacity(unevicted)
	default: // The count may have lost evicted machines, and failed VMs, that are still listed.
		return min(z.known+z.gap, unevicted), nil
	}
}

// signOfLag says why the list cannot be set against the reading, even if their totals agree.
func (z *sizing) signOfLag() string {
	c := z.slot.counts
	lost := max(-z.gap-c.broken, z.slot.evictions(z.Reading))
	switch {
	case lost > 0 && (!z.Evicts || z.Busy || c.missing > 0):
		return fmt.Sprintf("Azure counts %d fewer than are listed or on their way", lost)
	case !z.Busy && c.in[creating] > 0:
		return "it shows machines as being created, although no operation is running"
	case z.Busy && z.Stray != "": // Its machine may take the place of one whose delete the list does not show either.
		return z.Stray + " is not in it"
	case z.Overprovisions && c.in[creating] > 0 && c.revivable+c.departed > 0:
		return "overprovisioned machines cannot be told from deleted ones that the count still includes"
	}
	return ""
}

// existingBelowCapacity decides about places that have no listed machine. They may be vacant, still hold machines that
// are being deleted, or have machines that the list does not show yet.
func (z *sizing) existingBelowCapacity(unevicted int) (int, *Action) {
	stuck, added := z.deletesAreStuck(), z.add
	if stuck {
		added = max(added, z.slot.counts.revivable)
	}
	listed := z.state.listOutlastsWrites() && (stuck || z.slot.counts.deleting == 0)
	switch lowers := unevicted+added < z.known+z.gap && !z.state.KeepVacancies; {
	case !lowers && (listed || z.Failure != nil):
		return unevicted, nil // This destroys nothing, and a machine that the failure did leave serves as a new one.
	case stuck && z.gap <= min(z.add, z.slot.counts.revivable):
		z.note(RoomMade, z.gap)
		return z.known + z.gap, nil
	case z.Summary != nil && z.Evicts:
		return min(unevicted, z.Summary.Machines+z.slot.counts.missing), z.proveListWhole()
	}
	return unevicted, z.proveListWhole()
}

// proveListWhole looks for proof that the slot has no machine beyond those that we know of. Time alone is none.
func (z *sizing) proveListWhole() *Action {
	_, hasStatus := z.Running[z.slot.key]
	adopted := z.slot.adopted
	switch node := cmp.Or(append(z.state.mayBeHidden(z.slot, z.now), z.Stray)...); {
	case z.Busy || z.slot.counts.deleting > 0:
		return z.unproven("an operation is still running")
	case adopted.rose && adopted.places > 0 && z.Failure == nil:
		return z.unproven("another writer has just had them filled")
	case node != "":
		return z.unproven(node + " is not listed, and may still exist")
	case hasStatus:
		return z.proveByStatus()
	}
	return z.proveBySummary()
}

func (z *sizing) proveByStatus() *Action {
	running, excess := z.Running[z.slot.key], z.slot.excess(z.Reading)
	switch {
	case z.gap > 0 && !z.occupied() && z.state.anySlot(func(sl *slot) bool { return sl.counts.running > 0 }):
		return z.unproven("AKS does not say how many machines are running")
	case z.gap == 0 && z.Failure != nil && z.state.write == nil && !z.state.listOutlastsWrites():
		return z.unproven("an operation that we did not follow has failed, and AKS does not count the VMs that it left")
	case excess == -z.slot.evictions(z.Reading), z.state.listOutlastsWrites() && running <= z.known:
		return nil // The status comes with the ETag, so it is new enough. It may count machines that do not run.
	}
	return z.unproven(fmt.Sprintf("AKS counts %d running machines, and we know of %d", running, running-excess))
}

// proveBySummary needs a summary that is newer than the last write of the count, since it can lag just as the list can.
func (z *sizing) proveBySummary() *Action {
	w, lasted, members := z.state.write, z.state.listOutlastsWrites(), z.slot.counts.members
	ownFailure := z.Failure != nil && w != nil && w.failedETag != "" && w.failedETag == z.ETag
	switch {
	case z.Summary == nil && (lasted || ownFailure):
		return &Action{Kind: ReadSummary}
	case !lasted && (!ownFailure || !z.Summary.FailedAt.After(w.sentAt)):
		return z.unproven("a list can lag by up to " + MaxLag.String())
	case z.Summary.Machines > members, z.Summary.Machines < members && (!z.Evicts || z.Summary.Machines == 0):
		return z.unproven(fmt.Sprintf("Azure counts %d machines, and lists %d", z.Summary.Machines, members))
	}
	return nil
}

func (z *sizing) unproven(why string) *Action {
	if z.gap == 0 {
		return wait("ListUnproven", "the list of machines may not be whole: "+why)
	}
	return wait("VacancyUnproven", fmt.Sprintf("%d places in Azure's count have no listed machine, and are not proven empty: %s", z.gap, why))
}

func wait(code, why string) *Action {
	return &Action{Kind: Wait, Reason: armerr.New(armerr.Busy, code, why)}
}

// leastBesideDeletes is the lowest count that destroys nothing if the write undoes the deletes that are running.
// Their machines would then stay, and if the count had no room for them, Azure would destroy others of its own choice.
func (z *sizing) leastBesideDeletes(existing int) int {
	switch {
	case !z.state.Overlaps:
		return 0
	case z.Busy && !z.state.listOutlastsWrites(): // What the count lacks may be deletes that the list does not show yet.
		existing = max(existing, z.known)
	}
	return existing + z.slot.counts.revivable
}

// deletesAreStuck reports whether waiting for the running deletes is of no use: each is old, or is another writer's
// that began while the increase was already held up for too long.
func (z *sizing) deletesAreStuck() bool {
	behind := z.increase.behindDeletes
	overtaken := !behind.IsZero() && z.now.since(behind) >= churnLimit
	return z.slot.counts.revivable > 0 && !slices.ContainsFunc(z.state.machines, func(m *machine) bool {
		overtook := overtaken && m.intent == nil && m.deletingSince.After(behind)
		return m.slot == z.slot && m.beingDeleted() && !m.outlivedWrite && !m.stuck(z.now) && !overtook
	})
}

// checkMax checks the machines that the write buys against the maximum again, now that the size is fresh.
func (z *sizing) checkMax(existing, count int) *Action {
	c, most, bought := z.slot.counts, z.slot.rules.Max, count-existing
	size := existing + z.uncounted() - c.in[evicted]
	switch over := size + bought - most; {
	case bought == 0 || z.slot.rules.Name == "":
	case over > 0 && over <= c.unsent:
		return &Action{Kind: Wait, Reason: errDeletesFirst}
	case over > 0 && bought > z.add && count <= z.known:
		return waitForList
	case over > 0 && bought > z.add:
		return &Action{Kind: Refuse, Refused: z.increase.delta, Reason: z.errSurplusAboveMax(size, bought)}
	case over > 0:
		return &Action{Kind: Refuse, Refused: min(over-c.unsent, z.add), Reason: errAboveMax(size, z.add, most)}
	case len(z.Capacity)+len(z.Running) == 0 && z.state.mostMachines(z.slot, z.Reading, z.now)+bought > most:
		return &Action{Kind: Wait, Reason: errMayBeFull}
	}
	return nil
}

// uncounted is how many of the failed VMs Azure may have taken out of its count.
func (z *sizing) uncounted() int { return min(max(-z.gap, 0), z.slot.counts.broken) }

func (z *sizing) errSurplusAboveMax(size, bought int) *armerr.Error {
	why := "to leave room for machines whose delete is stuck"
	if z.slot.counts.revivable == 0 {
		why = "to refill vacant places, since vacantCapacity is keep"
	}
	return armerr.Refused("AboveMaximum", fmt.Sprintf("%s would get %d machines %s; with its %d that is above the maximum of %d",
		z.slot.rules.Name, bought, why, size, z.slot.rules.Max))
}
