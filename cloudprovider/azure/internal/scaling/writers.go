package scaling

import (
	"slices"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
)

// writers remembers who has changed a pool. Lists lag, so after another writer's change they may hide its new machines.
// Azure does not name the author of a change. One counts as ours only if it shows during an operation of ours, or just
// after. To take a stale reading of our own for another's costs only a wait.
type writers struct {
	// oursAt is when an operation of ours last began or ended, and othersAt the last sign of any other change.
	oursAt, othersAt time.Time
	// tagged is the last reading that had an ETag. A list may have none.
	tagged Reading
	// etagAtSend and othersAtSend are from when our last write went out. A reading with that ETag has missed it.
	etagAtSend   string
	othersAtSend time.Time
	// ourETags have shown around that write. A list that lags can leave one of them and come back to it.
	ourETags []string
}

func (w *writers) noteSend() { w.etagAtSend, w.othersAtSend = w.tagged.ETag, w.othersAt }

// noteAnswer takes a change that has overtaken Azure's reply for ours, if the write was accepted.
func (w *writers) noteAnswer(cause *armerr.Error, now Moment) {
	switch {
	case cause == nil:
		w.oursAt, w.othersAt, w.ourETags = now.Time, w.othersAtSend, nil
	case cause.Class == armerr.Unanswered:
		w.oursAt = now.Time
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
		w.othersAt, w.ourETags = now.Time, nil
	} else if s.mayShowOurWrite(r) && !slices.Contains(w.ourETags, r.ETag) {
		w.ourETags = append(w.ourETags, r.ETag)
	}
	if r.ETag != "" {
		w.tagged = r
	}
}

func (s *State) mayShowOurWrite(r Reading) bool {
	return s.operations > 0 || !s.writers.oursAt.IsZero() && r.At.since(s.writers.oursAt) < readLag
}

// etagMoved leaves out a change that an eviction explains. Our own delete must not pass for one.
func (w *writers) etagMoved(r Reading) bool {
	eviction := r.Evicts && w.caughtUp() && total(r.Running) < total(w.tagged.Running)
	return r.ETag != "" && w.tagged.ETag != "" && r.ETag != w.tagged.ETag && !slices.Contains(w.ourETags, r.ETag) && !eviction
}

// caughtUp reports whether the tagged reading shows the pool as our last operation has left it, or later.
func (w *writers) caughtUp() bool {
	age := w.tagged.At.since(w.oursAt)
	return !w.tagged.Busy && (age >= readLag || age >= 0 && w.tagged.ETag != w.etagAtSend)
}
