package scaling

import (
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
)

// writers remembers who has changed a pool. Lists lag, so after another writer's change they may hide its new machines.
// Azure does not name the author of a change. One counts as ours only if it shows during an operation of ours, or just
// after. To take a stale reading of our own for another's costs only a wait.
type writers struct {
	// oursAt is when an operation of ours last began or ended, and othersAt the last sign of any other change.
	oursAt, othersAt time.Time
	// tagged is the last reading that had an ETag, which a list may lack, and did not seem to lag.
	tagged Reading
	// etagBeforeOurs is what a reading shows that has missed our last operation.
	etagBeforeOurs string
	// ifAccepted has the values that the fields of the same names take if Azure accepts the write that is out.
	// A busy reading that has overtaken the reply was then of that write, and no sign of another writer.
	ifAccepted struct {
		etagBeforeOurs string
		othersAt       time.Time
	}
}

func (w *writers) noteSend() {
	w.ifAccepted.etagBeforeOurs, w.ifAccepted.othersAt = w.tagged.ETag, w.othersAt
}

func (w *writers) noteAnswer(cause *armerr.Error, now Moment) {
	if cause == nil {
		w.othersAt = w.ifAccepted.othersAt
	}
	if cause == nil || cause.Class == armerr.Unanswered {
		w.oursAt, w.etagBeforeOurs = now.Time, w.ifAccepted.etagBeforeOurs
	}
}

// AwaitsOwnETag reports whether the pool should be read now, lest the ETag that our operation has left pass for another writer's.
func (s *State) AwaitsOwnETag(now time.Time) bool {
	w := &s.writers
	return len(w.tagged.Running) > 0 && s.operations == 0 && now.Sub(w.oursAt) < readLag && !w.caughtUp()
}

// noteWriter compares a reading with the last.
func (s *State) noteWriter(r Reading, now Moment) {
	w := &s.writers
	othersHaveEnded := s.reading.Busy && !s.mayShowOurWrite(s.reading)
	othersHaveBegun := (r.Busy || w.etagMoved(r)) && !s.mayShowOurWrite(r)
	if othersHaveEnded || othersHaveBegun {
		w.othersAt = now.Time
	}
	if !r.Busy {
		w.ifAccepted.othersAt = w.othersAt
	}
	if r.ETag != "" && !s.lagsBehindTagged(r) {
		w.tagged = r
	}
}

// lagsBehindTagged reports whether a reading seems to go back behind the end of our operation, which has just shown.
func (s *State) lagsBehindTagged(r Reading) bool {
	w := &s.writers
	older := r.Busy || r.ETag == w.etagBeforeOurs || total(r.Running) > total(w.tagged.Running)
	return older && s.operations == 0 && s.mayShowOurWrite(r) && w.caughtUp()
}

func (s *State) mayShowOurWrite(r Reading) bool {
	return s.operations > 0 || !s.writers.oursAt.IsZero() && r.At.since(s.writers.oursAt) < readLag
}

// etagMoved leaves out a change that an eviction explains. Our own delete must not pass for one.
func (w *writers) etagMoved(r Reading) bool {
	eviction := r.Evicts && w.caughtUp() && total(r.Running) < total(w.tagged.Running)
	return r.ETag != "" && w.tagged.ETag != "" && r.ETag != w.tagged.ETag && !eviction
}

// caughtUp reports whether the tagged reading shows the pool as our last operation has left it, or later.
func (w *writers) caughtUp() bool {
	age := w.tagged.At.since(w.oursAt)
	return !w.tagged.Busy && (age >= readLag || age >= 0 && w.tagged.ETag != w.etagBeforeOurs)
}
