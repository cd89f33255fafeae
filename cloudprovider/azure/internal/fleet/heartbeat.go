package fleet

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// CA counts as gone after a silence of minSilence, or of three of its loops, but no more than maxSilence.
const (
	minSilence = 30 * time.Second
	maxSilence = 4 * time.Minute
)

var stamps atomic.Uint64

// Now returns a Stamp that is later than every earlier one.
func Now() scaling.Stamp { return scaling.Stamp{Time: time.Now(), Order: stamps.Add(1)} }

// Heartbeat follows CA's loop.
type Heartbeat struct {
	mu                sync.Mutex
	loops             int
	last, lapsed      time.Time
	lastGap, interval time.Duration
	shutdown          scaling.Stamp
}

// Beat records the start of one of CA's loops.
func (h *Heartbeat) Beat() {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	if gap := now.Sub(h.last); h.loops > 0 {
		h.lapsed = h.lapsedBy(now)
		if !h.shutdown.Time.Before(h.last) {
			gap = 0 // The time that CA takes to restart says nothing of its loops.
		}
		// The estimate rises only after two long gaps in a row. It falls slowly, as a busy CA loops without a pause.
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

func (h *Heartbeat) now() scaling.Moment {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := Now()
	return scaling.Moment{Stamp: now, Loop: h.loops, Shutdown: h.shutdown, Lapsed: h.lapsedBy(now.Time)}
}
