package scaling

import (
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
)

// CA counts an unready Node against the cluster's health even when it is in no group, and stops all scaling at its
// limit. It does not count one with its own deletion taint. So the Node of a machine that is off gets that taint, as a mark.

// Node is what the cluster says of a machine's Node. It is zero if there is none, or if the cluster is not watched.
type Node struct {
	Name string
	// Ready is its condition, and Silent means that its kubelet has stopped reporting.
	Ready, Silent bool
	// Usable means that pods can run on it, and that CA would count it as ready.
	Usable bool
	// LacksGPU means that it has the GPU label and no GPU.
	LacksGPU bool
	// Draining means that CA has tainted it, and Pinned that its owner has told CA not to remove it.
	Draining, Pinned bool
	Cordoned         bool
	// Unneeded means that CA is waiting to remove it.
	Unneeded bool

	Mark     Mark
	MarkedAt time.Time
	// Torn means that somebody has removed the mark's taint, as CA does when it starts.
	Torn bool
	// DownSinceMark means that it is not Ready, and that this has not changed since MarkedAt, even while nobody watched.
	DownSinceMark bool
}

// Carries reports whether the Node has this mark, whole, and no other.
func (n Node) Carries(mark Mark) bool { return n.Mark == mark && !n.Torn }

// A Mark says why we have tainted a Node. It is stored there, and so outlasts a restart.
type Mark string

// The marks.
const (
	Unmarked Mark = ""
	// MarkParking keeps pods off a Node whose machine is about to stop. It is set before Azure is asked.
	MarkParking Mark = "parking"
	// The others are for Nodes that are not Ready. They keep no pod off, so a Node that returns can work at once.
	MarkParked  Mark = "parked"
	MarkEvicted Mark = "evicted"
	MarkStopped Mark = "stopped"
	MarkDeleted Mark = "deleted"
)

// Soft reports whether the mark is one that keeps no pod off.
func (m Mark) Soft() bool { return m != Unmarked && m != MarkParking }

// Watch says how far Nodes can be believed.
type Watch uint8

// The states of the watch. While the API server is away, Nodes are as last seen.
const (
	Unwatched Watch = iota
	WatchLoading
	WatchCurrent
	WatchAway
)

// TooManyUnready applies CA's default --ok-total-unready-count and --max-total-unready-percentage.
func TooManyUnready(unready, all int) bool { return unready > UnreadyAllowed(all) }

// UnreadyAllowed is how many of so many Nodes may be unready before CA stops, by default.
func UnreadyAllowed(all int) int { return max(3, all*45/100) }

// NodesWatched brings Nodes that have changed, by the keys of their machines.
type NodesWatched map[string]Node

func (e NodesWatched) apply(s *State, now Moment) {
	for key, node := range e {
		if m := s.byKey[key]; m != nil {
			s.watch(m, node, now)
		}
	}
}

func (s *State) watch(m *machine, node Node, now Moment) {
	before, first := m.watched, m.watched.Name == ""
	m.watched = node
	if first || before.Ready != node.Ready || before.Silent != node.Silent {
		m.nodeChanged = now.Time
	}
	m.noteCordon(first)
	switch {
	case first && m.hasOwnParkingMark() && m.intent == nil && m.park == nil && s.CanPark:
		m.park = &powerChange{stage: powerEnded, endedAt: now.Time, cause: errParkInherited}
	case node.Ready && !before.Ready && m.park.ended():
		m.park = nil // Somebody else has started it.
	}
	if !first && before.Ready != node.Ready && m.contradictsList() {
		StrayNoticed{}.apply(s, now) // Only a list can tell why, and the next may be minutes away.
	}
}

// hasOwnParkingMark rules out one that was for the last VM with the ID: the machine is younger, or this run has made it.
func (m *machine) hasOwnParkingMark() bool {
	node := m.watched
	younger := !node.MarkedAt.IsZero() && m.Created.Sub(node.MarkedAt) > clockSkew
	return node.Carries(MarkParking) && !younger && m.scaleUp == nil
}

// noteCordon allows for a drain, which hides whose the cordon is.
func (m *machine) noteCordon(firstSight bool) {
	switch node := m.watched; {
	case node.Mark == MarkParking:
	case !node.Draining:
		m.suspected, m.cordonInDoubt = node.Cordoned, false
	case firstSight:
		m.cordonInDoubt = node.Cordoned
	}
}

// contradictsList reports whether the Node is Ready while the machine is listed as off, or the reverse.
func (m *machine) contradictsList() bool {
	return m.phase() > deleting && m.watched.Ready == m.stopped()
}

// live reports whether the machine's Node shows it at work, whatever a list may say.
func (m *machine) live(now Moment) bool { return m.watched.Ready && now.Watch == WatchCurrent }

// dormant reports whether Azure and the cluster agree that the machine is off.
func (m *machine) dormant() bool { return m.stopped() && m.watched.Name != "" && !m.watched.Ready }

// MarkFor returns the mark that a machine's Node should carry. It reports false for a machine that is in no group.
// A Node that the State has not heard of in this form keeps what it has, and is reviewed when it does hear.
func (s *State) MarkFor(key string, node Node, now Moment) (Mark, bool) {
	switch m := s.byKey[key]; {
	case m == nil || !s.manages(m.slot):
		return Unmarked, false
	case m.watched != node:
		return node.Mark, true
	default:
		return m.markWanted(now), true
	}
}

func (m *machine) markWanted(now Moment) Mark {
	node, leaving := m.watched, m.phase() <= deleting
	switch {
	case m.awaitsPark(), leaving && node.Mark == MarkParking:
		return MarkParking
	case !leaving && m.isParked():
		return m.markWhileParked()
	case node.Usable, node.Draining && (leaving || m.visible()): // After a restart, CA clears no hidden Node's taint.
		return Unmarked
	}
	if why := m.whyUnready(now); why != Unmarked && !node.Ready {
		return why
	}
	// Until the Node is usable, CA must take it for one that is on its way. Once overdue, it stays marked
	// only if unready Nodes would otherwise halt CA.
	if c := m.slot.counts; node.Mark.Soft() && (!m.overdue || TooManyUnready(c.unusable, c.in[running])) {
		return node.Mark
	}
	return Unmarked
}

// awaitsPark is false once the machine is unlisted and its Node is not the drained one: a new VM may have the ID.
func (m *machine) awaitsPark() bool {
	return m.intent != nil && m.intent.parks && (m.listed() || m.watched.Draining)
}

// whyUnready names a cause that CA cannot see, or cannot act on.
func (m *machine) whyUnready(now Moment) Mark {
	switch phase := m.phaseIfKept(); {
	case !m.listed() || m.State == Deleting:
		return MarkDeleted
	case phase == evicted:
		return MarkEvicted
	case m.start.pending():
		return MarkParked
	case !m.stopped() || m.start != nil:
	case phase == stopped, phase == protected, phase == running && m.slot.halted(now):
		return MarkStopped
	}
	return Unmarked
}

// halted reports whether stopped machines must be hidden for CA to go on. Short of that, CA replaces them by itself.
func (sl *slot) halted(now Moment) bool {
	c := sl.counts
	return now.Unhealthy || c.in[stopped] > 0 || TooManyUnready(c.dormant, c.in[running])
}

// reviewBoot gives up waiting for a Node to return. It is then an unready Node like any other.
// But one that we have started and whose kubelet stays down is deleted, so that CA fails over at once.
func (s *State) reviewBoot(m *machine, now Moment) {
	switch booting := m.start.pending() || m.watched.Mark.Soft() && !m.stopped() && m.listed(); {
	case !booting:
		m.bootingSince, m.overdue = time.Time{}, false
	case m.bootingSince.IsZero():
		m.bootingSince = now.Time
	case now.since(m.bootingSince) <= bootPatience || m.leaving():
	case s.staysDown(m, now):
		s.addPlaceholders(m.slot, 1, errNeverReturned, now)
		s.noteFailure(m.slot, Transition{Cause: errNeverReturned, Machines: 1, Names: []string{m.nodeName()}}, now)
		m.start, m.overdue, m.intent = nil, false, &intent{reason: neverReturned, requested: now.Stamp}
	default:
		m.overdue = true
	}
}

var errNeverReturned = armerr.New(armerr.Other, "NodeNeverReturned",
	"a parked machine was started, and its Node is not Ready after "+bootPatience.String()+"; the VM is deleted")

func (s *State) staysDown(m *machine, now Moment) bool {
	mayDelete := s.manages(m.slot) && m.slot.hold == "" && now.Time.After(m.retryAt)
	return mayDelete && m.start.pending() && !m.stopped() && m.neverReturned(now)
}

func (m *machine) neverReturned(now Moment) bool {
	return now.Watch == WatchCurrent && m.watched.Mark == MarkParked && m.watched.DownSinceMark && !m.claimed()
}

func (s *State) reviewMarks(now Moment) {
	if now.Watch != WatchCurrent {
		return
	}
	for _, m := range s.machines {
		if node := m.watched; node.Name != "" && s.manages(m.slot) && !node.Carries(m.markWanted(now)) && s.byKey[m.key] == m {
			s.effects.Mismarked = append(s.effects.Mismarked, node.Name)
		}
	}
}
