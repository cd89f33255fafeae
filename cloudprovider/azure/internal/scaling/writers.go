package scaling

import (
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
)

// writers remembers who has changed a pool. Lists lag, so after another writer's change they may hide its new machines.
// Azure does not name the author of a change. One counts as ours only if it shows during an operation of ours, or just
// after. To take a stale reading of our own for another's costs only a wait.
type writers struct {
	ours ownOperation
	// oursAt is when that operation began or ended, and othersAt the last sign of any other change.
	oursAt, othersAt time.Time
	// tagged is the last reading that had an ETag, which a list may lack, and did not seem to lag.
	tagged Reading
	// A stale reading shows etagBeforeOurs if it has missed our last operation, and etagDuringOurs if it has missed its end.
	etagBeforeOurs, etagDuringOurs string
	// ifAccepted has the values that the fields of the same names take if Azure accepts the write that is out.
	// A busy reading that has overtaken the reply was then of that write, and no sign of another writer.
	ifAccepted struct {
		etagBeforeOurs string
		othersAt       time.Time
	}
}

// ownOperation is how far our last operation has come. A poll or a reading can show its end, and either can be late.
type ownOperation uint8

const (
	ownAtRest ownOperation = iota
	ownAccepted
	ownSeenBusy
	// ownEnded lasts until a reading shows the pool at rest. A lost reply leads here at once.
	ownEnded
)

func (o ownOperation) running() bool { return o == ownAccepted || o == ownSeenBusy }

func (w *writers) noteSend() {
	w.ifAccepted.etagBeforeOurs, w.ifAccepted.othersAt = w.tagged.ETag, w.othersAt
}

func (w *writers) noteAnswer(cause *armerr.Error, now Moment) {
	switch {
	case cause == nil:
		w.ours, w.othersAt = ownAccepted, w.ifAccepted.othersAt
	case cause.Class == armerr.Unanswered:
		w.ours = ownEnded
	default:
		return
	}
	w.oursAt, w.etagBeforeOurs = now.Time, w.ifAccepted.etagBeforeOurs
}

func (w *writers) noteEnd(now Moment) {
	if w.ours.running() {
		w.ours, w.oursAt = ownEnded, now.Time
	}
}

// follow moves our operation on by what a reading shows.
func (w *writers) follow(r Reading) {
	if r.Busy && w.ours.running() && r.ETag != "" {
		w.etagDuringOurs = r.ETag
	}
	switch {
	case r.Busy && w.ours == ownAccepted:
		w.ours = ownSeenBusy
	case r.Busy, r.At.Time.Before(w.oursAt), r.ETag != "" && r.ETag == w.etagBeforeOurs:
	case w.ours == ownSeenBusy && (r.ETag != "" || w.tagged.ETag == ""): // A list without the ETag may be from before.
		w.ours, w.oursAt = ownAtRest, r.At.Time
	case w.ours == ownEnded:
		w.ours = ownAtRest
	}
}

// AwaitsOwnETag reports whether the pool should be read now, lest the ETag that our operation has left pass for another writer's.
func (s *State) AwaitsOwnETag(now time.Time) bool {
	w := &s.writers
	return len(w.tagged.Running) > 0 && s.operations() == 0 && now.Sub(w.oursAt) < readLag && !w.caughtUp()
}

// noteReading compares a reading with the last.
func (w *writers) noteReading(last, r Reading, now Moment) {
	othersHaveEnded := last.Busy && !w.mayShowOurs(last)
	othersHaveBegun := (r.Busy || w.etagMoved(r)) && !w.mayShowOurs(r)
	if othersHaveEnded || othersHaveBegun {
		w.othersAt = now.Time
	}
	if !r.Busy {
		w.ifAccepted.othersAt = w.othersAt
	}
	if r.ETag != "" && !w.lagsBehindTagged(r) {
		w.tagged = r
	}
	w.follow(r)
}

// lagsBehindTagged reports whether a reading seems to go back behind the end of our operation, which has just shown.
func (w *writers) lagsBehindTagged(r Reading) bool {
	older := r.Busy || r.ETag == w.etagBeforeOurs || total(r.Running) > total(w.tagged.Running)
	return older && !w.ours.running() && w.mayShowOurs(r) && w.caughtUp()
}

func (w *writers) mayShowOurs(r Reading) bool {
	if r.Busy && w.ours == ownAtRest && (r.ETag == "" || r.ETag != w.etagDuringOurs) {
		return false
	}
	return w.ours.running() || r.At.since(w.oursAt) < readLag
}

// etagMoved leaves out a change that an eviction explains. Our own delete must not pass for one.
func (w *writers) etagMoved(r Reading) bool {
	return r.ETag != "" && w.tagged.ETag != "" && r.ETag != w.tagged.ETag && (!w.caughtUp() || !onlyEvicted(w.tagged, r))
}

func onlyEvicted(before, after Reading) bool {
	written := total(after.Capacity) > total(before.Capacity) || after.Failure != nil && before.Failure == nil
	return after.Evicts && !written && total(after.Running) < total(before.Running)
}

// caughtUp reports whether the tagged reading shows the pool as our last operation has left it, or later.
func (w *writers) caughtUp() bool {
	age := w.tagged.At.since(w.oursAt)
	return !w.tagged.Busy && (age >= readLag || age >= 0 && w.tagged.ETag != w.etagBeforeOurs)
}
