package azuresim

import (
	"slices"
	"strings"
	"time"
)

// Machine is the true state of one VM.
type Machine struct {
	// ProviderID is spelled as the cloud controller manager spells it, with the resource group in lower case.
	ProviderID    string
	ResourceID    string
	Name          string
	HostName      string // a Node's name is this in lower case
	InstanceID    string
	VMID          string
	Group         string // the name of its scale set or pool
	ResourceGroup string
	Size          string
	Zone          string
	Spot          bool

	ProvisioningState string
	PowerState        string
	FailureCode       string
	Protection        Protection
	Created           time.Time
	// EverRan says that its creation succeeded, so that it could join a cluster.
	EverRan bool
	// InCapacity says that its group's count includes it.
	InCapacity bool
	// Overprovisioned machines go when their operation ends.
	Overprovisioned bool
}

// Working says whether a kubelet would be running on the machine.
func (m Machine) Working() bool {
	return m.EverRan && m.PowerState == PowerRunning && m.ProvisioningState != Deleting
}

// Cause says why a machine was destroyed.
type Cause string

// The causes of a Destruction.
const (
	NamedByClient Cause = "named in a delete request by the API client"
	CountLowered  Cause = "chosen by Azure because the API client lowered a count"
	OutsideActor  Cause = "removed by an outside actor"
	Evicted       Cause = "evicted"
	// NeverCompleted is for a machine that was listed but never ran: it was overprovisioned, or its creation was preempted.
	NeverCompleted Cause = "withdrawn by Azure before it ran"
)

// Destruction records the end of a machine, with its state just before it was condemned.
type Destruction struct {
	Machine
	Cause     Cause
	Requested time.Time
}

// Machines returns the machines of a group, oldest first, including those being created or deleted.
func (s *Sim) Machines(name string) []Machine {
	defer s.lock().Unlock()
	return appendMachines(nil, s.group(name))
}

// AllMachines returns the machines of every group.
func (s *Sim) AllMachines() []Machine {
	defer s.lock().Unlock()
	all := make([]Machine, 0, len(s.machines))
	for _, g := range s.groups {
		all = appendMachines(all, g)
	}
	return all
}

// Machine returns one machine, if it exists.
func (s *Sim) Machine(name string) (Machine, bool) {
	defer s.lock().Unlock()
	if m := s.machine(name); m != nil {
		return m.describe(), true
	}
	return Machine{}, false
}

// Capacity returns a scale set's capacity, or the sum of a pool's counts.
func (s *Sim) Capacity(name string) int {
	defer s.lock().Unlock()
	return s.group(name).state.latest().capacity()
}

// Count returns a VMs pool's count for one size, which is 0 if the pool lacks that size.
func (s *Sim) Count(pool, size string) int {
	defer s.lock().Unlock()
	profiles := s.group(pool).state.latest().profiles
	if i := profileIndex(profiles, size); i >= 0 {
		return profiles[i].Count
	}
	return 0
}

// Busy says whether an operation is at work on any of the named groups, or anywhere if none is named.
func (s *Sim) Busy(names ...string) bool {
	defer s.lock().Unlock()
	if len(names) == 0 {
		return s.running > 0
	}
	return slices.ContainsFunc(names, func(name string) bool { return len(s.group(name).operations) > 0 })
}

// Destroyed returns the machines destroyed for any of the given causes, or for any cause if none is given. The record
// only grows. A machine that Azure chooses enters it at once; one deleted by name when it is gone, as that can fail.
func (s *Sim) Destroyed(causes ...Cause) []Destruction {
	defer s.lock().Unlock()
	var found []Destruction
	for _, d := range s.destroyed {
		if len(causes) == 0 || slices.Contains(causes, d.Cause) {
			found = append(found, d)
		}
	}
	return found
}

func appendMachines(list []Machine, g *group) []Machine {
	for _, m := range g.machines {
		if m.exists() {
			list = append(list, m.describe())
		}
	}
	return list
}

func (m *machine) describe() Machine {
	st, resourceGroup := m.state.latest(), m.group.spec.ResourceGroup
	const prefix = "/subscriptions/" + SubscriptionID + "/resourceGroups/"
	described := Machine{
		ProviderID: "azure://" + prefix + strings.ToLower(resourceGroup) + m.id[len(prefix)+len(resourceGroup):],
		ResourceID: m.id, Name: m.name, HostName: m.hostName, InstanceID: m.instanceID, VMID: m.vmID,
		Group: m.group.spec.Name, ResourceGroup: resourceGroup, Size: m.size, Zone: m.zone, Spot: m.spot,
		ProvisioningState: st.provisioning, PowerState: st.power, Protection: st.protection,
		Created: m.created, EverRan: m.everRan, InCapacity: m.counted, Overprovisioned: m.surplus,
	}
	if st.failure != nil {
		described.FailureCode = st.failure.Code
	}
	return described
}
