package scaling

import (
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/backoff"
)

// State is what we know of one resource, and what we have asked of it.
type State struct {
	Options
	closed bool
	slots  map[string]*slot

	// reading is Azure's, unchanged. wasOccupied is set for good by one that shows machines.
	reading     Reading
	wasOccupied bool
	// writtenAt is when we last sent a count or saw a new ETag, and etag is the last that a reading had.
	writtenAt Stamp
	etag      string
	// roseAt is when a reading last showed a higher count than the one before.
	roseAt Stamp
	// quietSince is when the readings last showed a sign of a write of a count, by anybody.
	quietSince time.Time
	writers    writers
	// listedAt is when the last list that we believed started, and emptySince when we first doubted an empty one.
	listedAt   Stamp
	emptySince time.Time
	// machines has every machine that is listed or remembered, oldest first; byKey has the newest with each ID.
	machines []*machine
	byKey    map[string]*machine
	// appeared counts all machines that the lists have had, and newest is the latest of their creation times.
	appeared int
	newest   time.Time

	increases []*increase
	// write is our latest write of counts, unless Azure refused it.
	write *countWrite
	// The turns count our operations that have not ended; deletes, those of them that delete or park.
	startsTurn, othersTurn turn
	deletes                int
	lastDelete             time.Time
	// Each kind of write backs off by itself, so that none holds up another.
	increaseRetry, deleteRetry, startRetry backoff.Retry
	resync                                 resync

	lastEvent time.Time
	effects   Effects
}

// Options are what never changes about a resource.
type Options struct {
	// Overlaps means that Azure takes a write while an earlier operation is running.
	Overlaps bool
	// CanPark means that machines can be deallocated and started by name.
	CanPark bool
	// KeepVacancies never writes a count below Azure's, so an increase refills every vacant place.
	KeepVacancies bool
	// RunID keeps the IDs of placeholders apart from those of an earlier run.
	RunID string
}

// slot is one count of a resource.
type slot struct {
	key     string
	rules   Rules
	canPark bool
	// counts follow from the rest. They are counted again after every event.
	counts counts

	scaleUp      *scaleUp
	adopted      adoption
	placeholders []placeholder
	// placeholdersMade numbers them.
	placeholdersMade int
	lastFailure      *Failure
	// increaseFailedAt leaves out the failures of other writes.
	increaseFailedAt time.Time
	// spare means that what is on its way was bought for a move.
	spare bool
	// hold is why the slot is left at its size, if so.
	hold string
}

// Rules make a slot a node group. With the zero value, its machines are counted but belong to no group.
type Rules struct {
	Name     string
	Min, Max int
	// Ceiling is the most machines that Azure documents for the resource. Azure is asked all the same, as it makes exceptions.
	Ceiling int
	// Hold is as in a Reading, for a resource whose own readings do not tell.
	Hold string
	// ReportFailed shows failed creations to CA, which deletes them. Without it they pass for running.
	ReportFailed bool
	// Parks has drained machines deallocated rather than deleted, as far as the limit Parked has room.
	Parks bool
	// Evicted bounds the spot VMs that Azure has left deallocated.
	Evicted, Parked Limit
}

// Failure is the last thing that went wrong with a group's writes.
type Failure struct {
	Cause *armerr.Error
	At    time.Time
}

// NewState knows nothing until it is told.
func NewState(options Options) *State {
	return &State{Options: options, slots: map[string]*slot{}, byKey: map[string]*machine{}}
}

// An Event is something that CA, Azure or the writer has done.
type Event interface {
	apply(s *State, now Moment)
}

// Apply takes in an event, and returns what the caller must pass on.
func (s *State) Apply(event Event, now Moment) Effects {
	if _, decrease := event.(TargetDecreased); decrease {
		now.Time = s.lastEvent // Nothing expires along with it, so it moves the target by what was asked and no more.
	}
	s.lastEvent = now.Time
	event.apply(s, now)
	s.settle(now)
	effects := s.effects
	s.effects = Effects{}
	return effects
}

// Tick lets time pass.
type Tick struct{}

func (Tick) apply(*State, Moment) {}

// RulesSet makes a slot a node group, changes its bounds, or releases it.
type RulesSet struct {
	Slot  string
	Rules Rules
}

func (e RulesSet) apply(s *State, _ Moment) { s.slot(e.Slot).rules = e.Rules }

// ResourceClosed says that the resource is gone or no longer ours. Nothing more is written to it.
type ResourceClosed struct{}

func (ResourceClosed) apply(s *State, _ Moment) {
	s.closed = true
	for _, m := range s.byKey {
		s.effects.Forgotten = append(s.effects.Forgotten, m.names())
	}
}

// settle ends whatever has run its course, and counts again.
func (s *State) settle(now Moment) {
	s.reviewHolds()
	s.reviewStarts(now)
	s.reviewIncreases(now)
	for _, m := range s.machines {
		m.reviewPark(now)
		s.reviewIntent(m, now)
	}
	for _, m := range s.machines {
		m.diagnose(now)
		m.reviewSpare(now)
		m.trackOff(now)
		s.reviewBoot(m, now)
		s.notePhase(m, now)
	}
	for _, sl := range s.slots {
		before := sl.counts.target
		s.recount(sl, now)
		if sl.counts.target != before && s.manages(sl) && s.Loaded() {
			s.emit(sl, Transition{Kind: TargetChanged, Machines: sl.counts.target - before, Count: sl.counts.target})
		}
	}
	s.reviewMarks(now)
	if s.resync.next.IsZero() && s.Loaded() && s.unsettled() {
		s.resync.reads = 0
		s.planResync(now)
	}
}

// recount also settles what depends on the counts.
func (s *State) recount(sl *slot, now Moment) {
	sl.counts = s.count(sl)
	evictedGo, parkedGo := s.collect(sl, evicted, sl.rules.Evicted, now), s.collect(sl, parked, sl.rules.Parked, now)
	if evictedGo || parkedGo {
		sl.counts = s.count(sl)
	}
	if s.reviewScaleUps(sl, now) {
		sl.counts = s.count(sl)
	}
	sl.spare = sl.spare && (sl.scaleUp != nil || sl.counts.spareComing > 0)
}

// HasTimers reports whether time alone can change anything. An idle resource costs no more than this.
func (s *State) HasTimers() bool {
	return len(s.increases) > 0 || s.anySlot(func(sl *slot) bool {
		c := sl.counts
		waiting := c.in[deleting] + c.in[parked] + c.in[starting] + c.departed + c.broken + c.spareBooting + sl.adopted.places + len(sl.placeholders)
		return waiting > 0 || sl.scaleUp != nil || sl.rules.Evicted.Applies && c.in[evicted] > 0
	})
}

func (s *State) slot(key string) *slot {
	if s.slots[key] == nil {
		s.slots[key] = &slot{key: key, canPark: s.CanPark}
	}
	return s.slots[key]
}

func (s *State) anySlot(is func(*slot) bool) bool {
	for _, sl := range s.slots {
		if is(sl) {
			return true
		}
	}
	return false
}

// manages reports whether we may write for the slot.
func (s *State) manages(sl *slot) bool { return sl.rules.Name != "" && !s.closed }

// HasOperations reports whether one that we have started is running.
func (s *State) HasOperations() bool { return s.operations() > 0 }

// Loaded reports whether the machines have been listed, without which a slot has no size.
func (s *State) Loaded() bool { return !s.listedAt.isZero() }

// DoubtsList reports whether the last list was empty, and is not believed yet.
func (s *State) DoubtsList() bool { return !s.emptySince.IsZero() }
