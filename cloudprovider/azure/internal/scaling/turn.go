package scaling

import "time"

// A start and any other write may preempt each other, and each retry would do so again. So they take turns.
type turn struct {
	// running counts our operations on this side, which have followed one another without a gap since that time.
	running int
	since   time.Time
}

func (s *State) turnOf(kind ActionKind) *turn {
	if kind == Start {
		return &s.startsTurn
	}
	return &s.othersTurn
}

// operations counts ours that have not ended.
func (s *State) operations() int { return s.startsTurn.running + s.othersTurn.running }

func (t *turn) join(now Moment) {
	if t.running++; t.running == 1 {
		t.since = now.Time
	}
}

// lasts reports whether the other side must wait.
func (t *turn) lasts(now Moment) bool { return t.running > 0 && now.since(t.since) < turnLimit }
