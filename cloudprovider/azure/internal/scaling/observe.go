package scaling

import (
	"slices"
	"time"
)

// countsRead brings a reading of the resource.
type countsRead struct{ Reading }

func (e countsRead) apply(s *State, now Moment) {
	if e.at.before(s.reading.at) || s.write.hiddenFrom(e.Reading) {
		return
	}
	for key := range e.Running {
		s.slot(key)
	}
	for key, capacity := range e.Capacity {
		sl := s.slot(key)
		before, known := s.capacity(sl)
		if known && (capacity != before || capacity > sl.counts.members && e.Busy != s.reading.Busy) {
			s.resync.soon(0, now)
		}
		sl.adopted.observe(capacity, before, known, e.Busy, now)
	}
	s.reading = e.Reading
	s.wasOccupied = s.wasOccupied || e.occupied()
	if s.emptied() && !s.emptySince.IsZero() {
		s.resync.soon(0, now) // The next empty list will be believed.
	}
}

// machinesListed brings a list of all the resource's machines, and when the read of it started.
type machinesListed struct {
	at       Stamp
	machines []Machine
}

func (e machinesListed) apply(s *State, now Moment) {
	if e.at.before(s.listedAt) || s.closed {
		return
	}
	if s.doubtEmptiness(e) {
		s.resync.next = now.time.Add(firstResync)
		return
	}
	listed := make(map[*machine]bool, len(e.machines))
	var newest time.Time
	for _, m := range e.machines {
		listed[s.observe(m, e.at, now)] = true
		if m.Created.After(newest) {
			newest = m.Created
		}
	}
	for _, m := range s.machines {
		// The pages of one list are read at different times, so they can show two machines with one ID.
		if m.listed() && (!listed[m] || s.byKey[m.key] != m) {
			m.missingSince = now.time
		}
		m.trackDelete(newest, now)
	}
	s.forgetGone(now)
	s.listedAt = e.at
	s.settle(now)
	for _, sl := range s.slots {
		s.trackMismatch(sl, now)
	}
	s.resyncAfterList(e.at, now)
}

// doubtEmptiness holds back a list that loses every machine at once, until the reading agrees or it has lasted.
// Believing it would take all the group's Nodes away from CA.
func (s *State) doubtEmptiness(list machinesListed) bool {
	switch {
	case len(list.machines) > 0, s.emptied(), !s.anySlot(func(sl *slot) bool { return sl.counts.members > 0 }):
		s.emptySince = time.Time{}
	case s.emptySince.IsZero():
		s.emptySince = list.at.time
	case list.at.since(s.emptySince) >= readLag:
		s.emptySince = time.Time{}
	}
	return !s.emptySince.IsZero()
}

// emptied reports whether the readings have stopped showing machines. Their silence alone proves nothing.
func (s *State) emptied() bool { return s.wasOccupied && !s.reading.occupied() }

func (s *State) observe(listed Machine, at Stamp, now Moment) *machine {
	m := s.byKey[listed.ID.Key()]
	switch {
	case m != nil && m.is(listed) && m.Slot == listed.Slot:
	case m != nil && listed.VMID != "" && listed.VMID == m.predecessor && now.since(m.firstListed) <= MaxLag:
		return m // The list is from before the ID passed on. If that lasts, the stale list was the one that brought m.
	default:
		m = s.add(listed, m, now)
	}
	m.update(listed, at)
	if m.showsWork() {
		s.markJoined(m, now)
	}
	if m.State != Creating {
		m.deliver()
	}
	return m
}

// add starts the record of a machine. Its ID may have been an earlier one's.
func (s *State) add(listed Machine, earlier *machine, now Moment) *machine {
	m := &machine{
		Machine: listed, key: listed.ID.Key(), slot: s.slot(listed.Slot), firstListed: now.time,
		node: sighting{providerID: listed.ID.ProviderID()},
	}
	s.machines, s.byKey[m.key] = append(s.machines, m), m
	s.effects.added = append(s.effects.added, m.key)
	if earlier != nil {
		m.node = earlier.node // A Node with this ID may be the old machine's or already the new one's.
		if earlier.is(listed) {
			m.health = joined // It was resized, and is the same machine to CA.
			return m
		}
		m.predecessor = earlier.VMID
	}
	if up := m.slot.scaleUp; up != nil && (m.Created.IsZero() || m.Created.After(up.requested.Add(-clockSkew))) {
		m.scaleUp, m.undelivered = up, true
	}
	return m
}

func (s *State) markJoined(m *machine, now Moment) {
	if m.health != joined && m.scaleUp != nil {
		s.emit(m.slot, Transition{Kind: MachineArrived, Machines: 1, Names: []string{m.ID.Name}, Took: now.since(m.scaleUp.requested)})
	}
	m.health = joined
	m.deliver()
}

func (s *State) forgetGone(now Moment) {
	s.machines = slices.DeleteFunc(s.machines, func(m *machine) bool {
		if m.listed() || now.since(m.missingSince) < forgetAfter {
			return false
		}
		if s.byKey[m.key] == m {
			delete(s.byKey, m.key)
			s.effects.forgotten = append(s.effects.forgotten, m.key)
		}
		return true
	})
}

// nodeSeen says that a machine's real Node has been looked up. The machine is from then on known to have worked,
// and is reported in the Node's spelling.
type nodeSeen struct {
	key  string
	node sighting
}

func (e nodeSeen) apply(s *State, now Moment) {
	m := s.byKey[e.key]
	if m.node.providerID == e.node.providerID {
		e.node.providerID = m.node.providerID // Keep one copy, and let the request's go.
	}
	m.node = e.node
	if m.health != joined {
		s.markJoined(m, now)
		s.settle(now)
	}
}
