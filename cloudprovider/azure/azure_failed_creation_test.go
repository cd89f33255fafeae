package azure

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

const (
	outOfResources = cloudprovider.OutOfResourcesErrorClass
	// failsAfter is when an injected operation ends. CA must be told within reportLimit of that.
	failsAfter  = 40 * time.Second
	reportLimit = 10 * time.Second
)

var leavings = map[string]azuresim.Leave{"failed VMs": azuresim.LeaveFailedVMs, "no VMs": azuresim.LeaveNoVMs}

// failIncrease asks for delta machines, has the operation fail, and waits for as long as the report may take.
func (s subject) failIncrease(delta int, fault azuresim.OperationFault) {
	s.t.Helper()
	fault.Times, fault.After = 1, failsAfter
	s.sim.FailOperation(fault)
	s.increase(s.id, delta)
	s.run(failsAfter + reportLimit)
}

// https://github.com/kubernetes/autoscaler/pull/5548, https://github.com/Azure/AKS/issues/5488,
// https://github.com/kubernetes/autoscaler/pull/4130
func TestAFailedAllocationIsReportedAndCleanedUpAtTheMinimum(t *testing.T) {
	for name, leave := range leavings {
		t.Run(name, func(t *testing.T) {
			forKinds(t, countedKinds, allWorlds(), func(s subject) {
				s.begin(2, 4, 10)
				s.failIncrease(2, azuresim.OperationFault{Code: azuresim.ZonalAllocationFailed, Leave: leave})
				failed := s.wantFailed(s.id, 2, outOfResources, azuresim.ZonalAllocationFailed)
				s.wantTarget(s.id, 4) // Or CA would not back off.
				for range 2 {
					s.deleteNodes(s.id, failed...)
					s.wantTarget(s.id, 2)
				}
				s.wantSettled(2)
				s.increase(s.id, 3)
				s.wantSettled(5)
			})
		})
	}
}

func TestAFailureIsReportedInTimeWheneverItComes(t *testing.T) {
	const step = 400 * time.Millisecond
	for name, slowness := range map[string]azuresim.Fault{
		"quick calls": {Calls: azuresim.ARMCalls, Latency: 200 * time.Millisecond},
		"slow calls":  {Calls: azuresim.ARMCalls, Latency: time.Second},
		"slow lists":  {Calls: azuresim.ListScaleSetVMs | azuresim.ListVMs, Latency: 2 * time.Second},
	} {
		for left, leave := range leavings {
			t.Run(name+"/"+left, func(t *testing.T) {
				forKinds(t, kindsNamed("Uniform", "pool"), plainWorld, func(s subject) {
					s.begin(1, 0, 2)
					s.sim.Inject(slowness)
					for after := 21 * time.Second; after < 31*time.Second; after += step {
						s.sim.FailOperation(azuresim.OperationFault{Code: azuresim.InternalExecutionError, Leave: leave, Times: 1, After: after})
						s.increase(s.id, 1)
						for s.run(2 * scanInterval); s.sim.Busy(); {
							s.run(step / 8)
						}
						s.run(reportLimit)
						s.deleteNodes(s.id, s.wantFailed(s.id, 1, cloudprovider.OtherErrorClass, azuresim.InternalExecutionError)...)
						s.wantSettled(1)
					}
				})
			})
		}
	}
}

func TestVMsThatShowAndThenVanishAreReported(t *testing.T) {
	listed := []world{{"listed at first", azuresim.Options{Behaviour: azuresim.Behaviour{DoomedVMsAreListed: true}}}}
	forKinds(t, basicKinds, listed, func(s subject) {
		s.begin(2, 0, 10)
		s.failIncrease(2, azuresim.OperationFault{Leave: azuresim.LeaveNoVMs})
		s.deleteNodes(s.id, s.wantFailed(s.id, 2, outOfResources, "AllocationFailed")...)
		s.wantSettled(2)
	})
}

// https://github.com/kubernetes/autoscaler/issues/8323
func TestAFailedOperationIsClassified(t *testing.T) {
	for code, class := range map[string]cloudprovider.InstanceErrorClass{
		azuresim.AllocationFailed:                 outOfResources,
		azuresim.OverconstrainedAllocationRequest: outOfResources,
		azuresim.InternalExecutionError:           cloudprovider.OtherErrorClass,
	} {
		for name, leave := range leavings {
			t.Run(code+"/"+name, func(t *testing.T) {
				forKinds(t, basicKinds, plainWorld, func(s subject) {
					s.begin(1, 1, 10)
					s.failIncrease(3, azuresim.OperationFault{Code: code, Leave: leave, Created: 1})
					s.deleteNodes(s.id, s.wantFailed(s.id, 2, class, code)...)
					s.wantSettled(2)
				})
			})
		}
	}
}

// CA backs off only for an ID that it has not seen fail before.
func TestEachFailedAttemptHasNewIDs(t *testing.T) {
	forKinds(t, basicKinds, plainWorld, func(s subject) {
		s.begin(1, 1, 10)
		var seen []string
		for range 2 {
			s.failIncrease(1, azuresim.OperationFault{Leave: azuresim.LeaveNoVMs})
			node := s.wantFailed(s.id, 1, outOfResources, "")[0]
			if slices.Contains(seen, node.Name) {
				s.t.Errorf("%s has failed before", node.Name)
			}
			seen = append(seen, node.Name)
			s.deleteNodes(s.id, node)
			if got := s.groupOf(node); got != s.id { // CA 1.29 and 1.30 skip their loop otherwise.
				s.t.Errorf("once deleted, it is in group %q, want %q", got, s.id)
			}
		}
		s.wantRequests(azuresim.Deletes, 0)
	})
}

func TestAStandInThatCANeverClaimsExpires(t *testing.T) {
	forKinds(t, basicKinds, plainWorld, func(s subject) {
		s.begin(1, 1, 10)
		s.failIncrease(2, azuresim.OperationFault{Leave: azuresim.LeaveNoVMs})
		s.run(2 * time.Minute) // CA's copy of the list can be this old.
		s.wantFailed(s.id, 2, outOfResources, "")
		s.run(10 * time.Minute)
		s.wantSettled(1)
	})
}

func TestARefusedIncreaseLeavesTheTarget(t *testing.T) {
	forKinds(t, countedKinds, plainWorld, func(s subject) {
		s.begin(1, 1, 10)
		s.sim.Inject(azuresim.Fault{Calls: azuresim.CountWrites, Status: http.StatusForbidden})
		if s.web().IncreaseSize(s.ctx, 2) == nil {
			s.t.Error("IncreaseSize hid Azure's refusal")
		}
		s.wantTarget(s.id, 1)
		s.sim.ClearFaults()
		s.wantSettled(1)
	})
}

func TestAFailedCreationIsStillReportedAfterARestart(t *testing.T) {
	for name, leave := range leavings {
		t.Run(name, func(t *testing.T) {
			forKinds(t, basicKinds, plainWorld, func(s subject) {
				s.begin(1, 1, 10)
				s.sim.FailOperation(azuresim.OperationFault{Times: 1, Leave: leave})
				s.increase(s.id, 2)
				s.start()
				s.loop(settleTime)
				failed, _ := s.failedCreations(s.id)
				if len(failed) != 2 {
					s.t.Fatalf("%d failed creations are shown, want 2", len(failed))
				}
				s.deleteNodes(s.id, failed...)
				s.wantSettled(1)
			})
		})
	}
}

// CA deletes a failed creation without draining it.
func TestAMachineThatHasWorkedIsNeverAFailedCreation(t *testing.T) {
	for name, breakIt := range map[string]func(sim *azuresim.Sim, id string){
		"an update fails":     func(sim *azuresim.Sim, id string) { sim.Fail(id, azuresim.InternalExecutionError) },
		"a start fails":       func(sim *azuresim.Sim, id string) { sim.Deallocate(id); sim.Fail(id, azuresim.AllocationFailed) },
		"its extension fails": func(sim *azuresim.Sim, id string) { sim.FailExtension(id, "exit status 50") },
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, basicKinds, plainWorld, func(s subject) {
				s.config.EnableDetailedCSEMessage = true
				s.config.VMSSVMsCacheTTL = time.Minute
				s.begin(1, 1, 10)
				s.increase(s.id, 1)
				s.loop(90 * time.Second)
				nodes := s.nodes() // One is a day old, the other has only just joined.
				for _, node := range nodes {
					breakIt(s.sim, node.Spec.ProviderID)
				}
				for range 2 {
					for range 12 {
						s.wantNoneFailed(s.id)
						s.groupOf(nodes[0])
						s.groupOf(nodes[1])
						s.run(scanInterval)
					}
					s.start()
				}
			})
		})
	}
}

func TestAnOldMachineWithoutANodeIsNotAFailedCreation(t *testing.T) {
	forKinds(t, basicKinds, plainWorld, func(s subject) {
		s.add(s.harness, 2)
		stopped := s.machines()[0].ProviderID
		s.sim.Deallocate(stopped)
		s.sim.Fail(stopped, azuresim.AllocationFailed)
		s.start(s.spec(1, 10))
		s.failIncrease(1, azuresim.OperationFault{Leave: azuresim.LeaveFailedVMs})
		if failed := s.wantFailed(s.id, 1, outOfResources, ""); failed[0].Name == stopped {
			s.t.Error("the old machine is reported in place of the new one")
		}
	})
}

func TestFastDeleteCanBeTurnedOff(t *testing.T) {
	forKinds(t, basicKinds, plainWorld, func(s subject) {
		s.config.EnableFastDeleteOnFailedProvisioning = false
		s.begin(1, 1, 10)
		s.failIncrease(2, azuresim.OperationFault{Leave: azuresim.LeaveFailedVMs})
		s.loop(time.Minute)
		s.wantNoneFailed(s.id)
		s.wantTarget(s.id, 3)
	})
}

func TestAFailedBootstrapComesWithItsOwnMessageOnRequest(t *testing.T) {
	forKinds(t, kindsNamed("Uniform"), plainWorld, func(s subject) {
		s.config.EnableDetailedCSEMessage = true
		s.begin(1, 1, 10)
		s.failIncrease(1, azuresim.OperationFault{Code: azuresim.VMExtensionProvisioningError, Message: "exit status 50"})
		s.loop(2 * scanInterval)
		s.wantFailed(s.id, 1, cloudprovider.OtherErrorClass, "VMExtensionProvisioningFailed")
		s.wantFailed(s.id, 1, cloudprovider.OtherErrorClass, "exit status 50")
		s.wantTarget(s.id, 2)
	})
}

// A size repair that changes nothing stalls all of CA's scaling.
func TestDecreaseGivesUpOnMachinesThatNeverAppear(t *testing.T) {
	slow := []world{{"slow", azuresim.Options{CreateDuration: time.Hour, Behaviour: azuresim.Behaviour{MachinesAppearLate: true}}}}
	forKinds(t, countedKinds, slow, func(s subject) {
		s.begin(2, 1, 10)
		s.increase(s.id, 3)
		s.run(time.Minute)
		s.must(s.web().DecreaseTargetSize(s.ctx, -2))
		s.wantSteadyTarget(3, 2*time.Minute)
		s.must(s.web().DecreaseTargetSize(s.ctx, -3))
		s.wantSteadyTarget(2, 2*time.Minute)
		s.wantRequests(azuresim.Writes, 1)
	})
}

func TestAShortageOfOneSizeLetsThePoolsOtherSizeGrow(t *testing.T) {
	for name, leave := range leavings {
		t.Run(name, func(t *testing.T) {
			forKinds(t, kindsNamed("pool of two sizes"), plainWorld, func(s subject) {
				sibling := web + "/" + siblingSize
				s.add(s.harness, 1)
				s.start(s.spec(0, 10), "0:10:"+sibling)
				s.sim.Exhaust(azuresim.Shortage{Size: webSize})
				s.failIncrease(2, azuresim.OperationFault{Leave: leave})
				s.deleteNodes(s.id, s.wantFailed(s.id, 2, outOfResources, "")...)
				s.increase(sibling, 1)
				s.run(settleTime)
				s.wantNoneFailed(sibling)
				s.wantTarget(sibling, siblingCount+1)
			})
		})
	}
}

func TestAnIncreaseMayFollowTheCleanUpAtOnce(t *testing.T) {
	for name, leave := range leavings {
		t.Run(name, func(t *testing.T) {
			forKinds(t, basicKinds, allWorlds(), func(s subject) {
				s.begin(2, 0, 10)
				s.failIncrease(2, azuresim.OperationFault{Leave: leave})
				s.deleteNodes(s.id, s.wantFailed(s.id, 2, outOfResources, "")...)
				s.increase(s.id, 2)
				s.wantSettled(4)
			})
		})
	}
}

// While the target is above the Nodes, CA repairs the size in every loop, and skips the rest of it for all groups.
func TestAFailedVMThatCannotBeDeletedLeavesTheTarget(t *testing.T) {
	forKinds(t, basicKinds, plainWorld, func(s subject) {
		s.begin(2, 0, 10)
		lock := s.sim.Inject(azuresim.Fault{Calls: azuresim.Deletes, Status: http.StatusConflict, Code: "ScopeLocked"})
		s.sim.FailOperation(azuresim.OperationFault{Times: 1})
		s.increase(s.id, 2)
		s.loop(90 * time.Second)
		failed, _ := s.failedCreations(s.id)
		s.wantErrorWith(s.web().DeleteNodes(s.ctx, failed), "ScopeLocked")
		s.wantSteadyTarget(2, 9*time.Minute)
		if instances, most := len(s.instances(s.id)), s.web().MaxSize(); instances != 2 || most != 8 {
			s.t.Errorf("CA sees %d instances and a maximum of %d, want 2 and 8", instances, most)
		}

		lock.Clear()
		s.loop(2 * time.Minute)
		failed, _ = s.failedCreations(s.id)
		s.deleteNodes(s.id, failed...)
		s.wantSettled(2)
	})
}

func TestAFailureIsReportedInTimeBehindASlowList(t *testing.T) {
	const failsAfter = 31 * time.Second
	forKinds(t, kindsNamed("Uniform"), plainWorld, func(s subject) {
		s.begin(2, 0, 10)
		s.sim.Inject(azuresim.Fault{Calls: azuresim.ListScaleSetVMs, Latency: 2 * time.Second})
		s.sim.FailOperation(azuresim.OperationFault{Times: 1, After: failsAfter})
		s.increase(s.id, 2)
		s.run(failsAfter + 10*time.Second)
		s.wantFailed(s.id, 2, cloudprovider.OutOfResourcesErrorClass, "AllocationFailed")
	})
}

func TestAFailureNamesItsMachinesAlthoughTheListHasSlowedDown(t *testing.T) {
	forKinds(t, kindsNamed("Uniform"), plainWorld, func(s subject) {
		s.begin(1, 0, 9)
		s.sim.FailOperation(azuresim.OperationFault{Leave: azuresim.LeaveFailedVMs, Times: 1, After: failsAfter})
		s.increase(s.id, 3)
		s.run(failsAfter)
		s.sim.Inject(azuresim.Fault{Calls: azuresim.ListScaleSetVMs, Latency: 2 * time.Second})
		s.run(2 * reportLimit)
		s.wantLogged(1, "Could not create machines", "machines 3")
	})
}

func TestAnEvictionJustAfterAnOverprovisionedIncreaseIsNoFailure(t *testing.T) {
	kinds := []groupKind{scaleSetOf("over", azuresim.ScaleSet{Spot: true, Overprovision: true}), scaleSetOf("exact", azuresim.ScaleSet{Spot: true})}
	for name, fault := range map[string]azuresim.Fault{
		"stale 20s": {Calls: machineLists, Stale: 20 * time.Second},
		"slow 8s":   {Calls: machineLists, Latency: 8 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, kinds, plainWorld, func(s subject) {
				s.begin(2, 0, 20)
				s.run(3 * time.Minute)
				s.increase(s.id, 5)
				s.sim.Inject(fault)
				s.loop(62 * time.Second) // The operation takes 60.
				s.evictNow(s.machines()[6:7])
				for range 40 {
					s.loop(10 * time.Second)
					if _, causes := s.failedCreations(s.id); len(causes) > 0 {
						s.t.Fatalf("CA is told of a failure: %s", causes[0].ErrorCode)
					}
				}
			})
		})
	}
}

func TestAnIncreaseOutlivesAnEarlierWriteThatNeverArrived(t *testing.T) {
	forKinds(t, countedKinds, plainWorld, func(s subject) {
		s.begin(2, 0, 20)
		s.sim.Inject(azuresim.Fault{Calls: azuresim.CountWrites, Times: 1, Latency: 20 * time.Second, Status: 504, Code: "GatewayTimeout"})
		s.increase(s.id, 1)
		s.must(s.web().DecreaseTargetSize(s.ctx, -1))
		s.increase(s.id, 1)
		s.loop(4 * time.Minute)
		s.wantNoneFailed(s.id)
		s.wantBought(1)
	})
}
