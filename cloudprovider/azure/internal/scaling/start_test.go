package scaling

import (
	"strconv"
	"testing"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
)

// oneParked is a set in deallocate mode whose machine 1 is off.
func oneParked(t *testing.T) *story {
	s := begin(t, Options{Overlaps: true, CanPark: true}, count(2, "a"), "0 1o")
	rules := groupRules
	rules.Parks, s.now.Watch = true, WatchCurrent
	return s.do(RulesSet{Rules: rules})
}

// drainedForAPark is that set with machine 1 back at work, until CA drains it.
func drainedForAPark(t *testing.T) *story {
	rules := groupRules
	rules.Parks, rules.Parked.Count = true, 1
	return oneParked(t).do(RulesSet{Rules: rules}).list("0 1r").watch("1", Node{Ready: true, Usable: true}).remove(Drained, "1")
}

// takenBeforeItsNode has an increase take the parked machine, and only then hears that its Node is still Ready.
func takenBeforeItsNode(t *testing.T) *story {
	return oneParked(t).increase(1).watch("1", Node{Ready: true, Usable: true})
}

func (s *story) watch(name string, node Node) *story {
	node.Name = name
	return s.do(NodesWatched{vm(name).Key(): node})
}

func (s *story) markOf(name string) Mark {
	key := vm(name).Key()
	mark, _ := s.MarkFor(key, s.byKey[key].watched, s.now)
	return mark
}

// starts names the machines that the writer would start now.
func (s *story) starts() (names string) {
	if next := s.Next(s.now).Kind; next == TryStart || next == Start {
		for _, m := range s.PlanStart().Machines {
			names += m.ID.Name
		}
	}
	return names
}

func TestStartOfAMachineWhoseNodeIsStillReady(t *testing.T) {
	run(t, []row{
		{"it waits", func(t *testing.T) string {
			s := takenBeforeItsNode(t)
			return s.view() + s.starts()
		}, "2: 0 1+"},
		{"it is sent once the Node shows the stop", func(t *testing.T) string {
			return takenBeforeItsNode(t).after(time.Minute).watch("1", Node{}).starts()
		}, "1"},
		{"it is needless if the list was stale", func(t *testing.T) string {
			s := takenBeforeItsNode(t).list("0 1")
			return s.view() + s.starts()
		}, "2: 0 1"},
	})
}

func TestMachineThatIsListedAsOffWhileAnIncreaseWaits(t *testing.T) {
	waiting := func(t *testing.T) *story { return oneParked(t).watch("1", Node{}).list("0 1").increase(1).list("0 1o") }
	run(t, []row{
		{"that increase buys", func(t *testing.T) string {
			s := waiting(t)
			return s.starts() + s.try(by(count(2, "a")), unchanged)
		}, "write 3"},
		{"also beside a parked one that it cannot have, and if it was off once before", func(t *testing.T) string {
			s := oneParked(t).watch("1", Node{}).list("0 1 2o").watch("2", Node{Mark: MarkParked, Cordoned: true})
			return s.increase(1).list("0 1o 2o").starts()
		}, ""},
		{"the next one starts it", func(t *testing.T) string {
			s := waiting(t).increase(1)
			return s.starts() + ", " + s.view()
		}, "1, 3: 0 1+"},
		{"so does the first, once no lag can explain the list", func(t *testing.T) string {
			return waiting(t).after(pastMaxLag).starts()
		}, "1"},
		{"or if we have parked it", func(t *testing.T) string {
			s := drainedForAPark(t)
			s.watch("1", Node{Ready: true, Mark: MarkParking}).tryDelete(count(2, "a"), "0 1r")
			return s.increase(1).answer(nil).end(nil).watch("1", Node{Mark: MarkParking}).starts()
		}, "1"},
	})
}

func TestStartThatOutlastsItsTurnIsSentAgain(t *testing.T) {
	s := oneParked(t).watch("1", Node{}).increase(2)
	start := s.PlanStart()
	s.do(start).do(Answered{start, nil})
	if next := s.after(turnLimit - time.Second).Next(s.now); next.Kind != Idle {
		t.Fatalf("during the start's turn, the next action is of kind %d", next.Kind)
	}
	s.after(time.Second).write(count(2, "a"), "0 1o").answer(nil)
	s.after(5 * time.Second).do(OperationEnded{Action: start, Cause: preempted, Listed: true})
	if got := s.after(time.Minute).list("0 1o 2").end(nil).starts(); got != "1" {
		t.Errorf("after the purchase, %q is started, and CA sees %s", got, s.view())
	}
}

func TestMachineThatIsDeletedDuringItsStartIsReported(t *testing.T) {
	starting := func(t *testing.T) (*story, Action) {
		s := oneParked(t).watch("1", Node{}).increase(1)
		start := s.PlanStart()
		return s.do(start).do(Answered{start, nil}), start
	}
	run(t, []row{
		{"while it is being deleted", func(t *testing.T) string {
			s, _ := starting(t)
			return s.list("0 1-").view()
		}, "2: 0 1- !"},
		{"once, whatever becomes of the operation", func(t *testing.T) string {
			s, start := starting(t)
			return s.list("0").do(OperationEnded{Action: start, Cause: noCapacity, Listed: true}).view()
		}, "2: 0 !"},
		{"also if the operation ends before a list shows it", func(t *testing.T) string {
			s, start := starting(t)
			return s.do(OperationEnded{Action: start, Listed: true}).list("0").view()
		}, "2: 0 !"},
		{"until a later list has it after all", func(t *testing.T) string {
			s, _ := starting(t)
			return s.list("0").list("0 1").view()
		}, "2: 0 1"},
		{"which another increase's start is not", func(t *testing.T) string {
			s, _ := starting(t)
			return s.list("0").list("0 1o").increase(1).view()
		}, "3: 0 1+ !"},
		{"but not after the start has worked", func(t *testing.T) string {
			s, start := starting(t)
			return s.list("0 1").do(OperationEnded{Action: start, Listed: true}).list("0").view()
		}, "1: 0"},
	})
}

func TestOnlyTheFirstTryAtAStartWaitsForAList(t *testing.T) {
	s := oneParked(t).watch("1", Node{}).increase(1)
	first, start := s.Next(s.now), s.PlanStart()
	second := s.do(start).do(Answered{start, throttled}).after(readLag).Next(s.now)
	if first.Kind != TryStart || second.Kind != Start {
		t.Errorf("the tries are of kinds %d and %d", first.Kind, second.Kind)
	}
}

func TestAStartThatMayHaveWorkedIsNotMadeUpFor(t *testing.T) {
	sent := func(t *testing.T, reply *armerr.Error) *story {
		s := oneParked(t).watch("1", Node{}).increase(1)
		s.sent = s.PlanStart()
		return s.do(s.sent).answer(reply)
	}
	internal := armerr.New(armerr.Other, "InternalExecutionError", "")
	failedAt := func(s *story, fromNow time.Duration) *story {
		parked := s.byKey[vm("1").Key()].Machine
		parked.State, parked.FailedAt = Failed, s.now.Time.Add(fromNow)
		return s.do(MachinesListed{s.stamp(), []Machine{s.byKey[vm("0").Key()].Machine, parked}})
	}
	outcome := func(s *story) string { return s.view() + ", buys " + strconv.Itoa(s.slots[""].counts.queued) }
	run(t, []row{
		{"when a list loses the machine after a lost reply", func(t *testing.T) string {
			return outcome(sent(t, noReply).list("0"))
		}, "2: 0 !, buys 0"},
		{"unlike one that was throttled", func(t *testing.T) string {
			return outcome(sent(t, throttled).list("0"))
		}, "2: 0, buys 1"},
		{"when its operation fails, and a list may be stale", func(t *testing.T) string {
			return outcome(sent(t, nil).end(internal).after(readLag).list("0 1o"))
		}, "2: 0 !, buys 0"},
		{"but CA's next increase passes that machine over, after any backoff", func(t *testing.T) string {
			return outcome(sent(t, nil).end(internal).after(readLag).list("0 1o").after(31 * time.Minute).increase(1))
		}, "2: 0, buys 1"},
		{"when a list has a failure from before the start", func(t *testing.T) string {
			return outcome(failedAt(sent(t, nil).after(time.Minute).end(internal), -time.Hour))
		}, "2: 0 !, buys 0"},
		{"unlike one since", func(t *testing.T) string {
			return outcome(failedAt(sent(t, nil).after(time.Minute).end(internal), -time.Second))
		}, "2: 0, buys 1"},
		{"unlike one that was refused", func(t *testing.T) string {
			return outcome(sent(t, forbidden))
		}, "2: 0, buys 1"},
	})
}

func TestAFailedCallWithdrawsWhatStandsInForItsStart(t *testing.T) {
	s, call := oneParked(t).watch("1", Node{}), &Call{}
	s.do(IncreaseRequested{Delta: 2, Admission: Admission{Machines: 2}, Call: call}).list("0 1-")
	s.do(Hindered{Try: TryIncrease, Cause: forbidden})
	if got, want := s.view(), "1: 0 1-"; call.Err == nil || got != want {
		t.Errorf("the call returned %v, and CA sees %q; want an error and %q", call.Err, got, want)
	}
}

func TestAnAtomicIncreaseTakesBackThePartOfAMachineThatHasGone(t *testing.T) {
	s, call := oneParked(t).watch("1", Node{}), &Call{}
	s.do(IncreaseRequested{Delta: 3, Atomic: true, Admission: Admission{Machines: 3}, Call: call}).list("0").do(s.PlanStart())
	if got := s.try(Evidence{Reading: count(1, "b")}, "0"); got != "write 4" || !call.waiting() {
		t.Errorf("the plan is %q, and the call waits: %t", got, call.waiting())
	}
}

func TestAFailedMachineThatIsOffAndHasNoNode(t *testing.T) {
	collecting := func(t *testing.T) *story {
		rules := groupRules
		rules.Parks, rules.Parked = true, Limit{Applies: true, Count: 50}
		return oneParked(t).list("0").do(RulesSet{Rules: rules})
	}
	listOff := func(s *story, created time.Time) *story {
		off := Machine{ID: vm("9"), VMID: "9", Created: created, State: Failed, Power: PowerDeallocated, FailedAt: s.now.Time}
		return s.do(MachinesListed{s.stamp(), []Machine{s.byKey[vm("0").Key()].Machine, off}})
	}
	aged := func(t *testing.T, age time.Duration) string {
		s := collecting(t)
		return listOff(s, s.now.Time.Add(-age)).after(readLag).view()
	}
	run(t, []row{
		{"is deleted", func(t *testing.T) string {
			s := collecting(t)
			return listOff(s, s.now.Time.Add(-time.Hour)).view() + ", deletes " + s.tryDelete(count(2, "a"), "0 9o")
		}, "1: 0, deletes 9"},
		{"is reported if it is new", func(t *testing.T) string { return aged(t, 10*time.Minute) }, "2: 0 9!"},
		{"or has failed our increase, although it has no date", func(t *testing.T) string {
			s := collecting(t).increase(1).write(count(1, "a"), "0").answer(nil)
			return listOff(s, time.Time{}).end(noCapacity).after(readLag).view()
		}, "2: 0 9!"},
	})
}

func TestANewMachineInheritsNoParkWithAnID(t *testing.T) {
	working := Node{Ready: true, Usable: true}
	// deletedFirst has somebody delete machine 1, whose Node we have marked for a park.
	deletedFirst := func(t *testing.T) (s *story, marked Node) {
		s = drainedForAPark(t)
		marked = Node{Ready: true, Mark: MarkParking, MarkedAt: s.now.Time}
		if got := s.markOf("1"); got != MarkParking {
			t.Fatalf("the drained Node is to be marked %q", got)
		}
		return s.watch("1", marked).list("0").after(time.Minute), marked
	}
	run(t, []row{
		{"its Node is not marked before it is listed", func(t *testing.T) string {
			s, _ := deletedFirst(t)
			return string(s.watch("1", working).markOf("1"))
		}, ""},
		{"a Node that was left behind loses its mark if we have made the machine", func(t *testing.T) string {
			s, marked := deletedFirst(t)
			s.increase(1).write(count(1, "b"), "0").answer(nil)
			return s.list("0 1'").watch("1", marked).view() + string(s.markOf("1"))
		}, "2: 0 1"},
		{"or if the machine is clearly younger", func(t *testing.T) string {
			s, marked := deletedFirst(t)
			return s.after(clockSkew).list("0 1'").watch("1", marked).view() + string(s.markOf("1"))
		}, "2: 0 1"},
		{"but a machine's own mark outlasts a restart, even if Azure's clock is ahead", func(t *testing.T) string {
			s := oneParked(t)
			s.born["1"] = s.now.Time.Add(clockSkew)
			return s.list("0 1").watch("1", Node{Ready: true, Mark: MarkParking, MarkedAt: s.now.Time}).view() + " " + string(s.markOf("1"))
		}, "1: 0 parking"},
		{"and a drained Node is marked although a list omits its machine", func(t *testing.T) string {
			s, _ := deletedFirst(t)
			return string(s.watch("1", Node{Ready: true, Draining: true}).markOf("1"))
		}, "parking"},
	})
}
