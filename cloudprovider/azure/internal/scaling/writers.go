package scaling

import "time"

// writers tells other writers' changes of a pool from our own, and from evictions. It takes for ours whatever may be.
type writers struct {
	// oursAt is the last sign of an operation of ours, and othersAt that of a change which nothing else explains.
	oursAt, othersAt time.Time
	// tagged is the last reading that had an ETag. A list may have none.
	tagged Reading
}

// noteWriter sets a reading against the last.
func (s *State) noteWriter(r Reading, now Moment) {
	w := &s.writers
	oursSince := func(earlier Reading) bool {
		return s.operations > 0 || !w.oursAt.IsZero() && earlier.At.since(w.oursAt) < readLag
	}
	moved := r.ETag != "" && w.tagged.ETag != "" && r.ETag != w.tagged.ETag
	eviction := r.Evicts && total(r.Running) < total(w.tagged.Running)
	switch {
	case r.Busy && oursSince(s.reading):
		w.oursAt = now.Time
	case (r.Busy || s.reading.Busy) && !oursSince(s.reading), moved && !eviction && !oursSince(w.tagged):
		w.othersAt = now.Time
	}
	if r.ETag != "" {
		w.tagged = r
	}
}
