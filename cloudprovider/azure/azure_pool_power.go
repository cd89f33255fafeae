package azure

import (
	"sync"
	"time"
)

// powerPeriod spares the list with the power states of pool VMs, which covers the whole subscription.
const powerPeriod = 5 * time.Minute

// powerReads runs that list apart from the list of the pools' VMs, which must not wait minutes for it.
type powerReads struct {
	mu sync.Mutex
	// due are the VMs to read next, and asked is when a doubt last asked for that.
	due     poolVMs
	asked   time.Time
	running bool
}

// ask queues a read of these VMs, in place of any older list of them.
func (p *powerReads) ask(vms poolVMs) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.due = vms
}

// repeatDue reports whether a doubt that began at the given time needs a read. One can fail, lag or come too early,
// so it is repeated while the doubt lasts, at doubling intervals up to powerPeriod.
func (p *powerReads) repeatDue(doubtSince time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if doubtSince.IsZero() || time.Since(p.asked) < min(p.asked.Sub(doubtSince), powerPeriod) {
		return false
	}
	p.asked = time.Now()
	return true
}

// take returns the VMs that are due, or nil. It hands out no more until done is called.
func (p *powerReads) take() (vms poolVMs) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.running {
		vms, p.due, p.running = p.due, nil, p.due != nil
	}
	return vms
}

func (p *powerReads) done() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = false
}
