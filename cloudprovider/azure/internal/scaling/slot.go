package scaling

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
)

// Slot is how a node group reaches its part of a Resource.
type Slot struct {
	resource *Resource
	key      string
	// group is nil while the slot is no node group.
	group atomic.Pointer[managedGroup]
}

type managedGroup struct {
	cloudprovider.NodeGroup
	Policy
}

// Policy decides what a group may ask Azure for, and hears how it went. It is called without the resource's lock.
type Policy interface {
	// Admit says how many of the machines are worth asking for.
	Admit(ctx context.Context, machines int) Admission
	Observe(t Transition)
}

// Manage makes the slot a node group, or changes its rules.
func (s *Slot) Manage(group cloudprovider.NodeGroup, policy Policy, rules Rules) {
	s.setRules(&managedGroup{group, policy}, rules)
}

// Release ends the slot's node group.
func (s *Slot) Release() { s.setRules(nil, Rules{}) }

func (s *Slot) setRules(group *managedGroup, rules Rules) {
	s.resource.update(func(tx *transaction) {
		s.group.Store(group)
		if tx.slots[s.key].rules != rules {
			tx.apply(rulesSet{s.key, rules})
		}
	})
}

// View is the group's size and bounds.
func (s *Slot) View() View { return read(s, (*State).View) }

// Instances lists the machines that CA may see, and the placeholders.
func (s *Slot) Instances() []cloudprovider.Instance { return read(s, (*State).Instances) }

// Census counts the group's machines by state.
func (s *Slot) Census() Census { return read(s, (*State).Census) }

func read[T any](s *Slot, view func(*State, string) T) T {
	s.resource.mu.Lock()
	defer s.resource.mu.Unlock()
	return view(s.resource.state, s.key)
}

// Increase asks for delta more machines, and returns when Azure has accepted that or it is queued.
// Machines that there is no room for become placeholders.
func (s *Slot) Increase(ctx context.Context, delta int) error {
	return s.increase(ctx, increaseRequested{slot: s.key, delta: delta}, answerBy(ctx, patience))
}

// IncreaseAtomically asks for all of delta or nothing, and also waits a while for the operation's end.
func (s *Slot) IncreaseAtomically(ctx context.Context, delta int) error {
	return s.increase(ctx, increaseRequested{slot: s.key, delta: delta, atomic: true}, answerBy(ctx, verdictPatience))
}

func (s *Slot) increase(ctx context.Context, request increaseRequested, by time.Time) (err error) {
	r := s.resource
	var group *managedGroup
	r.update(func(tx *transaction) { group, err = s.group.Load(), tx.CheckIncrease(s.key, request.delta, tx.now) })
	if err != nil {
		return err
	}
	admitting, cancel := context.WithDeadline(ctx, by)
	defer cancel()
	request.admission, request.call = group.Admit(admitting, request.delta), &call{done: make(chan struct{})}
	if err := ctx.Err(); err != nil {
		request.admission.Release()
		return err
	}
	r.apply(request)
	return r.await(ctx, request.call, by)
}

// Decrease gives up on as many of the machines that do not exist as it can, up to count. It writes nothing.
func (s *Slot) Decrease(count int) { s.resource.apply(targetDecreased{s.key, count}) }

// Delete removes machines by name, and returns when Azure has accepted that or it is queued.
// With force it ignores the minimum size.
func (s *Slot) Delete(ctx context.Context, victims []Victim, force bool) error {
	r, by := s.resource, answerBy(ctx, patience)
	request := deleteRequested{
		slot: s.key, victims: victims, force: force, call: &call{done: make(chan struct{})},
		couldOwn: func(vm armid.VM) bool { return r.fleet.index.find(vm.Key()) == nil && r.backend.CouldOwn(vm) },
		err:      errors.Join(r.readUnknown(ctx, victims, by), ctx.Err()),
	}
	r.apply(request)
	return errors.Join(r.await(ctx, request.call, by), request.call.spared)
}

// readUnknown lists the machines again if a victim is one that we have never seen.
func (r *Resource) readUnknown(ctx context.Context, victims []Victim, by time.Time) error {
	if !slices.ContainsFunc(victims, func(v Victim) bool {
		vm, ok := armid.FromProviderID(v.ProviderID)
		return ok && r.fleet.index.find(vm.Key()) == nil
	}) {
		return nil
	}
	ctx, cancel := context.WithDeadline(ctx, by)
	defer cancel()
	if err := r.ReadMachines(ctx); err != nil {
		return fmt.Errorf("a node is not among the machines last listed, and listing them again failed: %w", armerr.Of(err))
	}
	return nil
}

// answerBy is when a call should return: after the wait, or well before its deadline if that is sooner.
func answerBy(ctx context.Context, wait time.Duration) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)*3/4)
	}
	return time.Now().Add(wait)
}

// await waits for the call's answer. If there is none in time, the write stays queued and counts as accepted.
func (r *Resource) await(ctx context.Context, c *call, by time.Time) (err error) {
	timer := time.NewTimer(time.Until(by))
	defer timer.Stop()
	select {
	case <-c.done:
	case <-timer.C:
	case <-ctx.Done():
	case <-r.fleet.Done():
	}
	r.update(func(tx *transaction) {
		if err = ctx.Err(); c.waiting() {
			err = cmp.Or(err, r.fleet.Err())
		}
		tx.apply(callReturned{c, err})
		err = c.err
	})
	return err
}
