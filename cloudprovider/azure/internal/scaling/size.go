package scaling

import (
	"fmt"
	"maps"
	"slices"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
)

var (
	errDeletesRunning = obstacle("DeletesRunning",
		"the new count has no room for the machines that are being deleted, and writing it could undo their delete")
	errDeletesUnsettled = obstacle("DeletesUnsettled", "the new count has no room for machines that may have survived their delete")
	errDeletesFirst     = obstacle("DeletesFirst", "the queued deletes must be sent first")
	errListLags         = obstacle("ListLags", "the list still shows machines that Azure no longer counts")
	errCountsDiffer     = obstacle("CountsDiffer", "the pool's count includes failed VMs that its scale set's count does not")
	errMayBeFull        = obstacle("MayBeFull", "VMs that are not listed yet may have brought the group to its maximum")
)

// A sizing works out the count that one slot gets in a write. Azure then has exactly that many machines, so a count
// that is too low destroys some, and one that is too high buys some. Its checks return nil, or what to do first.
type sizing struct {
	Evidence
	comparison
	state    *State
	slot     *slot
	increase *increase
	now      Moment

	// add is how many machines the write adds for the slot. It may bring the doubted ones as well.
	add, doubted int
	notes        []Transition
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
	z := &sizing{Evidence: e, comparison: sl.compare(e.Reading), state: s, slot: sl, increase: q, now: now}
	if sl == q.slot {
		z.add = q.delta
	}
	return z
}

// allowForRefills is for a pool whose count includes failed VMs that its scale sets have taken out of theirs.
// If they outnumber the increase, only the sets' own count can keep them from being bought again, once it cannot lag.
func (z *sizing) allowForRefills() *Action {
	ofSets, ok := z.SetCapacity[z.slot.key]
	lacking, broken := z.known-ofSets, z.slot.counts.broken
	switch refills := min(lacking, broken) - z.uncounted(); {
	case !ok:
	case lacking > broken && ofSets < z.capacity && !z.waitedPastLag(): // The pool's count hides that the list lags.
		if !z.mayRebuy(lacking - broken) {
			return wait(errListLags)
		}
		z.note(EvictionsRebought, lacking-broken)
		z.doubt(refills)
	case refills <= z.add || lacking > broken || z.state.KeepVacancies || z.increase.repeats != nil:
		z.doubt(refills)
	case !z.state.listIsPastLag():
		return wait(errCountsDiffer)
	default:
		z.Capacity = z.SetCapacity
		z.comparison = z.slot.compare(z.Reading)
	}
	return nil
}

// doubt allows for listed machines that Azure may keep outside its count, and whose places it would then refill.
// The write orders that many fewer, and a second increase makes up any shortfall. Atomic increases skip this.
func (z *sizing) doubt(machines int) {
	if z.increase.repeats == nil && !z.increase.atomic {
		machines = min(max(machines, 0), z.add)
		z.add, z.doubted = z.add-machines, z.doubted+machines
	}
}

func (z *sizing) count() (int, *Action) {
	if first := z.allowForRefills(); first != nil {
		return 0, first
	}
	existing, first := z.existing()
	if first != nil {
		return 0, first
	}
	count := existing + z.add
	if listed := z.leastForList(); count < listed {
		if !z.mayRebuy(listed - count) {
			return 0, wait(errListLags)
		}
		z.note(EvictionsRebought, listed-count)
		count = listed
	}
	if z.state.KeepVacancies && count < z.capacity && z.gap > 0 {
		z.note(VacanciesRefilled, z.capacity-count)
		count = z.capacity
	}
	if z.isPool() && count < existing+z.mayHaveSurvived() {
		return 0, wait(errDeletesUnsettled)
	}
	if least := z.leastBesideDeletes(existing); count < least {
		if !z.deletesAreStuck() || z.slot.counts.missing > 0 {
			return 0, wait(errDeletesRunning)
		}
		z.note(RoomMade, least-count)
		count = least
	}
	if z.gap > 0 {
		z.note(VacanciesReclaimed, z.capacity-count)
	}
	return count, z.checkMax(existing, count)
}

// mayRebuy is for machines that only the list still shows. It is catching up, but under steady evictions it never will have.
func (z *sizing) mayRebuy(machines int) bool {
	since := z.increase.requested.Time
	return machines <= maxRebought && z.state.listedAt.since(since) >= readLag && z.state.vanishedSince(z.slot, since) >= machines
}

// waitedPastLag reports whether what the increase has waited for can no longer be a lag.
func (z *sizing) waitedPastLag() bool {
	return z.state.listedAt.since(z.increase.requested.Time) > MaxLag && z.state.listIsPastLag()
}

// leastForList keeps the places of machines that only the list still shows, as Azure has been seen to report a count
// of 0 for a moment. Failed VMs are left out only if they account for the whole shortfall.
func (z *sizing) leastForList() int {
	if -z.gap > z.slot.counts.broken {
		return z.known
	}
	return z.known - z.uncounted()
}

func (z *sizing) note(kind TransitionKind, machines int) {
	if machines > 0 {
		z.notes = append(z.notes, Transition{Kind: kind, Slot: z.slot.key, Machines: machines})
	}
}

// existing is how many of Azure's places have a machine, or will have without this write.
func (z *sizing) existing() (int, *Action) {
	// A machine that is queued for deletion may have gone already, and this write would then give its ID to a new one.
	if c := z.slot.counts; c.retried > 0 || c.unsent > 0 && (z.gap < 0 || z.evicted > 0) {
		return 0, wait(errDeletesFirst)
	}
	if sign := z.signOfLag(); sign != "" && !z.waitedPastLag() {
		return 0, wait(obstacle("ListLags", "the list of machines is out of date: "+sign))
	}
	switch unevicted := z.known - z.evicted; {
	case z.waitedPastLag() && z.countStaysShort():
		z.doubt(-z.gap - z.slot.counts.broken)
		z.note(EvictionsRebought, z.lost-z.doubted)
		return z.known, nil // The mismatch has outlasted any lag, so the list is trusted over the count.
	case !z.hasCapacity && z.hasStatus:
		return unevicted, z.proveListWhole()
	case z.gap > 0:
		return z.existingBelowCapacity(unevicted)
	default: // The count may have lost evicted machines, and failed VMs, that are still listed.
		return min(z.capacity, unevicted), nil
	}
}

// countStaysShort reports whether the count lacks listed machines, and not because many are being evicted just now.
func (z *sizing) countStaysShort() bool {
	evicting := z.Evicts && z.lost > maxRebought && z.state.vanishedSince(z.slot, z.increase.requested.Time) > 0
	return z.hasCapacity && z.gap <= 0 && z.lost > 0 && !evicting
}

// signOfLag says why the list cannot be set against the reading, even if their totals agree.
func (z *sizing) signOfLag() string {
	c := z.slot.counts
	switch {
	case z.lost > 0 && (!z.Evicts || z.Busy || c.missing > 0):
		return fmt.Sprintf("Azure counts %d fewer than are listed or on their way", z.lost)
	case !z.Busy && c.in[creating] > 0:
		return "it shows machines as being created, although no operation is running"
	case z.Overprovisions && c.in[creating] > 0 && c.revivable+c.departed > 0:
		return "overprovisioned machines cannot be told from deleted ones that the count still includes"
	case z.Busy:
		return z.signOfHiddenDelete()
	}
	return ""
}

// signOfHiddenDelete is for a busy set, whose count would have no room for a delete that the list does not show.
// The totals still agree if another writer has added a machine for it.
func (z *sizing) signOfHiddenDelete() string {
	switch c := z.slot.counts; {
	case z.Stray != "":
		return z.Stray + " is not in it"
	case c.unshown > 0:
		return "it does not show our last delete"
	case c.departed > 0 && c.members+c.deletingInAzure+z.state.operations() == 0:
		return "it is suddenly empty, although an operation is running"
	case z.lostWhileCreating():
		return "it has lost a machine that was being created"
	}
	return ""
}

// lostWhileCreating reports whether a new machine has just dropped out of the list beside a delete, and nothing explains it.
func (z *sizing) lostWhileCreating() bool {
	return z.slot.counts.revivable > 0 && !z.Overprovisions && !z.Evicts && slices.ContainsFunc(z.state.machines, func(m *machine) bool {
		return m.slot == z.slot && !m.listed() && m.State == Creating && m.deletingSince.IsZero() && z.now.since(m.missingSince) < readLag
	})
}

// existingBelowCapacity decides about places that have no listed machine. They may be vacant, still hold machines that
// are being deleted, or have machines that the list does not show yet.
func (z *sizing) existingBelowCapacity(unevicted int) (int, *Action) {
	stuck, added := z.deletesAreStuck(), z.add
	if stuck {
		added = max(added, z.slot.counts.revivable)
	}
	listed := z.state.listIsPastLag() && (stuck || z.slot.counts.deletingInAzure == 0)
	switch lowers := unevicted+added < z.capacity && !z.state.KeepVacancies; {
	case !lowers && (listed || z.Failure != nil && z.slot.counts.lingering == 0):
		return unevicted, nil // This destroys nothing, and a machine that the failure did leave serves as a new one.
	case stuck && z.gap <= min(z.add, z.slot.counts.revivable):
		z.note(RoomMade, z.gap)
		return z.capacity, nil
	case z.Summary != nil && z.Evicts:
		return min(unevicted, z.Summary.Machines+z.slot.counts.missing), z.proveListWhole()
	}
	return unevicted, z.proveListWhole()
}

// hasCount is false for an availability set, whose machines are created one by one.
func (z *sizing) hasCount() bool { return len(z.Capacity)+len(z.Running) > 0 }
func (z *sizing) isPool() bool   { return z.hasCount() && !z.state.Overlaps }

// mayHaveSurvived counts an idle pool's machines whose delete may have failed. A list that shows them as deleting may be stale.
func (z *sizing) mayHaveSurvived() int {
	if z.state.listIsPastLag() {
		return z.slot.counts.lingering
	}
	return z.slot.counts.deletingInAzure
}

// leastBesideDeletes is the lowest count that destroys nothing if the write undoes the deletes that are running.
// Their machines would then stay, and if the count had no room for them, Azure would destroy others of its own choice.
func (z *sizing) leastBesideDeletes(existing int) int {
	switch {
	case !z.state.Overlaps:
		return 0
	case z.Busy && !z.state.listIsPastLag(): // What the count lacks may be deletes that the list does not show yet.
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
	c, most, asked, bought := z.slot.counts, z.slot.rules.Max, z.add+z.doubted, count-existing+z.doubted
	size := existing + z.uncounted() - c.in[evicted]
	switch over := size + bought - most; {
	case bought == 0 || z.slot.rules.Name == "":
	case over > 0 && over <= c.unsent:
		return wait(errDeletesFirst)
	case over > 0 && bought > asked && count <= z.known:
		return wait(errListLags)
	case over > 0 && bought > asked:
		return &Action{Kind: Refuse, Refused: z.increase.delta, Reason: z.errSurplusAboveMax(size, bought)}
	case over > 0:
		return &Action{Kind: Refuse, Refused: min(over-c.unsent, asked), Reason: errAboveMax(size, asked, most)}
	case !z.hasCount() && z.state.mostMachines(z.slot, z.Reading, z.now)+bought > most:
		return wait(errMayBeFull)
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
