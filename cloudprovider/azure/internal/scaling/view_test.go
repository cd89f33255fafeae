package scaling

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
)

// growing is a set of 2 whose increase by 2 Azure has accepted.
func growing(t *testing.T) *story {
	return set(t, 2).increase(2).write(count(2, "a"), unchanged).answer(nil)
}

func TestAScaleUpHoldsUpTheTarget(t *testing.T) {
	run(t, []row{
		{"queued", func(t *testing.T) string { return set(t, 2).increase(2).view() }, "4: 0 1"},
		{"listed before the reply comes", func(t *testing.T) string {
			return set(t, 2).increase(2).write(count(2, "a"), unchanged).list("0 1 2+ 3+").view()
		}, "4: 0 1 2+ 3+"},
		{"listed in part", func(t *testing.T) string { return growing(t).list("0 1 2+").view() }, "4: 0 1 2+"},
		{"then hidden by a stale list", func(t *testing.T) string { return growing(t).list("0 1 2+ 3+").list("0 1").view() }, "4: 0 1"},
		{"succeeded, and not listed for minutes", func(t *testing.T) string {
			return growing(t).end(nil).after(MaxLag).read(count(4, "b")).list("0 1").view()
		}, "4: 0 1"},
		{"succeeded, and evicted since", func(t *testing.T) string {
			return growing(t).after(time.Second).list("0 1 2+ 3+").list("0 1 2").end(nil).view()
		}, "3: 0 1 2"},
		{"a later write decides for the one that it preempts", func(t *testing.T) string {
			s := growing(t)
			first := s.sent
			s.increase(1).write(busy(count(4, "b")), "0 1").answer(nil)
			return s.do(OperationEnded{Action: first, Cause: preempted}).end(noCapacity).view()
		}, "5: 0 1 ! ! !"},
		{"a machine that came and went before is none of ours", func(t *testing.T) string {
			s := growing(t)
			s.born["9"] = s.now.Time.Add(-time.Minute)
			return s.list("0 1 9").list("0 1").view()
		}, "4: 0 1"},
		{"one that is dated long ago is ours, once the operation has succeeded and the list is full", func(t *testing.T) string {
			s := growing(t)
			s.born["2"], s.born["3"] = s.now.Time.Add(-time.Hour), s.now.Time.Add(-time.Hour)
			return s.list("0 1 2 3").end(nil).view()
		}, "4: 0 1 2 3"},
		{"one that was evicted is not, and another is ordered", func(t *testing.T) string {
			s := growing(t)
			s.born["9"] = s.now.Time.Add(-time.Hour)
			return s.list("0 1 2 9z").end(nil).after(readLag).read(count(4, "b")).list("0 1 2 9z").try(by(count(4, "b")), unchanged)
		}, "write 5"},
		{"nor is one that has failed", func(t *testing.T) string {
			s := growing(t)
			s.born["9"] = s.now.Time.Add(-time.Hour)
			return s.list("0 1 2 9!").end(nil).after(readLag).read(count(4, "b")).list("0 1 2 9!").try(by(count(4, "b")), unchanged)
		}, "write 5"},
		{"nor one that was listed before the write", func(t *testing.T) string {
			s := set(t, 2).increase(1).write(spot(count(2, "a")), unchanged).answer(noReply)
			s.born["8"] = s.now.Time.Add(-time.Hour)
			s.increase(2).try(by(spot(count(2, "b"))), unchanged)
			s.write(spot(count(2, "b")), "0! 8").answer(nil).list("0! 8 2 3").end(nil)
			return s.after(readLag).read(spot(count(4, "c"))).list("0! 8 2 3").view()
		}, "5: 0 8 2 3 !"},
		{"one that a stale list shows as being created is not, if a newer one came before our write", func(t *testing.T) string {
			s := set(t, 1).list("0 1").increase(1).write(count(2, "a"), "0 1").answer(nil)
			s.born["9"] = s.now.Time.Add(-time.Minute)
			return s.list("0 9+").list("0 9").list("0 1").view()
		}, "3: 0 1"},
		{"nor if it is dated well before that, and is then deleted", func(t *testing.T) string {
			s := growing(t)
			s.born["9"] = s.now.Time.Add(-time.Minute)
			return s.list("0 1 9+").list("0 1 9-").view()
		}, "4: 0 1 9-"},
		{"nor is one that an earlier write made, and that is first seen on its way out", func(t *testing.T) string {
			s := growing(t).list("0 1 2").end(noCapacity)
			s.born["9"] = s.now.Time
			s.after(time.Minute).increase(1).write(afterFailure(count(3, "b")), unchanged).answer(nil)
			return s.list("0 1 2 9-").view()
		}, "5: 0 1 2 9- !"},
		{"even if it was seen before that write", func(t *testing.T) string {
			s := growing(t).list("0 1 9+").list("0 1").end(noCapacity)
			s.after(time.Minute).increase(1).write(afterFailure(count(2, "b")), "0 1").answer(nil)
			return s.list("0 1 9-").end(nil).view()
		}, "5: 0 1 9- ! !"},
		{"unlike one that the last write has counted on", func(t *testing.T) string {
			s := growing(t).list("0 1 2+ 3+").after(time.Second).increase(1).write(busy(count(4, "b")), unchanged).answer(nil)
			return s.list("0 1 2- 3+").view()
		}, "4: 0 1 2- 3+"},
		{"although it was not listed yet", func(t *testing.T) string {
			s := growing(t)
			s.born["2"] = s.now.Time
			return s.after(time.Second).increase(1).write(busy(count(4, "b")), unchanged).answer(nil).list("0 1 2- 3+ 4+").view()
		}, "4: 0 1 2- 3+ 4+"},
		{"or one that it has made, whatever Azure's clock says", func(t *testing.T) string {
			s := growing(t).list("0 1 2+ 3+").after(20*time.Second).increase(1).write(busy(count(4, "b")), unchanged).answer(nil)
			s.born["4"] = s.now.Time.Add(-time.Second)
			return s.list("0 1 2 3 4-").view()
		}, "4: 0 1 2 3 4-"},
		{"a decrease gives up only what does not exist", func(t *testing.T) string {
			return growing(t).list("0 1 2+").do(TargetDecreased{Count: 4}).view()
		}, "3: 0 1 2+"},
		{"and holds if the write is then refused", func(t *testing.T) string {
			return set(t, 2).increase(3).write(count(2, "a"), unchanged).do(TargetDecreased{Count: 2}).answer(throttled).view()
		}, "3: 0 1"},
		{"a displaced machine is asked for again", func(t *testing.T) string {
			s := set(t, 2).sendDelete(count(2, "a"), "0 1", "0").answer(nil)
			deletion := s.sent
			s.increase(1).write(busy(count(1, "b")), "0- 1").answer(nil).list("0 1").end(nil)
			s.do(OperationEnded{Action: deletion, Cause: preempted}).tryDelete(count(2, "c"), "0 1")
			return s.answer(nil).end(nil).after(readLag).read(count(1, "d")).list("1").try(by(count(1, "d")), "1")
		}, "write 2"},
		{"but not for a delete that came after our write", func(t *testing.T) string {
			s := set(t, 2).increase(1).write(count(2, "a"), unchanged).answer(nil).end(nil).after(time.Second)
			s.sendDelete(count(3, "b"), "0 1", "0").answer(nil).end(preempted)
			return s.after(pastMaxLag).read(count(2, "c")).list("1").view()
		}, "2: 1 !"},
		{"another writer's machines are not owed to a scale-up that has failed", func(t *testing.T) string {
			s := growing(t).end(noCapacity).after(time.Minute).list("0 1 2+ 3+ 4+")
			s.increase(1).write(busy(count(5, "c")), unchanged).answer(nil)
			return s.list("0 1 5+").view()
		}, "5: 0 1 5+ ! !"},
	})
}

func TestAFailureReachesCA(t *testing.T) {
	run(t, []row{
		{"as placeholders", func(t *testing.T) string { return growing(t).end(noCapacity).view() }, "4: 0 1 ! !"},
		{"as failed VMs", func(t *testing.T) string { return growing(t).list("0 1 2! 3!").end(noCapacity).view() }, "4: 0 1 2! 3!"},
		{"for VMs that vanish afterwards", func(t *testing.T) string {
			return growing(t).list("0 1 2+ 3+").end(noCapacity).list("0 1").view()
		}, "4: 0 1 ! !"},
		{"less the machines that show late", func(t *testing.T) string { return growing(t).end(noCapacity).list("0 1 2").view() }, "4: 0 1 2 !"},
		{"for which an overprovisioned spare that is going does not stand in", func(t *testing.T) string {
			r := count(4, "b")
			r.Overprovisions = true
			return growing(t).read(r).list("0 1 2-").end(noCapacity).view()
		}, "4: 0 1 2- ! !"},
		{"until it expires", func(t *testing.T) string {
			return growing(t).end(noCapacity).after(placeholderExpiry + time.Second).view()
		}, "2: 0 1"},
		{"when a lost write turns out to have done nothing", func(t *testing.T) string {
			s := set(t, 2).increase(2).write(count(2, "a"), unchanged).answer(noReply)
			s.try(by(count(2, "b")), "")
			return s.after(readLag).read(count(2, "b")).list("0 1").view()
		}, "4: 0 1 ! !"},
		{"after two minutes of throttling", func(t *testing.T) string {
			s := set(t, 2).increase(1).do(Hindered{TryIncrease, throttled}).after(troubleExpiry + time.Second)
			return s.do(Hindered{TryIncrease, throttled}).view()
		}, "3: 0 1 !"},
		{"but not if Azure has answered in between", func(t *testing.T) string {
			s := set(t, 2).increase(1).do(Hindered{TryIncrease, throttled}).do(Hindered{TryIncrease, ErrBusy}).after(2 * troubleExpiry)
			return s.write(count(2, "a"), unchanged).answer(changed).do(Hindered{TryIncrease, throttled}).view()
		}, "3: 0 1"},
		{"for the part of a merged increase that has waited too long", func(t *testing.T) string {
			return pool(t, 1).increase(1).after(increaseExpiry).increase(2).after(time.Second).view()
		}, "4: 0 !"},
		{"not for another writer's machine that vanishes after our write was refused", func(t *testing.T) string {
			s := set(t, 2).increase(1).write(count(2, "a"), unchanged).list("0 1 2+").answer(changed)
			return s.write(busy(count(3, "b")), "0 1 2+").answer(forbidden).after(time.Minute).read(count(2, "c")).list("0 1").view()
		}, "3: 0 1 !"},
		{"after a panic in the writer", func(t *testing.T) string {
			return set(t, 2).increase(1).remove(Drained, "0").do(WriterCrashed{forbidden}).view()
		}, "3: 0 1 !"},
	})
}

func TestAFailureCountsItsMachines(t *testing.T) {
	for list, want := range map[string]int{"0 1": 2, "0 1 2 3!": 1, "0 1 2+ 3!": 1, "0 1 2+ 3+": 2, "0 1 2 3": 0} {
		transitions := growing(t).list(list).end(noCapacity).transitions
		i := slices.IndexFunc(transitions, func(t Transition) bool { return t.Kind == IncreaseFailed })
		if i < 0 || transitions[i].Machines != want {
			t.Errorf("after the list %q, the transitions are %+v; want a failure of %d machines", list, transitions, want)
		}
	}
}

func TestAFailedMachineIsCountedOnce(t *testing.T) {
	s := growing(t).list("0 1 2+ 3+").end(noCapacity).list("0 1 2! 3!").after(time.Minute)
	s.increase(1).write(afterFailure(count(4, "b")), unchanged).answer(nil).list("0 1 2! 3! 4!").end(noCapacity)
	lost := 0
	for _, transition := range s.transitions {
		lost += transition.Machines * oneIf(transition.Kind == IncreaseFailed)
	}
	if lost != 3 {
		t.Errorf("the failures count %d machines, want 3", lost)
	}
}

func TestAnotherWritersScaleUpIsAdopted(t *testing.T) {
	run(t, []row{
		{"when the count rises", func(t *testing.T) string { return set(t, 2).read(busy(count(5, "b"))).list("0 1 2+").view() }, "5: 0 1 2+"},
		{"not when a stale reading shows an old count", func(t *testing.T) string {
			return set(t, 5).read(count(2, "b")).list("0 1").after(time.Minute).read(count(2, "b")).read(count(5, "a")).view()
		}, "2: 0 1"},
		{"at a start in the middle of an operation", func(t *testing.T) string {
			return begin(t, Options{}, busy(count(4, "a")), "0 1").view()
		}, "4: 0 1"},
		{"not at a start at rest", func(t *testing.T) string {
			s := vacantSet(t)
			return fmt.Sprint(s.view(), ", vacant: ", s.Census("").Vacant)
		}, "2: 0 1, vacant: 5"},
		{"its failure is reported", func(t *testing.T) string {
			return set(t, 2).read(busy(count(3, "b"))).read(afterFailure(count(3, "b"))).after(readLag).list("0 1").view()
		}, "3: 0 1 !"},
	})
}

func TestOnlyProofMakesAFailedCreation(t *testing.T) {
	run(t, []row{
		{"it has been seen running", func(t *testing.T) string { return growing(t).list("0 1 2 3").list("0 1 2! 3").view() }, "4: 0 1 2 3"},
		{"it has a Node", func(t *testing.T) string { return growing(t).list("0 1 2! 3!").see("2").view() }, "4: 0 1 2 3!"},
		{"its extension has failed, and CA has had a whole loop", func(t *testing.T) string {
			s := growing(t).list("0 1 2x 3x").end(badExtension)
			return s.view() + ", then " + s.see("2").after(20*time.Second).view()
		}, "4: 0 1 2 3, then 4: 0 1 2 3!"},
		{"after it had shown as Succeeded", func(t *testing.T) string {
			return growing(t).list("0 1 2 3").see("2").list("0 1 2x 3x").end(badExtension).after(20 * time.Second).view()
		}, "4: 0 1 2 3!"},
		{"but not after our increase had succeeded", func(t *testing.T) string {
			return growing(t).list("0 1 2 3").end(nil).list("0 1 2x 3").after(time.Minute).view()
		}, "4: 0 1 2 3"},
		{"it is old", func(t *testing.T) string {
			return begin(t, Options{}, count(2, "a"), "0 1!").after(time.Minute).view()
		}, "2: 0 1"},
		{"it is not ours, and CA has not had a whole loop", func(t *testing.T) string {
			return set(t, 1).list("0 1!").after(10 * time.Second).view()
		}, "2: 0 1"},
		{"CA has had one", func(t *testing.T) string { return set(t, 1).list("0 1!").after(20 * time.Second).view() }, "2: 0 1!"},
		{"it cannot be deleted, and is hidden", func(t *testing.T) string {
			s := growing(t).list("0 1 2! 3").end(noCapacity).remove(CreateError, "2")
			s.tryDelete(count(4, "b"), "0 1 2! 3")
			return s.answer(forbidden).view() + ", later " + s.after(deleteAgain).view()
		}, "3: 0 1 3, later 4: 0 1 2! 3"},
	})
}

func TestAListIsTakenIn(t *testing.T) {
	run(t, []row{
		{"evicted and protected machines are hidden", func(t *testing.T) string { return set(t, 3).list("0 1z 2p").view() }, "1: 0"},
		{"an empty one is doubted", func(t *testing.T) string { return set(t, 2).list("").view() }, "2: 0 1"},
		{"until it lasts", func(t *testing.T) string { return set(t, 2).list("").after(readLag).list("").view() }, "0:"},
		{"or the count agrees", func(t *testing.T) string { return set(t, 2).read(count(0, "b")).list("").view() }, "0:"},
		{"an ID's earlier machine does not come back", func(t *testing.T) string { return set(t, 2).list("0 1'+").list("0 1").view() }, "2: 0 1+"},
		{"a slow one does not undo a later one", func(t *testing.T) string {
			s := set(t, 2)
			started := s.stamp()
			return s.list("0 1 2").do(MachinesListed{started, nil}).view()
		}, "3: 0 1 2"},
	})
}

func TestAtMost64IncreasesWait(t *testing.T) {
	s := set(t, 0).do(RulesSet{Rules: Rules{Name: "web", Max: 100}})
	var calls []*Call // Those whose callers are still waiting are not merged.
	for i := range 65 {
		calls = append(calls, &Call{})
		s.do(IncreaseRequested{Delta: 1, Admission: Admission{Machines: 1}, Call: calls[i]})
	}
	if last, refused := calls[63].Err, armerr.Of(calls[64].Err); last != nil || refused == nil || refused.Code != "TooManyIncreases" {
		t.Errorf("the 64th call got %v, and the 65th %v", last, refused)
	}
	if got := s.view(); got != "64:" {
		t.Errorf("the view is %q, want a target of 64", got)
	}
}

func TestNothingExpiresAlongWithADecrease(t *testing.T) {
	s := set(t, 1).increase(3).write(count(1, "a"), "0").answer(nil).end(noCapacity).after(placeholderExpiry)
	s.now.Time = s.now.Time.Add(time.Second)
	if got, want := s.do(TargetDecreased{Count: 1}).view(), "3: 0 ! !"; got != want {
		t.Errorf("after the decrease, CA sees %q, want %q", got, want)
	}
	if got, want := s.do(Tick{}).view(), "1: 0"; got != want {
		t.Errorf("after the next event, CA sees %q, want %q", got, want)
	}
}

func TestARefusedWriteWritesOffNoMachineAsOverprovisioned(t *testing.T) {
	s := begin(t, Options{Overlaps: true}, overprovisioning(count(1, "a")), "0").increase(3).write(overprovisioning(count(1, "a")), "0").answer(nil)
	first, stale := s.sent, overprovisioning(busy(count(2, "older")))
	s.list("0 1+ 2+ 3+").increase(1).write(stale, unchanged).answer(changed)
	if got := s.do(OperationEnded{Action: first, Cause: noCapacity}).list("0").view(); got != "5: 0 ! ! !" {
		t.Errorf("CA sees %q, want all three reported beside the one that is queued", got)
	}
}

func TestAnOverprovisionedExtraDoesNotPassForADisplacedMachine(t *testing.T) {
	over := func(r Reading) Reading { return overprovisioning(spot(r)) }
	besideDelete := func(t *testing.T) *story {
		s := begin(t, Options{Overlaps: true}, over(count(2, "a")), "0 1").sendDelete(over(count(2, "a")), "0 1", "1").answer(nil)
		deletion := s.sent
		return s.increase(2).write(over(busy(count(1, "b"))), "0 1-").answer(nil).do(OperationEnded{Action: deletion, Cause: preempted})
	}
	run(t, []row{
		{"whose place the undone delete took", func(t *testing.T) string {
			return besideDelete(t).list("0 1 2+ 3+").end(nil).read(over(count(3, "c"))).list("0 1 2").view()
		}, "3: 0 1- 2"},
		{"and evictions before the next list are no failure", func(t *testing.T) string {
			return besideDelete(t).list("0 2+ 3+").end(nil).after(readLag).read(over(count(1, "c"))).list("0").view()
		}, "3: 0"},
		{"nor bought again if CA saw their Nodes", func(t *testing.T) string {
			return besideDelete(t).list("0 2+ 3+").see("2").see("3").end(nil).after(readLag).read(over(count(1, "c"))).list("0").view()
		}, "1: 0"},
	})
}

func TestAMachineThatWasTakenBackTooLateServesTheNextIncrease(t *testing.T) {
	takenBack := func(s *story) *story { return s.do(TargetDecreased{Count: 1}) }
	askAtomically := func(s *story) *Call {
		call := &Call{}
		s.do(IncreaseRequested{Delta: 1, Atomic: true, Admission: Admission{Machines: 1}, Call: call})
		return call
	}
	onTheWire := func(t *testing.T) *story { return takenBack(set(t, 2).increase(1).write(count(2, "a"), "0 1")) }
	run(t, []row{
		{"in place of a purchase", func(t *testing.T) string {
			return onTheWire(t).increase(2).answer(nil).list("0 1 2+").view()
		}, "4: 0 1 2+"},
		{"or of a start", func(t *testing.T) string {
			s := takenBack(oneParked(t).list("0 1").increase(1).write(count(2, "a"), "0 1"))
			return s.list("0 1o").increase(1).answer(nil).list("0 1o 2+").view() + s.starts()
		}, "2: 0 2+"},
		{"if the write got no reply", func(t *testing.T) string {
			s := onTheWire(t).increase(2).answer(noReply)
			return s.try(Evidence{Reading: busy(count(3, "b"))}, "0 1") + ", " + s.list("0 1 2+").view()
		}, "stop asking, 4: 0 1 2+"},
		{"if only some were taken back, and one list shows all", func(t *testing.T) string {
			s := takenBack(set(t, 2).increase(2).write(count(2, "a"), "0 1")).increase(1).answer(noReply)
			s.try(Evidence{Reading: busy(count(4, "b"))}, "0 1")
			return s.list("0 1 2+ 3+").view()
		}, "4: 0 1 2+ 3+"},
		{"which fails if Azure drops the machine", func(t *testing.T) string {
			s := onTheWire(t).increase(1).answer(noReply)
			s.try(Evidence{Reading: busy(count(3, "b"))}, "0 1")
			return s.list("0 1 2+").after(time.Minute).read(afterFailure(count(2, "c"))).list("0 1").view()
		}, "3: 0 1 !"},
		{"but no overprovisioned extra", func(t *testing.T) string {
			s := takenBack(begin(t, Options{Overlaps: true}, overprovisioning(count(2, "a")), "0 1").increase(1).write(overprovisioning(count(2, "a")), "0 1"))
			return s.list("0 1 2+").answer(nil).increase(1).list("0 1 2+ 3+").end(nil).read(overprovisioning(count(3, "b"))).list("0 1 2").view()
		}, "4: 0 1 2"},
		{"but no second machine, or one that comes much later", func(t *testing.T) string {
			lost := func() *story {
				s := onTheWire(t).increase(2).answer(noReply)
				s.try(Evidence{Reading: busy(count(3, "b"))}, "0 1")
				return s
			}
			return lost().list("0 1 2+ 3+").view() + ", " + lost().after(MaxLag+time.Second).list("0 1 2+").view()
		}, "5: 0 1 2+ 3+, 5: 0 1 2+"},
		{"of an atomic one whose call has returned", func(t *testing.T) string {
			s := onTheWire(t)
			return s.do(CallReturned{Call: askAtomically(s)}).answer(nil).list("0 1 2+").view()
		}, "3: 0 1 2+"},
		{"but not of one that waits to hear of its own machines", func(t *testing.T) string {
			s := onTheWire(t)
			askAtomically(s)
			return s.answer(nil).list("0 1 2+").view()
		}, "4: 0 1 2+"},
		{"unless CA had seen it before it asked", func(t *testing.T) string {
			return onTheWire(t).list("0 1 2+").increase(2).answer(nil).view()
		}, "5: 0 1 2+"},
	})
}

func TestAnOverprovisioningSetOwesNothingOnceItHasSucceeded(t *testing.T) {
	over := func(r Reading) Reading { return overprovisioning(spot(r)) }
	grown := func(t *testing.T) *story {
		s := begin(t, Options{Overlaps: true}, over(count(2, "a")), "0 1").increase(2).write(over(count(2, "a")), "0 1").answer(nil)
		return s.read(over(busy(count(4, "b")))).list("0 1 2+ 3+ 4+").end(nil)
	}
	run(t, []row{
		{"an eviction is no failed increase", func(t *testing.T) string {
			return grown(t).see("3").after(readLag).read(over(count(3, "c"))).list("0 1 2").view()
		}, "3: 0 1 2"},
		{"and holds up no other", func(t *testing.T) string {
			return grown(t).increase(1).try(Evidence{Reading: over(count(3, "c"))}, "0 1 2")
		}, "write 4"},
		{"the next one's failure counts only its own", func(t *testing.T) string {
			s := grown(t).increase(1).write(over(busy(count(4, "b"))), unchanged).answer(nil).end(noCapacity)
			lost := 0
			for _, transition := range s.transitions {
				lost += transition.Machines * oneIf(transition.Kind == IncreaseFailed)
			}
			return fmt.Sprint(lost, " lost, ", len(s.slots[""].placeholders), " reported")
		}, "1 lost, 1 reported"},
	})
}

func TestASlowReadOfPowerStates(t *testing.T) {
	// late tells of machine 1's eviction by a read that began before whatever happens meanwhile.
	late := func(t *testing.T, meanwhile func(*story)) *story {
		s := pool(t, 2)
		read := PowerListed{At: s.stamp(), Machines: []Machine{s.byKey[vm("1").Key()].Machine}}
		read.Machines[0].Power = PowerDeallocated
		meanwhile(s)
		return s.do(read)
	}
	withoutPower := func(s *story, change func(*Machine)) {
		list := MachinesListed{s.stamp(), []Machine{s.machines[0].Machine, s.machines[1].Machine}}
		list.Machines[1].Power = PowerUnread
		change(&list.Machines[1])
		s.do(list)
	}
	prompts := func(t *testing.T, meanwhile func(*story)) string {
		s := late(t, meanwhile)
		return strconv.FormatBool(s.Need(s.now.Time.Add(strayResync)).Machines)
	}
	run(t, []row{
		{"counts after a list that has none", func(t *testing.T) string {
			return late(t, func(s *story) { withoutPower(s, func(*Machine) {}) }).view()
		}, "1: 0"},
		{"but not after one that has", func(t *testing.T) string { return late(t, func(s *story) { s.list("0 1") }).view() }, "2: 0 1"},
		{"brings back no machine that has gone", func(t *testing.T) string {
			return strconv.FormatBool(late(t, func(s *story) { s.list("0") }).machines[1].listed())
		}, "false"},
		{"undoes no change of state", func(t *testing.T) string {
			return late(t, func(s *story) { withoutPower(s, func(m *Machine) { m.State = Deleting }) }).view()
		}, "1: 0 1-"},
		{"nor a start", func(t *testing.T) string {
			return late(t, func(s *story) { withoutPower(s, func(m *Machine) { m.State = Updating }) }).view()
		}, "2: 0 1"},
		{"is not undone by a list that began before it", func(t *testing.T) string {
			s := pool(t, 2)
			older := MachinesListed{s.stamp(), []Machine{s.machines[0].Machine, s.machines[1].Machine}}
			read := PowerListed{s.stamp(), slices.Clone(older.Machines)}
			read.Machines[1].Power = PowerDeallocated
			return s.do(read).do(older).view()
		}, "1: 0"},
		{"ends an update that only an earlier list has shown", func(t *testing.T) string {
			s := pool(t, 2)
			read := PowerListed{Machines: []Machine{s.machines[1].Machine}}
			withoutPower(s, func(m *Machine) { m.State = Updating })
			read.At, read.Machines[0].Power = s.stamp(), PowerDeallocated
			return s.do(read).view()
		}, "1: 0"},
		{"changes nothing if it has failed", func(t *testing.T) string {
			s := pool(t, 2).list("0 1!")
			read := PowerListed{Machines: []Machine{s.machines[1].Machine}}
			withoutPower(s, func(m *Machine) { m.State = Updating })
			read.At, read.Machines[0].Power = s.stamp(), PowerUnread
			return strconv.FormatBool(s.do(read).machines[1].State == Updating)
		}, "true"},
		{"prompts a list if a Node has fallen silent meanwhile", func(t *testing.T) string {
			return prompts(t, func(s *story) { s.after(time.Second).watch("0", Node{Silent: true}) })
		}, "true"},
		{"and not otherwise", func(t *testing.T) string { return prompts(t, func(*story) {}) }, "false"},
		{"says nothing of the next machine with the ID", func(t *testing.T) string {
			return late(t, func(s *story) { withoutPower(s, func(m *Machine) { m.VMID = "next" }) }).view()
		}, "2: 0 1"},
	})
}

func TestAWriteThatNeverArrivedFailsNoLaterIncrease(t *testing.T) {
	settle := func(s *story, machines string) *story {
		s.answer(noReply).try(Evidence{Reading: count(2, "a")}, machines)
		return s.after(readLag).read(count(2, "a")).list(machines)
	}
	run(t, []row{
		{"that buys", func(t *testing.T) string {
			s := set(t, 2).increase(1).write(count(2, "a"), "0 1").do(TargetDecreased{Count: 1})
			return settle(s.increase(1), "0 1").view()
		}, "3: 0 1"},
		{"and holds up none on a busy set", func(t *testing.T) string {
			s := set(t, 2).increase(1).write(busy(count(2, "a")), "0 1").do(TargetDecreased{Count: 1})
			return settle(s.increase(5), "0 1").try(Evidence{Reading: busy(count(2, "a"))}, unchanged)
		}, "write 7"},
		{"nor one that starts", func(t *testing.T) string {
			s := oneParked(t).list("0 1").increase(1).write(count(2, "a"), "0 1").do(TargetDecreased{Count: 1})
			return settle(s.list("0 1o").increase(1), "0 1o").view()
		}, "2: 0 1+"},
	})
}
