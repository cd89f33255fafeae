package scaling

import (
	"slices"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
)

// Effects are what an event means for the world outside the State.
type Effects struct {
	Transitions      []Transition
	Answered         []*Call
	Released, Spent  []Admission
	Added, Forgotten []Names
	// Mismarked names the Nodes whose marks should change.
	Mismarked []string
}

// Names are those by which a Node can find a machine.
type Names struct{ Key, HostName string }

// A Transition is a change that is worth a line of the log, or a metric.
type Transition struct {
	Kind TransitionKind
	Slot string
	// Machines is how many it concerns, and Names those of their Nodes, if they exist.
	Machines int
	Names    []string
	// Reason is that of a delete or a park.
	Reason Reason
	// RequestID is that of a write which Azure has accepted. Whoever has sent it fills this in.
	RequestID string
	// Count is the new target, or the count that was written.
	Count int
	// Late means that an increase has failed after Azure had accepted it.
	Late bool
	// Spare means that what the slot has on its way was bought for a move.
	Spare bool
	// Took is the time from the increase to a machine's arrival.
	Took  time.Duration
	Cause *armerr.Error
}

// TransitionKind says what has changed.
type TransitionKind uint8

// The kinds of Transition.
const (
	TargetChanged TransitionKind = iota
	// HoldChanged has no cause when the hold ends.
	HoldChanged
	IncreaseWaits
	IncreaseAccepted
	IncreaseUnknown
	IncreaseSucceeded
	IncreaseFailed
	// These four qualify an accepted increase: the places that it left out, and those that it filled unasked.
	VacanciesReclaimed
	VacanciesRefilled
	EvictionsRebought
	RoomMade
	MachineArrived
	DeleteWaits
	DeleteAccepted
	DeleteUnknown
	DeleteFailed
	DeleteUndone
	ParkAccepted
	ParkUnknown
	// After ParkRefused the machine is deleted, and after StartRefused another is bought.
	ParkRefused
	StartAccepted
	StartRefused
	// These five are somebody else's doing. Nothing tells an eviction from another writer's delete of a spot VM.
	MachineEvicted
	MachineRemoved
	MachineStopped
	MachineAdded
	MachineStarted
	// MachineRelisted takes back a loss that a stale list had shown.
	MachineRelisted
)

func (s *State) emit(sl *slot, t Transition) {
	t.Slot, t.Spare = sl.key, sl.spare
	s.effects.Transitions = append(s.effects.Transitions, t)
}

// emitFor makes one transition of all that are alike and come of one event.
func (s *State) emitFor(machines []*machine, kind TransitionKind, cause *armerr.Error) {
	for _, m := range machines {
		reason := armval.Of(m.intent).reason
		i := slices.IndexFunc(s.effects.Transitions, func(t Transition) bool {
			return t.Kind == kind && t.Slot == m.slot.key && t.Cause == cause && t.Reason == reason
		})
		if i < 0 {
			i = len(s.effects.Transitions)
			s.emit(m.slot, Transition{Kind: kind, Cause: cause, Reason: reason})
		}
		t := &s.effects.Transitions[i]
		t.Machines, t.Names = t.Machines+1, append(t.Names, m.nodeName())
	}
}

// notePhase reports a machine that has stopped working, or works again, without our asking.
func (s *State) notePhase(m *machine, now Moment) {
	was := m.lastPhase
	m.lastPhase = m.phase()
	if m.lastPhase == running && m.stopped() && m.start == nil {
		m.lastPhase = stopped
	}
	switch {
	case m.intent != nil || m.health != joined:
	case !m.mournedAt.IsZero():
		s.noteRelisting(m)
	case was >= evicted && was <= stopped:
		s.noteChangeWhileOff(m, now)
	case (was >= starting || was == protected) && m.lastPhase <= stopped && m.park == nil && m.start == nil:
		if m.lastPhase == gone {
			m.mournedAt = now.Time
		}
		s.emitFor([]*machine{m}, m.loss(), nil)
	}
}

// noteRelisting waits out the lag, as it may be the list with the machine that is stale.
func (s *State) noteRelisting(m *machine) {
	if m.lastPhase > deleting && s.listedAt.since(m.mournedAt) > MaxLag {
		m.mournedAt = time.Time{}
		s.emitFor([]*machine{m}, MachineRelisted, nil)
	}
}

func (s *State) noteChangeWhileOff(m *machine, now Moment) {
	switch {
	case m.lastPhase <= deleting && (!m.Spot || now.since(m.offSince) > MaxLag): // An eviction may stop a VM before it deletes it.
		s.emitFor([]*machine{m}, MachineRemoved, nil)
	case m.lastPhase >= starting && m.park == nil && m.start == nil:
		s.emitFor([]*machine{m}, MachineStarted, nil)
	}
}

func (m *machine) loss() TransitionKind {
	switch {
	case m.Spot:
		return MachineEvicted
	case m.lastPhase <= deleting:
		return MachineRemoved
	}
	return MachineStopped
}

// A Call is a caller who waits to hear how a write went. A nil Call is one that nobody waits for.
type Call struct {
	// Done is for whoever applies the events to close, once the call is among the answered.
	Done chan struct{}
	// Err is the answer. Spared says why a delete has left out some synthetic nodes.
	Err, Spared error

	// Until a call has returned, its caller can still hang up and withdraw it.
	answered, returned bool
	// drained has the keys of the real Nodes that a delete names.
	drained []string
}

func (c *Call) waiting() bool { return c != nil && !c.answered }

// answer reports whether the caller was still there to hear it. What a call that fails has asked for is withdrawn.
func (s *State) answer(c *Call, err error, now Moment) bool {
	if !c.waiting() {
		return false
	}
	c.answered, c.Err = true, err
	s.effects.Answered = append(s.effects.Answered, c)
	if err != nil {
		s.withdraw(c, now)
	}
	return true
}

func (s *State) withdraw(c *Call, now Moment) {
	for _, q := range s.increases {
		q.withdrawn = q.withdrawn || q.call == c
	}
	s.withdrawDeletes(c, now)
}

// CallReturned says that a caller has stopped waiting. Without an error, its write stays queued and counts as accepted.
type CallReturned struct {
	Call *Call
	Err  error
}

func (e CallReturned) apply(s *State, now Moment) {
	c := e.Call
	c.answered, c.returned = true, true
	if c.Err == nil && e.Err != nil {
		c.Err = e.Err
		s.withdraw(c, now)
	}
}
