package scaling

import (
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
)

// View is a group's size as CA is told it.
type View struct {
	// Protected machines are hidden from CA, and so come off both bounds. Other hidden ones come off Max,
	// unless they are evicted or can be started.
	Target, Min, Max int
	// Spare machines are on their way for a move, and not in the target.
	Spare int
	// Awaited means that an earlier increase is still open, so that no spare may be bought.
	Awaited bool
	// BusyWithSpares means that a further increase would have to wait for a move's operation.
	BusyWithSpares bool
	// FailedAt is when an increase last failed.
	FailedAt time.Time
	// Hold is why both bounds are the target, if so.
	Hold string
	// BootingUntil is when the youngest machine whose Node is not known to be ready can be expected to be. Coming means that more are on their way.
	BootingUntil time.Time
	Coming       bool
}

// View sizes a slot.
func (s *State) View(key string) View {
	sl := s.slots[key]
	c := &sl.counts
	view := View{
		Target:         c.target,
		Spare:          c.spareComing,
		Awaited:        s.awaited(sl),
		BusyWithSpares: s.busyWithSpares(),
		FailedAt:       sl.increaseFailedAt,
		Hold:           sl.hold,
		Min:            sl.least(),
		Max:            max(sl.rules.Max-c.reserving-c.spareBooting, 0),
		BootingUntil:   c.booting.Add(bootTime),
		Coming:         c.in[creating]+c.in[starting]+sl.requested() > 0,
	}
	if view.Min = min(view.Min, view.Max); view.Hold != "" {
		view.Min, view.Max = c.target, c.target
	}
	return view
}

func (m *machine) reservesPlace() bool {
	if !m.likelyStays() {
		return false
	}
	switch m.phaseIfKept() {
	case protected, stopped, blocked:
		return true
	case parked:
		return m.grounded()
	default:
		return false
	}
}

// likelyStays is also true of a machine whose delete we have given up, or that is protected, until Azure shows it going.
func (m *machine) likelyStays() bool {
	d := m.intent
	return m.listed() && m.State != Deleting && (d == nil || d.givenUp != nil && d.stage != deleteDone || m.Protected)
}

func (sl *slot) least() int { return max(sl.rules.Min-sl.counts.in[protected], 0) }

// Location is what a look-up finds of a machine.
type Location struct {
	Slot string
	// Known means that it is, or lately was, in the resource, and Alive that it exists and is not being deleted.
	// CA must leave alone one that is not Visible.
	Known, Alive, Visible bool
	// NodeWatched means that the cluster has shown its Node, of which LacksGPU is then known.
	NodeWatched, LacksGPU bool
}

// Locate finds a machine by its key.
func (s *State) Locate(key string) Location {
	if m := s.byKey[key]; m != nil {
		return Location{
			Slot: m.Slot, Known: true, Alive: m.phase() > deleting, Visible: m.visible() && m.phase() != starting,
			NodeWatched: m.watched.Name != "", LacksGPU: m.watched.LacksGPU,
		}
	}
	return Location{}
}

// Member is a listed machine, for setting against the cluster's Nodes.
type Member struct {
	Names
	Slot    string
	Created time.Time
	// Running means that CA takes it for a running instance, and expects a Node of it.
	Running bool
	// Creating means that Azure had not finished it when it was last listed. Its Node may be ready all the same.
	Creating bool
	// Leaving means that it is being deleted, and Ordered that it has appeared after an increase of ours.
	Leaving, Ordered bool
	ID               armid.VM
	Node             Node
}

// Members lists the machines of all slots.
func (s *State) Members() (members []Member) {
	for _, m := range s.machines {
		if m.listed() {
			members = append(members, Member{
				Names: m.names(), Slot: m.Slot, Created: m.Created, Running: m.phase() == running, Creating: m.phase() == creating, Node: m.watched,
				Leaving: m.leaving(), Ordered: m.scaleUp != nil, ID: m.ID,
			})
		}
	}
	return members
}

// Instances lists the slot's machines that CA may see, and its placeholders.
func (s *State) Instances(key string) []cloudprovider.Instance {
	sl := s.slots[key]
	instances := make([]cloudprovider.Instance, 0, sl.counts.members+sl.counts.deletingInAzure+len(sl.placeholders))
	for _, m := range s.machines {
		if m.slot == sl && m.visible() {
			instances = append(instances, cloudprovider.Instance{Id: m.providerID(), Status: m.status()})
		}
	}
	for _, p := range sl.placeholders {
		instances = append(instances, cloudprovider.Instance{Id: p.id, Status: failedStatus(p.cause)})
	}
	return instances
}

func (m *machine) status() cloudprovider.InstanceStatus {
	switch m.phase() {
	case deleting:
		return cloudprovider.InstanceStatus{State: cloudprovider.InstanceDeleting}
	case failed:
		return failedStatus(m.cause())
	case creating, starting:
		return cloudprovider.InstanceStatus{State: cloudprovider.InstanceCreating}
	default:
		return cloudprovider.InstanceStatus{State: cloudprovider.InstanceRunning}
	}
}

func failedStatus(cause *armerr.Error) cloudprovider.InstanceStatus {
	info := &cloudprovider.InstanceErrorInfo{
		ErrorClass:   cloudprovider.OtherErrorClass,
		ErrorCode:    cause.Code,
		ErrorMessage: cause.Error(),
	}
	if cause.Class.OutOfResources() {
		info.ErrorClass = cloudprovider.OutOfResourcesErrorClass
	}
	return cloudprovider.InstanceStatus{State: cloudprovider.InstanceCreating, ErrorInfo: info}
}

// Census is a group as an operator sees it. Each machine is in exactly one of the states.
type Census struct {
	Target int

	Running, Creating, Deleting, Evicted, Protected int
	Parked, Starting                                int
	// Stopped machines are off, and not by an eviction or a park.
	Stopped int
	// Failed counts failed creations, with or without a VM.
	Failed int
	// Requested counts machines that are asked for and not listed yet.
	Requested int
	// Broken counts the machines in Running whose provisioning state is Failed.
	Broken int
	// Vacant counts the places in Azure's count that have no machine, and that nobody is waiting for.
	Vacant int

	// Billed counts the machines that have hardware, by size and priority.
	Billed map[Offering]int
	// LastFailure is nil if no write has failed.
	LastFailure *Failure
	// ShownFailure is what Azure itself shows: the newest failure of a machine, else the resource's. At may be zero.
	ShownFailure *Failure
	// MachinesRead is when the list of machines was read.
	MachinesRead time.Time
}

// Offering is what a machine's price depends on, within one group.
type Offering struct {
	Size string
	Spot bool
}

// Census counts the slot's machines by state.
func (s *State) Census(key string) Census {
	sl := s.slots[key]
	c := sl.counts
	census := Census{
		Target: c.target, Running: c.in[running], Creating: c.in[creating], Deleting: c.in[deleting],
		Evicted: c.in[evicted], Protected: c.in[protected], Failed: c.in[failed] + c.in[blocked] + len(sl.placeholders),
		Parked: c.in[parked], Starting: c.in[starting], Stopped: c.in[stopped],
		Requested: sl.requested(), Vacant: max(s.unfilled(sl)-sl.adopted.places, 0),
		Billed: map[Offering]int{}, LastFailure: sl.lastFailure, ShownFailure: s.shownFailure(sl), MachinesRead: s.listedAt.Time,
	}
	for _, m := range s.machines {
		if m.slot != sl || !m.listed() {
			continue
		}
		if m.Power != PowerDeallocated && !m.neverWorked() {
			census.Billed[Offering{m.Size, m.Spot}]++
		}
		census.Broken += oneIf(m.phase() == running && m.State == Failed)
		if m.phase() == running && m.State != Failed && m.stopped() && m.start == nil {
			census.Running, census.Stopped = census.Running-1, census.Stopped+1
		}
	}
	return census
}

func (s *State) shownFailure(sl *slot) (newest *Failure) {
	for _, m := range s.machines {
		if m.slot == sl && m.phase() > deleting && m.State == Failed && (newest == nil || m.FailedAt.After(newest.At)) {
			newest = &Failure{Cause: m.Failure, At: m.FailedAt}
			if m.Failure == nil {
				newest.Cause = armerr.FromCode("", "the last operation on the VM "+m.ID.Name+" failed")
			}
		}
	}
	if cause := s.reading.Failure; newest == nil && cause != nil && !s.write.follows(s.reading) {
		return &Failure{Cause: cause}
	}
	return newest
}
