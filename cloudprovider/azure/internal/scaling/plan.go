package scaling

import (
	"maps"
	"slices"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
)

// An Action is the writer's next move. It is also the Event of making that move.
type Action struct {
	Kind ActionKind
	// Reason is what an increase waits for, or why Refused of its machines are given up.
	Reason  *armerr.Error
	Refused int
	// BehindDeletes means that the wait is for deletes to end.
	BehindDeletes bool

	// Machines are those that Delete, Park or Start names.
	Machines []Machine

	increase *increase
	write    *countWrite
	batch    []*machine
	starts   []*start
}

// Growth is what SetCount writes.
func (a Action) Growth() Growth { return a.write.growth }

// ActionKind says what to do.
type ActionKind uint8

// The kinds of Action.
const (
	// Stop is for a writer that has nothing left to write, and Idle for one that has nothing to try just now.
	Stop ActionKind = iota
	Idle
	// A try begins with fresh reads, after which PlanIncrease, PlanDelete or PlanStart decides.
	TryIncrease
	TryDelete
	TryStart
	// ListMachines and ReadSummary ask for more evidence, and then for PlanIncrease again.
	ListMachines
	ReadSummary

	Wait
	Refuse
	// StopAsking leaves a write that got no reply to be settled by reading.
	StopAsking

	// The rest are requests to Azure.
	SetCount
	Delete
	Park
	Start
)

func (k ActionKind) writes() bool { return k >= SetCount }

var (
	// ErrBusy is the wait for an operation on a resource that takes one at a time.
	ErrBusy       = obstacle("ResourceBusy", "another operation is running")
	errCountsLag  = obstacle("CountsLag", "Azure's readings do not all show the last write yet")
	errOutcomeDue = obstacle("OutcomeDue", "our last operation has ended, and its outcome is not in yet")
)

// obstacle is something that an increase waits for.
func obstacle(code, why string) *armerr.Error { return armerr.New(armerr.Busy, code, why) }

func wait(reason *armerr.Error) *Action { return &Action{Kind: Wait, Reason: reason} }

// Next picks the next write to try.
func (s *State) Next(now Moment) Action {
	free := (s.Overlaps || s.operations() == 0) && !s.startsTurn.lasts(now)
	switch {
	case !s.HasWrites():
		return Action{Kind: Stop}
	case !s.othersTurn.lasts(now) && s.startRetry.Due(now.Time) && len(s.dueStarts()) > 0:
		return s.nextStart()
	case free && len(s.increases) > 0 && s.increaseRetry.Due(now.Time):
		return Action{Kind: TryIncrease}
	case free && s.deletesDue(now):
		return Action{Kind: TryDelete}
	}
	return Action{Kind: Idle}
}

func (s *State) deletesDue(now Moment) bool {
	if len(s.increases) > 0 && (s.increases[0].write != nil || !s.increases[0].behindDeletes.IsZero()) {
		return false // A delete now could undo a write that is unanswered, or keep the increase waiting for ever.
	}
	gathering := s.deletes > 0 && now.since(s.lastDelete) < mergeWindow
	return !gathering && s.deleteRetry.Due(now.Time) && len(s.sendableDeletes()) > 0
}

// HasWrites reports whether anything is queued.
func (s *State) HasWrites() bool {
	return len(s.increases) > 0 || s.anySlot(func(sl *slot) bool { return sl.counts.unsent+sl.counts.toStart > 0 })
}

// Evidence is what has been read for one try at an increase.
type Evidence struct {
	// Reading is the one whose ETag the write will carry.
	Reading
	// Began is when the try did. A list since then is as new as can be had.
	Began Stamp
	// Summary is nil until it has been asked for.
	Summary *Summary
	// Stray is a Node that names a VM which fits the resource and has never been listed, if there is one.
	Stray string
}

// PlanIncrease decides what to write for the first increase. It goes by the reading in hand and never by the State's,
// which may have come from another reply than the ETag.
func (s *State) PlanIncrease(e Evidence, now Moment) Action {
	if len(s.increases) == 0 {
		return Action{Kind: Idle}
	}
	action := s.planIncrease(s.increases[0], e, now)
	action.increase = s.increases[0]
	return action
}

func (s *State) planIncrease(q *increase, e Evidence, now Moment) Action {
	switch up := q.slot.scaleUp; {
	case q.write != nil:
		return s.planResend(q, e, now)
	case s.write.hiddenFrom(e.Reading) || e.ETag != s.etag && e.ETag != "":
		return Action{Kind: Wait, Reason: errCountsLag}
	case e.Busy && !s.Overlaps:
		return Action{Kind: Wait, Reason: ErrBusy}
	case !e.Busy && up != nil && up.stage == scaleUpAccepted && q.slot.counts.missing > 0:
		return Action{Kind: Wait, Reason: errOutcomeDue}
	case s.listedAt.before(e.Began): // An unchanged count and ETag can hide a delete.
		return Action{Kind: ListMachines}
	}
	return s.planCounts(q, e, now)
}

// planCounts sizes every slot, since counts are absolute and written together.
func (s *State) planCounts(q *increase, e Evidence, now Moment) Action {
	w := &countWrite{basis: e.Reading, growth: Growth{Slot: q.slot.key, Add: q.delta, Counts: map[string]int{}}}
	for _, sl := range s.slotsWritten(q.slot, e.Reading) {
		sizing := s.newSizing(sl, q, e, now)
		count, first := sizing.count()
		if first != nil {
			action := *first
			action.BehindDeletes = action.Kind == Wait && sl.counts.revivable > 0 && action.Reason != errDeletesFirst
			return action
		}
		w.growth.Counts[sl.key], w.doubted, w.notes = count, w.doubted+sizing.doubted, append(w.notes, sizing.notes...)
	}
	w.members = slices.DeleteFunc(slices.Clone(s.machines), (*machine).hasLeft)
	return Action{Kind: SetCount, write: w}
}

// planResend sends a write that got no reply again only unchanged, and only while all that it rested on still stands.
func (s *State) planResend(q *increase, fresh Evidence, now Moment) Action {
	basis := q.write.basis
	sameCounts := maps.Equal(fresh.Capacity, basis.Capacity) && maps.Equal(fresh.Running, basis.Running)
	switch {
	case !q.mayResend(now) || fresh.ETag != basis.ETag || !sameCounts || (fresh.Failure == nil) != (basis.Failure == nil):
		return Action{Kind: StopAsking}
	case s.listedAt.before(fresh.Began):
		return Action{Kind: ListMachines}
	case slices.ContainsFunc(q.write.members, (*machine).hasLeft):
		return Action{Kind: StopAsking} // The count would buy it again.
	case s.anySlot(func(sl *slot) bool { return sl.counts.members-sl.counts.broken > q.write.growth.Counts[sl.key] }):
		return Action{Kind: StopAsking} // It would destroy some.
	}
	return Action{Kind: SetCount, write: q.write}
}

// PlanDelete takes the machines that DeletesReread has cleared after this reading. It names all that may be parked in
// one request, or else all that may be deleted.
func (s *State) PlanDelete(r Reading) Action {
	action := Action{Kind: Delete, batch: slices.DeleteFunc(s.sendableDeletes(), func(m *machine) bool { return m.intent.triedAt.before(r.At) })}
	switch {
	case len(action.batch) == 0:
		action.Kind = Idle
	case slices.ContainsFunc(action.batch, func(m *machine) bool { return m.intent.parks }):
		action.Kind, action.batch = Park, slices.DeleteFunc(action.batch, func(m *machine) bool { return !m.intent.parks })
	}
	for _, m := range action.batch {
		action.Machines = append(action.Machines, m.Machine)
	}
	return action
}

// Recheck fails if a write must no longer be sent, or not in full. The next try asks for what is left.
func (s *State) Recheck(a Action, now Moment) error {
	if a.Kind == SetCount && (a.increase.withdrawn || a.increase.delta != a.write.growth.Add) {
		return armerr.NotSent("NotSent", "some of the increase has been taken back", time.Time{}, nil)
	}
	for _, m := range a.batch {
		if cause := s.whyNotDelete(m, now); cause != nil {
			return armerr.NotSent("NotSent", m.ID.Name+" is to be kept: "+cause.Message, time.Time{}, nil)
		}
	}
	return nil
}
