package scaling

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
)

// Victim is a node that CA wants deleted.
type Victim struct {
	ProviderID string
	Reason     Reason
}

// Reason is why a machine is to be deleted. It decides which guards apply.
type Reason uint8

// The reasons for a delete.
const (
	// Drained is a real Node that CA has emptied.
	Drained Reason = iota
	// Unregistered is an instance that CA believes to have no Node.
	Unregistered
	// CreateError is an instance that we reported as a failed creation.
	CreateError
	// collected is our own clean-up of machines that are deallocated.
	collected
	// neverReturned is our own clean-up of a parked machine that was started, and whose Node stays down.
	neverReturned
)

var reasonTexts = [...]string{
	Drained:       "Cluster Autoscaler has drained the node",
	Unregistered:  "no Node has joined in time",
	CreateError:   "the machine could not be created",
	collected:     "the machine was off for longer, or with more others, than is allowed",
	neverReturned: "the machine was started, and its Node has not come back",
}

func (r Reason) String() string { return reasonTexts[r] }

// DeleteRequested is CA's call to delete nodes.
//
// Real nodes are deleted all or none, since CA puts them all back to work after an error. A synthetic node that is
// refused does not hold up the others.
type DeleteRequested struct {
	Slot    string
	Victims []Victim
	// Force ignores the minimum size.
	Force bool
	// CouldOwn reports whether a machine that we do not know has a name that fits. It is then taken to be deleted already.
	CouldOwn func(armid.VM) bool
	// Err is why the call must fail in any case.
	Err  error
	Call *Call
}

func (e DeleteRequested) apply(s *State, now Moment) {
	sl, named := s.slots[e.Slot], map[string]bool{}
	for _, victim := range e.Victims {
		named[victim.ProviderID] = true
		if vm, ok := armid.FromProviderID(victim.ProviderID); ok && victim.Reason == Drained {
			e.Call.drained = append(e.Call.drained, vm.Key())
		}
	}
	doomed, err := s.vet(e, now)
	if err = errors.Join(e.Err, err); err != nil {
		e.Call.Spared = nil
		s.answer(e.Call, err, now)
		return
	}
	sl.placeholders = slices.DeleteFunc(sl.placeholders, func(p placeholder) bool { return named[p.id] })
	for m, reason := range doomed {
		m.deliver()
		m.intent = &intent{reason: reason, keepsMin: reason == Drained && !e.Force, requested: now.Stamp, call: e.Call}
	}
	s.chooseParks(sl, e.Call, now)
	if len(doomed) == 0 {
		s.answer(e.Call, nil, now)
	}
}

// vet picks the machines to delete. An error refuses the whole call.
func (s *State) vet(e DeleteRequested, now Moment) (map[*machine]Reason, error) {
	sl := s.slots[e.Slot]
	if !s.manages(sl) {
		return nil, errNotManaged
	}
	doomed, shrinkage := map[*machine]Reason{}, 0
	for _, victim := range e.Victims {
		m, err := s.find(sl, victim.ProviderID, e.CouldOwn)
		if err != nil {
			return nil, err
		}
		if _, twice := doomed[m]; m == nil || twice || m.phase() <= deleting || m.phase() == parked {
			continue
		}
		switch objection := m.objection(victim.Reason, now); {
		case objection != nil:
			e.Call.Spared = errors.Join(e.Call.Spared, objection)
		case victim.Reason == CreateError && !m.neverWorked(): // It has recovered, or its ID has passed to a new machine.
		default:
			doomed[m] = victim.Reason
			shrinkage += oneIf(victim.Reason == Drained && m.phase() > failed)
		}
	}
	if e.Call.Spared != nil && len(e.Call.drained) > 0 {
		return nil, e.Call.Spared
	}
	if e.Force {
		return doomed, nil
	}
	return doomed, sl.checkMin(shrinkage)
}

func (sl *slot) checkMin(shrinkage int) error {
	if least := sl.least(); shrinkage > 0 && sl.counts.reliable()-shrinkage < least {
		return errBelowMin(sl.counts.reliable(), shrinkage, least)
	}
	return nil
}

func errBelowMin(size, shrinkage, least int) *armerr.Error {
	return armerr.Refused("BelowMinimum", fmt.Sprintf("size %d less %d is below the minimum of %d", size, shrinkage, least))
}

// find returns the slot's machine with this ID. It returns nil for a placeholder, or a machine that has gone.
func (s *State) find(sl *slot, providerID string, couldOwn func(armid.VM) bool) (*machine, error) {
	if group, ok := PlaceholderGroup(providerID); ok && group == sl.rules.Name {
		return nil, nil
	}
	if vm, ok := armid.FromProviderID(providerID); ok {
		if m := s.byKey[vm.Key()]; m != nil && m.slot == sl || m == nil && couldOwn(vm) {
			return m, nil
		}
	}
	return nil, armerr.Refused("NotInGroup", fmt.Sprintf("%q is not in this group", providerID))
}

// ProviderIDFix is for a Node whose provider ID is not its VM's. The field cannot be changed once it is set.
const ProviderIDFix = "run Azure's cloud controller manager in place of any other, or start the kubelet with --provider-id; " +
	"then replace the Nodes that have another ID"

// objection says why the machine must not be deleted for this reason.
func (m *machine) objection(reason Reason, now Moment) *armerr.Error {
	switch {
	case m.Protected:
		return armerr.Refused("Protected", m.providerID()+" has scale-in protection")
	case reason != Unregistered && (reason != CreateError || m.neverWorked()) || !m.hasNode(now):
		return nil
	case m.node.ByName:
		return armerr.Refused("HasNode", "Node "+m.HostName+" would be deleted without being drained, since its spec.providerID is not "+
			m.providerID()+"; "+ProviderIDFix)
	}
	return armerr.Refused("HasNode", m.providerID()+" has a Node, and would be deleted without being drained")
}

// NeedsProtection reports whether a listed machine's protection is worth a read of its own: it may be deleted or started
// next, or it is hidden from CA for what was read a while ago.
func (s *State) NeedsProtection(listed Machine, now Moment) bool {
	m := s.byKey[listed.ID.Key()]
	if m == nil || !listed.ProtectionUnread || listed.State == Deleting {
		return false
	}
	return m.intent != nil && m.intent.stage != deleteSent || m.start.unsent() || m.Protected && now.since(m.protectionRead) > protectionLife
}

// QueuedForDelete reports whether the next delete or park may name the VM.
func (s *State) QueuedForDelete(vm armid.VM) bool {
	m := s.byKey[vm.Key()]
	return m != nil && m.intent != nil && (m.intent.stage == deleteQueued || m.intent.stage == deleteVerifying)
}

var errListPredatesWrite = obstacle("ListLags", "the list is from before the end of a write, which may have given a machine's ID to a new one")

// listPredatesWrite reports whether the list that follows this reading cannot vouch for the IDs of the queued deletes.
func (s *State) listPredatesWrite(r Reading, batch []*machine) bool {
	return !r.Busy && slices.ContainsFunc(batch, func(m *machine) bool {
		d := m.intent
		// A scale set's eviction passes for another writer's change, so there only a repeated try waits for this.
		overtaken := d.requested.Time.Before(s.writers.othersAt) && (!s.Overlaps || !d.triedAt.isZero())
		patient := !r.Evicts || s.listedAt.since(d.requested.Time) < evictingListPatience
		return overtaken && patient && s.listsLostMachines(r, d) || m.slot.counts.in[creating] > 0 && d.requested.before(s.writtenAt)
	})
}

// listsLostMachines reports whether the reading has lost machines that are listed or on their way. After a preempted
// delete, those whose place in our count its machine may have taken do not count: they may never come.
func (s *State) listsLostMachines(r Reading, d *intent) bool {
	return s.anySlot(func(sl *slot) bool {
		lost := sl.compare(r).lost
		if up := sl.scaleUp; up != nil && s.Overlaps && !d.preemptedAt.IsZero() {
			lost -= min(up.displaced, sl.counts.missing)
		}
		return lost > 0
	})
}

// DeletesReread brings the reading before a delete, and says that a later list is in. The list is what proves that
// each ID still belongs to the machine that CA meant, and that none is protected.
type DeletesReread struct{ Reading }

func (e DeletesReread) apply(s *State, now Moment) {
	batch := s.queuedDeletes()
	if s.listPredatesWrite(e.Reading, batch) {
		s.deleteRefused(batch, errListPredatesWrite, now)
		return
	}
	slices.SortFunc(batch, func(a, b *machine) int { return cmp.Compare(b.intent.requested.Order, a.intent.requested.Order) })
	var putOff []*machine
	for _, m := range batch { // The newest are spared first.
		if m.intent == nil || m.ProtectionUnread && m.ProtectionErr == nil { // The next try reads that.
			continue
		}
		if m.ProtectionErr != nil && m.ProtectionErr.Class.Transient() {
			putOff = append(putOff, m)
			continue
		}
		if cause := s.whyNotDeleteAfter(e.Reading, m, now); cause != nil {
			s.giveUpDelete(m, cause, now)
			m.slot.counts = s.count(m.slot)
		} else {
			m.intent.triedAt = now.Stamp
		}
	}
	if putOff = slices.DeleteFunc(putOff, func(m *machine) bool { return m.intent == nil }); len(putOff) > 0 {
		s.deleteRefused(putOff, putOff[0].ProtectionErr, now)
	}
}

func (s *State) whyNotDeleteAfter(r Reading, m *machine, now Moment) *armerr.Error {
	// The reading can show losses that the list does not, such as another replica's deletes.
	d, sl, lost := m.intent, m.slot, 0
	if !s.write.hiddenFrom(r) {
		v := sl.compare(r)
		statusTells := !v.hasCapacity && !m.powerRead.before(r.At) // Otherwise it may only lack machines that are off.
		lost = max(v.lost, -v.excess*oneIf(statusTells))
	}
	switch size, least := sl.counts.reliable()-lost, sl.least(); {
	case d.reason == collected && m.powerRead.before(r.At):
		return errPowerUnread
	case m.ProtectionErr != nil:
		return reprieve("ProtectionUnread", "its scale-in protection cannot be read: "+m.ProtectionErr.Error())
	case s.mayHaveReusedID(d, r, now):
		return errIDInDoubt
	case d.keepsMin && m.phaseIfKept() > failed && size < least && least > 0:
		return errBelowMin(size+1, 1, least)
	}
	return nil
}

// mayHaveReusedID reports whether a retried delete could hit a new VM that has taken over the ID.
func (s *State) mayHaveReusedID(d *intent, r Reading, now Moment) bool {
	rose := d.requested.before(s.roseAt)
	if d.tries == 0 { // A refused try has freed no ID, but the machine may have gone in another way.
		return !d.triedAt.isZero() && rose && s.anySlot(func(sl *slot) bool { return sl.compare(r).gap > 0 })
	}
	return (rose || d.triedAt.before(s.writtenAt)) && now.since(d.preemptedAt) > writeBackoff.Max
}
