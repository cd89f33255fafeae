package azure

import (
	"sync/atomic"
	"time"
)

// powerPeriod is the longest wait between two reads of a power state that is in doubt.
const powerPeriod = 5 * time.Minute

// powerReads schedules the reads of pool VMs' power states. One lists the whole subscription, and can take minutes.
type powerReads struct {
	// open is set from ask until the read has ended. due holds its VMs until it begins.
	open atomic.Bool
	due  atomic.Pointer[poolVMs]
	// claimedAt belongs to ListPoolVMs, of which one runs at a time.
	claimedAt time.Time
}

// ask hands the VMs over to a read, unless one is open.
func (p *powerReads) ask(vms poolVMs) {
	if p.open.CompareAndSwap(false, true) {
		p.due.Store(&vms)
	}
}

// claimRepeat reports whether a doubt that began at the given time gets a read now. One can fail, lag or come too
// early, so it is repeated while the doubt lasts, at doubling intervals.
func (p *powerReads) claimRepeat(doubtSince time.Time) bool {
	if p.open.Load() || doubtSince.IsZero() || time.Since(p.claimedAt) < min(p.claimedAt.Sub(doubtSince), powerPeriod) {
		return false
	}
	p.claimedAt = time.Now()
	return true
}
