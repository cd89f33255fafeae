package scaling

import "time"

// resync times the extra reads of a resource that is changing.
type resync struct {
	// next is zero when no extra read is planned; wanted is when it was last brought forward.
	next   time.Time
	wanted Stamp
	// reads counts those since then that have not explained the change.
	reads int
}

// soon asks for a read within the delay, and for close watching after it.
func (r *resync) soon(delay time.Duration, now Moment) {
	r.wanted, r.reads = now.Stamp, 0
	if at := now.Time.Add(delay); r.next.IsZero() || at.Before(r.next) {
		r.next = at
	}
}

// Need says which reads a resource wants from the refresher, beside the regular ones.
type Need struct {
	Counts, Machines bool
	// CountsRead and MachinesRead are when the last good reads started. They are zero before the first.
	CountsRead, MachinesRead time.Time
}

// Need says what should be read now.
func (s *State) Need(now time.Time) Need {
	need := Need{CountsRead: s.reading.At.Time, MachinesRead: s.listedAt.Time}
	if !s.resync.next.IsZero() && !now.Before(s.resync.next) {
		need.Machines = true
		need.Counts = s.countsInDoubt() && now.Sub(need.CountsRead) >= firstResync
	}
	return need
}

// StrayNoticed says that a Node has named a machine of this resource that we have not listed.
type StrayNoticed struct{}

func (StrayNoticed) apply(s *State, now Moment) {
	s.resync.soon(max(strayResync-now.since(s.listedAt.Time), 0), now)
}

// resyncAfterList follows a list of the machines that started at the given time.
func (s *State) resyncAfterList(at Stamp, now Moment) {
	switch {
	case at.before(s.resync.wanted): // The list is older than the reason for another.
	case at.Time.Before(s.resync.next) && s.countsInDoubt(): // An unplanned list must not delay the read of the counts.
	case s.unsettled():
		s.planResync(now)
	default:
		s.resync.next = time.Time{}
	}
}

func (s *State) planResync(now Moment) {
	r := &s.resync
	delay := resyncBackoff.Delay(r.reads)
	switch {
	case s.operations() > 0 && !s.anySlot(func(sl *slot) bool { return sl.counts.missing+sl.adopted.places > 0 }):
		delay = ownResync
	case s.busy():
		delay = min(delay, busyResync)
	}
	r.next, r.reads = now.Time.Add(delay), r.reads+1
}

// unsettled reports whether the next read is likely to differ from the last, or must confirm it.
func (s *State) unsettled() bool {
	return s.countsInDoubt() || s.MachinesChanging() || s.anySlot(func(sl *slot) bool { return sl.counts.switching > 0 })
}

// MachinesChanging reports whether Azure still has machines to make or to delete, as far as the lists show.
func (s *State) MachinesChanging() bool {
	return s.anySlot(func(sl *slot) bool {
		return sl.counts.in[creating]+sl.counts.missing+sl.counts.in[deleting] > sl.counts.unsent
	})
}

// PowerInDoubtSince is the latest change among the Nodes that are silent or whose machine was off, or zero.
func (s *State) PowerInDoubtSince() (since time.Time) {
	for _, m := range s.machines {
		if m.member() && m.watched.Name != "" && (m.watched.Silent || m.stopped()) && m.nodeChanged.After(since) {
			since = m.nodeChanged
		}
	}
	return since
}

// MissesMachines reports whether some that Azure has been asked for are not listed.
func (s *State) MissesMachines() bool {
	return s.anySlot(func(sl *slot) bool { return sl.counts.missing > 0 })
}

// countsInDoubt reports whether only a new reading can explain the machines, or end a scale-up.
func (s *State) countsInDoubt() bool {
	return s.DoubtsList() || s.anySlot(func(sl *slot) bool {
		c, up := sl.counts, sl.scaleUp
		capacity, hasCapacity := s.capacity(sl)
		switch {
		case sl.adopted.places > 0, hasCapacity && capacity < c.members-c.broken-c.surplus:
			return true
		case up == nil || up.stage < scaleUpUnknown:
			return false
		}
		return c.missing > 0 || up.reported > 0 && s.reading.At.Time.Before(up.endedAt)
	})
}
