package scaling

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/backoff"
)

// A countWrite is one write of counts. It is laid over the reading that it rests on until a later one comes.
type countWrite struct {
	growth Growth
	basis  Reading
	// members are the machines that its counts include.
	members []*machine
	// wholeAt is what State.appeared will be once all the others are listed.
	wholeAt int
	// doubted machines are left out of the counts, as Azure may make them unasked.
	doubted int
	// writtenOff machines were wanted, but are overprovisioned extras if the count in basis is right.
	writtenOff int
	// takenBack machines are in its counts, but CA gave them up before it was handed over to scaleUp.
	takenBack int
	scaleUp   *scaleUp
	// notes are the transitions that it makes true if Azure accepts it.
	notes []Transition
	// spare means that it was sent for a move, even if CA has claimed its machines since.
	spare bool

	// newestBefore is when the newest machine that we knew of at sentAt was created, by Azure's clock.
	sentAt, newestBefore time.Time
	// endedAt is zero until Azure has accepted the write, or we have stopped asking.
	endedAt Stamp
	// unanswered is set while no try has had a reply, so that it may or may not have taken effect.
	unanswered *armerr.Error
	// failedETag is the resource's just after our operation failed. While it stands, that failure is the last one.
	failedAt   time.Time
	failedETag string
}

func (w *countWrite) noteFailedETag(r Reading) {
	if w != nil && w.failedETag == "" && r.Failure != nil && !r.At.Time.Before(w.failedAt) && r.At.since(w.failedAt) < readLag {
		w.failedETag = r.ETag
	}
}

// follows reports whether the write was sent after the reading was taken.
func (w *countWrite) follows(r Reading) bool {
	return w != nil && (w.endedAt.isZero() || r.At.before(w.endedAt))
}

// hiddenFrom reports whether a reading may show the resource as it was before the write.
func (w *countWrite) hiddenFrom(r Reading) bool {
	if w == nil || w.follows(r) {
		return w != nil
	}
	age := r.At.since(w.endedAt.Time)
	unchanged := len(r.Capacity) > 0 && maps.Equal(r.Capacity, w.basis.Capacity)
	switch {
	case unchanged && maps.Equal(r.Capacity, w.growth.Counts):
		return false // An equal count need not move the ETag.
	case r.ETag == "" || w.basis.ETag == "":
		return unchanged && age < readLag
	case w.unanswered != nil:
		return r.ETag == w.basis.ETag && age < readLag
	}
	return r.ETag == w.basis.ETag && age <= MaxLag
}

// send puts the increase's machines into its slot's scale-up, so that they count once however soon they are listed.
func (s *State) send(q *increase, w *countWrite, now Moment) {
	sl := q.slot
	if sl.scaleUp == nil {
		sl.scaleUp = &scaleUp{requested: q.requested.Time, firstSent: now.Time, newestBefore: s.newest}
	} else if sl.counts.missing == 0 {
		sl.scaleUp.afresh = w
	}
	up, c := sl.scaleUp, sl.counts
	if up.stage == scaleUpFailed {
		up.requested = q.requested.Time
	}
	staying := max(c.undelivered-c.surplus, 0)
	w.writtenOff = max(min(up.wanted, c.undelivered)-staying, 0)
	up.wanted, up.sending = staying+c.missing, q
	up.reported, up.backdated, up.displaced = 0, nil, min(up.displaced, c.missing)+w.doubted
	q.write, s.write, s.writtenAt, w.sentAt, w.spare = w, w, now.Stamp, now.Time, sl.spare
	w.newestBefore, w.wholeAt = s.newest, s.appeared+max(total(w.growth.Counts)-len(w.members), 1)
	for key, count := range w.growth.Counts {
		s.slots[key].adopted.places = 0
		s.slots[key].adopted.notePeak(count, now)
	}
}

func (s *State) writeAnswered(q *increase, cause *armerr.Error, now Moment) {
	switch w := q.write; {
	case cause == nil:
		w.unanswered = nil
		s.reassignTakenBack(q)
		s.handOver(q, now)
		q.slot.scaleUp.stage = scaleUpAccepted
		s.emit(q.slot, Transition{Kind: IncreaseAccepted, Machines: w.growth.Add, Count: w.growth.Counts[q.slot.key]})
		s.effects.Transitions = append(s.effects.Transitions, w.notes...)
	case cause.Class == armerr.Unanswered && w.unanswered == nil:
		w.unanswered = cause
		s.increaseRetry.Fail(writeBackoff, now.Time, cause.RetryAt)
	case w.unanswered != nil && !cause.Class.OutOfResources():
		s.increaseRetry.Fail(writeBackoff, now.Time, cause.RetryAt) // This says nothing of the earlier try.
	default:
		s.writeRefused(q, cause, now)
	}
}

func (s *State) writeRefused(q *increase, cause *armerr.Error, now Moment) {
	over := min(q.write.above(q.slot.rules.Ceiling), q.delta)
	q.slot.scaleUp.wanted += q.write.writtenOff // The basis may have been stale.
	q.write, s.write, q.slot.scaleUp.sending = nil, nil, nil
	if q.slot.scaleUp.stage == scaleUpSent { // Azure has taken none of it.
		q.slot.scaleUp = nil
	}
	if over > 0 && !q.withdrawn && (cause.Class == armerr.Other || cause.Class == armerr.Exhausted) {
		s.refuse(q, over, asExhausted(*cause), now)
		return
	}
	s.retryOrRefuse(q, cause, now)
}

// above is by how many machines the write passes a ceiling of the whole resource, if there is one.
func (w *countWrite) above(ceiling int) int {
	return max(total(w.growth.Counts)-ceiling, 0) * oneIf(ceiling > 0)
}

// asExhausted is for the refusal of a count above the ceiling, however it is worded.
func asExhausted(cause armerr.Error) *armerr.Error {
	cause.Class = armerr.Exhausted
	return &cause
}

// handOver takes an increase that Azure has, or may have, out of the queue.
func (s *State) handOver(q *increase, now Moment) {
	s.increases = slices.DeleteFunc(s.increases, func(other *increase) bool { return other == q })
	up := q.slot.scaleUp
	up.wanted, up.sending, up.write, up.accepted = up.owed(), nil, q.write, append(up.accepted, q)
	q.write.takenBack, q.write.scaleUp = q.write.growth.Add-q.delta, up
	q.write.endedAt, s.quietSince = now.Stamp, now.Time
	for _, m := range s.machines {
		if m.beingDeleted() && !m.deletingSince.After(q.write.sentAt) {
			m.overwrittenBy = q.write
		}
	}
	if !q.atomic || q.write.unanswered != nil {
		s.answer(q.call, nil, now)
	}
	s.increaseRetry = backoff.Retry{}
	s.resync.soon(firstList, now)
}

func (s *State) increaseHindered(cause *armerr.Error, now Moment) {
	switch {
	case len(s.increases) == 0:
	case s.increases[0].write == nil:
		s.retryOrRefuse(s.increases[0], cause, now)
	case s.increases[0].mayResend(now):
		s.increaseRetry.Fail(writeBackoff, now.Time, cause.RetryAt)
	default:
		s.stopAsking(s.increases[0], now)
	}
}

// mayResend is false without an ETag, which alone keeps a write that got no reply from taking effect twice.
func (q *increase) mayResend(now Moment) bool {
	w := q.write
	return !q.withdrawn && q.delta == w.growth.Add && w.basis.ETag != "" && now.since(w.sentAt) < troubleExpiry
}

// stopAsking leaves a write that got no reply to be settled by reading.
func (s *State) stopAsking(q *increase, now Moment) {
	s.handOver(q, now)
	s.loseTrack(q.slot, q.write.unanswered, now)
}

// retryOrRefuse decides what becomes of an increase that Azure has not taken.
func (s *State) retryOrRefuse(q *increase, cause *armerr.Error, now Moment) {
	q.behindDeletes = time.Time{}
	switch {
	case q.delta == 0 || q.withdrawn:
	case !cause.Class.Transient(): // Those that may fit below a ceiling are asked for at once.
		s.refuse(q, q.delta-cause.Fitting(q.delta), cause, now)
	case cause.Class == armerr.Busy, cause.Class == armerr.Changed:
		q.troubleSince = time.Time{}
		s.putOff(q, cause, now)
	default:
		q.troubleSince = cmp.Or(q.troubleSince, now.Time)
		if giveUp := q.troubleSince.Add(troubleExpiry); now.Time.After(giveUp) || cause.RetryAt.After(giveUp) {
			s.refuse(q, q.delta, cause, now)
		} else {
			s.putOff(q, cause, now)
		}
	}
}

func (s *State) putOff(q *increase, cause *armerr.Error, now Moment) {
	last := armval.Of(q.obstacle)
	if q.obstacle = cause; last.Code != cause.Code {
		s.emit(q.slot, Transition{Kind: IncreaseWaits, Machines: q.delta, Cause: cause})
	}
	if cause.Class != armerr.Changed || last.Class == armerr.Changed { // A fresh read cures one lost race at once.
		s.increaseRetry.Fail(writeBackoff, now.Time, cause.RetryAt)
	}
}
