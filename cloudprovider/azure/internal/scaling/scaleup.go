package scaling

import (
	"cmp"
	"slices"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
)

// A scaleUp is all that Azure still owes one slot. Its machines count in the target until they are listed, or are
// reported to CA as failed.
//
// Counts are absolute, so each write asks again for what the earlier ones have not brought, and its operation decides
// for all of them. So a machine need only be traced to the scale-up, and not to one of its increases.
type scaleUp struct {
	stage scaleUpStage
	// wanted machines have not been delivered. Some may be listed already, as being created.
	wanted int
	// sending is the increase that is on its way to Azure, and accepted are those that it has taken.
	sending  *increase
	accepted []*increase
	// write is the one whose operation decides.
	write *countWrite
	// afresh is the last write that no longer waited for any unlisted machine of the earlier ones.
	afresh *countWrite
	// displaced counts the wanted machines whose place in the count an old one may have taken. They are ordered again
	// if they do not come, and not reported as failed.
	displaced int
	// backdated machines have appeared since the write, and seem too old to be ours.
	backdated []*machine
	// reported counts the wanted machines for which placeholders have been made.
	reported int

	requested, firstSent, endedAt time.Time
	// newestBefore is when the newest machine that we knew of at firstSent was created, by Azure's clock.
	newestBefore time.Time
	// cause is why the operation failed, or why its outcome is unknown.
	cause *armerr.Error
}

type scaleUpStage uint8

const (
	scaleUpSent scaleUpStage = iota
	scaleUpAccepted
	// scaleUpUnknown follows a lost reply, or an operation that was preempted or could not be followed to its end.
	scaleUpUnknown
	scaleUpSucceeded
	scaleUpFailed
)

var errNeverCame = armerr.New(armerr.Other, "MachinesNeverCame", "Azure's operation succeeded, but some of its machines never showed")

// owed is wanted, plus the machines of the write that Azure has not answered yet.
func (up *scaleUp) owed() int {
	if up.sending == nil {
		return up.wanted
	}
	return up.wanted + up.sending.delta
}

// couldHaveMade rules out a machine that came and went before, and that a stale list shows for the first time.
// If Azure's clock is behind ours, a new machine is still being created, and is no older than any that we knew before.
func (up *scaleUp) couldHaveMade(m Machine) bool {
	if up.stage == scaleUpFailed && up.sending == nil && m.State == Creating && m.Created.After(up.endedAt) {
		return false // It is another writer's.
	}
	skewed := m.State == Creating && up.firstSent.Sub(m.Created) < clockSkew && !m.Created.Before(up.newestBefore)
	return m.Created.IsZero() || !m.Created.Before(up.firstSent) || skewed
}

// giveUp cancels machines, first those of the write in flight, so that a retry does not order them again.
func (up *scaleUp) giveUp(machines int) {
	if q := up.sending; q != nil {
		taken := min(machines, q.delta)
		q.delta -= taken
		machines -= taken
	}
	up.wanted -= machines
}

// deliver takes the machine off what its scale-up wants. Until its creation ends, Azure may still drop it.
func (m *machine) deliver() {
	if m.undelivered && (m.State != Deleting || m.scaleUp.countedOn(m)) {
		m.undelivered = false
		m.scaleUp.wanted--
	}
}

// countedOn is false for a machine that is dated well before the scale-up, or that a later write has replaced.
func (up *scaleUp) countedOn(m *machine) bool {
	if !m.Created.IsZero() && up.firstSent.Sub(m.Created) > readLag {
		return false
	}
	w := up.afresh
	return w == nil || m.Created.IsZero() || m.Created.After(w.newestBefore) || slices.Contains(w.members, m)
}

func (s *State) increaseEnded(w *countWrite, cause *armerr.Error, now Moment) {
	sl := s.slots[w.growth.Slot]
	s.quietSince = now.Time
	switch up := sl.scaleUp; {
	case up == nil || up.write != w:
	case cause == nil:
		s.succeed(sl, now)
	case cause.Class.Transient():
		s.loseTrack(sl, cause, now)
	default:
		w.failedAt = now.Time
		s.fail(sl, cause, now)
	}
}

func (s *State) succeed(sl *slot, now Moment) {
	up := sl.scaleUp
	up.stage, up.endedAt = scaleUpSucceeded, now.Time
	for _, m := range s.machines {
		switch {
		case m.scaleUp != up:
		case s.reading.Overprovisions && up.displaced > 0 && m.health != joined: // Only the next list tells if it is an extra.
			up.displaced = max(up.displaced, up.wanted)
		case m.listed():
			m.deliver()
		case !m.Created.Before(up.write.sentAt) && !s.reading.Overprovisions: // It was evicted, or a stale list hides it.
			m.deliver()
		}
	}
	s.spend(up, now)
	s.emit(sl, Transition{Kind: IncreaseSucceeded})
}

func (s *State) spend(up *scaleUp, now Moment) {
	for _, q := range up.accepted {
		s.effects.Spent = append(s.effects.Spent, q.admissions...)
		s.answer(q.call, nil, now)
	}
	up.accepted = nil
}

func (s *State) loseTrack(sl *slot, cause *armerr.Error, now Moment) {
	up := sl.scaleUp
	up.stage, up.endedAt, up.cause = scaleUpUnknown, now.Time, cause
	s.emit(sl, Transition{Kind: IncreaseUnknown, Cause: cause, Machines: up.wanted})
}

// fail has the missing machines become placeholders, unless their caller is still waiting and gets the error instead.
func (s *State) fail(sl *slot, cause *armerr.Error, now Moment) {
	up, missing := sl.scaleUp, max(sl.scaleUp.wanted-sl.counts.undelivered, 0)
	up.stage, up.endedAt, up.cause = scaleUpFailed, now.Time, cause
	names := s.lose(up, func(m *machine) bool { return m.State == Failed && (m.health != joined || m.failedAfterAll()) })
	lost := missing + len(names)
	if lost == 0 && len(up.write.growth.Counts) == 1 { // No other size can have failed, so the list lags.
		lost = max(len(s.lose(up, func(m *machine) bool { return m.undelivered && m.member() }))-sl.counts.surplus, 0)
	}
	s.noteFailure(sl, Transition{Cause: cause, Machines: lost, Names: names, Late: true}, now)
	for _, q := range up.accepted {
		s.effects.Released = append(s.effects.Released, q.admissions...)
		if s.answer(q.call, cause, now) {
			up.wanted -= q.delta
		}
	}
	up.accepted = nil
}

// lose names the scale-up's machines that have failed, apart from those that an earlier failure has counted.
func (s *State) lose(up *scaleUp, hasFailed func(*machine) bool) (names []string) {
	for _, m := range s.machines {
		if m.scaleUp == up && !m.lost && hasFailed(m) {
			names, m.lost = append(names, m.nodeName()), true
		}
	}
	return names
}

// reviewScaleUps settles by reading what the operations left open, and reports whether the counts may have changed.
func (s *State) reviewScaleUps(sl *slot, now Moment) bool {
	if sl.scaleUp == nil && sl.adopted.places+len(sl.placeholders) == 0 {
		return false
	}
	sl.reviewPlaceholders(now)
	s.reviewAdoption(sl, now)
	up := sl.scaleUp
	if up == nil || up.sending != nil || up.stage == scaleUpAccepted {
		return true
	}
	if up.stage == scaleUpSucceeded && len(up.backdated) > 0 && sl.counts.members == up.write.growth.Counts[sl.key] {
		up.acceptBackdated(sl.counts.missing)
		sl.counts = s.count(sl)
	}
	if up.stage != scaleUpFailed && sl.counts.missing > 0 && s.noneComing(sl) {
		s.giveUpMissing(sl, now)
	}
	missing := max(up.wanted-sl.counts.undelivered, 0)
	switch {
	case up.stage == scaleUpFailed:
		s.matchPlaceholders(sl, missing, now)
		if s.listedAt.since(up.endedAt) > MaxLag {
			sl.scaleUp = nil
		}
	case missing+sl.counts.undelivered == 0:
		s.spend(up, now)
		up.endedAt, sl.scaleUp = now.Time, nil
	}
	return true
}

// acceptBackdated counts usable machines as delivered although they seem too old, and marks the rest for reordering.
func (up *scaleUp) acceptBackdated(missing int) {
	usable := 0
	for _, m := range up.backdated {
		usable += oneIf(m.phase() > failed && m.State != Failed)
	}
	up.wanted, up.displaced, up.backdated = up.wanted-min(usable, missing), up.displaced+len(up.backdated)-usable, nil
}

// noneComing reports whether the reads show that the slot's missing machines will never be listed.
func (s *State) noneComing(sl *slot) bool {
	up, r := sl.scaleUp, s.reading
	waited := min(s.listedAt.since(up.endedAt), r.At.since(up.endedAt))
	if waited < readLag || s.busy() {
		return waited > increaseExpiry
	}
	v := sl.compare(r)
	return waited > MaxLag ||
		up.stage == scaleUpUnknown && r.Failure != nil ||
		v.hasCapacity && v.capacity <= sl.counts.members ||
		v.hasStatus && v.running == sl.counts.poweredOn ||
		!v.hasCapacity && !v.hasStatus && s.unlisted(r.Deployed) == 0
}

// giveUpMissing asks again for the machines that were displaced, and reports the others.
func (s *State) giveUpMissing(sl *slot, now Moment) {
	up, missing := sl.scaleUp, sl.counts.missing
	cause := cmp.Or(s.reading.Failure, up.cause)
	if up.stage == scaleUpSucceeded {
		again := min(missing, up.displaced)
		if again > 0 {
			s.increases = append(s.increases, &increase{slot: sl, delta: again, requested: now.Stamp, repeats: up})
		}
		up.wanted, up.displaced, missing, cause = up.wanted-again, 0, missing-again, errNeverCame
	}
	if missing > 0 {
		s.fail(sl, cause, now)
	}
}
