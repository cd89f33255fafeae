package scaling

import (
	"slices"
	"time"
)

// A Limit bounds how many deallocated machines of one kind a slot keeps, and for how long. The zero Limit keeps all.
type Limit struct {
	Applies bool
	Count   int
	// Age is zero for no bound. None goes for the sake of Count until it has been off for Grace.
	Age, Grace time.Duration
}

func (l Limit) drops(age time.Duration, excess int) bool {
	return excess > 0 && age >= l.Grace || l.Age > 0 && age > l.Age
}

// collect deletes the machines in one hidden phase that are beyond its limit, the oldest first. CA cannot, as it does
// not see them. It reports whether it has chosen any.
func (s *State) collect(sl *slot, kind phase, limit Limit, now Moment) (chose bool) {
	if !limit.Applies || sl.counts.in[kind] == 0 || !s.manages(sl) || sl.hold != "" || now.Watch == WatchLoading {
		return false
	}
	pile, c := s.pile(sl, kind), sl.counts
	excess, crowding := len(pile)-limit.Count, c.members-c.unsent+c.missing+c.queued-sl.rules.Max
	for _, m := range pile {
		// One that Azure did not start makes way for its replacement only if the maximum has no room for both.
		unfit := kind == parked && (m.State == Failed || !m.passOverUntil.IsZero() && crowding > 0)
		if m.collectable(now) && (unfit || limit.drops(now.since(m.offSince), excess)) {
			m.intent, chose = &intent{reason: collected, requested: now.Stamp}, true
			excess, crowding = excess-1, crowding-1
		}
	}
	return chose
}

// pile has the slot's deallocated machines in one phase, the oldest first.
func (s *State) pile(sl *slot, kind phase) (pile []*machine) {
	for _, m := range s.machines {
		if m.slot == sl && m.phase() == kind && m.Power == PowerDeallocated {
			pile = append(pile, m)
		}
	}
	slices.SortStableFunc(pile, func(a, b *machine) int { return a.offSince.Compare(b.offSince) })
	return pile
}

// collectable waits, where the Nodes are not watched, until CA has had a whole loop to show whether the Node is pinned.
func (m *machine) collectable(now Moment) bool {
	nodeKnown := now.Watch == WatchCurrent || now.Loop >= m.offLoop+2
	return nodeKnown && !m.Protected && !m.keptByNode() && !m.live(now) && now.Time.After(m.retryAt)
}

// keptByNode takes no cordon of a spot Node for a wish to keep it, as tools that hear of an eviction set one.
func (m *machine) keptByNode() bool { return m.pinned() || m.suspected && !m.Spot }

// trackOff notes since when the machine is evicted or parked. Its Node's mark remembers that across a restart.
func (m *machine) trackOff(now Moment) {
	m.outOfReach = now.Watch != WatchCurrent && m.watched.Mark != MarkParked
	if now.Time.After(m.passOverUntil) {
		m.passOverUntil = time.Time{}
	}
	switch phase, node := m.phaseIfKept(), m.watched; {
	case phase != evicted && phase != parked:
		m.offSince, m.offSeen, m.passOverUntil = time.Time{}, Stamp{}, time.Time{}
	case m.offSince.IsZero():
		m.offSince, m.offSeen, m.offLoop = now.Time, now.Stamp, now.Loop
	case node.Mark != Unmarked && !node.MarkedAt.IsZero() && node.MarkedAt.Before(m.offSince):
		m.offSince = node.MarkedAt
	}
}
