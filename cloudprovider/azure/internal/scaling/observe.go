package scaling

import (
	"slices"
	"time"
)

// CountsRead brings a reading of the resource.
type CountsRead struct{ Reading }

func (e CountsRead) apply(s *State, now Moment) {
	if e.At.before(s.reading.At) || s.write.hiddenFrom(e.Reading) {
		return
	}
	for key := range e.Running {
		s.slot(key)
	}
	for key, capacity := range e.Capacity {
		s.observeCapacity(s.slot(key), capacity, e.Busy, now)
	}
	if s.showsWrite(e.Reading) {
		s.quietSince = now.Time
	}
	s.writers.noteReading(s.reading, e.Reading, now)
	s.write.noteFailedETag(e.Reading)
	if e.ETag != "" && e.ETag != s.etag {
		s.etag, s.writtenAt = e.ETag, now.Stamp
	}
	s.reading = e.Reading
	s.wasOccupied = s.wasOccupied || e.occupied()
	if s.emptied() && s.DoubtsList() {
		s.resync.soon(0, now) // The next empty list will be believed.
	}
}

func (s *State) observeCapacity(sl *slot, capacity int, busy bool, now Moment) {
	before, known := s.capacity(sl)
	if known && (capacity != before || capacity > sl.counts.members && busy != s.reading.Busy) {
		s.resync.soon(0, now)
	}
	if known && capacity > before {
		s.roseAt = now.Stamp
	}
	sl.adopted.observe(capacity, before, known, busy, now)
}

// MachinesListed brings a list of all the resource's machines, and when the read of it started.
type MachinesListed struct {
	At       Stamp
	Machines []Machine
}

func (e MachinesListed) apply(s *State, now Moment) {
	if e.At.before(s.listedAt) || s.closed {
		return
	}
	if s.doubtEmptiness(e) {
		s.resync.next = now.Time.Add(firstResync)
		return
	}
	listed := make(map[*machine]bool, len(e.Machines))
	var newest time.Time
	for _, m := range e.Machines {
		listed[s.observe(m, e.At, now)] = true
		if m.Created.After(newest) {
			newest = m.Created
		}
	}
	for _, m := range s.machines {
		// The pages of one list are read at different times, so they can show two machines with one ID.
		if m.listed() && (!listed[m] || s.byKey[m.key] != m) {
			m.missingSince = now.Time
		}
		s.trackDelete(m, newest, now)
	}
	if newest.After(s.newest) {
		s.newest = newest
	}
	s.forgetGone(now)
	s.listedAt = e.At
	s.settle(now) // What follows needs the new counts.
	s.resyncAfterList(e.At, now)
}

// PowerListed brings an earlier list again, with the power states that a read since At has added. It says nothing of
// a machine that a later list has changed.
type PowerListed MachinesListed

func (e PowerListed) apply(s *State, now Moment) {
	for _, read := range e.Machines {
		m := s.byKey[read.ID.Key()]
		if m == nil || !m.listed() || !m.is(read) || read.Power == PowerUnread {
			continue
		}
		// The read replaces a listed Updating by a state of its own.
		if m.State == read.State || m.State == Updating && s.listedAt.before(e.At) {
			read.Slot, read.Size = m.Slot, m.Size
			s.observe(read, e.At, now)
		}
	}
	if s.PowerInDoubtSince().After(e.At.Time) {
		StrayNoticed{}.apply(s, now) // This read came too early for that Node, and a list prompts the next.
	}
}

// doubtEmptiness holds back a list that loses every machine at once, until the reading agrees or it has lasted.
// Believing it would take all the group's Nodes away from CA.
func (s *State) doubtEmptiness(list MachinesListed) bool {
	switch {
	case len(list.Machines) > 0, s.emptied(), !s.anySlot(func(sl *slot) bool { return sl.counts.members > 0 }):
		s.emptySince = time.Time{}
	case s.emptySince.IsZero():
		s.emptySince = list.At.Time
	case list.At.since(s.emptySince) >= readLag:
		s.emptySince = time.Time{}
	}
	return s.DoubtsList()
}

// emptied reports whether an earlier reading showed machines, and the latest shows none.
func (s *State) emptied() bool { return s.wasOccupied && !s.reading.occupied() }

func (s *State) observe(listed Machine, at Stamp, now Moment) *machine {
	m := s.byKey[listed.ID.Key()]
	switch {
	case m != nil && m.is(listed) && m.Slot == listed.Slot:
	case m != nil && !listed.Created.IsZero() && listed.Created.Before(m.Created):
		return m // The list is from before the ID passed on.
	default:
		m = s.add(listed, m, now)
	}
	m.update(listed, at)
	if m.showsWork() {
		s.markJoined(m, now)
	}
	if surplus := m.State == Deleting && s.reading.Overprovisions; m.State != Creating && !surplus {
		m.deliver()
	}
	return m
}

// add starts the record of a machine. Its ID may have been an earlier one's.
func (s *State) add(listed Machine, earlier *machine, now Moment) *machine {
	listed.ID = listed.ID.Detached()
	m := &machine{Machine: listed, key: listed.ID.Key(), slot: s.slot(listed.Slot)}
	s.machines, s.byKey[m.key], s.appeared = append(s.machines, m), m, s.appeared+1
	s.effects.Added = append(s.effects.Added, m.names())
	if earlier != nil {
		m.node = earlier.node // A Node with this ID may be the old machine's or already the new one's.
		if earlier.is(listed) {
			m.health = joined // It was resized, and is the same machine to CA.
			return m
		}
	}
	if !s.cancelRepeat(m) {
		s.reassignListed(m, now)
	}
	if up := m.slot.scaleUp; up != nil && up.couldHaveMade(listed) {
		m.scaleUp, m.undelivered, m.spare = up, true, m.slot.spare
		return m
	} else if up != nil {
		up.backdated = append(up.backdated, m)
	}
	if earlier != nil {
		s.passDeleteOn(earlier, now)
	}
	if s.Loaded() && !m.leaving() {
		s.emitFor([]*machine{m}, MachineAdded, nil)
	}
	return m
}

func (s *State) markJoined(m *machine, now Moment) {
	if m.health != joined && m.scaleUp != nil {
		s.emit(m.slot, Transition{Kind: MachineArrived, Machines: 1, Names: []string{m.nodeName()}, Took: now.since(m.scaleUp.requested)})
	}
	m.health = joined
}

func (s *State) forgetGone(now Moment) {
	s.machines = slices.DeleteFunc(s.machines, func(m *machine) bool {
		if m.listed() || now.since(m.missingSince) < forgetAfter {
			return false
		}
		if s.byKey[m.key] == m {
			delete(s.byKey, m.key)
			s.effects.Forgotten = append(s.effects.Forgotten, m.names())
		}
		return true
	})
}

// NodeSeen says that a machine's real Node has been looked up. The machine is from then on known to have worked,
// and is reported in the Node's spelling.
type NodeSeen struct {
	Key  string
	Node Sighting
}

func (e NodeSeen) apply(s *State, now Moment) {
	if !s.SeeAgain(e.Key, e.Node) {
		s.markJoined(s.byKey[e.Key], now)
	}
}

// SeeAgain stands in for NodeSeen where that would change nothing that CA is told, and else reports false.
// It is the one change that needs no event, as CA looks up every Node in every loop.
func (s *State) SeeAgain(key string, node Sighting) bool {
	m := s.byKey[key]
	if m == nil {
		return true
	}
	switch {
	case m.node.ProviderID == node.ProviderID || node.ByName:
		node.ProviderID = m.node.ProviderID // Keep one copy, and let the request's go.
	case m.ID.IsSpelled(node.ProviderID):
		node.ProviderID = ""
	}
	m.node = node
	return m.health == joined
}
