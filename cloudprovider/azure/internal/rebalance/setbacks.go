package rebalance

import (
	"slices"
	"sync"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/backoff"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// These are multiples of rebalanceInterval.
const (
	// A failed purchase costs little, and each wait for the next is a wait for the saving.
	firstShortage, longestShortage = 1, 4
	// shortageMemory is how long a failed purchase puts a group behind the others.
	shortageMemory = 60
	// After a wave of evictions, a move could disturb pods for nothing.
	firstClosure, longestClosure = 5, 40
	// closureMemory is how long a closure makes the next one longer.
	closureMemory = 2 * longestClosure
	// A move that came to nothing has paid for an idle machine, and its cause is likely to last.
	firstFutility, longestFutility = 5, 360
	// A wave is the eviction of one in waveShare of a group's machines within waveSpan.
	waveSpan, waveShare = 10, 10
)

// stallBackoff starts short, as CA may well drain other nodes. It grows past CA's default
// --scale-down-unneeded-time, so that the idle machine goes.
var stallBackoff = backoff.Doubling(5*time.Minute, 20*time.Minute)

// setbacks is safe for concurrent use.
type setbacks struct {
	interval time.Duration

	mu      sync.Mutex
	byGroup map[string]*record
}

type record struct {
	// While the shortage backoff runs, nothing is bought. While any other runs, no pod is moved to the group.
	shortage, closure, futility, stall backoff.Retry
	shortAt, closedAt                  time.Time
	// heardAt is when the last increase that we recorded succeeded or failed.
	heardAt   time.Time
	evictions []time.Time
}

func (s *setbacks) edit(group string, change func(r *record, now time.Time)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byGroup[group] == nil {
		s.byGroup[group] = &record{}
	}
	change(s.byGroup[group], time.Now())
}

func (s *setbacks) observe(group string, view func() scaling.View, t scaling.Transition) {
	switch t.Kind {
	case scaling.IncreaseSucceeded:
		s.forgetShortage(group)
	case scaling.MachineEvicted:
		size := view().Target
		s.edit(group, func(r *record, now time.Time) {
			r.evictions = slices.DeleteFunc(r.evictions, func(at time.Time) bool { return now.Sub(at) > waveSpan*s.interval })
			r.evictions = append(r.evictions, slices.Repeat([]time.Time{now}, t.Machines)...)
			if len(r.evictions)*waveShare >= size+len(r.evictions) {
				s.close(r, now)
			}
		})
	default:
	}
}

func (s *setbacks) noteShortage(group string, at time.Time) {
	s.edit(group, func(r *record, _ time.Time) {
		if !at.After(r.heardAt) {
			return
		}
		r.shortAt, r.heardAt = at, at
		if r.shortage.Due(at) {
			r.shortage.Fail(backoff.Doubling(firstShortage*s.interval, longestShortage*s.interval), at, time.Time{})
		}
	})
}

func (s *setbacks) forgetShortage(group string) {
	s.edit(group, func(r *record, now time.Time) { r.shortage, r.shortAt, r.heardAt = backoff.Retry{}, time.Time{}, now })
}

func (s *setbacks) noteFutility(group string) {
	s.edit(group, func(r *record, now time.Time) {
		r.futility.Fail(backoff.Doubling(firstFutility*s.interval, longestFutility*s.interval), now, time.Time{})
	})
}

func (s *setbacks) noteStall(group string) {
	s.edit(group, func(r *record, now time.Time) { r.stall.Fail(stallBackoff, now, time.Time{}) })
}

func (s *setbacks) noteDrain(group string) {
	s.edit(group, func(r *record, _ time.Time) { r.futility, r.stall = backoff.Retry{}, backoff.Retry{} })
}

func (s *setbacks) close(r *record, now time.Time) {
	if now.Sub(r.closedAt) > closureMemory*s.interval {
		r.closure = backoff.Retry{}
	}
	if r.closure.Due(now) {
		r.closedAt, r.evictions = now, nil
		r.closure.Fail(backoff.Doubling(firstClosure*s.interval, longestClosure*s.interval), now, time.Time{})
	}
}

type standing struct {
	short, closed bool
	// shortAt is zero once it is forgotten.
	shortAt time.Time
}

func (s *setbacks) of(group string) (st standing) {
	s.edit(group, func(r *record, now time.Time) {
		st = standing{short: !r.shortage.Due(now), closed: !r.closure.Due(now) || !r.futility.Due(now) || !r.stall.Due(now)}
		if now.Sub(r.shortAt) < shortageMemory*s.interval {
			st.shortAt = r.shortAt
		}
	})
	return st
}
