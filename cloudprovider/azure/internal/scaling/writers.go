package scaling

import "time"

// writers remembers who has changed a pool. Lists lag, so after another writer's change they may hide its new machines.
// Azure does not name the author of a change, so one that comes right after an operation of ours counts as ours.
type writers struct {
	// oursAt is the last sign of an operation of ours, and othersAt that of a change which nothing else explains.
	oursAt, othersAt time.Time
	// tagged is the last reading that had an ETag. A list may have none.
	tagged Reading
}

// noteWriter compares a reading with the last.
func (s *State) noteWriter(r Reading, now Moment) {
	w, last := &s.writers, s.reading
	switch {
	case r.Busy && (s.mayShowOurWrite(r) || last.Busy && s.mayShowOurWrite(last)):
		w.oursAt = now.Time
	case r.Busy, last.Busy && !s.mayShowOurWrite(last), s.etagMovedByOthers(r):
		w.othersAt = now.Time
	}
	if r.ETag != "" {
		w.tagged = r
	}
}

// mayShowOurWrite reports whether the reading was taken before our last operation's end could be seen.
func (s *State) mayShowOurWrite(r Reading) bool {
	return s.operations > 0 || !s.writers.oursAt.IsZero() && r.At.since(s.writers.oursAt) < readLag
}

func (s *State) etagMovedByOthers(r Reading) bool {
	w := &s.writers
	moved := r.ETag != "" && w.tagged.ETag != "" && r.ETag != w.tagged.ETag
	eviction := r.Evicts && total(r.Running) < total(w.tagged.Running)
	// An ETag from just after our operation may have been stale, but not for longer than any read can be.
	oursShownLate := w.tagged.Busy || w.tagged.At.Time.Before(w.oursAt) || r.At.since(w.oursAt) <= MaxLag
	return moved && !eviction && (!s.mayShowOurWrite(w.tagged) || !oursShownLate)
}
