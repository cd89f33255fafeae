package scaling

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
)

func (s *story) atLeast(least int) *story {
	rules := groupRules
	rules.Min = least
	return s.do(RulesSet{Rules: rules})
}

// verdict is the code of the last call's error, with the view.
func (s *story) verdict() string {
	for _, err := range []error{s.call.Err, s.call.Spared} {
		if err != nil {
			return armerr.Of(err).Code + ", " + s.view()
		}
	}
	return s.view()
}

func TestADeleteIsVetted(t *testing.T) {
	run(t, []row{
		{"a drained node", func(t *testing.T) string { return set(t, 3).remove(Drained, "1", "1").verdict() }, "2: 0 1- 2"},
		{"below the minimum", func(t *testing.T) string {
			return set(t, 3).atLeast(2).remove(Drained, "0", "1").verdict()
		}, "BelowMinimum, 3: 0 1 2"},
		{"which does not hold back an unregistered machine", func(t *testing.T) string {
			return set(t, 2).atLeast(2).remove(Unregistered, "0").verdict()
		}, "1: 0- 1"},
		{"a protected node holds up its whole call", func(t *testing.T) string {
			return set(t, 2).list("0 1p").remove(Drained, "0", "1").verdict()
		}, "Protected, 1: 0"},
		{"a machine with a Node holds up only itself", func(t *testing.T) string {
			return set(t, 2).see("1").remove(Unregistered, "0", "1").verdict()
		}, "HasNode, 1: 0- 1"},
		{"a failed creation that has recovered", func(t *testing.T) string { return set(t, 2).remove(CreateError, "0").verdict() }, "2: 0 1"},
		{"a stranger", func(t *testing.T) string { return set(t, 2).remove(Drained, "0", "7").verdict() }, "NotInGroup, 2: 0 1"},
	})
}

func TestADeleteIsCheckedAgainBeforeItIsSent(t *testing.T) {
	queued := func(t *testing.T) *story { return set(t, 3).remove(Drained, "0") }
	run(t, []row{
		{"nothing has changed", func(t *testing.T) string { return queued(t).tryDelete(count(3, "a"), "0 1 2") }, "0"},
		{"the ID has passed on", func(t *testing.T) string { return queued(t).tryDelete(count(3, "b"), "0' 1 2") }, ""},
		{"it has gone, a count was written, and a stale list shows it again", func(t *testing.T) string {
			return queued(t).list("1 2").read(count(3, "b")).after(readLag).tryDelete(count(3, "b"), "0 1 2")
		}, ""},
		{"one list has merely left it out", func(t *testing.T) string {
			return queued(t).list("1 2").after(readLag).tryDelete(count(3, "a"), "0 1 2")
		}, "0"},
		{"no increase goes first that could reuse its ID", func(t *testing.T) string {
			return queued(t).increase(3).try(by(spot(count(2, "b"))), "0 1 2")
		}, "wait: DeletesFirst"},
		{"also where the count may only have lost it for having failed", func(t *testing.T) string {
			return queued(t).increase(3).try(by(count(2, "b")), "0! 1 2")
		}, "wait: DeletesFirst"},
		{"a refused try is repeated", func(t *testing.T) string {
			s := queued(t)
			s.tryDelete(count(3, "a"), "0 1 2")
			return s.answer(throttled).tryDelete(count(4, "b"), "0 1 2 3")
		}, "0"},
		{"unless another writer has added machines that the list does not show", func(t *testing.T) string {
			s := queued(t)
			s.tryDelete(count(3, "a"), "0 1 2")
			return s.answer(throttled).tryDelete(count(4, "b"), "0 1 2")
		}, ""},
		{"behind another writer's change of a pool, it waits for a list that has lost what the pool has", func(t *testing.T) string {
			s := pool(t, 3).after(time.Minute).remove(Drained, "0").after(time.Second).read(busy(poolCount(2, 1, "b"))).after(time.Minute)
			return s.tryDelete(poolCount(2, 2, "c"), "0 1 2") + "then " + s.tryDelete(poolCount(2, 2, "c"), "0 1")
		}, "then 0"},
		{"which evictions alone do not ask for", func(t *testing.T) string {
			return pool(t, 3).after(time.Minute).remove(Drained, "0").after(time.Second).tryDelete(poolCount(3, 2, "b"), "0 1 2")
		}, "0"},
		{"nor those of a scale set", func(t *testing.T) string {
			return queued(t).after(time.Second).tryDelete(spot(count(2, "b")), "0 1 2")
		}, "0"},
		{"it has been protected", func(t *testing.T) string { return queued(t).tryDelete(count(3, "a"), "0p 1 2") }, ""},
		{"that has not been read yet", func(t *testing.T) string {
			s := queued(t)
			return s.tryDelete(count(3, "a"), "0? 1 2") + "then " + s.tryDelete(count(3, "a"), "0 1? 2?")
		}, "then 0"},
		{"that cannot be read, which concerns no other machine", func(t *testing.T) string {
			s := queued(t).remove(Drained, "1")
			return s.tryDelete(count(3, "a"), "0# 1 2?") + ", " + s.view()
		}, "1, 2: 0 1- 2"},
		{"the list shows a loss", func(t *testing.T) string { return queued(t).atLeast(2).tryDelete(count(2, "b"), "0 1") }, ""},
		{"only the count does", func(t *testing.T) string { return queued(t).atLeast(2).tryDelete(count(2, "b"), "0 1 2") }, ""},
		{"the newest is spared first", func(t *testing.T) string {
			return set(t, 4).atLeast(2).remove(Drained, "0").remove(Drained, "1").tryDelete(count(3, "b"), "0 1 2")
		}, "0"},
		{"it has waited too long", func(t *testing.T) string { return queued(t).after(deleteExpiry + time.Second).view() }, "3: 0 1 2"},
		{"a read that finds nothing is no delete that may have worked", func(t *testing.T) string {
			return queued(t).do(Hindered{TryDelete, armerr.New(armerr.NotFound, "NotFound", "")}).view()
		}, "3: 0 1 2"},
		{"CA has stopped", func(t *testing.T) string {
			s := queued(t)
			s.now.Shutdown = s.stamp()
			return s.after(0).view()
		}, "3: 0 1 2"},
		{"its caller has hung up", func(t *testing.T) string {
			s := queued(t)
			return s.do(CallReturned{s.call, noReply}).view()
		}, "3: 0 1 2"},
	})
}

// preemptedByOurWrite has an increase undo the delete of machine 0, which first showed another writer's change.
func preemptedByOurWrite(t *testing.T, delta int) *story {
	s := set(t, 4).after(time.Minute).remove(Drained, "0").after(time.Second)
	s.tryDelete(count(4, "b"), "0 1 2 3")
	deletion := s.sent
	s.answer(nil).increase(delta).write(busy(count(3, "b")), "0- 1 2 3").answer(nil).list("0 1 2 3")
	return s.do(OperationEnded{Action: deletion, Cause: preempted, Listed: true})
}

func TestADeleteIsFollowedToItsEnd(t *testing.T) {
	const all = "0 1 2"
	sent := func(t *testing.T) *story { return set(t, 3).sendDelete(count(3, "a"), all, "0") }
	run(t, []row{
		{"a stale list does not bring the machine back", func(t *testing.T) string {
			return sent(t).answer(nil).end(nil).after(MaxLag).list(all).view()
		}, "2: 0- 1 2"},
		{"one that is past all lag does", func(t *testing.T) string {
			return sent(t).answer(nil).end(nil).after(pastMaxLag).list(all).view()
		}, "3: 0 1 2"},
		{"so does a failure", func(t *testing.T) string { return sent(t).answer(nil).end(forbidden).view() }, "3: 0 1 2"},
		{"but not after an earlier try that may have worked", func(t *testing.T) string {
			s := sent(t).answer(nil).end(preempted)
			s.tryDelete(count(3, "b"), all)
			return s.answer(nil).end(forbidden).view() + ", then " + s.after(pastMaxLag).list(all).view()
		}, "2: 0- 1 2, then 3: 0 1 2"},
		{"a lost request is sent again", func(t *testing.T) string {
			return sent(t).answer(noReply).after(readLag).tryDelete(count(3, "a"), all)
		}, "0"},
		{"unless a write may have reused the ID", func(t *testing.T) string {
			return sent(t).answer(noReply).after(readLag).tryDelete(count(3, "b"), all)
		}, ""},
		{"or another writer's increase before the first try", func(t *testing.T) string {
			s := set(t, 3).remove(Drained, "0")
			s.tryDelete(count(5, "b"), all)
			return s.answer(noReply).after(readLag).tryDelete(count(5, "b"), all)
		}, ""},
		{"even a first try waits for a list that is from before the end of a later write", func(t *testing.T) string {
			s := set(t, 3).list("0 1 2+").remove(Drained, "0")
			sent := s.tryDelete(count(3, "b"), "0 1 2+")
			return sent + "wait: " + armval.Of(s.transitions[len(s.transitions)-1].Cause).Code
		}, "wait: ListLags"},
		{"and goes with the list that has caught up", func(t *testing.T) string {
			s := set(t, 3).list("0 1 2+").remove(Drained, "0")
			s.tryDelete(count(3, "b"), "0 1 2+")
			return s.after(readLag).tryDelete(count(3, "b"), all)
		}, "0"},
		{"but not for a machine that is stuck in its creation", func(t *testing.T) string {
			return set(t, 3).list("0 1 2+").remove(Drained, "0").tryDelete(count(3, "a"), "0 1 2+")
		}, "0"},
		{"then the machine returns once no lag can explain it", func(t *testing.T) string {
			s := sent(t).answer(noReply).after(readLag)
			s.tryDelete(count(2, "b"), all)
			return s.list(all).view() + ", then " + s.after(MaxLag).list(all).view()
		}, "2: 0- 1 2, then 3: 0 1 2"},
		{"nor is one that a list has shown gone", func(t *testing.T) string {
			return sent(t).answer(noReply).list("1 2").after(readLag).tryDelete(count(3, "a"), all)
		}, ""},
		{"it has hit the machine that had the ID by then", func(t *testing.T) string {
			s := set(t, 3).after(time.Minute).sendDelete(count(3, "a"), all, "0").answer(nil).end(nil)
			s.born["0'"] = s.now.Time.Add(-time.Second)
			return s.list("0' 1 2").view()
		}, "2: 1 2 0-"},
		{"also if that was listed while the delete ran", func(t *testing.T) string {
			s := set(t, 3).after(time.Minute).sendDelete(count(3, "a"), all, "0").answer(nil)
			s.born["0'"] = s.now.Time.Add(-time.Second)
			return s.list("0' 1 2").end(nil).view()
		}, "2: 1 2 0-"},
		{"a lost request leaves that machine in doubt until no lag can explain it", func(t *testing.T) string {
			s := set(t, 3).after(time.Minute).sendDelete(count(3, "a"), all, "0").answer(noReply)
			s.born["0'"] = s.now.Time.Add(-time.Second)
			return s.list("0' 1 2").view() + ", then " + s.after(pastMaxLag).list("0' 1 2").view()
		}, "2: 1 2 0-, then 3: 1 2 0"},
		{"and is not sent again for it", func(t *testing.T) string {
			s := set(t, 3).after(time.Minute).sendDelete(count(3, "a"), all, "0").answer(noReply)
			s.born["0'"] = s.now.Time.Add(-time.Second)
			return s.list("0' 1 2").after(readLag).tryDelete(count(3, "a"), "0' 1 2")
		}, ""},
		{"nor does a count buy it again after a preempted delete", func(t *testing.T) string {
			s := set(t, 3).after(time.Minute).sendDelete(count(3, "a"), all, "0").answer(nil).end(preempted)
			s.born["0'"] = s.now.Time.Add(-time.Second)
			stale := s.list("1 2").after(time.Minute).increase(1).try(Evidence{Reading: count(3, "a")}, "0' 1 2")
			return stale + ", then " + s.after(time.Minute).try(Evidence{Reading: count(2, "a")}, "1 2")
		}, "wait: VacancyUnproven, then write 3"},
		{"or while the delete runs", func(t *testing.T) string {
			s := set(t, 3).after(time.Minute).sendDelete(count(3, "a"), all, "0").answer(nil)
			s.born["0'"] = s.now.Time.Add(-time.Second)
			return s.increase(1).try(by(busy(count(3, "a"))), "0' 1 2")
		}, "wait: ListLags"},
		{"a stale list does not bring it back once it has shown as deleting", func(t *testing.T) string {
			s := set(t, 3).after(time.Minute).sendDelete(count(3, "a"), all, "0").answer(nil)
			s.born["0'"] = s.now.Time.Add(-time.Second)
			return s.list("0'- 1 2").end(preempted).list("0' 1 2").view()
		}, "2: 1 2 0-"},
		{"the doubt is not passed on once no lag can explain it", func(t *testing.T) string {
			s := set(t, 3).after(time.Minute).sendDelete(count(3, "a"), all, "0").answer(noReply)
			s.born["0'"] = s.now.Time.Add(-time.Second)
			s.list("1 2").after(pastMaxLag).list("0' 1 2")
			return fmt.Sprintf("%s, undone: %t", s.view(), slices.ContainsFunc(s.transitions, func(t Transition) bool { return t.Kind == DeleteUndone }))
		}, "3: 1 2 0, undone: false"},
		{"a delete that has failed for certain leaves it alone", func(t *testing.T) string {
			s := set(t, 3).after(time.Minute).sendDelete(count(3, "a"), all, "0").answer(nil)
			s.born["0'"] = s.now.Time.Add(-time.Second)
			return s.list("0' 1 2").end(forbidden).view()
		}, "3: 1 2 0"},
		{"no delete has hit our own new machine, whatever Azure's clock says", func(t *testing.T) string {
			s := sent(t).answer(nil).end(nil).list("1 2").after(time.Minute).increase(1).write(count(2, "b"), "1 2").answer(nil)
			s.born["0'"] = s.now.Time.Add(-2 * time.Minute)
			return s.list("0'+ 1 2").view()
		}, "3: 1 2 0+"},
		{"a refused read does not end the doubt about a lost request", func(t *testing.T) string {
			return sent(t).answer(noReply).after(readLag).list(all).do(Hindered{TryDelete, forbidden}).view()
		}, "2: 0- 1 2"},
		{"a machine that got the ID after the delete is kept", func(t *testing.T) string {
			return sent(t).answer(nil).end(nil).after(time.Second).list("0' 1 2").view()
		}, "3: 1 2 0"},
		{"a preempted one is sent again at once", func(t *testing.T) string {
			return sent(t).answer(nil).end(preempted).tryDelete(count(3, "b"), all)
		}, "0"},
		{"also if our own write has preempted it, and so made no machine", func(t *testing.T) string {
			return preemptedByOurWrite(t, 1).tryDelete(spot(count(4, "c")), "0 1 2 3")
		}, "0"},
		{"unless the count has lost one that is still listed", func(t *testing.T) string {
			return preemptedByOurWrite(t, 1).tryDelete(spot(count(3, "d")), "0 1 2 3")
		}, ""},
		{"also once all the write's machines have come", func(t *testing.T) string {
			return preemptedByOurWrite(t, 1).tryDelete(spot(count(4, "d")), "0 1 2 3 4")
		}, ""},
		{"or more are missing than it has displaced", func(t *testing.T) string {
			return preemptedByOurWrite(t, 2).tryDelete(spot(count(4, "d")), "0 1 2 3")
		}, ""},
		{"such a write excuses no loss to another delete", func(t *testing.T) string {
			s := preemptedByOurWrite(t, 1).list("1 2 3").after(time.Second).sendDelete(count(4, "c"), "1 2 3", "1").answer(throttled)
			return s.after(time.Second).read(busy(count(2, "d"))).after(20*time.Second).tryDelete(count(3, "e"), "1 2 3")
		}, ""},
		{"but not if we hear of that late, when the ID may have passed on", func(t *testing.T) string {
			s := sent(t).answer(nil).after(time.Minute)
			return s.do(OperationEnded{Action: s.sent, Cause: preempted, Overdue: readLag}).tryDelete(count(3, "b"), all)
		}, ""},
		{"nor if it goes on", func(t *testing.T) string {
			return sent(t).answer(nil).end(preempted).tryDelete(count(2, "b"), "0- 1 2")
		}, ""},
	})
}

func TestProtectedMachineWhoseDeleteIsInDoubtLeavesNoRoom(t *testing.T) {
	s := set(t, 3).sendDelete(count(3, "a"), "0 1 2", "0").answer(noReply)
	if got := s.list("0p 1 2").View("").Max; got != groupRules.Max-1 {
		t.Errorf("while it may stay, the maximum is %d", got)
	}
	if got := s.list("0- 1 2").View("").Max; got != groupRules.Max {
		t.Errorf("once Azure deletes it, the maximum is %d", got)
	}
}

func TestAHiddenMachineWhoseDeleteIsGivenUpLeavesNoRoom(t *testing.T) {
	s := set(t, 2).sendDelete(count(2, "a"), "0 1", "1").answer(noReply).watch("1", Node{Mark: MarkStopped}).list("0 1o")
	whileRetried := s.View("").Max
	if givenUp := s.after(deleteExpiry + time.Second).list("0 1o").View("").Max; whileRetried != 50 || givenUp != 49 {
		t.Errorf("the maximum is %d, and then %d; want 50 and 49", whileRetried, givenUp)
	}
}

func TestADeletedMachineThatAStaleListShowsAgainTakesNoRoom(t *testing.T) {
	s := set(t, 2).sendDelete(count(2, "a"), "0 1", "1").answer(nil).watch("1", Node{Mark: MarkStopped}).end(nil).read(count(1, "b")).list("0")
	if got := s.list("0 1o").View("").Max; got != 50 {
		t.Errorf("the maximum is %d, want 50", got)
	}
}
