package azure

import (
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

const (
	resourceReads = azuresim.GetScaleSet | azuresim.GetAgentPool
	machineLists  = azuresim.ListScaleSetVMs | azuresim.ListVMs
)

var spotPoolKinds = []groupKind{
	vmsPoolOf("spot pool", web, azuresim.VMsPool{Spot: true}),
	vmsPoolOf("spot pool of two sizes", web+"/"+webSize, azuresim.VMsPool{Spot: true, Sizes: siblings}),
	vmsPoolOf("spot autoscale pool", web+"/"+webSize, azuresim.VMsPool{Spot: true, Autoscale: true}),
}

var evictingKinds = slices.Concat(spotPoolKinds, kindsNamed("spot set", "spot scale set pool"),
	[]groupKind{scaleSetOf("spot Flexible", azuresim.ScaleSet{Spot: true, Flexible: true})})

var storedCount = worldOf("stored count", azuresim.Behaviour{PoolCountIsStored: true})

// awaitProofOfAStoredCount is for a pool of scale sets, whose count may keep places that only 5 quiet minutes prove empty.
func (s subject) awaitProofOfAStoredCount() {
	if s.kind == scaleSetPoolKind {
		s.loop(scaling.MaxLag + time.Minute)
	}
}

func worldOf(name string, behaviour azuresim.Behaviour) world {
	return world{name, azuresim.Options{Lean: true, Behaviour: behaviour}}
}

// bought counts the machines that our writes have had Azure make, and that it has not dropped since.
func (h *harness) bought() (count int) {
	ours := map[string]bool{}
	for _, c := range h.sim.Changes(0) {
		switch {
		case c.Kind == azuresim.Ordered && c.ByClient:
			ours[c.VMID] = true
			count++
		case c.Kind == azuresim.Abandoned && ours[c.VMID]:
			count--
		}
	}
	return count
}

func (h *harness) wantBought(want int) {
	h.t.Helper()
	if got := h.bought(); got != want {
		h.t.Errorf("we bought %d machines, want %d", got, want)
	}
}

func (s subject) evictNow(machines []azuresim.Machine) {
	for _, machine := range machines {
		s.sim.Evict(machine.ProviderID)
	}
}

// failWithoutVMs leaves that many places in the count, and has CA clean up.
func (s subject) failWithoutVMs(delta int) {
	s.t.Helper()
	s.failIncrease(delta, azuresim.OperationFault{Leave: azuresim.LeaveNoVMs})
	s.deleteNodes(s.id, s.wantFailed(s.id, delta, outOfResources, "")...)
}

func TestAnIncreaseAddsToMachinesThatOnlyTheFreshReadShows(t *testing.T) {
	for name, stale := range map[string]azuresim.Fault{
		"lists lag by 20 s":          {Calls: azuresim.Lists, Stale: 20 * time.Second},
		"all else lags by 5 minutes": {Calls: azuresim.Reads &^ resourceReads, Stale: scaling.MaxLag},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, countedKinds, plainWorld, func(s subject) {
				s.config.VMSSCacheTTL = time.Second
				s.begin(5, 1, 20)
				s.run(time.Minute)
				s.sim.Inject(stale)
				s.sim.Inject(azuresim.Fault{Calls: machineLists, Latency: 2500 * time.Millisecond})
				s.resizeFromOutside(10)
				s.sim.Settle()
				s.increase(s.id, 1)
				s.run(2 * stale.Stale)
				s.wantSettled(11)
				s.wantBought(1)
			})
		})
	}
}

func TestEvictedPlacesAreNotBoughtAgain(t *testing.T) {
	for name, wait := range map[string]func(subject){
		"at once":             func(subject) {},
		"later":               func(s subject) { s.run(time.Minute) },
		"behind a stale list": func(s subject) { s.sim.Inject(azuresim.Fault{Calls: azuresim.Lists, Stale: 20 * time.Second}) },
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, evictingKinds, append(allWorlds(), storedCount), func(s subject) {
				s.begin(20, 0, 30)
				s.run(time.Minute)
				s.evictNow(s.machines()[:18])
				wait(s)
				s.increase(s.id, 1)
				s.awaitProofOfAStoredCount()
				s.wantSettled(3)
				s.wantBought(1)
			})
		})
	}
}

// The list then never agrees with the count. An increase by 1 may replace the machines that it still shows.
func TestASpotGroupGrowsUnderSteadyEvictions(t *testing.T) {
	for name, test := range map[string]struct {
		list          azuresim.Fault
		delta, atMost int
	}{
		"the list lags":             {azuresim.Fault{Stale: 20 * time.Second}, 5, 5},
		"by more than the increase": {azuresim.Fault{Stale: 45 * time.Second}, 1, 3},
		"the list is slow":          {azuresim.Fault{ReplyLatency: 20 * time.Second}, 5, 5},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, slices.Concat(spotPoolKinds, kindsNamed("spot set")), plainWorld, func(s subject) {
				s.begin(40, 0, 60)
				fault := test.list
				fault.Calls = machineLists
				s.sim.Inject(fault)
				for round := range 12 {
					s.evictNow(s.machines()[:1])
					if round == 5 {
						s.increase(s.id, test.delta)
					}
					s.loop(15 * time.Second)
				}
				if bought := s.bought(); bought < test.delta || bought > test.atMost {
					s.t.Errorf("within 105 s we bought %d machines, want %d to %d", bought, test.delta, test.atMost)
				}
			})
		})
	}
}

func TestASpotPoolWithAStoredCountGrowsUnderSteadyEvictions(t *testing.T) {
	forKinds(t, kindsNamed("spot scale set pool"), []world{storedCount}, func(s subject) {
		s.begin(40, 0, 60)
		s.loop(7 * time.Minute)
		s.sim.Inject(azuresim.Fault{Calls: machineLists, Stale: 20 * time.Second})
		for round := range 8 {
			s.evictNow(s.machines()[:1])
			if round == 1 {
				s.increase(s.id, 10)
			}
			s.loop(15 * time.Second)
		}
		if bought := s.bought(); bought < 10 || bought > 13 {
			s.t.Errorf("within 105 s we bought %d machines, want 10 to 13", bought)
		}
	})
}

func TestADeleteBehindAnotherWriterIsSentUnderSteadyEvictions(t *testing.T) {
	forKinds(t, kindsNamed("spot pool", "spot scale set pool"), plainWorld, func(s subject) {
		s.begin(40, 0, 60)
		s.sim.Inject(azuresim.Fault{Calls: machineLists, Stale: 20 * time.Second})
		victim := s.nodes()[39]
		s.sim.UpdatePool(web, 20*time.Second)
		s.deleteNodes(s.id, victim)
		for range 20 {
			s.evictNow(s.machines()[:1])
			s.loop(15 * time.Second)
		}
		s.wantDeleted(victim)
	})
}

// A delete moves the ETag just as a write of the count does.
func TestAVacancyIsProvenFiveMinutesAfterTheLastDelete(t *testing.T) {
	forKinds(t, setKinds, plainWorld, func(s subject) {
		s.begin(20, 0, 40)
		s.failWithoutVMs(5)
		for range 2 {
			s.loop(2 * time.Minute)
			s.deleteNodes(s.id, s.nodes()[0])
			s.loop(time.Minute)
		}
		s.increase(s.id, 1)
		s.wantBought(0)
		s.loop(6 * time.Minute)
		s.wantBought(1)
	})
}

func TestOurOwnDeleteFromAPoolIsNoReasonToWait(t *testing.T) {
	worlds := []world{worldOf("plain", azuresim.Behaviour{}), worldOf("no ETag in lists", azuresim.Behaviour{ListOmitsETag: true})}
	for _, lag := range []time.Duration{0, 5 * time.Second, 20 * time.Second} {
		t.Run(lag.String(), func(t *testing.T) {
			forKinds(t, spotPoolKinds[:1], worlds, func(s subject) {
				s.begin(10, 0, 40)
				s.evictNow(s.machines()[:2])
				s.loop(7 * time.Minute)
				if lag > 0 {
					s.sim.Inject(azuresim.Fault{Calls: azuresim.GetAgentPool | azuresim.ListAgentPools, Stale: lag})
				}
				s.deleteNodes(s.id, s.nodes()[0])
				s.loop(150 * time.Second)
				s.increase(s.id, 2)
				s.loop(scanInterval)
				s.wantBought(2)
			})
		})
	}
}

func TestVacantPlacesAboveTheMaximumAreLeftOutAfterAStart(t *testing.T) {
	forKinds(t, evictingKinds, []world{plainWorld[0], storedCount}, func(s subject) {
		s.add(s.harness, 50)
		s.evictNow(s.machines()[:48])
		s.start(s.spec(0, 5))
		s.wantTarget(s.id, 2)
		s.increase(s.id, 1)
		s.awaitProofOfAStoredCount()
		s.wantRequests(azuresim.CountWrites, 1)
		s.wantSettled(3)
	})
}

func TestPlacesOfAFailedIncreaseAreNotBoughtLater(t *testing.T) {
	for name, between := range map[string]func(subject){
		"at once":            func(subject) {},
		"after CA's backoff": func(s subject) { s.loop(5 * time.Minute) },
		"after a restart":    func(s subject) { s.start() },
		"with quota for 10":  func(s subject) { s.sim.SetQuota(azuresim.QuotaRegional, s.sim.QuotaUsed(azuresim.QuotaRegional)+10*2) },
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, groupKinds, plainWorld, func(s subject) {
				s.begin(2, 1, 40)
				s.failWithoutVMs(30)
				between(s)
				s.increase(s.id, 1)
				s.loop(scaling.MaxLag)
				s.wantSettled(3)
				s.wantBought(1)
			})
		})
	}
}

func TestAWitnessThatIsDatedSparesTheWait(t *testing.T) {
	forKinds(t, slices.Concat(kindsNamed("Uniform", "spot set"), poolKinds), plainWorld, func(s subject) {
		s.begin(2, 1, 40)
		s.failWithoutVMs(30)
		s.increase(s.id, 1)
		s.wantRequests(azuresim.CountWrites, 2)
	})
}

// The machines that did come would be destroyed by a count that went by the list, or by a witness as old as the list.
func TestAPartlyFailedIncreaseIsNotTakenForVacant(t *testing.T) {
	for name, calls := range map[string]azuresim.Call{"the list lags": machineLists, "its witness too": azuresim.Reads &^ resourceReads} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, countedKinds, plainWorld, func(s subject) {
				s.begin(2, 1, 40)
				s.failWithoutVMs(10)
				s.run(2 * time.Minute)
				s.sim.Inject(azuresim.Fault{Calls: calls, Stale: 2 * time.Minute})
				s.failIncrease(10, azuresim.OperationFault{Leave: azuresim.LeaveNoVMs, Created: 4})
				s.deleteNodes(s.id, s.wantFailed(s.id, 10, outOfResources, "")...)
				s.increase(s.id, 1)
				s.run(8 * time.Minute)
				s.wantSettled(7)
			})
		})
	}
}

func TestANodeWithoutAListedMachineHoldsBackTheProof(t *testing.T) {
	forKinds(t, kindsNamed("spot pool"), plainWorld, func(s subject) {
		s.add(s.harness, 5)
		orphan := s.nodes()[0]
		s.evictNow(s.machines()[:3])
		s.start(s.spec(0, 10))
		s.groupOf(orphan)
		s.increase(s.id, 1)
		s.wantLogged(1, "An increase must wait", "3 places", orphan.Spec.ProviderID)
		s.wantRequests(azuresim.CountWrites, 0)
		s.wantSettled(3) // CA no longer asks about that Node.
	})
}

func TestAnIncreaseWithoutAWitnessIsRefusedWithTheFix(t *testing.T) {
	forKinds(t, kindsNamed("Uniform"), plainWorld, func(s subject) {
		s.sim.Deny("Microsoft.Compute/virtualMachineScaleSets/instanceView/read")
		s.begin(2, 1, 40)
		s.failWithoutVMs(5)
		s.wantErrorWith(s.web().IncreaseSize(s.ctx, 1), "set vacantCapacity to keep")
		s.increase(s.id, 5) // This lowers no count.
		s.wantSettled(7)
	})
}

func TestAStoppedVMDoesNotHoldBackTheProof(t *testing.T) {
	forKinds(t, poolKinds, plainWorld, func(s subject) {
		s.begin(1, 1, 10)
		s.failWithoutVMs(5)
		s.sim.Deallocate(s.machines()[0].ProviderID)
		s.increase(s.id, 1)
		s.wantBought(1)
	})
}

func TestOneSizeGrowsBesideAnothersEvictedPlaces(t *testing.T) {
	forKinds(t, spotPoolKinds[1:2], allWorlds(), func(s subject) {
		sibling := web + "/" + siblingSize
		s.add(s.harness, 22)
		s.start(s.spec(0, 30), "0:10:"+sibling)
		s.evict(s.machines()[:20]...)
		s.sim.Exhaust(azuresim.Shortage{Size: webSize})
		s.increase(sibling, 1)
		s.wantSettled(2)
		s.wantNoneFailed(sibling)
		s.wantTarget(sibling, siblingCount+1)
		s.wantBought(1)
	})
}

func TestPlacesThatADeleteKeepsAreNotBoughtAgain(t *testing.T) {
	keeping := []world{worldOf("count kept", azuresim.Behaviour{DeleteMachinesKeepsCount: true})}
	for name, restart := range map[string]bool{"in one run": false, "across restarts": true} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, slices.Concat(poolKinds, setPoolKinds), keeping, func(s subject) {
				s.begin(40, 0, 50)
				s.deleteNodes(s.id, s.nodes()[2:]...)
				s.run(time.Minute)
				for i := range 5 {
					if restart {
						s.start()
					}
					s.increase(s.id, 1)
					s.wantRequests(azuresim.CountWrites, i+1)
					s.loop(90 * time.Second)
				}
				s.wantSettled(7)
				s.wantBought(5)
			})
		})
	}
}

func TestAnIncreaseDuringADeleteThatTheCountStillIncludes(t *testing.T) {
	var worlds []world
	for name, keepsETag := range map[string]bool{"ETag moves": false, "ETag stays": true} {
		w := worldOf(name, azuresim.Behaviour{CapacityDropsWhenDeleteEnds: true, DeleteKeepsETag: keepsETag})
		w.options.DeleteDuration = 45 * time.Second
		worlds = append(worlds, w)
	}
	forKinds(t, groupKinds, worlds, func(s subject) {
		s.begin(30, 1, 40)
		s.deleteNodes(s.id, s.nodes()[:10]...)
		s.increase(s.id, 1)
		s.wantSettled(21)
		s.wantBought(1)
	})
}

func stuckWorlds() (worlds []world) {
	for _, w := range []world{
		worldOf("plain", azuresim.Behaviour{}),
		worldOf("count drops late", azuresim.Behaviour{CapacityDropsWhenDeleteEnds: true}),
		worldOf("never preempted", azuresim.Behaviour{Preemption: azuresim.PreemptNever}),
	} {
		w.options.DeleteDuration = 12 * time.Hour
		worlds = append(worlds, w)
	}
	return worlds
}

// longWait outlasts the limits on a delete and on an increase. Hours would only add polls of the stuck operation.
const longWait = 11 * time.Minute

func TestRoomBesideAStuckDeleteIsBoughtOnce(t *testing.T) {
	forKinds(t, setKinds, stuckWorlds(), func(s subject) {
		s.begin(30, 1, 60)
		s.deleteNodes(s.id, s.nodes()[:10]...)
		for range 5 {
			s.run(longWait)
			s.increase(s.id, 1)
		}
		s.run(settleTime)
		s.wantBought(10 + 4)
		s.wantLogged(1, "to leave room beside a stuck delete", "9")
	})
}

func TestAnIncreaseThatAStuckDeleteRulesOutIsRefusedAtOnce(t *testing.T) {
	forKinds(t, groupKinds, stuckWorlds(), func(s subject) {
		s.begin(30, 1, 29) // Room for the 10 would take it back to 30.
		s.deleteNodes(s.id, s.nodes()[:10]...)
		s.run(longWait)
		s.promptly(func() error {
			if err := s.web().IncreaseSize(s.ctx, 1); !errors.Is(err, cloudprovider.ErrRefused) {
				return errors.Join(errors.New("the increase was not refused"), err)
			}
			return nil
		})
		s.wantTarget(s.id, 20)
		s.wantBought(0)
	})
}

func TestRoomBesideAStuckDeleteStopsAtTheMaximum(t *testing.T) {
	forKinds(t, setKinds, stuckWorlds(), func(s subject) {
		s.begin(30, 1, 30)
		s.deleteNodes(s.id, s.nodes()[:10]...)
		s.run(longWait)
		s.increase(s.id, 1)
		s.run(longWait)
		s.wantRefused("an increase of the full group", s.web().IncreaseSize(s.ctx, 1))
		s.wantBought(10)
	})
}

func TestADeleteThatIsUndoneAndRepeatedStillGetsRoom(t *testing.T) {
	undoing := worldOf("deletes are undone", azuresim.Behaviour{PreemptedGoalDropped: true})
	undoing.options.DeleteDuration = 20 * time.Minute
	kinds := append(slices.Clone(setKinds), scaleSetOf("overprovisioning", azuresim.ScaleSet{Overprovision: true}))
	for _, lead := range []time.Duration{15 * time.Second, time.Minute} {
		t.Run(lead.String(), func(t *testing.T) {
			forKinds(t, kinds, []world{undoing}, func(s subject) {
				s.config.VMSSCacheTTL = time.Second
				s.begin(6, 0, 40)
				theirs := s.machines()[:2]
				theyDelete := func() {
					for _, m := range theirs {
						s.sim.DeleteMachine(m.ProviderID)
					}
				}
				theyDelete()
				s.loop(lead)
				s.increase(s.id, 12)
				s.loop(time.Second)
				theyDelete()
				s.loop(12 * time.Minute)
				s.increase(s.id, 1)
				s.loop(2 * time.Minute)
				s.wantRequests(azuresim.CountWrites, 2)
				s.wantDeleted()
			})
		})
	}
}

func TestAFailureOfOneSizeIsNoShortageOfAnother(t *testing.T) {
	forKinds(t, kindsNamed("pool of two sizes"), plainWorld, func(s subject) {
		const sibling = web + "/" + siblingSize
		s.add(s.harness, 1)
		s.sim.AddScaleSet(azuresim.ScaleSet{Name: "other", Size: siblingSize})
		s.start(s.spec(0, 10), "0:10:"+sibling, "0:10:other")
		s.sim.Exhaust(azuresim.Shortage{Size: webSize})
		s.increase(s.id, 1)
		s.loop(80 * time.Second)
		s.sim.Inject(azuresim.Fault{Calls: machineLists, Stale: 20 * time.Second})
		s.increase(sibling, 1)
		s.loop(100 * time.Second)
		s.increase("other", 1)
		s.loop(80 * time.Second)
		s.wantMachines("other", 1)
	})
}

func TestAnIncreaseGetsThroughARollingReplacement(t *testing.T) {
	for name, test := range map[string]struct {
		behaviour azuresim.Behaviour
		atMost    int
	}{
		"plain":              {atMost: 1},
		"listed late":        {azuresim.Behaviour{MachinesAppearLate: true}, 1},
		"deletes are undone": {azuresim.Behaviour{PreemptedGoalDropped: true}, 2}, // Our write also undoes their creation.
		"count drops late":   {azuresim.Behaviour{CapacityDropsWhenDeleteEnds: true}, 2},
	} {
		w := worldOf(name, test.behaviour)
		w.options.DeleteDuration = 150 * time.Second
		forKinds(t, setKinds, []world{w}, func(s subject) {
			s.begin(10, 1, 40)
			for minute := range 10 {
				s.resizeFromOutside(s.sim.Capacity(web) + 1)
				machines := s.machines()
				s.sim.DeleteMachine(machines[slices.IndexFunc(machines, azuresim.Machine.Working)].ProviderID)
				s.loop(scanInterval)
				if minute == 5 {
					s.increase(s.id, 1)
				}
				s.loop(time.Minute - scanInterval)
			}
			if writes := s.sim.RequestCount(azuresim.CountWrites, http.StatusOK); writes != 1 || s.bought() > test.atMost {
				s.t.Errorf("in 5 minutes %d writes bought %d machines, want one that buys at most %d", writes, s.bought(), test.atMost)
			}
		})
	}
}

// A pool takes one operation at a time, so the other controller's deletes leave it a gap of 30 s.
func TestAnIncreaseOfAPoolGetsThroughARollingReplacement(t *testing.T) {
	forKinds(t, slices.Concat(poolKinds, setPoolKinds), []world{{"slow", azuresim.Options{DeleteDuration: 150 * time.Second}}}, func(s subject) {
		s.begin(10, 1, 40)
		for minute := range 6 {
			switch {
			case minute%2 != 0 && s.sim.DeleteMachine(s.machines()[0].ProviderID):
			case s.kind == vmsPoolKind:
				s.sim.SetCount(web, webSize, s.sim.Count(web, webSize)+1)
			default:
				s.sim.SetCapacity(web, s.sim.Capacity(web)+1)
			}
			if minute == 1 {
				s.increase(s.id, 1)
			}
			s.loop(time.Minute)
		}
		s.wantBought(1)
	})
}

func TestKeptVacanciesAreRefilledUpToTheMaximum(t *testing.T) {
	forKinds(t, countedKinds, plainWorld, func(s subject) {
		if s.name == "autoscale pool" {
			s.t.Skip("it has no count to keep")
		}
		s.config.VacantCapacity = keepVacancies
		s.begin(2, 1, 10)
		s.failWithoutVMs(8)
		s.start(s.spec(1, 9))
		s.wantErrorWith(s.web().IncreaseSize(s.ctx, 1), "vacantCapacity is keep")
		s.start(s.spec(1, 10))
		s.increase(s.id, 1)
		s.wantSettled(10)
		s.wantLogged(1, "since vacantCapacity is keep", "surplus 7")
	})
}

func TestVacanciesAreKeptInASizeThatIsNotManaged(t *testing.T) {
	forKinds(t, spotPoolKinds[1:2], plainWorld, func(s subject) {
		s.config.VacantCapacity = keepVacancies
		s.begin(1, 1, 10)
		s.evict(s.sim.Machines(web)[0])
		s.increase(s.id, 1)
		if got := s.sim.Count(web, siblingSize); got != siblingCount {
			s.t.Errorf("the other size's count is %d, want %d", got, siblingCount)
		}
	})
}

func TestAnOld429DoesNotFailALaterRetry(t *testing.T) {
	forKinds(t, kindsNamed("pool"), plainWorld, func(s subject) {
		s.begin(2, 1, 10)
		s.sim.Inject(azuresim.Fault{Calls: azuresim.CountWrites, Times: 1, RetryAfter: time.Second})
		s.increase(s.id, 1)
		s.sim.UpdatePool(web, 3*time.Minute)
		s.sim.Inject(azuresim.Fault{Calls: azuresim.CountWrites, Times: 1, Status: http.StatusPreconditionFailed})
		s.run(3 * time.Minute)
		s.wantSettled(3)
	})
}

func TestADecreaseDuringARefusedWriteHolds(t *testing.T) {
	forKinds(t, groupKinds, plainWorld, func(s subject) {
		s.begin(2, 1, 10)
		s.sim.Inject(azuresim.Fault{Calls: azuresim.CountWrites, Times: 1, Latency: 10 * time.Second, RetryAfter: time.Second})
		s.increase(s.id, 3)
		s.must(s.web().DecreaseTargetSize(s.ctx, -2))
		s.wantSteadyTarget(3, time.Minute)
		s.wantSettled(3)
	})
}

// The other replica's delete shows in Azure's count before it shows in the list.
func TestOverlappingReplicasKeepTheMinimum(t *testing.T) {
	forKinds(t, countedKinds, plainWorld, func(s subject) {
		s.begin(3, 2, 10)
		other, err := NewAzureManager(s.ctx, s.config, s.options)
		s.must(err)
		defer other.Close()
		theirs, err := other.NodeGroup(s.ctx, s.id)
		s.must(err)
		nodes := s.nodes()
		s.run(time.Minute)
		s.sim.Inject(azuresim.Fault{Calls: machineLists, Stale: time.Minute})
		s.must(theirs.DeleteNodes(s.ctx, nodes[:1]))
		_ = s.web().DeleteNodes(s.ctx, nodes[1:2]) // A pool's is queued behind theirs, and dropped then.
		s.loop(2 * time.Minute)
		s.wantDeleted(nodes[0])
	})
}

func TestAStoppedMachineIsNotTakenForAnotherReplicasDelete(t *testing.T) {
	forKinds(t, kindsNamed("autoscale pool"), plainWorld, func(s subject) {
		s.sim.Inject(azuresim.Fault{Calls: azuresim.ListSubscriptionVMs, Status: http.StatusForbidden, Code: "AuthorizationFailed"})
		s.begin(3, 2, 10)
		stopped := s.nodes()[0]
		s.sim.Deallocate(stopped.Spec.ProviderID)
		s.loop(time.Minute)
		s.deleteNodes(s.id, stopped)
		s.loop(time.Minute)
		s.wantDeleted(stopped)
	})
}
