package scaling

import (
	"cmp"
	"slices"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/backoff"
)

// A start is the part of an increase that one parked machine stands in for.
type start struct {
	powerChange
	requested Stamp
	call      *Call
	// firstSent is zero until Azure has been asked. To ask twice does no harm.
	firstSent time.Time
	// reached means that Azure has taken one of the requests, or may have.
	reached bool
	// over means that the Node has returned, or is no longer waited for.
	over bool
}

var (
	errStillParking   = obstacle("StillParking", "the machine that was to be started has not finished stopping")
	errDeletedInStart = obstacle("DeletedWhileStarting", "somebody has deleted the machine while it was being started")
	errNeverStarted   = armerr.New(armerr.Other, "MachineNeverStarted", "Azure's operation succeeded, but the machine is not running")
)

func (st *start) pending() bool { return st != nil && !st.over }
func (st *start) tried() bool   { return st != nil && !st.firstSent.IsZero() }
func (st *start) unsent() bool  { return st.pending() && !st.tried() }

// isOwed reports whether Azure is sure not to have started the machine.
func (st *start) isOwed() bool { return !st.over && !st.reached && st.stage != powerSent }

// isSpent reports whether the start can be forgotten: it is over, and lists now show the true power state.
func (st *start) isSpent(read Stamp) bool {
	return st.over && (st.stage == powerQueued || st.shownBy(read))
}

// startable reports whether an increase may take the machine. One that is still stopping is worth the wait.
func (m *machine) startable() bool { return m.phase() == parked && !m.grounded() }

// grounded is for a parked machine that no increase can have.
func (m *machine) grounded() bool {
	return m.parkInDoubt() || m.State == Failed || !m.passOverUntil.IsZero() || m.outOfReach || m.claimed()
}

// switching reports whether a park or a start is in doubt, so that another list is worth reading.
func (m *machine) switching() bool {
	if m.start.pending() {
		return m.start.ended() && m.Power != PowerOn
	}
	return m.park.ended() && m.watched.Ready || m.watched.Silent && m.phase() == starting
}

// Startable counts the machines that an increase of the slot would start rather than buy.
func (s *State) Startable(key string) int { return len(s.startable(s.slots[key])) }

// startable has the same order after a restart, so that a start which is asked for again goes to the same machines.
func (s *State) startable(sl *slot) (found []*machine) {
	if sl.counts.in[parked] == 0 {
		return nil
	}
	for _, m := range s.machines {
		if m.slot == sl && m.startable() {
			found = append(found, m)
		}
	}
	slices.SortFunc(found, func(a, b *machine) int {
		return cmp.Or(cmp.Compare(oneIf(a.watched.Ready), oneIf(b.watched.Ready)), b.Created.Compare(a.Created), cmp.Compare(a.key, b.key))
	})
	return found
}

// takeParked meets as much of a queued increase as it can with parked machines.
func (s *State) takeParked(q *increase, now Moment) {
	found := slices.DeleteFunc(s.startable(q.slot), func(m *machine) bool { return m.mayBeCountedBy(q, now) })
	for _, m := range found[:min(len(found), q.delta)] {
		m.start, m.spare = &start{requested: q.requested, call: q.call}, q.slot.spare
		q.delta--
	}
}

// mayBeCountedBy reports whether CA asked for the increase on top of this machine, which only a list has shown as off
// since. If that list is stale, a start would add nothing. Otherwise CA asks again, and that increase takes the machine.
func (m *machine) mayBeCountedBy(q *increase, now Moment) bool {
	return m.park == nil && (m.offSeen.isZero() || q.requested.before(m.offSeen) && now.since(m.offSeen.Time) <= MaxLag)
}

// dueStarts omits machines whose Node is still Ready from before the park, as they would look restarted.
func (s *State) dueStarts() (batch []*machine) {
	for _, m := range s.machines {
		if m.start.pending() && m.start.stage == powerQueued && (m.park == nil || m.park.ended()) && !m.watched.Ready {
			batch = append(batch, m)
		}
	}
	return batch
}

// nextStart has only a first try wait for a list. A list for each retry would use up the request budget.
func (s *State) nextStart() Action {
	if slices.ContainsFunc(s.dueStarts(), func(m *machine) bool { return m.start.unsent() }) {
		return Action{Kind: TryStart}
	}
	return s.PlanStart()
}

// PlanStart names all the machines that may be started now in one request.
func (s *State) PlanStart() Action {
	action := Action{Kind: Start, batch: s.dueStarts()}
	if len(action.batch) == 0 {
		action.Kind = Idle
	}
	for _, m := range action.batch {
		action.Machines, action.starts = append(action.Machines, m.Machine), append(action.starts, m.start)
	}
	return action
}

// sendStarts answers the callers with success: after an error, CA would not expect the started machines.
func (s *State) sendStarts(batch []*machine, now Moment) {
	for _, m := range batch {
		st := m.start
		m.park, st.stage, st.firstSent = nil, powerSent, cmp.Or(st.firstSent, now.Time)
		s.answer(st.call, nil, now)
	}
}

func (s *State) startAnswered(a Action, cause *armerr.Error, now Moment) {
	for _, st := range a.starts {
		st.reached = st.reached || cause == nil || cause.Class == armerr.Unanswered
	}
	if cause != nil {
		s.concludeStart(a, cause, cause.Class.Transient() || inconclusive(cause), now)
		return
	}
	s.emitFor(a.batch, StartAccepted, nil)
	s.startRetry = backoff.Retry{}
}

func (s *State) startEnded(a Action, cause *armerr.Error, now Moment) {
	s.concludeStart(a, cause, cause != nil && cause.Class == armerr.Preempted, now)
	if cause == nil {
		s.emit(a.batch[0].slot, Transition{Kind: IncreaseSucceeded})
	}
}

func (s *State) concludeStart(a Action, cause *armerr.Error, again bool, now Moment) {
	patience, queued := troubleExpiry, false
	if again && cause.Class == armerr.Preempted {
		patience += turnLimit // Our own next write may have ended its turn.
	}
	for _, st := range a.starts {
		giveUp := st.firstSent.Add(patience)
		if st.end(cause, now); again && !st.over && now.Time.Before(giveUp) && cause.RetryAt.Before(giveUp) {
			st.stage, queued = powerQueued, true
		}
	}
	if queued {
		s.startRetry.Fail(writeBackoff, now.Time, cause.RetryAt)
	}
	if again {
		s.resync.soon(firstResync, now)
	}
}

// reviewStarts reports failed starts to CA as failed creations. If the fault lies with a machine that is sure to be off,
// another is bought instead.
func (s *State) reviewStarts(now Moment) {
	var lost []*machine
	var cause *armerr.Error
	for _, m := range s.machines {
		if m.start == nil {
			continue
		}
		switch why := s.reviewStart(m, now); {
		case why == nil:
		case why.Class.OutOfResources() || why.Class.Transient():
			lost, cause = append(lost, m), why
			s.standInFor(m, why, now)
		case m.mayHaveStarted():
			lost, cause, m.passOverUntil = append(lost, m), why, now.Time.Add(passOverFailedStart)
			s.standInFor(m, why, now)
		default:
			s.emitFor([]*machine{m}, StartRefused, why)
			s.askAgain(m).mustBuy = true
			m.passOverUntil, m.slot.lastFailure = now.Time.Add(deleteAgain), &Failure{Cause: why, At: now.Time}
		}
	}
	if len(lost) > 0 { // Only a scale set parks, and it has one slot.
		failure := Transition{Cause: cause, Machines: len(lost)}
		for _, m := range lost {
			failure.Names = append(failure.Names, m.nodeName())
		}
		s.noteFailure(lost[0].slot, failure, now)
	}
}

// mayHaveStarted reports whether it could be a stale list that shows the machine as off, or as failed.
func (m *machine) mayHaveStarted() bool {
	st := m.start
	failedSince := m.State == Failed && m.FailedAt.After(st.firstSent)
	return st.reached && !failedSince && !st.shownBy(m.powerRead)
}

// askAgain gives this machine's part back to its increase, so that it still stands or falls with the call.
func (s *State) askAgain(m *machine) *increase {
	st := m.start
	i := slices.IndexFunc(s.increases, func(q *increase) bool { return q.call == st.call && q.call.waiting() && q.write == nil })
	if i < 0 {
		i, s.increases = len(s.increases), append(s.increases, &increase{slot: m.slot, requested: st.requested, call: st.call})
	}
	m.start = nil
	s.increases[i].delta++
	return s.increases[i]
}

// reviewStart returns why the start has failed, if it has.
func (s *State) reviewStart(m *machine, now Moment) *armerr.Error {
	st := m.start
	switch {
	case m.intent != nil, st.isSpent(m.powerRead), !st.tried() && s.voids(m, now):
		m.start = nil
	case m.parkInDoubt(), m.phase() <= deleting && st.isOwed(), st.unsent() && m.claimed():
		s.askAgain(m)
	case m.phase() <= deleting && st.pending() && (!st.ended() || m.Power != PowerOn):
		return errDeletedInStart // To replace it at once would buy one too many if the list is stale.
	case m.phase() <= deleting:
		m.start = nil
	case st.over:
	case m.hasReturned(), m.overdue && st.tried():
		st.over = true
	default:
		return m.whyNotStarted(now)
	}
	return nil
}

// hasReturned allows for the Node of a machine that has just stopped, which stays Ready for a while.
func (m *machine) hasReturned() bool {
	return m.watched.Usable && !m.isParked() && (m.start.tried() || !m.stopped())
}

// voids reports whether a start that has not been sent is no longer wanted.
func (s *State) voids(m *machine, now Moment) bool {
	st := m.start
	return !s.manages(m.slot) || m.slot.hold != "" || st.requested.before(now.Shutdown) || st.call != nil && st.call.Err != nil
}

func (m *machine) whyNotStarted(now Moment) *armerr.Error {
	switch st := m.start; {
	case st.stage == powerQueued && now.since(st.requested.Time) > increaseExpiry:
		return cmp.Or(st.cause, errStillParking)
	case !st.ended() || m.Power == PowerOn || m.watched.Ready: // An operation can fail for some of its machines alone.
		return nil
	case st.cause == nil && st.shownBy(m.powerRead):
		return errNeverStarted
	case !st.reached || m.State == Failed || m.powerRead.since(st.endedAt) >= readLag:
		return st.cause
	}
	return nil
}

// giveUpStarts takes up to count starting machines out of the target, or stops hiding that their Nodes are unready.
// One that Azure has yet to turn on stays, as one that it is creating does, so that a failure is still reported.
func (s *State) giveUpStarts(sl *slot, count int) {
	for _, m := range slices.Backward(s.machines) {
		if count == 0 || m.slot != sl || m.phase() != starting {
			continue
		}
		switch st := m.start; {
		case st != nil && st.stage == powerQueued && !st.reached:
			m.start, count = nil, count-1
		case !m.stopped() && (st == nil || st.ended()):
			m.overdue, count = true, count-1
		}
	}
}
