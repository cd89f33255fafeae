package scaling

// Spare machines are bought ahead of need, for a move. Until one has worked, it is left out of the target: CA would count
// on it for pods that are pending, and they would wait for a machine that may never come.

// SparesClaimed has up to Count spare machines serve an increase of CA's, which then need not wait behind them.
type SparesClaimed struct {
	Slot  string
	Count int
}

func (e SparesClaimed) apply(s *State, _ Moment) {
	sl := s.slots[e.Slot]
	sl.spare = max(sl.spare-e.Count, 0)
}

// discardSpares drops those that have failed, as CA is not waiting for them. It reports whether there were any.
func (s *State) discardSpares(sl *slot, now Moment) bool {
	before, placeholders := sl.spare, min(sl.spare, len(sl.placeholders))
	sl.placeholders, sl.spare = sl.placeholders[:len(sl.placeholders)-placeholders], sl.spare-placeholders
	for _, m := range s.machines {
		if sl.spare > 0 && m.slot == sl && m.phase() == failed {
			m.deliver()
			m.intent, sl.spare = &intent{reason: CreateError, requested: now.Stamp}, sl.spare-1
		}
	}
	return sl.spare < before
}
