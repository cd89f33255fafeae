package scaling

// Spare machines are bought ahead of need, for a move. Until its Node is usable, one is left out of the target: CA would
// count on it for pods that are pending, and they would wait for a machine that may never come.
//
// Azure does not say which write has made a machine. So what a slot has on its way is all spare or all CA's: no spare is
// bought while CA waits, and an increase of CA's takes them all.

var errAwaited = obstacle("Awaited", "an earlier increase of this group is still open")

// awaited reports whether no spare may be bought for the slot now. Either CA is waiting for machines, or has yet to
// remove failed ones, that the purchase would hold up or be confused with; or the last spares' operation has not ended.
func (s *State) awaited(buyer *slot) bool {
	verdictDue := buyer.spare && buyer.counts.spareComing == 0 && buyer.scaleUp != nil && buyer.scaleUp.stage == scaleUpAccepted
	return verdictDue || s.anySlot(func(sl *slot) bool {
		c := sl.counts
		return (sl == buyer || !s.Overlaps) && c.in[failed]+c.in[creating]+c.in[starting]+sl.requested()+len(sl.placeholders) > c.spareComing
	})
}

// busyWithSpares reports whether an increase would have to wait for a move's operation.
func (s *State) busyWithSpares() bool {
	return !s.Overlaps && s.anySlot(func(sl *slot) bool {
		up := sl.scaleUp
		return sl.counts.spareComing > 0 || up != nil && up.stage == scaleUpAccepted && up.write.spare
	})
}

func (m *machine) isComing() bool { return m.phase() == creating || m.phase() == starting }

// claimSpares gives CA the spares that Azure is still making, and returns how many they are.
func (s *State) claimSpares(sl *slot, now Moment) int {
	for _, q := range s.increases {
		if q.slot == sl && sl.spare {
			s.answer(q.call, nil, now) // If Azure refuses it now, CA is the one to hear.
		}
	}
	sl.spare = false
	for _, m := range s.machines {
		m.spare = m.spare && (m.slot != sl || !m.isComing() && !m.undelivered)
	}
	return sl.counts.spareComing
}

// reviewSpare deletes a spare that has failed, as CA is not waiting for it, and puts one that works into the target.
func (m *machine) reviewSpare(now Moment) {
	switch phase := m.phase(); {
	case !m.spare, phase == starting, phase == blocked:
	case phase == failed:
		m.deliver()
		m.intent = &intent{reason: CreateError, requested: now.Stamp}
	case m.watched.Usable, now.Watch != WatchCurrent && m.hasNode(now), phase == parked:
		m.spare = false
	case now.since(m.Created) > spareExpiry && phase != deleting:
		m.spare = false
	}
}
