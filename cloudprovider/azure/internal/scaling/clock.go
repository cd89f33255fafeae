package scaling

import (
	"sync"
	"sync/atomic"
	"time"
)

// Stamp marks the start of a read or a request, so that a slow read cannot undo what came after it.
type Stamp struct {
	time time.Time
	// order breaks the ties that a coarse clock leaves.
	order uint64
}

var stamps atomic.Uint64

// Now returns a Stamp that is later than every earlier one.
func Now() Stamp { return Stamp{time: time.Now(), order: stamps.Add(1)} }

func (s Stamp) isZero() bool                    { return s.order == 0 }
func (s Stamp) before(other Stamp) bool         { return s.order < other.order }
func (s Stamp) since(t time.Time) time.Duration { return s.time.Sub(t) }

// Moment is all that a State knows of the present: the time, and where CA stands.
type Moment struct {
	Stamp
	// loop counts CA's loops.
	loop int
	// Requests made before shutdown, or before lapsed, came from a CA that has gone.
	shutdown Stamp
	lapsed   time.Time
}

// callerGone reports whether CA has stopped or gone silent since it made a request.
// One that has restarted has put its draining nodes back to work.
func (m Moment) callerGone(request Stamp) bool {
	return request.before(m.shutdown) || request.time.Before(m.lapsed)
}

// Heartbeat follows CA's loop.
type Heartbeat struct {
	mu                sync.Mutex
	loops             int
	last, lapsed      time.Time
	lastGap, interval time.Duration
	shutdown          Stamp
}

// Beat records the start of one of CA's loops.
func (h *Heartbeat) Beat() {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	if gap := now.Sub(h.last); h.loops > 0 {
		h.lapsed = h.lapsedBy(now)
		// It takes two long gaps in a row to make a habit. The habit fades slowly, as a busy CA loops back to back.
		h.interval = min(max(min(gap, h.lastGap), h.interval*3/4), maxSilence)
		h.lastGap = gap
	}
	h.loops++
	h.last = now
}

// Shutdown records that CA has stopped.
func (h *Heartbeat) Shutdown() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.shutdown = Now()
}

func (h *Heartbeat) lapsedBy(now time.Time) time.Time {
	if silence := min(max(3*h.interval, minSilence), maxSilence); now.Sub(h.last) > silence {
		return now.Add(-silence)
	}
	return h.lapsed
}

func (h *Heartbeat) now() Moment {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := Now()
	return Moment{Stamp: now, loop: h.loops, shutdown: h.shutdown, lapsed: h.lapsedBy(now.time)}
}
