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
	// evictedSpot is our own clean-up.
	evictedSpot
)

// deleteRequested is CA's call to delete nodes.
//
// Real nodes are deleted all or none, since CA puts them all back to work after an error. A synthetic node that is
// refused does not hold up the others.
type deleteRequested struct {
	slot    string
	victims []Victim
	// force ignores the minimum size.
	force bool
	// couldOwn reports whether a machine that we do not know has a name that fits. It is then taken to be deleted already.
	couldOwn func(armid.VM) bool
	// err is why the call must fail in any case.
	err  error
	call *call
}

func (e deleteRequested) apply(s *State, now Moment) {
	sl, named := s.slots[e.slot], map[string]bool{}
	for _, victim := range e.victims {
		named[victim.ProviderID] = true
		if vm, ok := armid.FromProviderID(victim.ProviderID); ok && victim.Reason == Drained {
			e.call.drained = append(e.call.drained, vm.Key())
		}
	}
	doomed, err := s.vet(e, now)
	if err = errors.Join(e.err, err); err != nil {
		e.call.spared = nil
		s.answer(e.call, err, now)
		return
	}
	sl.placeholders = slices.DeleteFunc(sl.placeholders, func(p placeholder) bool { return named[p.id] })
	for m, reason := range doomed {
		m.deliver()
		m.intent = &intent{reason: reason, keepsMin: reason == Drained && !e.force, requested: now.Stamp, call: e.call}
	}
	if len(doomed) == 0 {
		s.answer(e.call, nil, now)
	}
}

// vet picks the machines to delete. An error refuses the whole call.
func (s *State) vet(e deleteRequested, now Moment) (map[*machine]Reason, error) {
	sl := s.slots[e.slot]
	if !s.manages(sl) {
		return nil, errNotManaged
	}
	doomed, shrinkage := map[*machine]Reason{}, 0
	for _, victim := range e.victims {
		m, err := s.find(sl, victim.ProviderID, e.couldOwn)
		if err != nil {
			return nil, err
		}
		if _, twice := doomed[m]; m == nil || twice || m.phase() <= deleting {
			continue
		}
		switch objection := m.objection(victim.Reason, now); {
		case objection != nil:
			e.call.spared = errors.Join(e.call.spared, objection)
		case victim.Reason == CreateError && !m.neverWorked(): // It has recovered, or its ID has passed to a new machine.
		default:
			doomed[m] = victim.Reason
			shrinkage += oneIf(victim.Reason == Drained && m.phase() > failed)
		}
	}
	if e.call.spared != nil && len(e.call.drained) > 0 {
		return nil, e.call.spared
	}
	if least := s.View(e.slot).Min; !e.force && shrinkage > 0 && sl.counts.solid()-shrinkage < least {
		return nil, errBelowMin(sl.counts.solid(), shrinkage, least)
	}
	return doomed, nil
}

// solid is the part of the target that can be relied on: not failed, and not places that another writer may fill.
func (c counts) solid() int { return c.in[creating] + c.in[running] - c.surplus + c.missing + c.queued }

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

// objection says why the machine must not be deleted for this reason.
func (m *machine) objection(reason Reason, now Moment) *armerr.Error {
	switch {
	case m.Protected:
		return armerr.Refused("Protected", m.node.providerID+" has scale-in protection")
	case (reason == Unregistered || reason == CreateError && !m.neverWorked()) && m.hasNode(now):
		return armerr.Refused("HasNode", m.node.providerID+" has a Node, and would be deleted without being drained")
	}
	return nil
}

// guardsMinimum reports whether a queued delete could take a group below its minimum.
func (s *State) guardsMinimum() bool {
	return slices.ContainsFunc(s.sendableDeletes(), func(m *machine) bool { return m.intent.keepsMin && m.slot.rules.Min > 0 })
}

// deletesReread says that the reads before a delete, which began at this time, are in. The list is what proves that
// each ID still belongs to the machine that CA meant, and that none is protected.
type deletesReread struct{ began Stamp }

func (e deletesReread) apply(s *State, now Moment) {
	batch := s.sendableDeletes()
	slices.SortFunc(batch, func(a, b *machine) int { return cmp.Compare(b.intent.requested.order, a.intent.requested.order) })
	for _, m := range batch { // The newest are spared first.
		sl, least := m.slot, s.View(m.slot.key).Min
		switch size := sl.counts.solid() - s.unlistedLosses(sl, e.began); {
		case m.intent == nil:
			continue
		case m.intent.reason == evictedSpot && m.powerRead.before(e.began):
			s.undoDelete(m, errPowerUnread, now)
		case m.intent.keepsMin && m.phaseIfKept() > failed && size < least && least > 0:
			s.undoDelete(m, errBelowMin(size+1, 1, least), now)
		default:
			continue
		}
		sl.counts = s.count(sl)
	}
}

// unlistedLosses is how many machines a fresh reading shows to have gone that the list still shows,
// such as those that another replica has just deleted.
func (s *State) unlistedLosses(sl *slot, since Stamp) int {
	if s.reading.at.before(since) {
		return 0
	}
	d := sl.mismatchWith(s.reading)
	return max(-d.gap-sl.counts.broken, -d.excess*oneIf(s.reading.Evicts), 0)
}

// PlanDelete names all the machines that may be deleted now, in one request.
func (s *State) PlanDelete(Moment) Action {
	if batch := s.sendableDeletes(); len(batch) > 0 {
		return Action{Kind: Delete, batch: batch}
	}
	return Action{Kind: Idle}
}
