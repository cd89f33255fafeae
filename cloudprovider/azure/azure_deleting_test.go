package azure

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

// https://github.com/kubernetes/autoscaler/pull/4685
func TestDeletesKeepTheMinimum(t *testing.T) {
	forKinds(t, countedKinds, plainWorld, func(s subject) {
		s.begin(3, 2, 10)
		s.wantRefused("deleting all in one call", s.web().DeleteNodes(s.ctx, s.nodes()))
		if refused := s.deleteEach(s.nodes()); len(refused) != 2 {
			s.t.Errorf("of 3 parallel deletes, these failed: %v; want 2", refused)
		}
		s.wantSettled(2)
	})
}

func TestDeleteKeepsTheMinimumAfterAnUnseenLoss(t *testing.T) {
	forKinds(t, countedKinds, plainWorld, func(s subject) {
		s.begin(3, 2, 10)
		nodes := s.nodes()
		s.sim.DeleteMachine(nodes[2].Spec.ProviderID)
		s.sim.Settle()
		s.wantRefused("a delete that would leave 1", s.web().DeleteNodes(s.ctx, nodes[:1]))
		s.wantSettled(2)
	})
}

// https://github.com/kubernetes/autoscaler/pull/3284
func TestParallelDeletesAreMerged(t *testing.T) {
	forKinds(t, countedKinds, allWorlds(), func(s subject) {
		s.begin(6, 1, 10)
		doomed := s.nodes()[:4]
		started := time.Now()
		if errs := s.deleteEach(doomed); len(errs) > 0 || time.Since(started) >= callLimit {
			s.t.Fatalf("the deletes took %s, with the errors %v", time.Since(started), errs)
		}
		s.wantTarget(s.id, 2)
		s.wantSettled(2)
		s.wantDeleted(doomed...)
		if writes, conflicts := s.sim.RequestCount(azuresim.Deletes), s.sim.RequestCount(azuresim.Deletes, http.StatusConflict); writes > 2 || conflicts > 0 {
			s.t.Errorf("4 deletes became %d writes with %d conflicts, want at most 2 with none", writes, conflicts)
		}
	})
}

func TestFiveHundredDeletesBecomeAFewWritesPerGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, azuresim.Options{Latency: 200 * time.Millisecond, Throttle: true})
		h.sim.AddScaleSet(azuresim.ScaleSet{Name: "g0", Capacity: 100})
		h.sim.AddScaleSet(azuresim.ScaleSet{Name: "g1", Capacity: 100, Spot: true})
		h.sim.AddScaleSet(azuresim.ScaleSet{Name: "g2", Capacity: 100, Flexible: true})
		h.sim.AddVMsPool(azuresim.VMsPool{Name: "g3", Sizes: []azuresim.PoolSize{{Size: webSize, Count: 100}}})
		h.sim.AddVMsPool(azuresim.VMsPool{Name: "g4", Sizes: []azuresim.PoolSize{{Size: webSize, Count: 100}}})
		h.start("0:100:g0", "0:100:g1", "0:100:g2", "0:100:g3", "0:100:g4")
		doomed := realNodes(h.sim.AllMachines())

		errs := make(chan []error, 1)
		go func() { errs <- h.deleteEach(doomed) }()
		h.run(settleTime)
		if errs := <-errs; len(errs) > 0 {
			t.Fatalf("%d deletes failed, the first with %v", len(errs), errs[0])
		}
		h.wantDeleted(doomed...)
		writes := map[string]int{}
		for _, write := range h.sim.Requests(azuresim.Writes) {
			writes[write.Resource]++
		}
		for i := range 5 {
			if name := "g" + strconv.Itoa(i); writes[name] > 3 {
				t.Errorf("%s got %d writes, want at most 3", name, writes[name])
			}
		}
		if throttled := h.sim.RequestCount(azuresim.ARMCalls, http.StatusTooManyRequests); throttled > 0 {
			t.Errorf("%d requests were throttled", throttled)
		}
	})
}

// https://github.com/kubernetes/autoscaler/pull/9505
func TestAPreemptedDeleteIsRetried(t *testing.T) {
	dropping := []world{{"goal dropped", azuresim.Options{Behaviour: azuresim.Behaviour{PreemptedGoalDropped: true}}}}
	forKinds(t, setKinds, slices.Concat(plainWorld, dropping), func(s subject) {
		s.begin(3, 1, 10)
		doomed := s.nodes()[0]
		s.sim.FailOperation(azuresim.OperationFault{Calls: azuresim.Deletes, Times: 1, Code: azuresim.OperationPreempted})
		s.deleteNodes(s.id, doomed)
		s.wantSteadyTarget(2, 2*time.Minute)
		s.wantSettled(2)
		s.wantDeleted(doomed)
	})
}

// https://github.com/kubernetes/autoscaler/pull/9867
func TestAMachineComesBackWhenItsDeleteFails(t *testing.T) {
	forKinds(t, countedKinds, plainWorld, func(s subject) {
		s.begin(3, 1, 10)
		node := s.nodes()[0]
		s.sim.FailOperation(azuresim.OperationFault{Calls: azuresim.Deletes})
		s.deleteNodes(s.id, node)
		s.wantHasInstance(node, false)
		s.loop(2 * settleTime)
		s.wantHasInstance(node, true)
		s.wantTarget(s.id, 3)
		s.wantNoneFailed(s.id)
	})
}

// CA puts a node back to work when its delete call fails, or when CA itself stops.
func TestANodeThatIsBackAtWorkIsNeverDeleted(t *testing.T) {
	queue := func(s subject) { // Azure turns the delete away for a minute.
		s.sim.Inject(azuresim.Fault{Calls: azuresim.Deletes, Times: 1, RetryAfter: time.Minute})
		s.deleteNodes(s.id, s.nodes()[0])
	}
	for name, act := range map[string]func(subject){
		"Azure refused the call": func(s subject) {
			s.sim.Inject(azuresim.Fault{Calls: azuresim.Deletes, Times: 1, Status: http.StatusForbidden})
			if s.web().DeleteNodes(s.ctx, s.nodes()[:1]) == nil {
				s.t.Error("DeleteNodes hid Azure's refusal")
			}
		},
		"the caller hung up": func(s subject) {
			s.sim.Inject(azuresim.Fault{Calls: azuresim.Reads, Times: 1, Latency: 2 * time.Second})
			ctx, cancel := context.WithCancel(s.ctx)
			time.AfterFunc(time.Second, cancel)
			if s.web().DeleteNodes(ctx, s.nodes()[:1]) == nil {
				s.t.Error("DeleteNodes outlived its context")
			}
		},
		"CA said goodbye":      func(s subject) { queue(s); s.must(s.manager.Cleanup(s.ctx)) },
		"CA went silent":       func(s subject) { queue(s); time.Sleep(45 * time.Second) },
		"the process restarts": func(s subject) { queue(s); s.start() },
		"the queue expired": func(s subject) {
			throttling := s.sim.Inject(azuresim.Fault{Calls: azuresim.Deletes, RetryAfter: 20 * time.Second})
			s.deleteNodes(s.id, s.nodes()[0])
			s.run(5 * time.Minute)
			throttling.Clear()
		},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, basicKinds, plainWorld, func(s subject) {
				s.begin(3, 1, 10)
				s.run(35 * time.Second)
				act(s)
				s.wantSettled(3)
				s.wantDeleted()
			})
		})
	}
}

func TestADeleteSparesANewMachineWithTheOldID(t *testing.T) {
	reusing := []world{{"IDs reused", azuresim.Options{Behaviour: azuresim.Behaviour{ReuseInstanceIDs: true}}}}
	for name, fault := range map[string]azuresim.Fault{
		"queued":     {Calls: azuresim.Deletes, Times: 1, RetryAfter: time.Minute},
		"reply lost": {Calls: azuresim.Deletes, Times: 1, LoseReply: true},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, kindsNamed("Uniform", "pool"), reusing, func(s subject) {
				s.begin(3, 1, 10)
				old := s.machines()[0]
				s.sim.Inject(fault)
				s.deleteNodes(s.id, realNode(old))
				s.sim.DeleteMachine(old.ProviderID)
				s.sim.Settle()
				s.resizeFromOutside(3)
				s.sim.Settle()
				if heir, ok := s.sim.Machine(old.ProviderID); !ok || heir.VMID == old.VMID {
					s.t.Fatal("the simulator did not reuse the ID")
				}
				s.wantSettled(3)
			})
		})
	}
}

func TestAMachineWithANodeIsNeverDeletedUndrained(t *testing.T) {
	forKinds(t, countedKinds, plainWorld, func(s subject) {
		s.begin(3, 1, 10)
		for _, reason := range []string{cloudprovider.FakeNodeUnregistered, cloudprovider.FakeNodeCreateError, ""} {
			madeUp := []*corev1.Node{fakeNode(s.machines()[0].ProviderID, reason)}
			s.wantRefused("DeleteNodes as "+reason, s.web().DeleteNodes(s.ctx, madeUp))
			s.wantRefused("ForceDeleteNodes as "+reason, s.web().ForceDeleteNodes(s.ctx, madeUp))
		}
		s.wantSettled(3)
	})
}

func TestAMachineThatNeverRegisteredIsDeleted(t *testing.T) {
	forKinds(t, countedKinds, plainWorld, func(s subject) {
		s.begin(1, 1, 10)
		s.increase(s.id, 1)
		s.run(settleTime)
		madeUp := fakeNode(s.machines()[1].ProviderID, cloudprovider.FakeNodeUnregistered)
		if got := s.groupOf(madeUp); got != s.id {
			s.t.Errorf("the instance is in group %q, want %q", got, s.id)
		}
		s.deleteNodes(s.id, madeUp)
		s.wantSettled(1)
		s.wantDeleted(madeUp)
	})
}

// https://github.com/kubernetes/autoscaler/pull/9779
func TestDeletingWhatHasGoneNeverMakesTheTargetNegative(t *testing.T) {
	forKinds(t, countedKinds, plainWorld, func(s subject) {
		s.begin(2, 0, 10)
		nodes := s.nodes()
		s.resizeFromOutside(0)
		s.sim.Settle()
		for range 2 {
			s.deleteNodes(s.id, nodes...)
			s.wantTarget(s.id, 0)
		}
		s.wantSettled(0)
	})
}

// https://github.com/kubernetes/autoscaler/pull/3261
func TestADeleteOverlapsASlowList(t *testing.T) {
	forKinds(t, basicKinds, plainWorld, func(s subject) {
		s.begin(3, 1, 10)
		s.sim.Inject(azuresim.Fault{Calls: azuresim.Lists, ReplyLatency: 8 * time.Second})
		s.run(s.config.VMSSCacheTTL + time.Second)
		s.deleteNodes(s.id, s.nodes()[0])
		s.wantSteadyTarget(2, 2*time.Minute)
		s.wantSettled(2)
	})
}

func TestAProtectedMachineIsNeverDeleted(t *testing.T) {
	for name, protection := range map[string]azuresim.Protection{
		"from scale-in": {FromScaleIn: true}, "from all actions": {FromScaleSetActions: true},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, setKinds, plainWorld, func(s subject) {
				s.begin(3, 0, 4)
				protected := s.nodes()[0]
				s.sim.Protect(protected.Spec.ProviderID, protection) // After our last list.
				s.wantRefused("DeleteNodes", s.web().DeleteNodes(s.ctx, []*corev1.Node{protected}))
				s.wantRefused("ForceDeleteNodes", s.web().ForceDeleteNodes(s.ctx, []*corev1.Node{protected}))

				// CA drains no node outside its groups, and repairs no size that agrees with the list.
				if group, listed := s.groupOf(protected), len(s.instances(s.id)); group != "" || listed != 2 {
					s.t.Errorf("the protected node is in group %q, and %d are listed; want none and 2", group, listed)
				}
				s.wantTarget(s.id, 2)
				s.wantHasInstance(protected, true)
				s.wantRefused("growing to 5 with it", s.web().IncreaseSize(s.ctx, 2))
				s.increase(s.id, 1)

				s.sim.Protect(protected.Spec.ProviderID, azuresim.Protection{})
				s.run(s.config.VMSSVMsCacheTTL)
				s.wantSettled(4)
				s.wantRequests(azuresim.Deletes, 0)
			})
		})
	}
}

func TestAMachineCanBeDeletedWhileOthersAreStillComing(t *testing.T) {
	forKinds(t, basicKinds, allWorlds(), func(s subject) {
		s.begin(3, 0, 10)
		s.increase(s.id, 2)
		s.run(scanInterval)
		s.deleteNodes(s.id, s.nodes()[0])
		s.wantSteadyTarget(4, 3*time.Minute)
		s.wantSettled(4)
	})
}

// The count of an increase that went out during a delete would have to leave room for all of that delete's machines.
func TestASmallIncreaseBuysNoMachineThatIsBeingDeleted(t *testing.T) {
	for name, scaleDown := range map[string]func(s subject, doomed []*corev1.Node){
		"one slow delete": func(s subject, doomed []*corev1.Node) {
			s.deleteNodes(s.id, doomed...)
			s.increase(s.id, 1)
		},
		"one delete after another": func(s subject, doomed []*corev1.Node) {
			for i, node := range doomed {
				s.deleteNodes(s.id, node)
				if i == 8 {
					s.increase(s.id, 1)
				}
				s.loop(scanInterval)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			slow := []world{{"slow", azuresim.Options{Lean: true, DeleteDuration: 150 * time.Second}}}
			forKinds(t, kindsNamed("Uniform", "Flexible"), slow, func(s subject) {
				s.begin(26, 0, 40)
				scaleDown(s, s.nodes()[:24])
				s.loop(10 * time.Minute)
				s.wantMachines(web, 3)
			})
		})
	}
}

func TestAnIncreaseGetsPastADeleteThatIsStuck(t *testing.T) {
	stuck := []world{{"stuck", azuresim.Options{Lean: true, DeleteDuration: 24 * time.Hour}}}
	forKinds(t, kindsNamed("Uniform"), stuck, func(s subject) {
		s.begin(3, 0, 10)
		s.deleteNodes(s.id, s.nodes()[:2]...)
		s.increase(s.id, 1)
		s.loop(10 * time.Minute)
		s.wantRequests(azuresim.CountWrites, 1)
		s.wantNoneFailed(s.id)
	})
}

func TestASpotVMThatWasStartedAgainIsNotDeleted(t *testing.T) {
	for name, keeps := range map[string]bool{"policy Delete": false, "unreadable power state": true} {
		pool := vmsPoolOf(name, web, azuresim.VMsPool{Spot: true, DeallocateOnEviction: keeps})
		forKinds(t, []groupKind{pool}, plainWorld, func(s subject) {
			s.config.DeleteEvictedSpotVMs, s.config.VMSSVMsCacheTTL = true, 2*time.Minute
			s.begin(2, 0, 10)
			vm := s.machines()[0].ProviderID
			s.loop(100 * time.Second)
			s.sim.UpdatePool(web, 90*time.Second)
			s.sim.Deallocate(vm)
			s.loop(40 * time.Second)
			s.wantTarget(s.id, 1)
			if keeps {
				s.sim.Inject(azuresim.Fault{Calls: azuresim.ListSubscriptionVMs, Status: http.StatusForbidden})
			}
			s.sim.Start(vm)
			s.loop(3 * time.Minute)
			s.wantRequests(azuresim.Deletes, 0)
		})
	}
}

func TestAFlexibleVMIsReadBeforeItIsDeleted(t *testing.T) {
	lists := []world{{name: "bare list"}, {"full list", azuresim.Options{Behaviour: azuresim.Behaviour{FlexibleListShowsProtection: true}}}}
	for name, fault := range map[string]azuresim.Fault{
		"good list":   {Calls: azuresim.ListScaleSetVMs},
		"empty list":  {Calls: azuresim.ListScaleSetVMs, EmptyList: true},
		"failed list": {Calls: azuresim.ListScaleSetVMs, Status: http.StatusBadRequest},
		"slow reads":  {Calls: azuresim.GetScaleSetVM, Status: http.StatusServiceUnavailable, Times: 1},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, kindsNamed("Flexible"), lists, func(s subject) {
				s.sim.Inject(fault)
				s.begin(3, 0, 10)
				protected, plain := s.nodes()[0], s.nodes()[1]
				s.sim.Protect(protected.Spec.ProviderID, azuresim.Protection{FromScaleIn: true})
				s.wantRefused("a delete of the protected VM", s.web().DeleteNodes(s.ctx, []*corev1.Node{protected}))
				s.deleteNodes(s.id, plain)
				s.loop(2 * s.config.VMSSVMsCacheTTL)
				s.wantTarget(s.id, 1)
				s.wantDeleted(plain)
			})
		})
	}
}

func TestAFlexibleVMIsKeptWhenInDoubt(t *testing.T) {
	for want, fault := range map[string]azuresim.Fault{
		"AuthorizationFailed": {Status: http.StatusForbidden},
		"ResourceNotFound":    {Status: http.StatusNotFound},
		"NoPropertiesInReply": {Status: http.StatusOK, Body: `{"name": "web_1"}`},
	} {
		forKinds(t, kindsNamed("Flexible"), plainWorld, func(s subject) {
			s.begin(2, 0, 10)
			fault := fault
			fault.Calls = azuresim.GetScaleSetVM
			s.sim.Inject(fault)
			if err := s.web().DeleteNodes(s.ctx, s.nodes()[:1]); err == nil || !strings.Contains(err.Error(), want) {
				s.t.Errorf("got %v, want an error that names %s", err, want)
			}
			s.wantSettled(2)
		})
	}
}

func TestOneUnreadableFlexibleVMHoldsUpNothingElse(t *testing.T) {
	forKinds(t, kindsNamed("Flexible"), plainWorld, func(s subject) {
		s.begin(3, 0, 10)
		protected, plain := s.nodes()[:1], s.nodes()[1:2]
		s.sim.Protect(protected[0].Spec.ProviderID, azuresim.Protection{FromScaleIn: true})
		s.wantRefused("a delete of the protected VM", s.web().DeleteNodes(s.ctx, protected))
		outage := s.sim.Inject(azuresim.Fault{Calls: azuresim.GetScaleSetVM, Status: http.StatusInternalServerError})
		s.loop(15 * time.Minute)
		s.increase(s.id, 1)
		s.deleteNodes(s.id, plain...)
		s.loop(2 * time.Minute)
		s.wantMachines(web, 4)
		outage.Clear()
		s.loop(2 * time.Minute)
		s.wantTarget(s.id, 2)
		s.wantDeleted(plain...)
	})
}

func TestProtectionThatAFlexibleSetListsHidesTheVMAtOnce(t *testing.T) {
	full := []world{{"full list", azuresim.Options{Behaviour: azuresim.Behaviour{FlexibleListShowsProtection: true}}}}
	forKinds(t, kindsNamed("Flexible"), full, func(s subject) {
		s.add(s.harness, 2)
		s.sim.Protect(s.machines()[0].Name, azuresim.Protection{FromScaleIn: true})
		s.start(s.spec(0, 10))
		s.wantTarget(s.id, 1)
	})
}

func TestARefusedPollIsNoFailedDelete(t *testing.T) {
	byLocation := []world{{"Location", azuresim.Options{Behaviour: azuresim.Behaviour{LocationOnly: true}}}}
	forKinds(t, basicKinds, byLocation, func(s subject) {
		s.begin(3, 0, 10)
		s.sim.Inject(azuresim.Fault{Calls: azuresim.Polls, Status: http.StatusForbidden})
		s.deleteNodes(s.id, s.nodes()[0])
		s.wantSettled(2)
		s.wantLogged(0, "Keeping a machine")
	})
}

func TestAMachineThatIsProtectedDuringASlowListIsNotDeleted(t *testing.T) {
	forKinds(t, setKinds, plainWorld, func(s subject) {
		s.begin(20, 0, 20)
		drained := s.nodes()[:17]
		s.sim.Inject(azuresim.Fault{Calls: machineLists, ReplyLatency: 6 * time.Second, Times: 1})
		s.deleteNodes(s.id, drained...) // It returns after 3 s, when Azure has made the list.
		s.sim.Protect(drained[16].Spec.ProviderID, azuresim.Protection{FromScaleIn: true})
		s.run(3 * time.Minute)
		s.wantDeleted(drained[:16]...)
	})
}

func TestASlowListSufficesForADeleteIfTheVMCannotBeRead(t *testing.T) {
	for name, fault := range map[string]azuresim.Fault{
		"refused": {Status: http.StatusBadRequest}, "throttled": {RetryAfter: 5 * time.Minute}, "hanging": {Latency: 5 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, kindsNamed("Uniform"), plainWorld, func(s subject) {
				s.begin(3, 0, 4)
				s.sim.Inject(azuresim.Fault{Calls: machineLists, Latency: 6 * time.Second})
				fault.Calls = azuresim.GetScaleSetVM
				s.sim.Inject(fault)
				s.deleteNodes(s.id, s.nodes()[0])
				s.run(7 * time.Second)
				s.wantRequests(azuresim.Deletes, 1)
			})
		})
	}
}

func TestAMachineThatGoesDuringASlowListHoldsUpNoOtherDelete(t *testing.T) {
	forKinds(t, setKinds, plainWorld, func(s subject) {
		s.begin(4, 0, 4)
		drained := s.nodes()[:2]
		s.sim.Inject(azuresim.Fault{Calls: machineLists, ReplyLatency: 90 * time.Second, Times: 1})
		s.deleteNodes(s.id, drained...)
		s.sim.DeleteMachine(drained[0].Spec.ProviderID)
		s.loop(4 * time.Minute)
		s.wantDeleted(drained[1])
	})
}
