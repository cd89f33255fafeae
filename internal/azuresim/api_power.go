package azuresim

import (
	"cmp"
	"slices"
	"strings"
)

func (s *Sim) deallocateInstances(r *request) (reply, *apiError) {
	machines, err := s.namedInstances(r)
	if err != nil {
		return reply{}, err
	}
	if r.group.spec.EphemeralOSDisk {
		return reply{}, conflict(OperationNotAllowed, "Operation 'deallocate' is not supported for VMs or VM Scale Set instances using an ephemeral OS disk.")
	}
	op := s.newPowerOperation(r)
	for _, m := range slices.DeleteFunc(machines, (*machine).gone) {
		switch power := m.state.latest().power; {
		case op.outcome != nil:
			s.switchPower(op, m, power, powerGoal{power, op.outcome})
		case power != PowerDeallocated:
			s.record(Parked, m, true)
			s.switchPower(op, m, PowerDeallocating, powerGoal{PowerDeallocated, nil})
		}
	}
	s.run(op, s.opts.DeleteDuration)
	return s.accepted(r, op)
}

// startInstances needs hardware as a creation does, but no quota: a deallocated VM has kept its own.
func (s *Sim) startInstances(r *request) (reply, *apiError) {
	machines, err := s.namedInstances(r)
	if err != nil {
		return reply{}, err
	}
	op := s.newPowerOperation(r) // It may preempt a creation, whose machines then go.
	machines = slices.DeleteFunc(machines, func(m *machine) bool { return m.gone() || m.state.latest().power == PowerRunning })
	for n, m := range machines {
		if f := s.fateOf(op, m.placement, n, nil); f != nil {
			op.outcome = cmp.Or(op.outcome, f.failure)
			s.switchPower(op, m, PowerDeallocated, powerGoal{PowerDeallocated, f.failure})
			continue
		}
		if m.state.latest().power != PowerStarting {
			s.record(Started, m, true)
		}
		s.switchPower(op, m, PowerStarting, powerGoal{PowerRunning, nil})
	}
	s.run(op, s.opts.CreateDuration/2)
	return s.accepted(r, op)
}

// namedInstances takes a request without IDs, or with "*", to mean every machine of the set, as Azure does.
func (s *Sim) namedInstances(r *request) ([]*machine, *apiError) {
	g := r.group
	if g == nil {
		return nil, notFound(setType, r)
	}
	var ids []string
	if len(r.Body) > 0 {
		body, err := decode[struct{ InstanceIDs []string }](r)
		if err != nil {
			return nil, err
		}
		ids = body.InstanceIDs
	}
	active := func(m *machine) bool { return m != nil && m.exists() && m.deletion == nil }
	if len(ids) == 0 || slices.Contains(ids, "*") {
		return slices.DeleteFunc(slices.Clone(g.machines), func(m *machine) bool { return !active(m) }), nil
	}
	machines, inactive := findAll(ids, func(id string) *machine { return pick(active(s.instance(g, id)), s.instance(g, id), nil) })
	if len(inactive) > 0 {
		return nil, inactiveInstances(inactive)
	}
	return machines, nil
}

func inactiveInstances(ids []string) *apiError {
	err := badRequest("InvalidParameter",
		"The provided instanceId %s is not an active Virtual Machine Scale Set VM instanceId.", strings.Join(ids, ", "))
	err.Target = "instanceIds"
	return err
}

func (s *Sim) newPowerOperation(r *request) *operation {
	if s.opts.Behaviour.Preemption == PreemptByAllWrites {
		s.preempt(r.group)
	}
	if !s.opts.Behaviour.DeleteKeepsETag {
		r.group.state.edit(s.now).etag++
	}
	return s.newOperation(r.group, r.writer())
}

// powerGoal is how a machine's start or deallocation will end.
type powerGoal struct {
	power   string
	failure *apiError
}

func (s *Sim) switchPower(op *operation, m *machine, meanwhile string, goal powerGoal) {
	s.setProvisioning(m, Updating, nil).power = meanwhile
	m.switching, m.goal, op.switching = op, goal, append(op.switching, m)
}

// finishSwitch leaves alone a machine that a later operation has taken over.
func (s *Sim) finishSwitch(m *machine, op *operation) {
	if m.switching != op {
		return
	}
	m.switching = nil
	if m.gone() {
		return
	}
	m.state.edit(s.now).power = m.goal.power
	if m.deletion == nil {
		s.setProvisioning(m, pick(m.goal.failure == nil, Succeeded, Failed), m.goal.failure)
	}
}
