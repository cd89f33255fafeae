package scaling

import (
	"cmp"
	"slices"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/backoff"
)

func (a Action) apply(s *State, now Moment) {
	if a.Kind.writes() {
		s.writers.noteSend()
	}
	switch q := a.increase; a.Kind {
	case Stop:
		s.increaseRetry, s.deleteRetry, s.startRetry = backoff.Retry{}, backoff.Retry{}, backoff.Retry{}
	case Idle:
		s.answerQueued(now)
	case Wait:
		since := cmp.Or(q.behindDeletes, now.Time)
		if s.retryOrRefuse(q, a.Reason, now); a.BehindDeletes {
			q.behindDeletes = since
		}
	case Refuse:
		s.refuse(q, a.Refused, a.Reason, now)
	case SetCount:
		if q.write == nil {
			s.send(q, a.write, now)
		}
	case StopAsking:
		s.stopAsking(q, now)
	case Delete:
		for _, m := range a.batch {
			m.intent.stage = deleteSent
		}
	case Park:
		for _, m := range a.batch {
			m.intent.stage = parkSent
		}
	case Start:
		s.sendStarts(a.batch, now)
	default:
	}
}

// answerQueued tells the callers that their writes are queued, rather than have them wait for nothing.
func (s *State) answerQueued(now Moment) {
	for _, q := range s.increases {
		if !q.atomic {
			s.answer(q.call, nil, now)
		}
	}
	for _, m := range s.machines {
		if m.intent != nil {
			s.answer(m.intent.call, nil, now)
		}
	}
}

// Hindered says that a read for TryIncrease or TryDelete has failed, so that nothing was sent.
type Hindered struct {
	Try   ActionKind
	Cause *armerr.Error
}

func (e Hindered) apply(s *State, now Moment) {
	if e.Try == TryIncrease {
		s.increaseHindered(e.Cause, now)
		return
	}
	cause := *e.Cause
	if cause.Class == armerr.Unanswered { // Only a read got no reply, so the delete is sure not to have been sent.
		cause.Class = armerr.Busy
	}
	s.deleteRefused(s.queuedDeletes(), &cause, now)
}

// Answered brings Azure's reply to a write, or the lack of one.
type Answered struct {
	Action Action
	Cause  *armerr.Error
}

func (e Answered) apply(s *State, now Moment) {
	if e.Cause == nil {
		s.turnOf(e.Action.Kind).join(now)
	}
	s.writers.noteAnswer(e.Cause, now)
	switch a := e.Action; a.Kind {
	case SetCount:
		s.writeAnswered(a.increase, e.Cause, now)
	case Park:
		s.parkAnswered(a.batch, e.Cause, now)
	case Start:
		s.startAnswered(a, e.Cause, now)
	default:
		s.deleteAnswered(a.batch, e.Cause, now)
	}
}

// OperationEnded brings the end of the operation that a write started.
type OperationEnded struct {
	Action Action
	Cause  *armerr.Error
	// Listed says that a list of the machines has shown what it left.
	Listed bool
	// Overdue is how much later than usual we may have heard of the end, as when polls were throttled.
	Overdue time.Duration
}

func (e OperationEnded) apply(s *State, now Moment) {
	s.turnOf(e.Action.Kind).running--
	s.writers.noteEnd(now)
	s.increaseRetry = backoff.Retry{} // An increase may have been waiting for this operation.
	s.resync.next = time.Time{}       // If anything is left to watch, settle starts again from the shortest delay.
	if !e.Listed {
		s.resync.soon(firstResync, now)
	}
	switch a := e.Action; a.Kind {
	case SetCount:
		s.increaseEnded(a.write, e.Cause, now)
	case Park:
		s.deletes--
		s.concludePark(a.batch, e.Cause, now)
	case Start:
		s.startEnded(a, e.Cause, now)
	default:
		s.deleteEnded(e, now)
	}
}

// WriterCrashed fails all that is queued after a panic, so that CA hears of it and a retry starts clean.
type WriterCrashed struct{ Cause *armerr.Error }

func (e WriterCrashed) apply(s *State, now Moment) {
	for _, q := range slices.Clone(s.increases) {
		if q.write != nil {
			q.write.unanswered = e.Cause
			s.stopAsking(q, now)
		} else {
			s.refuse(q, q.delta, e.Cause, now)
		}
	}
	for _, m := range s.machines {
		if m.member() && m.intent != nil {
			s.giveUpDelete(m, e.Cause, now)
		}
	}
}
