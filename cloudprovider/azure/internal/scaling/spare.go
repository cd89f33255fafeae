package scaling

// Spare machines are bought ahead of need, for a move. Until its Node is usable, one is left out of the target: CA would
// count on it for pods that are pending, and they would wait for a machine that may never come.
//
// Azure does not say which write has made a machine. So what a slot has on its way is all spare or all CA's: no spare is
// bought while CA waits, and an increase of CA's takes them all.

var errAwaited = obstacle("Awaited", "Cluster Autoscaler is waiting for machines of this group")

// awaited reports whether CA is waiting for machines, or has yet to act on their failure.
func (sl *slot) awaited() bool {
	c := sl.counts
	return c.in[failed]+c.in[creating]+c.in[starting]+c.missing+c.queued+len(sl.placeholders) > c.spareComing
}

func (m *machine) isComing() bool { return m.phase() == creating || m.phase() == starting }

// claimSpares makes those that are on their way CA's, and counts them. The rest have had Azure's verdict.
func (s *State) claimSpares(sl *slot) int {
	sl.spare = false
	for _, m := range s.machines {
		m.spare = m.spare && (m.slot != sl || !m.isComing())
	}
	return sl.counts.spareComing
}

// reviewSpare deletes one that has failed, as CA is not waiting for it.
func (m *machine) reviewSpare(now Moment) {
	switch phase := m.phase(); {
	case !m.spare || phase == starting:
	case m.watched.Usable, phase == parked, now.since(m.Created) > spareExpiry:
		m.spare = false
	case phase == failed:
		m.deliver()
		m.intent = &intent{reason: CreateError, requested: now.Stamp}
	}
}
