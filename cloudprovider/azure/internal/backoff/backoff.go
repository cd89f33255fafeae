// Package backoff spaces out the tries of whatever fails or is polled. It has no clock: callers tell it the time.
package backoff

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Policy is a delay that starts at First and grows by Factor, up to Max.
type Policy struct {
	First, Max time.Duration
	Factor     float64
}

// Doubling is the usual Policy.
func Doubling(first, most time.Duration) Policy { return Policy{First: first, Max: most, Factor: 2} }

// Delay is the one that follows so many earlier ones.
func (p Policy) Delay(earlier int) time.Duration {
	factor := min(p.Factor, float64(p.Max)/float64(max(p.First, 1))) // A larger one could overflow.
	b := wait.Backoff{Duration: min(p.First, p.Max), Factor: max(factor, 1), Cap: p.Max, Steps: earlier}
	for b.Steps > 0 {
		b.Step()
	}
	return b.Duration
}

// Retry counts failures in a row. The zero value has had none, and is due.
type Retry struct {
	failures int
	at       time.Time
}

// Fail puts off the next try by the policy's delay, or until notBefore if that is later.
func (r *Retry) Fail(p Policy, now, notBefore time.Time) {
	if r.at = now.Add(p.Delay(r.failures)); notBefore.After(r.at) {
		r.at = notBefore
	}
	r.failures++
}

// Due reports whether the next try may start.
func (r Retry) Due(now time.Time) bool { return !now.Before(r.at) }
