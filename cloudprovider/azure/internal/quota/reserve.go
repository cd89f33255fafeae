package quota

import (
	"cmp"
	"context"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
)

// confirmTimeout leaves most of the 5 s that CA allows a call for the write that follows.
const confirmTimeout = 1500 * time.Millisecond

// Headroom is the room in a quota that a demand draws on.
type Headroom struct {
	Machines int
	// Quota is the portal's name for the quota.
	Quota string
	// Used includes the units that are reserved and that Azure does not show yet.
	Used, Limit int
}

// Grant is the part of a request that may be sent to Azure.
type Grant struct {
	Machines int
	// Refusal says why the other machines do not fit. It is nil if all do.
	Refusal *armerr.Error

	release, spent func()
	shrink         func(machines int)
}

// And joins a grant with a later one, which was asked for no more than this one's machines.
func (g Grant) And(later Grant) Grant {
	if g.shrink != nil {
		g.shrink(later.Machines)
	}
	return Grant{
		Machines: later.Machines, Refusal: cmp.Or(later.Refusal, g.Refusal),
		release: func() { g.Release(); later.Release() }, spent: func() { g.Spent(); later.Spent() },
		shrink: func(machines int) { g.And(later.And(Grant{Machines: machines})) },
	}
}

// Release gives the units back after the write was refused or failed. It may be called on any Grant, and again.
func (g Grant) Release() {
	if g.release != nil {
		g.release()
	}
}

// Spent says that the machines exist, so that the next read includes their units. It may be called on any Grant.
func (g Grant) Spent() {
	if g.spent != nil {
		g.spent()
	}
}

// Headroom is that of the tightest quota, from memory. It reports false when the figures are missing or stale.
func (t *Tracker) Headroom(d Demand) (Headroom, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return tightest(t.ledgers(d), d.Units)
}

// Headrooms is like Headroom, for each of the quotas.
func (t *Tracker) Headrooms(d Demand) (rooms []Headroom) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.ledgers(d) {
		rooms = append(rooms, l.headroom(d.Units))
	}
	return rooms
}

// Reserve sets aside quota for as many of the machines as fit. It trims a request only on figures that it has
// just read, and grants everything if it cannot get them.
func (t *Tracker) Reserve(ctx context.Context, d Demand, machines int) Grant {
	if machines <= 0 {
		return Grant{}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if room, known := tightest(t.ledgers(d), d.Units); !known || room.Machines >= machines {
		return t.grant(d, machines)
	}

	t.mu.Unlock()
	confirmed := t.read(ctx, d.Scope, confirmTimeout)
	t.mu.Lock()

	room, known := tightest(t.ledgers(d), d.Units)
	if !confirmed || !known || room.Machines >= machines {
		return t.grant(d, machines)
	}
	grant := t.grant(d, room.Machines)
	grant.Refusal = t.kind.refusal(d, room, machines)
	return grant
}

// ledgers finds the quotas of the demand that have usable figures. It needs the lock held.
func (t *Tracker) ledgers(d Demand) []*ledger {
	r := t.scope(d.Scope)
	if d.Units <= 0 || time.Since(r.readAt) >= staleAfter {
		return nil
	}
	var found []*ledger
	for _, key := range d.limits {
		if l := r.ledgers[key]; l != nil {
			found = append(found, l)
		}
	}
	return found
}

// grant needs the lock held.
func (t *Tracker) grant(d Demand, machines int) Grant {
	if machines == 0 {
		return Grant{}
	}
	ledgers := t.ledgers(d)
	h := &hold{units: machines * d.Units, until: time.Now().Add(holdFor)}
	for _, l := range ledgers {
		l.holds = append(l.holds, h)
	}
	spent := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if now := time.Now(); now.Before(h.until) {
			h.until = now
		}
	}
	shrink := func(machines int) {
		t.mu.Lock()
		defer t.mu.Unlock()
		h.units = machines * d.Units
		for _, l := range ledgers {
			l.shown = min(l.shown, l.held())
		}
	}
	return Grant{Machines: machines, spent: spent, shrink: shrink, release: func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, l := range ledgers {
			l.release(h)
		}
	}}
}

func tightest(ledgers []*ledger, units int) (room Headroom, known bool) {
	for _, l := range ledgers {
		if fit := l.headroom(units); !known || fit.Machines < room.Machines {
			room, known = fit, true
		}
	}
	return room, known
}

func (l *ledger) headroom(units int) Headroom {
	used := l.inUse()
	return Headroom{Machines: max(l.Limit-used, 0) / units, Quota: cmp.Or(l.Title, l.Name), Used: used, Limit: l.Limit}
}
