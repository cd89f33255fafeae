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
	errMayBeFull    = armerr.New(armerr.Busy, "MayBeFull", "VMs that the list cannot vouch for yet may have filled the group")
)

// A sizing works out the count that one slot gets in a write. Azure then has exactly that many machines, so a count
// that is too low destroys some, and one that is too high buys some.
type sizing struct {
	Evidence
	mismatch
	state    *State
	slot     *slot
	increase *increase
	now      Moment

	// known machines are listed or on their way, and add are to be bought.
	known, add int
	// lasted means that the mismatch has outlasted any lag of the list.
	lasted bool
	notes  []Transition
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
		Evidence: e, mismatch: sl.mismatchWith(e.Reading), state: s, slot: sl, increase: q, now: now,
		known:  sl.counts.members + sl.counts.missing,
		lasted: sl.mismatch.holds(sl, e.Reading) && s.listedAt.since(sl.mismatch.since) > MaxLag,
	}
	if capacity, ok := e.Capacity[sl.key]; ok {
		z.known = capacity - z.gap
	}
	if sl == q.slot {
		z.add = q.delta
	}
	return z
}

var proceed = Action{Kind: SetCount}

// count returns the count with SetCount, or else what to do first.
func (z *sizing) count() (int, Action) {
	existing, action := z.existing()
	if action.Kind != SetCount {
		return 0, action
	}
	count := existing + z.add
	if z.state.KeepVacancies && z.gap > z.add {
		count = z.known + z.gap
		z.note(VacanciesRefilled, z.gap-z.add)
	}
	if least := z.leastBesideDeletes(existing); count < least {
		if !z.deletesAreStuck() || z.slot.counts.missing > 0 {
			return 0, Action{Kind: Wait, Reason: errDeletesRunning}
		}
		z.note(RoomMade, least-count)
		count = least
	}
	if vacant := z.known + z.gap - count; vacant > 0 && z.gap > 0 {
		z.note(VacanciesReclaimed, vacant)
	}
	return count, z.checkMax(max(existing, z.known), count-existing)
}

func (z *sizing) note(kind TransitionKind, machines int) {
	z.notes = append(z.notes, Transition{Kind: kind, Slot: z.slot.key, Machines: machines})
}

// existing is how many of Azure's places have a machine, or will have without this write.
func (z *sizing) existing() (int, Action) {
	if z.slot.counts.retried > 0 { // The earlier try may have worked, and the reads not show it.
		return 0, Action{Kind: Wait, Reason: errDeletesFirst}
	}
	if sign := z.signOfLag(); sign != "" && !z.lasted {
		return 0, z.wait("ListLags", "the list of machines is out of date: %s", sign)
	}
	_, hasCapacity := z.Capacity[z.slot.key]
	_, hasStatus := z.Running[z.slot.key]
	switch {
	case !hasCapacity && hasStatus:
		return z.known, z.proveListWhole()
	case z.gap > 0:
		return z.existingBelowCapacity()
	case z.gap >= -z.slot.counts.broken: // Azure may have taken failed VMs out of its count.
		return z.known + z.gap, proceed
	}
	return z.known, proceed
}

// signOfLag says why the list cannot be set against the reading, even if their totals agree.
func (z *sizing) signOfLag() string {
	switch c := z.slot.counts; {
	case z.gap < -c.broken:
		return fmt.Sprintf("Azure's count is %d below the machines that are listed or on their way", -z.gap)
	case z.Evicts && z.excess < 0:
		return fmt.Sprintf("AKS counts %d fewer running machines", -z.excess)
	case z.overdue:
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
func (z *sizing) existingBelowCapacity() (int, Action) {
	stuck := z.slot.counts.revivable > 0 && z.deletesAreStuck()
	added := z.add
	if stuck {
		added = max(added, z.slot.counts.revivable)
	}
	switch lowers := added < z.gap && !z.state.KeepVacancies; {
	case !lowers && (z.lasted || z.Failure != nil):
		return z.known, proceed // This destroys nothing, and a machine that the failure did leave serves as a new one.
	case stuck && z.gap <= min(z.add, z.slot.counts.revivable):
		z.note(RoomMade, z.gap)
		return z.known + z.gap, proceed
	}
	return z.known, z.proveListWhole()
}

// proveListWhole looks for proof that the slot has no machine beyond those that we know of. Time alone is none.
func (z *sizing) proveListWhole() Action {
	c := z.slot.counts
	if z.Busy || c.deleting > 0 {
		return z.unproven("an operation is still running")
	}
	if a := z.slot.adopted; a.rose && a.places > 0 && z.Failure == nil {
		return z.unproven("another writer has just had them filled")
	}
	if node := cmp.Or(append(z.state.mayBeHidden(z.slot, z.now), z.Stray)...); node != "" {
		return z.unproven(node + " is not listed, and may still exist")
	}
	running, hasStatus := z.Running[z.slot.key]
	if !hasStatus {
		return z.proveBySummary()
	}
	if z.gap > 0 && !z.occupied() && z.state.anySlot(func(sl *slot) bool { return sl.counts.running > 0 }) {
		return z.unproven("AKS does not say how many machines are running")
	}
	// The status comes with the ETag, so it is as new as the write's condition. It may leave out machines that do not run.
	if z.excess == 0 || z.lasted && running <= z.known {
		return proceed
	}
	return z.unproven(fmt.Sprintf("AKS counts %d running machines, and we know of %d", running, running-z.excess))
}

// proveBySummary needs a summary that is newer than the last write of the count, since it can lag just as the list can.
func (z *sizing) proveBySummary() Action {
	w := z.state.write
	ownFailure := z.Failure != nil && w != nil && maps.Equal(z.Capacity, w.growth.Counts)
	switch {
	case z.Summary == nil && (z.lasted || ownFailure):
		return Action{Kind: ReadSummary}
	case !z.lasted && (!ownFailure || !z.Summary.FailedAt.After(w.sentAt)):
		return z.unproven("a list can lag by up to " + MaxLag.String())
	case z.Summary.Machines != z.slot.counts.members:
		return z.unproven(fmt.Sprintf("Azure counts %d machines, and lists %d", z.Summary.Machines, z.slot.counts.members))
	}
	return proceed
}

func (z *sizing) unproven(why string) Action {
	if z.gap == 0 {
		return z.wait("ListUnproven", "the list of machines may not be whole: %s", why)
	}
	return z.wait("VacancyUnproven", "%d places in Azure's count have no listed machine, and are not proven empty: %s", z.gap, why)
}

func (*sizing) wait(code, format string, args ...any) Action {
	return Action{Kind: Wait, Reason: armerr.New(armerr.Busy, code, fmt.Sprintf(format, args...))}
}

// leastBesideDeletes is the lowest count that destroys nothing if the write undoes the deletes that are running.
// Their machines would then stay, and if the count had no room for them, Azure would destroy others of its own choice.
func (z *sizing) leastBesideDeletes(existing int) int {
	switch {
	case !z.state.Overlaps:
		return 0
	case z.Busy && !z.lasted: // What the count lacks may be deletes that the list does not show yet.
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
func (z *sizing) checkMax(machines, bought int) Action {
	c, most := z.slot.counts, z.slot.rules.Max
	size := machines - c.in[evicted]
	over := size + bought - most
	switch {
	case bought == 0 || z.slot.rules.Name == "":
	case over > 0 && over <= c.unsent:
		return Action{Kind: Wait, Reason: errDeletesFirst}
	case over > 0 && bought > z.add:
		return Action{Kind: Refuse, Refused: z.increase.delta, Reason: z.errSurplusAboveMax(size, bought)}
	case over > 0:
		return Action{Kind: Refuse, Refused: min(over-c.unsent, z.add), Reason: errAboveMax(size, z.add, most)}
	case len(z.Capacity)+len(z.Running) == 0 && z.state.mostMachines(z.slot, z.Reading, z.now)+bought > most:
		return Action{Kind: Wait, Reason: errMayBeFull}
	}
	return proceed
}

func (z *sizing) errSurplusAboveMax(size, bought int) *armerr.Error {
	why := "to leave room for machines whose delete is stuck"
	if z.slot.counts.revivable == 0 {
		why = "to refill vacant places, since vacantCapacity is keep"
	}
	return armerr.Refused("AboveMaximum", fmt.Sprintf("%s would get %d machines %s; with its %d that is above the maximum of %d",
		z.slot.rules.Name, bought, why, size, z.slot.rules.Max))
}
