package fleet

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
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

const (
	// patience is how long a write waits for Azure to accept it before it counts as queued. CA's calls time out
	// after 5 s by default, and CA takes a timeout for a failure even if the write goes through.
	patience = 3 * time.Second
	// verdictPatience is how long an atomic increase waits for its operation, in CA's main loop.
	verdictPatience = 30 * time.Second
)

// Slot is how a node group reaches its part of a Resource.
type Slot struct {
	resource *Resource
	key      string
	rules    scaling.Rules
	// group is nil while the slot is no node group.
	group atomic.Pointer[managedGroup]
}

type managedGroup struct {
	cloudprovider.NodeGroup
	Policy
}

// Policy decides what a group may ask Azure for, and hears how it went. It is called without the resource's lock.
type Policy interface {
	// Admit says how many of the machines are worth asking for. Of those, parked exist already, and so need no more quota.
	Admit(ctx context.Context, machines, parked int) scaling.Admission
	Observe(t scaling.Transition)
}

// Manage makes the slot a node group, or changes its rules.
func (s *Slot) Manage(group cloudprovider.NodeGroup, policy Policy, rules scaling.Rules) {
	s.setRules(&managedGroup{group, policy}, rules)
}

// Release ends the slot's node group.
func (s *Slot) Release() { s.setRules(nil, scaling.Rules{}) }

func (s *Slot) setRules(group *managedGroup, rules scaling.Rules) {
	s.resource.update(func(tx *transaction) {
		s.group.Store(group)
		if s.rules != rules {
			s.rules = rules
			tx.apply(scaling.RulesSet{Slot: s.key, Rules: rules})
		}
	})
}

// Key tells the slot from the others of its resource.
func (s *Slot) Key() string { return s.key }

// View is the group's size and bounds.
func (s *Slot) View() scaling.View { return read(s, (*scaling.State).View) }

// Instances lists the machines that CA may see, and the placeholders.
func (s *Slot) Instances() []cloudprovider.Instance { return read(s, (*scaling.State).Instances) }

// Census counts the group's machines by state.
func (s *Slot) Census() scaling.Census { return read(s, (*scaling.State).Census) }

// Startable counts the parked machines that an increase would start.
func (s *Slot) Startable() int { return read(s, (*scaling.State).Startable) }

func read[T any](s *Slot, view func(*scaling.State, string) T) T {
	s.resource.mu.Lock()
	defer s.resource.mu.Unlock()
	return view(s.resource.state, s.key)
}

// Increase asks for delta more machines, and returns when Azure has accepted that or it is queued.
// Machines that there is no room for become placeholders.
func (s *Slot) Increase(ctx context.Context, delta int) error {
	return s.increase(ctx, scaling.IncreaseRequested{Slot: s.key, Delta: delta}, answerBy(ctx, patience))
}

// IncreaseAtomically asks for all of delta or nothing, and also waits a while for the operation's end.
func (s *Slot) IncreaseAtomically(ctx context.Context, delta int) error {
	return s.increase(ctx, scaling.IncreaseRequested{Slot: s.key, Delta: delta, Atomic: true}, answerBy(ctx, verdictPatience))
}

// BuySpare asks for machines that CA is not to count on.
func (s *Slot) BuySpare(ctx context.Context, delta int) error {
	return s.increase(ctx, scaling.IncreaseRequested{Slot: s.key, Delta: delta, Spare: true}, answerBy(ctx, patience))
}

func (s *Slot) increase(ctx context.Context, request scaling.IncreaseRequested, by time.Time) (err error) {
	r := s.resource
	var group *managedGroup
	var covered int
	r.update(func(tx *transaction) {
		group, covered, err = s.group.Load(), tx.Startable(s.key), tx.CheckIncrease(request, tx.now)
		if !request.Spare && !request.Atomic {
			covered += tx.View(s.key).Spare
		}
	})
	if err != nil {
		return err
	}
	admitting, cancel := context.WithDeadline(ctx, by)
	defer cancel()
	request.Admission, request.Call = group.Admit(admitting, request.Delta, min(covered, request.Delta)), &scaling.Call{Done: make(chan struct{})}
	if err := ctx.Err(); err != nil {
		request.Admission.Release()
		return err
	}
	r.apply(request)
	return r.await(ctx, request.Call, by)
}

// Decrease gives up on as many of the machines that do not exist as it can, up to count. It writes nothing.
func (s *Slot) Decrease(count int) {
	s.resource.apply(scaling.TargetDecreased{Slot: s.key, Count: count})
}

// Delete removes machines by name, and returns when Azure has accepted that or it is queued.
// With force it ignores the minimum size.
func (s *Slot) Delete(ctx context.Context, victims []scaling.Victim, force bool) error {
	r, by := s.resource, answerBy(ctx, patience)
	request := scaling.DeleteRequested{
		Slot: s.key, Victims: victims, Force: force, Call: &scaling.Call{Done: make(chan struct{})},
		CouldOwn: func(vm armid.VM) bool { return r.fleet.index.find(vm.Key()) == nil && r.backend.CouldOwn(vm) },
		Err:      errors.Join(r.readUnknown(ctx, victims, by), ctx.Err()),
	}
	r.apply(request)
	return errors.Join(r.await(ctx, request.Call, by), request.Call.Spared)
}

// readUnknown lists the machines again if a victim is one that we have never seen.
func (r *Resource) readUnknown(ctx context.Context, victims []scaling.Victim, by time.Time) error {
	if !slices.ContainsFunc(victims, func(v scaling.Victim) bool {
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
func (r *Resource) await(ctx context.Context, c *scaling.Call, by time.Time) (err error) {
	timer := time.NewTimer(time.Until(by))
	defer timer.Stop()
	select {
	case <-c.Done:
	case <-timer.C:
	case <-ctx.Done():
	case <-r.fleet.Done():
		err = r.fleet.Err()
	}
	r.update(func(tx *transaction) {
		tx.apply(scaling.CallReturned{Call: c, Err: cmp.Or(ctx.Err(), err)})
		err = c.Err
	})
	return err
}
