package scaling

import (
	"fmt"
	"testing"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
)

func bought(t *testing.T, spares int) *story {
	s := set(t, 2)
	s.now.Watch = WatchCurrent
	return s.buySpare(spares).write(count(2, "a"), unchanged).answer(nil)
}

func TestCADoesNotCountOnSpareMachines(t *testing.T) {
	usable := NodesWatched{vm("2").Key(): {Name: "2", Ready: true, Usable: true}}
	run(t, []row{
		{"queued", func(t *testing.T) string { return set(t, 2).buySpare(1).view() }, "2: 0 1"},
		{"being created", func(t *testing.T) string { return bought(t, 1).list("0 1 2+").view() }, "2: 0 1 2+"},
		{"with a Node that is not usable", func(t *testing.T) string { return bought(t, 1).list("0 1 2").see("2").view() }, "2: 0 1 2"},
		{"with one that is", func(t *testing.T) string { return bought(t, 1).list("0 1 2").do(usable).view() }, "3: 0 1 2"},
		{"with one that only CA can see", func(t *testing.T) string {
			s := bought(t, 1).list("0 1 2")
			s.now.Watch = WatchAway
			return s.see("2").view()
		}, "3: 0 1 2"},
		{"with one that never is", func(t *testing.T) string {
			return bought(t, 1).list("0 1 2").end(nil).after(spareExpiry + time.Second).view()
		}, "3: 0 1 2"},
		{"failed without a VM", func(t *testing.T) string { return bought(t, 1).end(noCapacity).view() }, "2: 0 1"},
		{"failed with one", func(t *testing.T) string { return bought(t, 1).list("0 1 2!").end(noCapacity).view() }, "2: 0 1 2-"},
		{"with one that is listed late", func(t *testing.T) string { return bought(t, 1).end(noCapacity).list("0 1 2!").view() }, "2: 0 1 2-"},
		{"failed after Azure showed it as made", func(t *testing.T) string {
			return bought(t, 1).list("0 1 2").list("0 1 2x").end(badExtension).after(20 * time.Second).view()
		}, "2: 0 1 2-"},
		{"refused", func(t *testing.T) string {
			return set(t, 2).buySpare(1).write(count(2, "a"), unchanged).answer(forbidden).increase(1).view()
		}, "3: 0 1"},
	})
}

func TestAnIncreaseTakesTheSpareMachines(t *testing.T) {
	queued := func(s *story) string { return fmt.Sprint(s.view(), ", to buy ", s.slots[""].counts.queued) }
	run(t, []row{
		{"as many", func(t *testing.T) string { return queued(bought(t, 1).list("0 1 2+").increase(1)) }, "3: 0 1 2+, to buy 0"},
		{"more", func(t *testing.T) string { return queued(bought(t, 1).increase(3)) }, "5: 0 1, to buy 2"},
		{"fewer", func(t *testing.T) string { return queued(bought(t, 3).increase(1)) }, "5: 0 1, to buy 0"},
		{"one that a stale list hides", func(t *testing.T) string {
			return queued(bought(t, 1).list("0 1 2+").list("0 1").increase(1).list("0 1 2+"))
		}, "3: 0 1 2+, to buy 0"},
		{"one that Azure then refuses", func(t *testing.T) string {
			s := set(t, 2).do(IncreaseRequested{Delta: 1, Spare: true, Admission: Admission{Machines: 1}, Call: &Call{}})
			return s.write(count(2, "a"), unchanged).increase(1).answer(forbidden).view()
		}, "3: 0 1 !"},
		{"not one that may never join", func(t *testing.T) string { return queued(bought(t, 1).list("0 1 2").increase(1)) }, "3: 0 1 2, to buy 1"},
		{"not one that has failed", func(t *testing.T) string { return queued(bought(t, 1).end(noCapacity).increase(1)) }, "3: 0 1, to buy 1"},
		{"not for an atomic one", func(t *testing.T) string {
			return queued(bought(t, 1).do(IncreaseRequested{Delta: 1, Atomic: true, Admission: Admission{Machines: 1}, Call: &Call{}}))
		}, "4: 0 1, to buy 1"},
		{"and hears of their failure", func(t *testing.T) string {
			return bought(t, 2).list("0 1 2+").increase(2).list("0 1 2!").end(noCapacity).view()
		},
			"4: 0 1 2! !"},
	})
}

func TestWhenNoSpareIsBought(t *testing.T) {
	refusal := func(s *story) string { return armerr.Of(s.buySpare(1).call.Err).Code }
	asked := func(t *testing.T) *story { return set(t, 2).increase(1).write(count(2, "a"), unchanged).answer(nil) }
	run(t, []row{
		{"CA's increase is queued", func(t *testing.T) string { return refusal(set(t, 2).increase(1)) }, "Awaited"},
		{"its machine is being created", func(t *testing.T) string { return refusal(asked(t).list("0 1 2+")) }, "Awaited"},
		{"that has failed", func(t *testing.T) string { return refusal(asked(t).list("0 1 2!").end(noCapacity)) }, "Awaited"},
		{"and left no VM", func(t *testing.T) string { return refusal(asked(t).end(noCapacity)) }, "Awaited"},
		{"a spare has failed before its operation", func(t *testing.T) string { return refusal(bought(t, 1).list("0 1 2!")) }, "Awaited"},
		{"another writer's are not listed yet", func(t *testing.T) string { return refusal(set(t, 2).read(busy(count(3, "b")))) }, "Awaited"},
		{"CA waits for another size of the pool", func(t *testing.T) string {
			s := pool(t, 2).do(RulesSet{Slot: "big", Rules: groupRules})
			return refusal(s.do(IncreaseRequested{Slot: "big", Delta: 1, Admission: Admission{Machines: 1}, Call: &Call{}}))
		}, "Awaited"},
		{"those on their way fill the group", func(t *testing.T) string { return refusal(set(t, 49).buySpare(1)) }, "AboveMaximum"},
		{"those that boot do", func(t *testing.T) string { return refusal(bought(t, 48).list(upTo(50)).end(nil)) }, "AboveMaximum"},
	})
}
