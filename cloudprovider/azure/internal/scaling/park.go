package scaling

import (
	"slices"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/backoff"
)

// To park a machine is to deallocate it in place of a delete. It begins as an intent, and so passes a delete's guards.
// A parked machine keeps its place in Azure's count, and is hidden from CA until it is started (start.go).

// A powerChange is a park or a start. It is laid over the machine's power state until no list can be older than its end.
type powerChange struct {
	stage   powerStage
	endedAt time.Time
	// cause is why it has failed, or why its outcome is unknown.
	cause *armerr.Error
}

type powerStage uint8

const (
	powerQueued powerStage = iota
	powerSent
	powerEnded
)

var errParkInherited = armerr.New(armerr.Unanswered, "ParkInherited", "an earlier run was about to park the machine")

func (c *powerChange) ended() bool { return c != nil && c.stage == powerEnded }

func (c *powerChange) end(cause *armerr.Error, now Moment) {
	c.stage, c.endedAt, c.cause = powerEnded, now.Time, cause
}

// shownBy reports whether a read of the power state is sure to show the outcome.
func (c *powerChange) shownBy(read Stamp) bool { return c.ended() && read.since(c.endedAt) > MaxLag }

// isParked is still true of a machine whose start is queued.
func (m *machine) isParked() bool {
	node := m.watched
	switch {
	case m.start.tried():
		return false
	case m.park != nil:
		return true
	case m.Power != PowerDeallocated || m.Spot || m.State == Creating || !m.slot.canPark:
		return false
	}
	adopted := m.slot.rules.Parks && !m.mayBeFailedCreation() && !m.claimed()
	return !node.Ready && (node.Mark == MarkParked || adopted)
}

// parkInDoubt is for a machine that may be running after all. No increase waits to find out.
func (m *machine) parkInDoubt() bool {
	return m.park != nil && m.park.cause != nil && m.Power != PowerDeallocated
}

// markWhileParked keeps pods off until the Node itself shows that the machine has stopped.
func (m *machine) markWhileParked() Mark {
	if m.watched.Ready || m.park != nil && !m.park.ended() {
		return MarkParking
	}
	return MarkParked
}

// chooseParks picks from the machines that CA has just drained. One that is unhealthy or was cordoned is not worth keeping.
func (s *State) chooseParks(sl *slot, call *Call, now Moment) {
	room := sl.rules.Parked.Count - sl.counts.in[parked] - sl.counts.toPark
	for _, m := range s.machines {
		if d := m.intent; room > 0 && d != nil && d.call == call && d.reason == Drained && sl.rules.Parks && m.worthParking(now) {
			d.parks = true
			room--
		}
	}
}

func (m *machine) worthParking(now Moment) bool {
	return m.slot.canPark && m.live(now) && m.phaseIfKept() == running && m.State != Failed && !m.Spot && !m.suspected && !m.cordonInDoubt
}

// reviewPark has a machine deleted after all if its Node cannot be marked, as nothing would then undo CA's taint.
func (m *machine) reviewPark(now Moment) {
	if d := m.intent; d != nil && d.parks && d.stage == deleteQueued && m.watched.Mark != MarkParking {
		d.parks = now.Watch == WatchCurrent && m.watched.Name != "" && now.since(d.requested.Time) < markPatience
	}
	if m.park.shownBy(m.powerRead) && (m.Power != PowerDeallocated || m.watched.Mark != MarkParking) {
		m.park = nil
	}
}

// sendableDeletes leaves out the machines that are to be parked, and whose Nodes are not marked yet.
func (s *State) sendableDeletes() []*machine {
	return slices.DeleteFunc(s.queuedDeletes(), func(m *machine) bool { return m.intent.parks && !m.watched.Carries(MarkParking) })
}

func (s *State) parkAnswered(batch []*machine, cause *armerr.Error, now Moment) {
	for _, m := range batch {
		m.intent.stage = deleteQueued
	}
	switch {
	case cause == nil:
		s.emitFor(batch, ParkAccepted, nil)
		s.handOverParks(batch, now)
		s.deletes++
		s.deleteRetry, s.lastDelete = backoff.Retry{}, now.Time
	case cause.Class == armerr.Unanswered:
		s.handOverParks(batch, now)
		s.concludePark(batch, cause, now)
	case cause.Class.Transient():
		s.deleteRefused(batch, cause, now)
	default:
		s.emitFor(batch, ParkRefused, cause)
		for _, m := range batch {
			m.intent.parks, m.slot.lastFailure = false, &Failure{Cause: cause, At: now.Time}
		}
	}
}

func (s *State) handOverParks(batch []*machine, now Moment) {
	for _, m := range batch {
		s.answer(m.intent.call, nil, now)
		m.intent, m.park = nil, &powerChange{stage: powerSent}
	}
}

// concludePark leaves a park that has failed to be settled by reading. A machine that still runs goes back to work.
func (s *State) concludePark(batch []*machine, cause *armerr.Error, now Moment) {
	for _, m := range batch {
		if m.park != nil {
			m.park.end(cause, now)
		}
	}
	if cause != nil {
		s.emitFor(batch, ParkUnknown, cause)
		s.resync.soon(firstResync, now)
	}
}
