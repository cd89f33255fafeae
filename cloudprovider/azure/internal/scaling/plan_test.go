package scaling

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
)

const pastMaxLag = MaxLag + time.Second

func by(r Reading) Evidence { return Evidence{Reading: r} }

func summed(r Reading, machines int, failedAt time.Time) Evidence {
	return Evidence{Reading: r, Summary: &Summary{machines, failedAt}}
}

// failedSet has 2 machines and 5 places that our own increase has left empty.
func failedSet(t *testing.T) *story {
	s := set(t, 2).increase(5).write(count(2, "a"), upTo(2)).answer(nil).after(time.Minute).end(noCapacity)
	return s.do(TargetDecreased{Count: 5}).read(afterFailure(count(7, "b"))).list(upTo(2))
}

// vacantSet has had 2 machines and a count of 7 since we started.
func vacantSet(t *testing.T) *story { return begin(t, Options{Overlaps: true}, count(7, "a"), upTo(2)) }

// shortCount lists 5 machines, and its increase by 2 has waited in vain for a count of 4 to catch up.
func shortCount(t *testing.T) *story {
	return set(t, 5).read(count(4, "b")).increase(2).after(pastMaxLag)
}

func TestACountIsTheMachinesPlusTheIncrease(t *testing.T) {
	run(t, []row{
		{"reading and list agree", func(t *testing.T) string {
			return set(t, 5).increase(1).try(by(count(5, "a")), upTo(5))
		}, "write 6"},
		{"another writer has added machines", func(t *testing.T) string {
			return set(t, 5).increase(1).try(by(count(10, "b")), upTo(10))
		}, "write 11"},
		{"the list does not show them yet", func(t *testing.T) string {
			return set(t, 5).increase(1).try(by(count(10, "b")), upTo(5))
		}, "wait: VacancyUnproven"},
		{"they have left vacant places for the machines that were listed", func(t *testing.T) string {
			return set(t, 3).increase(1).try(by(count(3, "b")), "2")
		}, "wait: VacancyUnproven"},
		{"a failed VM whose delete got no reply has dropped out of the list", func(t *testing.T) string {
			s := begin(t, Options{}, poolCount(3, 1, "a"), "0 1! 2!").sendDelete(poolCount(3, 1, "a"), "0 1! 2!", "1", "2")
			return s.answer(noReply).increase(1).try(by(poolCount(3, 1, "a")), "0")
		}, "wait: VacancyUnproven"},
		{"a stale reading comes in after the one with the ETag", func(t *testing.T) string {
			s := set(t, 5).increase(1)
			fresh := count(10, "b")
			fresh.At = s.stamp()
			return s.read(count(5, "a")).list(upTo(5)).PlanIncrease(by(fresh), s.now).Reason.Code
		}, "CountsLag"},
		{"our earlier machines are not listed yet", func(t *testing.T) string {
			return set(t, 5).increase(2).write(count(5, "a"), unchanged).answer(nil).increase(1).try(by(busy(count(7, "b"))), upTo(5))
		}, "write 8"},
		{"the reading is from before our last write", func(t *testing.T) string {
			return set(t, 5).increase(2).write(count(5, "a"), unchanged).answer(nil).increase(1).try(by(count(5, "a")), upTo(5))
		}, "wait: CountsLag"},
		{"our last operation has ended, and may have failed", func(t *testing.T) string {
			return set(t, 5).increase(2).write(count(5, "a"), unchanged).answer(nil).increase(1).try(by(count(7, "b")), upTo(5))
		}, "wait: OutcomeDue"},
		{"the count is below the list", func(t *testing.T) string {
			return set(t, 5).increase(1).try(by(count(0, "b")), upTo(5))
		}, "wait: ListLags"},
		{"and stays there, so that Azure may have machines outside it", func(t *testing.T) string {
			return shortCount(t).try(by(count(4, "b")), upTo(5))
		}, "write 6"},
		{"and is thus shown to have had one", func(t *testing.T) string {
			s := shortCount(t).write(count(4, "b"), upTo(5)).answer(nil).list(upTo(7)).end(nil)
			return s.after(readLag).read(count(6, "c")).list(upTo(7)).try(by(count(6, "c")), upTo(7))
		}, "nothing"},
		{"or to have been wrong", func(t *testing.T) string {
			s := shortCount(t).write(count(4, "b"), upTo(5)).answer(nil).list(upTo(6)).end(nil)
			return s.after(readLag).read(count(6, "c")).list(upTo(6)).try(by(count(6, "c")), upTo(6))
		}, "write 7"},
		{"even if it stays wrong", func(t *testing.T) string {
			s := shortCount(t).write(count(0, "b"), upTo(5)).answer(nil).end(nil).after(readLag).read(count(0, "c")).list(upTo(5))
			return s.after(pastMaxLag).try(by(count(0, "c")), upTo(5))
		}, "write 7"},
		{"although a machine of this regular set has vanished meanwhile", func(t *testing.T) string {
			return set(t, 20).read(count(10, "b")).increase(8).after(pastMaxLag).try(by(count(10, "b")), upTo(19))
		}, "write 19"},
		{"a stale list has dropped another writer's new machine, and so may hide its delete of an old one", func(t *testing.T) string {
			s := set(t, 3).read(busy(count(4, "b"))).list("0 1 2 3+").sendDelete(busy(count(4, "b")), "0 1 2 3+", "0").answer(nil)
			return s.increase(1).try(by(busy(count(2, "c"))), "0 1 2")
		}, "wait: ListLags"},
		{"a failed VM is outside the count", func(t *testing.T) string {
			return set(t, 2).list("0 1 2!").increase(1).try(by(count(2, "b")), "0 1 2!")
		}, "write 3"},
		{"evicted and protected machines keep their places", func(t *testing.T) string {
			return set(t, 3).list("0 1z 2p").increase(1).try(by(count(3, "a")), "0 1z 2p")
		}, "write 4"},
		{"overprovisioned machines have none", func(t *testing.T) string {
			r := busy(count(3, "b"))
			r.Overprovisions = true
			return set(t, 2).read(r).list("0 1 2+ 3+").increase(1).try(by(r), "0 1 2+ 3+")
		}, "write 4"},
		{"a pool is busy", func(t *testing.T) string {
			return pool(t, 2).increase(1).try(by(busy(poolCount(2, 2, "b"))), upTo(2))
		}, "wait: ResourceBusy"},
		{"a pool's status shows evictions that the list does not", func(t *testing.T) string {
			return pool(t, 5).increase(1).try(by(poolCount(5, 2, "a")), upTo(5))
		}, "wait: ListLags"},
		{"but fewer than the increase", func(t *testing.T) string {
			return pool(t, 5).increase(3).try(by(poolCount(5, 3, "a")), upTo(5))
		}, "write 6"},
		{"the list is catching up, but is far behind", func(t *testing.T) string {
			return pool(t, 20).increase(1).after(time.Minute).try(by(poolCount(20, 6, "a")), upTo(13))
		}, "wait: ListLags"},
		{"a failed VM keeps its place in a spot set whose count is 0 for a moment", func(t *testing.T) string {
			return set(t, 3).increase(2).try(by(spot(count(0, "a"))), "0 1 2!")
		}, "wait: ListLags"},
		{"evictions that never stop buy no more for a long wait", func(t *testing.T) string {
			s := set(t, 30).read(spot(count(29, "a"))).increase(1).after(pastMaxLag)
			return s.try(by(spot(count(17, "a"))), upTo(26))
		}, "wait: ListLags"},
		{"the list has nearly caught up", func(t *testing.T) string {
			return pool(t, 9).increase(1).after(time.Minute).try(by(poolCount(9, 4, "a")), upTo(6))
		}, "write 6"},
		{"a size without a count goes by the status", func(t *testing.T) string {
			return pool(t, 2).increase(1).try(by(Reading{Running: map[string]int{"": 4}, ETag: "b"}), upTo(2))
		}, "wait: ListUnproven"},
		{"which does not count what another writer's failure has left", func(t *testing.T) string {
			return pool(t, 2).increase(1).try(by(afterFailure(Reading{Running: map[string]int{"": 2}, ETag: "b"})), upTo(2))
		}, "wait: ListUnproven"},
	})
}

// The pool counts a failed VM, and its scale set does not.
func TestACountAllowsForAPlaceThatAzureMayRefill(t *testing.T) {
	const machines = "0 1 2!"
	ofPool := func(capacity, ofSet int, etag string) Reading {
		r := count(capacity, etag)
		r.SetCapacity = map[string]int{"": ofSet}
		return r
	}
	first := ofPool(3, 2, "b")
	written := func(t *testing.T, delta int) *story {
		return set(t, 2).list(machines).increase(delta).write(first, machines).answer(nil)
	}
	run(t, []row{
		{"it adds one fewer", func(t *testing.T) string { return set(t, 2).list(machines).increase(2).try(by(first), machines) }, "write 4"},
		{"more refills than the increase make it wait", func(t *testing.T) string {
			return set(t, 2).increase(1).try(by(ofPool(4, 2, "b")), "0 1 2! 3!")
		}, "wait: CountsDiffer"},
		{"and then go by the set's count", func(t *testing.T) string {
			return set(t, 2).read(ofPool(4, 2, "b")).after(pastMaxLag).increase(1).try(by(ofPool(4, 2, "b")), "0 1 2! 3!")
		}, "write 3"},
		{"but not if that lacks a working machine too", func(t *testing.T) string {
			s := set(t, 2).read(ofPool(4, 0, "b")).after(pastMaxLag).increase(1)
			return s.try(by(ofPool(4, 0, "b")), "0 1 2! 3!") + ", then " + s.after(pastMaxLag).try(by(ofPool(4, 0, "b")), unchanged)
		}, "wait: ListLags, then write 4"},
		{"an atomic increase adds all", func(t *testing.T) string {
			request := IncreaseRequested{Delta: 2, Atomic: true, Admission: Admission{Machines: 2}, Call: &Call{}}
			return set(t, 2).list(machines).do(request).try(by(first), machines)
		}, "write 5"},
		{"the refill counts against the maximum", func(t *testing.T) string {
			return set(t, 2).do(RulesSet{Rules: Rules{Name: "web", Max: 3}}).increase(1).try(by(first), machines)
		}, "refuse 1: AboveMaximum"},
		{"what does not come is ordered again", func(t *testing.T) string {
			return written(t, 1).end(nil).after(readLag).read(count(3, "c")).list(machines).try(by(ofPool(3, 2, "c")), machines)
		}, "write 4"},
		{"unless it shows before that", func(t *testing.T) string {
			s := written(t, 1).end(nil).after(readLag).read(count(3, "c")).list(machines)
			return s.try(by(ofPool(3, 3, "c")), "0 1 2! 3") + ", " + s.view()
		}, "nothing, 4: 0 1 2! 3"},
		{"and is then followed like any other", func(t *testing.T) string {
			s := written(t, 1).end(nil).after(readLag).read(count(3, "c")).list(machines).list("0 1 2! 3+")
			return s.after(readLag).read(count(3, "c")).list(machines).view()
		}, "4: 0 1 2! !"},
		{"but not if it is evicted", func(t *testing.T) string {
			s := written(t, 1).end(nil).after(readLag).read(count(3, "c")).list(machines)
			return s.try(by(ofPool(4, 4, "d")), "0 1 2! 3z")
		}, "write 5"},
		{"also after a further increase", func(t *testing.T) string {
			s := written(t, 2).list("0 1 2! 3").end(nil).after(10*time.Second).increase(1).write(ofPool(4, 4, "c"), unchanged)
			s.answer(nil).list("0 1 2! 3 4").end(nil).after(readLag).read(count(5, "d")).list(s.listed)
			return s.try(by(ofPool(5, 5, "d")), unchanged)
		}, "write 6"},
	})
}

func TestAVacancyIsLeftOutOnlyOnProof(t *testing.T) {
	run(t, []row{
		{"a pool's status agrees", func(t *testing.T) string {
			return pool(t, 20).increase(1).try(by(poolCount(20, 2, "a")), upTo(2))
		}, "write 3"},
		{"in another size too", func(t *testing.T) string {
			r := poolCount(2, 2, "a")
			r.Capacity["big"], r.Running["big"] = 20, 0
			return pool(t, 2).increase(1).try(by(r), upTo(2))
		}, "write 3 big0"},
		{"it counts more than the list", func(t *testing.T) string {
			return pool(t, 2).increase(1).try(by(poolCount(20, 4, "b")), upTo(2))
		}, "wait: VacancyUnproven"},
		{"however long that lasts", func(t *testing.T) string {
			s := pool(t, 2).read(poolCount(20, 4, "b")).list(upTo(2)).after(pastMaxLag)
			return s.increase(1).try(by(poolCount(20, 4, "b")), upTo(2))
		}, "wait: VacancyUnproven"},
		{"a Node names an unlisted machine", func(t *testing.T) string {
			return pool(t, 20).increase(1).try(Evidence{Reading: poolCount(20, 2, "a"), Stray: "node"}, upTo(2))
		}, "wait: VacancyUnproven"},
		{"another writer has just filled the places", func(t *testing.T) string {
			return pool(t, 2).read(poolCount(4, 2, "b")).after(time.Minute).increase(1).try(by(poolCount(4, 2, "b")), upTo(2))
		}, "wait: VacancyUnproven"},
		{"another writer has refilled a place, and a machine has failed", func(t *testing.T) string {
			s := begin(t, Options{}, poolCount(6, 4, "a"), upTo(4)).after(pastMaxLag)
			return s.increase(1).try(by(poolCount(6, 4, "b")), upTo(4))
		}, "wait: VacancyUnproven"},
		{"an operation was running at our start", func(t *testing.T) string {
			return begin(t, Options{}, busy(poolCount(6, 4, "a")), upTo(4)).after(time.Minute).increase(1).try(by(poolCount(6, 4, "a")), upTo(4))
		}, "wait: VacancyUnproven"},
		{"until the list would show what it made", func(t *testing.T) string {
			s := begin(t, Options{}, busy(poolCount(6, 4, "a")), upTo(4)).read(poolCount(6, 4, "a")).after(pastMaxLag)
			return s.increase(1).try(by(poolCount(6, 4, "a")), upTo(4))
		}, "write 5"},
		{"an eviction that moves the ETag is no other writer", func(t *testing.T) string {
			return pool(t, 20).increase(1).try(by(poolCount(20, 2, "b")), upTo(2))
		}, "write 3"},
		{"nor one that a list without an ETag has shown first", func(t *testing.T) string {
			return pool(t, 20).after(time.Hour).read(poolCount(20, 2, "")).increase(1).try(by(poolCount(20, 2, "b")), upTo(2))
		}, "write 3"},
		{"an operation that follows a lost reply may be another writer's", func(t *testing.T) string {
			s := begin(t, Options{}, poolCount(6, 4, "a"), upTo(4)).sendDelete(poolCount(6, 4, "a"), upTo(4), "3").answer(noReply)
			s.read(poolCount(6, 4, "a")).after(10 * time.Second).read(busy(poolCount(5, 3, "b"))).after(time.Minute).read(busy(poolCount(5, 3, "b")))
			return s.after(time.Minute).list(upTo(3)).increase(1).try(by(poolCount(5, 3, "c")), upTo(3))
		}, "wait: VacancyUnproven"},
		{"a failure that left one VM may have left more, which the status does not count", func(t *testing.T) string {
			s := pool(t, 2).increase(5).write(poolCount(2, 2, "a"), unchanged).answer(nil).after(time.Minute).end(noCapacity)
			return s.increase(1).try(by(afterFailure(poolCount(7, 2, "b"))), "0 1 2!")
		}, "wait: VacancyUnproven"},
		{"so may one from before our start", func(t *testing.T) string {
			failed := afterFailure(poolCount(7, 2, "b"))
			return begin(t, Options{}, failed, upTo(2)).increase(1).try(by(failed), upTo(2))
		}, "wait: VacancyUnproven"},
		{"until the list would show them", func(t *testing.T) string {
			failed := afterFailure(poolCount(7, 2, "b"))
			return begin(t, Options{}, failed, upTo(2)).after(pastMaxLag).increase(1).try(by(failed), upTo(2))
		}, "write 3"},
		{"a deallocated machine has dropped out of the list", func(t *testing.T) string {
			return pool(t, 4).list("0 1 2z 3z").list(upTo(2)).increase(1).try(by(poolCount(4, 2, "a")), upTo(2))
		}, "wait: VacancyUnproven"},

		{"a set's own failure calls for the summary", func(t *testing.T) string {
			return failedSet(t).increase(1).try(by(afterFailure(count(7, "b"))), upTo(2))
		}, "read the summary"},
		{"which shows that failure, and agrees", func(t *testing.T) string {
			s := failedSet(t).increase(1)
			return s.try(summed(afterFailure(count(7, "b")), 2, s.now.Time), upTo(2))
		}, "write 3"},
		{"which counts more", func(t *testing.T) string {
			s := failedSet(t).increase(1)
			return s.try(summed(afterFailure(count(7, "b")), 4, s.now.Time), upTo(2))
		}, "wait: VacancyUnproven"},
		{"which is from before our write", func(t *testing.T) string {
			s := failedSet(t).increase(1)
			return s.try(summed(afterFailure(count(7, "b")), 2, s.now.Time.Add(-time.Hour)), upTo(2))
		}, "wait: VacancyUnproven"},
		{"another writer has failed since, at the same count", func(t *testing.T) string {
			s := failedSet(t).increase(1)
			return s.try(summed(afterFailure(count(7, "c")), 2, s.now.Time), upTo(2))
		}, "wait: VacancyUnproven"},
		{"an increase that fills the places needs no proof", func(t *testing.T) string {
			return failedSet(t).increase(6).try(by(afterFailure(count(7, "b"))), upTo(2))
		}, "write 8"},

		{"a gap of unknown origin is too young", func(t *testing.T) string {
			return vacantSet(t).after(MaxLag).increase(1).try(summed(count(7, "a"), 2, time.Time{}), upTo(2))
		}, "wait: VacancyUnproven"},
		{"time alone proves nothing", func(t *testing.T) string {
			return vacantSet(t).after(pastMaxLag).increase(1).try(summed(count(7, "a"), 7, time.Time{}), upTo(2))
		}, "wait: VacancyUnproven"},
		{"it has lasted, and the summary agrees", func(t *testing.T) string {
			return vacantSet(t).after(pastMaxLag).increase(1).try(summed(count(7, "a"), 2, time.Time{}), upTo(2))
		}, "write 3"},
		{"the ETag has moved meanwhile", func(t *testing.T) string {
			return vacantSet(t).after(pastMaxLag).increase(1).try(summed(count(7, "b"), 2, time.Time{}), upTo(2))
		}, "wait: VacancyUnproven"},
		{"but only for an eviction", func(t *testing.T) string {
			return vacantSet(t).after(pastMaxLag).read(count(7, "a")).increase(1).try(summed(spot(count(6, "b")), 1, time.Time{}), upTo(1))
		}, "write 2"},
		{"between readings so far apart that a write could hide beside it", func(t *testing.T) string {
			return vacantSet(t).after(pastMaxLag).increase(1).try(summed(spot(count(6, "b")), 1, time.Time{}), upTo(1))
		}, "wait: VacancyUnproven"},
		{"or for a delete, which could hide a write", func(t *testing.T) string {
			s := vacantSet(t).after(MaxLag).sendDelete(count(7, "a"), "0 1", "1").answer(nil).read(busy(count(6, "b"))).end(nil)
			return s.after(time.Second).increase(1).try(summed(count(6, "b"), 1, time.Time{}), upTo(1))
		}, "wait: VacancyUnproven"},
		{"the wait ends in a failure that says why", func(t *testing.T) string {
			s := vacantSet(t).increase(1)
			s.try(by(count(7, "a")), upTo(2))
			return s.after(increaseExpiry + time.Second).Instances("")[2].Status.ErrorInfo.ErrorCode
		}, "VacancyUnproven"},

		{"kept places are refilled", func(t *testing.T) string {
			return begin(t, Options{KeepVacancies: true}, poolCount(20, 2, "a"), upTo(2)).increase(1).try(by(poolCount(20, 2, "a")), upTo(2))
		}, "write 20"},
		{"but not past the maximum", func(t *testing.T) string {
			return begin(t, Options{KeepVacancies: true}, poolCount(51, 2, "a"), upTo(2)).increase(1).try(by(poolCount(51, 2, "a")), upTo(2))
		}, "refuse 1: AboveMaximum"},
	})
}

func TestACountHasRoomForDeletesThatItCouldUndo(t *testing.T) {
	const threeGoing = "0- 1- 2- 3 4"
	deleting := func(t *testing.T) *story {
		return set(t, 5).sendDelete(count(5, "a"), upTo(5), "0", "1", "2").answer(nil).list(threeGoing)
	}
	overwritten := func(t *testing.T) *story {
		s := deleting(t).after(time.Second).increase(3).write(busy(count(2, "b")), threeGoing).answer(nil)
		return s.list(threeGoing + " 5 6 7").end(nil)
	}
	run(t, []row{
		{"a large increase has it anyway", func(t *testing.T) string {
			return deleting(t).increase(3).try(by(busy(count(2, "b"))), threeGoing)
		}, "write 5"},
		{"a small one waits", func(t *testing.T) string {
			return deleting(t).increase(1).try(by(busy(count(2, "b"))), threeGoing)
		}, "wait: DeletesRunning"},
		{"so does any while the count includes them", func(t *testing.T) string {
			return deleting(t).increase(9).try(by(busy(count(5, "b"))), threeGoing)
		}, "wait: VacancyUnproven"},
		{"also where the delete has hit a machine that had taken over the ID", func(t *testing.T) string {
			s := set(t, 5).after(time.Minute).sendDelete(count(5, "a"), upTo(5), "0", "1", "2").answer(noReply)
			s.born["0'"] = s.now.Time.Add(-time.Second)
			return s.increase(2).try(by(busy(count(2, "b"))), "0'- 1- 2- 3 4")
		}, "wait: DeletesRunning"},
		{"a stuck delete gets room", func(t *testing.T) string {
			return deleting(t).after(stuckDelete).increase(1).try(by(busy(count(2, "b"))), threeGoing)
		}, "write 5"},
		{"once", func(t *testing.T) string {
			s := deleting(t).after(stuckDelete).increase(1).write(busy(count(2, "b")), threeGoing).answer(nil)
			return s.increase(1).list(threeGoing+" 5+ 6+ 7+").try(by(busy(count(5, "c"))), threeGoing+" 5+ 6+ 7+")
		}, "write 6"},
		{"and not above the maximum", func(t *testing.T) string {
			s := deleting(t).do(RulesSet{Rules: Rules{Name: "web", Max: 4}}).after(stuckDelete)
			return s.increase(1).try(by(busy(count(2, "b"))), threeGoing)
		}, "refuse 1: AboveMaximum"},
		{"a delete that has outlived another writer's increase needs none", func(t *testing.T) string {
			return deleting(t).after(time.Minute).increase(1).try(by(busy(count(3, "c"))), threeGoing+" 5+")
		}, "write 4"},
		{"nor does one that has outlived ours, however soon that came", func(t *testing.T) string {
			return overwritten(t).after(stuckDelete).increase(1).try(by(busy(count(5, "c"))), unchanged)
		}, "write 6"},
		{"even if one list is from before both", func(t *testing.T) string {
			s := deleting(t).after(time.Second).increase(3).write(busy(count(2, "b")), threeGoing).answer(nil).list(upTo(5))
			return s.list(threeGoing+" 5 6 7").end(nil).increase(1).try(by(busy(count(5, "c"))), unchanged)
		}, "write 6"},
		{"which a write that is refused does not change", func(t *testing.T) string {
			s := overwritten(t).increase(3).write(busy(count(5, "c")), unchanged).answer(forbidden)
			return s.increase(1).try(by(busy(count(5, "c"))), unchanged)
		}, "write 6"},
		{"but if ours has made too few, it has undone the delete, and this is another", func(t *testing.T) string {
			s := deleting(t).after(time.Minute).increase(4).write(busy(count(2, "b")), threeGoing).answer(nil).list(threeGoing + " 5").end(nil)
			return s.after(pastMaxLag).read(busy(count(3, "d"))).list(s.listed).do(TargetDecreased{Count: 3}).increase(1).try(by(busy(count(3, "d"))), unchanged)
		}, "wait: DeletesRunning"},
		{"so is one that follows a list without ours", func(t *testing.T) string {
			s := set(t, 3).sendDelete(count(3, "a"), upTo(3), "0").answer(nil).list("0- 1 2").after(time.Minute).list("0 1 2 3")
			return s.after(time.Minute).increase(1).try(by(busy(count(2, "d"))), "0- 1- 2 3")
		}, "wait: DeletesRunning"},
		{"another writer's deletes that never stop get room", func(t *testing.T) string {
			s := set(t, 6).increase(1)
			s.try(by(busy(count(4, "b"))), "0- 1- 2 3 4 5")
			return s.after(churnLimit).try(by(busy(count(2, "c"))), "2- 3- 4 5")
		}, "write 4"},
		{"a delete that may have worked is tried again first", func(t *testing.T) string {
			s := set(t, 5).sendDelete(count(5, "a"), upTo(5), "0").answer(noReply).after(readLag).list(upTo(5))
			return s.increase(1).try(by(count(5, "a")), upTo(5))
		}, "wait: DeletesFirst"},
		{"an unlisted Node may hide a delete", func(t *testing.T) string {
			return set(t, 5).increase(1).try(Evidence{Reading: busy(count(5, "b")), Stray: "node"}, upTo(5))
		}, "wait: ListLags"},
		{"so may a list that does not show ours", func(t *testing.T) string {
			return deleting(t).increase(3).try(by(busy(count(2, "b"))), upTo(5))
		}, "wait: ListLags"},
		{"even if ours got no reply", func(t *testing.T) string {
			s := set(t, 5).sendDelete(count(5, "a"), upTo(5), "0").answer(noReply)
			return s.increase(3).try(by(busy(count(4, "b"))), upTo(5))
		}, "wait: ListLags"},
		{"but not if we know that it was preempted", func(t *testing.T) string {
			s := deleting(t).after(deleteExpiry + time.Second).end(preempted).list(upTo(5))
			return s.increase(3).try(by(busy(count(2, "c"))), upTo(5))
		}, "write 5"},
		{"so may an empty list", func(t *testing.T) string {
			s := begin(t, Options{Overlaps: true}, busy(count(0, "a")), "0- 1- 2-").increase(2)
			return s.try(by(busy(count(0, "a"))), "") + ", then " + s.try(by(count(0, "a")), "")
		}, "wait: ListLags, then write 2"},
		{"unless the set was empty anyway", func(t *testing.T) string { return set(t, 0).increase(2).try(by(busy(count(0, "b"))), "") }, "write 2"},
	})
}

// firstPlan repeats the try for as long as an increase may wait.
func (s *story) firstPlan(r Reading, machines string) string {
	plan, began := s.try(by(r), machines), s.now.Time
	for strings.HasPrefix(plan, "wait") && s.now.since(began) < increaseExpiry {
		plan = s.after(10*time.Second).try(by(r), machines)
	}
	return plan
}

func TestAnIncreaseOutwaitsTheDoubtAboutDeletesThatDidNothing(t *testing.T) {
	const all = "0 1 2 3"
	for kind, start := range map[string]func(*testing.T, int) *story{"set": set, "pool": pool} {
		for _, cause := range []*armerr.Error{noReply, preempted} {
			for _, took := range []time.Duration{0, stuckDelete} {
				for _, failure := range []*armerr.Error{nil, noCapacity} {
					t.Run(fmt.Sprintf("%s, %s after %s, failed: %t", kind, cause.Code, took, failure != nil), func(t *testing.T) {
						s := start(t, 4)
						r := s.reading
						s.sendDelete(r, all, "0", "1").answer(nil).after(took)
						s.do(OperationEnded{Action: s.sent, Cause: cause, Listed: true, Overdue: readLag})
						r.ETag, r.Failure = "b", failure
						s.tryDelete(r, all)
						if plan := s.increase(1).firstPlan(r, all); plan != "write 5" {
							t.Errorf("with 4 running machines, the plan is %q", plan)
						}
					})
				}
			}
		}
	}
}

func TestACountHasRoomForMachinesThatMayHaveSurvivedTheirDelete(t *testing.T) {
	const all, twoGoing = "0 1 2 3", "0- 1- 2 3"
	deleting := func(s *story) *story { return s.sendDelete(s.reading, all, "0", "1").answer(nil) }
	run(t, []row{
		{"a stale list may hide that a pool's stuck delete has failed", func(t *testing.T) string {
			failed := afterFailure(poolCount(4, 4, "c"))
			s := deleting(pool(t, 4)).read(busy(poolCount(4, 4, "b"))).list(twoGoing).after(stuckDelete).end(forbidden).read(failed)
			return s.increase(1).try(by(failed), twoGoing) + ", then " + s.after(readLag).try(by(failed), all)
		}, "wait: DeletesUnsettled, then write 5"},
		{"the count may have lost them all the same", func(t *testing.T) string {
			return deleting(pool(t, 4)).after(time.Minute).end(noReply).increase(1).try(by(afterFailure(poolCount(2, 4, "b"))), all)
		}, "wait: DeletesUnsettled"},
		{"an availability set has no count, and does not wait", func(t *testing.T) string {
			return begin(t, Options{}, Reading{}, all).after(time.Minute).list(twoGoing).increase(1).try(by(Reading{}), twoGoing)
		}, "write 3"},
		{"a delete that has ended in doubt is not stuck, and gets no room on top", func(t *testing.T) string {
			s := deleting(set(t, 4)).read(busy(count(2, "b"))).after(stuckDelete).end(noReply).increase(1)
			return s.try(by(afterFailure(count(3, "c"))), all) + ", then " + s.firstPlan(afterFailure(count(3, "c")), "1 2 3")
		}, "wait: VacancyUnproven, then write 4"},
		{"nor does it make a pool refuse an increase", func(t *testing.T) string {
			s := deleting(pool(t, 4)).after(stuckDelete).end(noReply).read(busy(poolCount(4, 4, "b"))).increase(1)
			return s.firstPlan(poolCount(4, 4, "c"), all)
		}, "write 5"},
	})
}

func TestTheMaximumIsCheckedAgainBeforeTheWrite(t *testing.T) {
	run(t, []row{
		{"another writer has used some of the room", func(t *testing.T) string {
			return set(t, 40).increase(10).try(by(count(44, "b")), upTo(44))
		}, "refuse 4: AboveMaximum"},
		{"queued deletes go first", func(t *testing.T) string {
			return set(t, 50).remove(Drained, "0").increase(1).try(by(count(50, "a")), upTo(50))
		}, "wait: DeletesFirst"},
		{"without a count, recent deployments fill the group", func(t *testing.T) string {
			s := begin(t, Options{}, Reading{}, upTo(49)).increase(1)
			return s.try(by(Reading{Deployed: map[string]time.Time{"49": s.now.Time}}), upTo(49))
		}, "wait: MayBeFull"},
	})
}

func TestAWriteWithoutAReplyIsSentAgainOnlyUnchanged(t *testing.T) {
	lost := func(t *testing.T, etag string) *story {
		return begin(t, Options{Overlaps: true}, count(2, etag), upTo(2)).increase(2).write(count(2, etag), unchanged).answer(noReply)
	}
	run(t, []row{
		{"the ETag stands", func(t *testing.T) string { return lost(t, "a").try(by(count(2, "a")), unchanged) }, "write 4"},
		{"but a machine is being deleted", func(t *testing.T) string { return lost(t, "a").try(by(count(2, "a")), "0 1-") }, "stop asking"},
		{"even if another has come", func(t *testing.T) string { return lost(t, "a").try(by(count(2, "a")), "0 1- 2+") }, "stop asking"},
		{"more are listed than it has room for", func(t *testing.T) string { return lost(t, "a").try(by(count(2, "a")), upTo(5)) }, "stop asking"},
		{"it has moved", func(t *testing.T) string { return lost(t, "a").try(by(count(4, "b")), "") }, "stop asking"},
		{"an operation has failed, whose machines it counted on", func(t *testing.T) string {
			return lost(t, "a").try(by(afterFailure(count(2, "a"))), "")
		}, "stop asking"},
		{"there is none", func(t *testing.T) string { return lost(t, "").try(by(count(2, "")), "") }, "stop asking"},
		{"CA wants fewer by now", func(t *testing.T) string {
			return lost(t, "a").do(TargetDecreased{Count: 1}).try(by(count(2, "a")), "")
		}, "stop asking"},
		{"it has gone on for too long", func(t *testing.T) string {
			return lost(t, "a").after(troubleExpiry).try(by(count(2, "a")), "")
		}, "stop asking"},
	})
}

func TestNextPicksAWrite(t *testing.T) {
	for name, test := range map[string]struct {
		tell func(t *testing.T) *story
		want ActionKind
	}{
		"nothing is queued": {func(t *testing.T) *story { return set(t, 2) }, Stop},
		"an increase goes before a delete": {func(t *testing.T) *story {
			return set(t, 2).remove(Drained, "0").increase(1)
		}, TryIncrease},
		"a delete goes while an increase backs off": {func(t *testing.T) *story {
			return set(t, 2).increase(1).write(count(2, "a"), unchanged).answer(throttled).remove(Drained, "0")
		}, TryDelete},
		"but not while it waits for deletes": {func(t *testing.T) *story {
			s := set(t, 4).increase(1)
			s.try(by(busy(count(2, "b"))), "0- 1- 2 3")
			return s.remove(Drained, "2")
		}, Idle},
		"a lost race is tried again at once": {func(t *testing.T) *story {
			return set(t, 2).increase(1).write(count(2, "a"), unchanged).answer(changed)
		}, TryIncrease},
		"a pool takes one operation at a time": {func(t *testing.T) *story {
			return pool(t, 2).increase(1).write(poolCount(2, 2, "a"), unchanged).answer(nil).increase(1)
		}, Idle},
		"deletes gather behind a running one": {func(t *testing.T) *story {
			return set(t, 3).sendDelete(count(3, "a"), upTo(3), "0").answer(nil).remove(Drained, "1")
		}, Idle},
	} {
		t.Run(name, func(t *testing.T) {
			if s := test.tell(t); s.Next(s.now).Kind != test.want {
				t.Errorf("the next action is of kind %d, want %d", s.Next(s.now).Kind, test.want)
			}
		})
	}
}
