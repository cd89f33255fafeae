package scaling

import "time"

// writers remembers who has changed a pool. Lists lag, so after another writer's change they may hide its new machines.
// Azure does not name the author of a change. One counts as ours only if it shows during an operation of ours, or just
// after. To take a stale reading of our own for another's costs only a wait.
type writers struct {
	// oursAt is when an operation of ours last began or ended, and othersAt the last sign of any other change.
	oursAt, othersAt time.Time
	// tagged is the last reading that had an ETag. A list may have none.
	tagged Reading
}

// TellsWritersByETag reports whether a proof of vacancies depends on who has moved the ETag.
func (s *State) TellsWritersByETag() bool { return len(s.writers.tagged.Running) > 0 }

// noteWriter compares a reading with the last.
func (s *State) noteWriter(r Reading, now Moment) {
	w := &s.writers
	othersHaveEnded := s.reading.Busy && !s.mayShowOurWrite(s.reading)
	if othersHaveEnded || (r.Busy || w.etagMoved(r)) && !s.mayShowOurWrite(r) {
		w.othersAt = now.Time
	}
	if r.ETag != "" {
		w.tagged = r
	}
}

func (s *State) mayShowOurWrite(r Reading) bool {
	return s.operations > 0 || !s.writers.oursAt.IsZero() && r.At.since(s.writers.oursAt) < readLag
}

// etagMoved leaves out a change that an eviction explains.
func (w *writers) etagMoved(r Reading) bool {
	eviction := r.Evicts && total(r.Running) < total(w.tagged.Running)
	return r.ETag != "" && w.tagged.ETag != "" && r.ETag != w.tagged.ETag && !eviction
}
