package scaling

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
)

// An increase is a request for more machines, from CA's call until Azure has it. Then its slot's scale-up takes over.
type increase struct {
	slot      *slot
	delta     int
	atomic    bool
	requested Stamp
	call      *Call
	// mustBuy skips parked machines: Azure refused to start one, and would refuse the others.
	mustBuy bool
	// repeats, if set, is the scale-up whose shortfall this orders again.
	repeats *scaleUp
	// admissions are several once increases are merged, and none for one of our own.
	admissions []Admission
	// merged are the later increases that delta includes. Each may wait for its own time.
	merged []*increase

	// write is set while the increase is with Azure, or may be.
	write *countWrite
	// withdrawn increases are not sent, or not sent again.
	withdrawn bool
	// obstacle is what it last had to wait for.
	obstacle *armerr.Error
	// troubleSince is when Azure began to throttle or fail us. behindDeletes is when deletes began to hold it up;
	// no more of ours are sent meanwhile, or a long scale-down would never leave it a gap.
	troubleSince, behindDeletes time.Time
}

// Admission says how much of an increase is worth asking Azure for.
type Admission struct {
	Machines int
	// Refusal says why the others are not admitted.
	Refusal *armerr.Error
	// Release gives back what was set aside for the machines. It may be called more than once.
	Release func()
	// Spent says that the machines exist, so that the next read of the quota includes them.
	Spent func()
}

var errNotManaged = armerr.Refused("NotManaged", "the group no longer exists or is no longer managed")

// IncreaseRequested is CA's call for more machines.
type IncreaseRequested struct {
	Slot   string
	Delta  int
	Atomic bool
	// Spare means that the rebalancer asks.
	Spare     bool
	Admission Admission
	Call      *Call
}

func (e IncreaseRequested) apply(s *State, now Moment) {
	q := &increase{
		slot: s.slots[e.Slot], delta: e.Delta, atomic: e.Atomic, requested: now.Stamp, call: e.Call, admissions: []Admission{e.Admission},
	}
	err := s.CheckIncrease(e, now)
	s.increases = append(s.increases, q)
	if err != nil {
		s.answer(e.Call, err, now)
		return
	}
	if e.Spare {
		q.slot.spare = true
	} else if claimed := s.claimSpares(q.slot, now); !e.Atomic { // An atomic one buys all of its own, to hear of their failure.
		q.delta = max(q.delta-claimed, 0)
	}
	if refused := min(e.Delta-e.Admission.Machines, q.delta); refused > 0 {
		s.refuse(q, refused, e.Admission.Refusal, now)
	}
}

// CheckIncrease says why an increase would be refused at once.
func (s *State) CheckIncrease(e IncreaseRequested, now Moment) error {
	key, delta, view := e.Slot, e.Delta, s.View(e.Slot)
	switch size := view.Target + view.Spare*oneIf(e.Spare || e.Atomic); {
	case !s.manages(s.slots[key]):
		return errNotManaged
	case view.Hold != "":
		return s.slots[key].errHeld()
	case e.Spare && view.Awaited:
		return errAwaited
	case delta <= 0:
		return armerr.Refused("InvalidIncrease", fmt.Sprintf("an increase must be positive, not %d", delta))
	case delta > view.Max-size:
		return errAboveMax(size, delta, view.Max)
	case len(s.increases) >= maxQueuedIncreases:
		return armerr.Refused("TooManyIncreases", fmt.Sprintf("%d increases are already waiting for Azure", maxQueuedIncreases))
	case !s.Overlaps && s.busy() && slices.ContainsFunc(s.machines, func(m *machine) bool { return m.stuck(now) }):
		return armerr.Refused("DeleteStuck", "a delete has been running for over "+stuckDelete.String()+
			", and Azure takes no other write until it ends or is aborted")
	}
	return nil
}

func errAboveMax(size, delta, most int) *armerr.Error {
	return armerr.Refused("AboveMaximum", fmt.Sprintf("size %d plus %d is above the maximum of %d", size, delta, most))
}

// refuse gives up on some of the increase's machines. CA learns of a lack of resources through placeholders, which
// carry the class and let the rest go ahead; of anything else through the call's error, if it is still waiting.
func (s *State) refuse(q *increase, machines int, cause *armerr.Error, now Moment) {
	if q.atomic {
		machines = q.delta
	}
	q.delta -= machines
	s.noteFailure(q.slot, Transition{Cause: cause, Machines: machines}, now)
	if heard := (q.atomic || !cause.Class.OutOfResources()) && s.answer(q.call, cause, now); !heard {
		s.addPlaceholders(q.slot, machines, cause, now)
	}
}

func (s *State) noteFailure(sl *slot, t Transition, now Moment) {
	t.Kind, sl.lastFailure, sl.increaseFailedAt = IncreaseFailed, &Failure{Cause: t.Cause, At: now.Time}, now.Time
	s.emit(sl, t)
}

// reviewIncreases drops the queued increases that are fulfilled, withdrawn or expired, and merges those whose calls have returned.
func (s *State) reviewIncreases(now Moment) {
	for _, q := range s.increases {
		if !s.manages(q.slot) || q.requested.before(now.Shutdown) {
			q.withdrawn = true
			s.answer(q.call, errNotManaged, now)
		}
		switch {
		case q.write != nil || q.withdrawn || q.delta == 0:
		case q.slot.hold != "":
			s.refuse(q, q.delta, q.slot.errHeld(), now)
		case now.since(q.requested.Time) > increaseExpiry:
			s.expire(q, now)
		case !q.mustBuy:
			s.takeParked(q, now)
		}
	}
	s.compactIncreases(now)
}

// cancelRepeat has a scale-up want a machine that has come late, in place of the increase that would order it again.
func (s *State) cancelRepeat(m *machine) bool {
	sl := m.slot
	i := slices.IndexFunc(s.increases, func(q *increase) bool {
		return q.slot == sl && q.repeats != nil && q.write == nil && q.delta > 0 && cmp.Or(sl.scaleUp, q.repeats).couldHaveMade(m.Machine)
	})
	if i < 0 || !m.mayServe() || sl.counts.missing > 0 {
		return false
	}
	s.increases[i].moveOneTo(s.increases[i].repeats)
	return true
}

// moveOneTo has the slot's scale-up want one of the increase's machines. If none is open, the given one opens again.
func (q *increase) moveOneTo(earlier *scaleUp) {
	q.slot.scaleUp = cmp.Or(q.slot.scaleUp, earlier)
	q.slot.scaleUp.wanted++
	q.delta--
}

func (m *machine) mayServe() bool { return m.State != Failed && m.State != Deleting && !m.stopped() }

func (s *State) compactIncreases(now Moment) {
	var first *increase
	s.increases = slices.DeleteFunc(s.increases, func(q *increase) bool {
		switch {
		case q.write != nil:
		case q.withdrawn || q.delta == 0:
			s.effects.Released = append(s.effects.Released, q.admissions...)
			s.answer(q.call, nil, now)
			return true
		case q.atomic || q.repeats != nil || q.call != nil && !q.call.returned:
		case first == nil:
			first = q
		case first.slot == q.slot:
			first.delta, first.admissions = first.delta+q.delta, append(first.admissions, q.admissions...)
			first.merged = append(first.merged, q)
			return true
		}
		return false
	})
}

// expire refuses the oldest part of an increase.
func (s *State) expire(q *increase, now Moment) {
	machines, last := q.delta, cmp.Or(q.obstacle, ErrBusy)
	for _, later := range q.merged {
		machines -= later.delta
	}
	if len(q.merged) > 0 {
		q.requested, q.merged = q.merged[0].requested, q.merged[1:]
	}
	if machines > 0 {
		s.refuse(q, machines, obstacle(last.Code, "gave up after "+increaseExpiry.String()+": "+last.Message), now)
	}
}

// TargetDecreased gives up on as many of the machines that do not exist as it can, up to count. Nothing is written:
// a lower count would let Azure choose which machines to destroy.
type TargetDecreased struct {
	Slot  string
	Count int
}

func (e TargetDecreased) apply(s *State, _ Moment) {
	sl, left := s.slots[e.Slot], e.Count
	take := func(most int) int {
		taken := min(left, most)
		left -= taken
		return taken
	}
	sl.placeholders = sl.placeholders[take(len(sl.placeholders)):]
	sl.adopted.places -= take(sl.adopted.places)
	for _, q := range s.increases {
		if q.slot == sl && q.write == nil {
			q.delta -= take(q.delta)
		}
	}
	if up := sl.scaleUp; up != nil {
		up.giveUp(take(sl.counts.missing))
	}
	s.giveUpStarts(sl, left)
}

// reassignTakenBack is for machines that CA gave up while their write was on the wire. They come all the same, and so
// serve what it has asked for since, unless a list has shown them: CA may then have counted them.
func (s *State) reassignTakenBack(q *increase) {
	sl, ordered := q.slot, q.write.growth.Add
	unlisted := sl.scaleUp.wanted + ordered - sl.counts.undelivered - sl.counts.missing
	most := q.delta + max(min(ordered-q.delta, unlisted), 0)
	for _, later := range s.increases {
		if later.takesOverIn(sl) {
			served := min(most-q.delta, later.delta)
			later.delta, q.delta = later.delta-served, q.delta+served
		}
	}
	for _, m := range s.machines {
		if q.delta < most && m.slot == sl && m.start.unsent() {
			m.start, q.delta = nil, q.delta+1
		}
	}
}

// reassignListed does the same when such a machine is first listed. Without a reply, nothing else shows that it comes.
// An overprovisioned one may be an extra.
func (s *State) reassignListed(m *machine, now Moment) {
	w, sl := s.write, m.slot
	if w == nil || w.takenBack <= 0 || w.growth.Slot != sl.key || now.since(w.endedAt.Time) > MaxLag || s.reading.Overprovisions {
		return
	}
	if m.Created.Before(w.sentAt) || !cmp.Or(sl.scaleUp, w.scaleUp).couldHaveMade(m.Machine) || s.count(sl).missing > 0 {
		return
	}
	w.takenBack--
	if i := slices.IndexFunc(s.increases, func(q *increase) bool { return q.takesOverIn(sl) }); i >= 0 && m.mayServe() {
		s.increases[i].moveOneTo(w.scaleUp)
	}
}

// takesOverIn is false for an atomic increase whose caller still waits to hear whether its own machines fail.
func (q *increase) takesOverIn(sl *slot) bool {
	return q.slot == sl && q.write == nil && q.delta > 0 && (!q.atomic || !q.call.waiting())
}
