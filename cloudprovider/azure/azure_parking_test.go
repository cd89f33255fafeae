package azure

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
	"github.com/azureautoscaler/azure-autoscaler/internal/kubesim"
)

func parkingTags(more map[string]string) map[string]string {
	tags := map[string]string{"azure-autoscaler_scale-down-mode": "Deallocate"}
	maps.Copy(tags, more)
	return tags
}

func parkingSet(machines int) azuresim.ScaleSet {
	return azuresim.ScaleSet{Name: "web", Capacity: machines, Tags: parkingTags(nil)}
}

// withParked has 4 machines, of which the first 2 have been parked for longer than any list lags.
func withParked(t *testing.T, test func(w watched)) {
	t.Helper()
	onOneSet(t, parkingSet(4), func(w watched) {
		w.drain("web", 0, 1)
		w.loops(7 * time.Minute)
		w.wantPicture("web", "target 2, 2 deallocated/parked, 2 running")
		test(w)
	})
}

func TestParkedMachinesAreStartedBeforeAnyIsBought(t *testing.T) {
	for _, flexible := range []bool{false, true} {
		set := parkingSet(5)
		set.Flexible = flexible
		onOneSet(t, set, func(w watched) {
			w.drain("web", 0, 1, 2, 3, 4)
			w.wantTarget("web", 0)
			for range 12 {
				w.loops(scanInterval)
				w.wantUnready(0)
			}
			w.wantPicture("web", "target 0, 5 deallocated/parked")
			if len(w.instances("web")) > 0 || w.groupOf(w.nodeAt("web", 0)) != "" {
				t.Fatal("CA sees a parked machine")
			}

			w.increase("web", 2)
			w.loops(time.Minute)
			w.wantPicture("web", "target 2, 3 deallocated/parked, 2 running")
			w.wantRequests(azuresim.CountWrites|azuresim.Deletes, 0)

			w.increase("web", 5)
			w.loops(2 * time.Minute)
			w.wantPicture("web", "target 7, 7 running")
		})
	}
}

func TestStartedMachineIsUpcomingUntilItsNodeTakesPods(t *testing.T) {
	withParked(t, func(w watched) {
		w.increase("web", 2)
		for second := 0; w.groupOf(w.nodeAt("web", 0)) == ""; second++ {
			creating := slices.DeleteFunc(w.instances("web"), func(i cloudprovider.Instance) bool {
				return i.Status != cloudprovider.InstanceStatus{State: cloudprovider.InstanceCreating}
			})
			if node := w.nodeAt("web", 0); len(creating) != 2 || kubesim.Taint(node, kubesim.DeletionTaint) == "" || second > 60 {
				t.Fatalf("after %d s, %d instances are being created, and the Node has the taints %v", second, len(creating), node.Spec.Taints)
			}
			w.wantTarget("web", 4)
			w.run(time.Second)
		}
		if node := w.nodeAt("web", 0); len(node.Spec.Taints)+len(node.Annotations) > 0 || !kubesim.TakesPods(node) {
			t.Errorf("the Node is in its group as %+v", node)
		}
	})
}

func TestStartedNodeTakesPodsWhileTheProviderIsDown(t *testing.T) {
	withParked(t, func(w watched) {
		w.increase("web", 2)
		w.run(time.Second)
		w.manager.Close()
		time.Sleep(time.Minute)
		if node := w.nodeAt("web", 0); !kubesim.TakesPods(node) {
			t.Errorf("the Node is %+v", node.Spec)
		}
	})
}

func TestIncreaseTakesAMachineThatIsStillBeingParked(t *testing.T) {
	onOneSet(t, parkingSet(2), func(w watched) {
		w.drain("web", 0)
		w.loops(scanInterval)
		w.increase("web", 1)
		w.loops(3 * time.Minute)
		w.wantPicture("web", "target 2, 2 running")
		w.wantRequests(azuresim.CountWrites, 0)
	})
}

func TestTagsCapParkedMachines(t *testing.T) {
	set := parkingSet(5)
	set.Tags = parkingTags(map[string]string{"Azure-Autoscaler_Max-Parked": "3", "azure-autoscaler_max-parked-time": "1h"})
	onOneSet(t, set, func(w watched) {
		w.drain("web", 0, 1, 2, 3)
		w.loops(3 * time.Minute)
		w.wantPicture("web", "target 1, 3 deallocated/parked, 1 running")

		w.sim.SetTags("web", parkingTags(map[string]string{"azure-autoscaler_max-parked": "2", "azure-autoscaler_max-parked-time": "1h"}))
		w.loops(40 * time.Minute)
		w.wantPicture("web", "target 1, 2 deallocated/parked, 1 running")

		w.restart() // The age outlasts it.
		w.loops(15 * time.Minute)
		w.wantPicture("web", "target 1, 2 deallocated/parked, 1 running")
		w.loops(6 * time.Minute)
		w.wantPicture("web", "target 1, 1 running")
	})
}

func TestParkedMachinesAreUsedUpOnceTheModeIsOff(t *testing.T) {
	withParked(t, func(w watched) {
		w.sim.SetTags("web", nil)
		w.loops(2 * time.Minute)
		w.drain("web", 3)
		w.increase("web", 1)
		w.loops(2 * time.Minute)
		w.wantPicture("web", "target 2, 1 deallocated/parked, 2 running")
	})
}

func TestStartWithoutCapacityFailsLikeACreation(t *testing.T) {
	withParked(t, func(w watched) {
		w.sim.FailOperation(azuresim.OperationFault{Calls: azuresim.StartInstances, Code: azuresim.ZonalAllocationFailed, Created: 1, Times: 1})
		w.increase("web", 2)
		w.loops(40 * time.Second)
		failed := slices.DeleteFunc(w.instances("web"), func(i cloudprovider.Instance) bool { return i.Status.ErrorInfo == nil })
		if len(failed) != 1 || failed[0].Status.ErrorInfo.ErrorClass != cloudprovider.OutOfResourcesErrorClass {
			t.Fatalf("the failed instances are %+v", failed)
		}
		w.wantTarget("web", 4)
		if err := w.group("web").DeleteNodes(w.ctx, []*corev1.Node{fakeNode(failed[0].Id, cloudprovider.FakeNodeCreateError)}); err != nil {
			t.Fatal(err)
		}
		w.loops(2 * time.Minute)
		w.wantPicture("web", "target 3, 3 running")
	})
}

func TestStartNeedsNoQuota(t *testing.T) {
	withParked(t, func(w watched) {
		w.sim.SetQuota(azuresim.QuotaRegional, 8)
		w.restart()
		w.loops(time.Minute)
		w.increase("web", 3)
		w.loops(2 * time.Minute)
		w.wantPicture("web", "target 5, 4 running") // The fifth is a placeholder.
	})
}

// A stale list can leave out a machine too, so no other is started for one that drops out of it.
func TestStartThatAzureHasTakenAtTheSecondTryIsNotOwedAgain(t *testing.T) {
	withParked(t, func(w watched) {
		w.sim.Inject(azuresim.Fault{Calls: azuresim.StartInstances, Status: http.StatusServiceUnavailable, Times: 1})
		w.increase("web", 1)
		time.Sleep(5 * time.Second)
		starting := slices.IndexFunc(w.sim.Machines("web"), func(m azuresim.Machine) bool { return m.PowerState == azuresim.PowerStarting })
		w.sim.DeleteMachine(w.sim.Machines("web")[starting].Name)
		w.loops(7 * time.Minute)
		w.wantPicture("web", "target 3, 1 deallocated/parked, 2 running") // A placeholder reports it.
	})
}

func TestRefusedParkDeletesAndRefusedStartBuys(t *testing.T) {
	withParked(t, func(w watched) {
		w.sim.Inject(azuresim.Fault{Calls: azuresim.PowerWrites, Status: http.StatusForbidden})
		w.drain("web", 3)
		w.loops(2 * time.Minute)
		w.wantPicture("web", "target 1, 2 deallocated/parked, 1 running")
		w.increase("web", 1)
		w.loops(4 * time.Minute)
		w.wantPicture("web", "target 2, 2 deallocated/parked, 2 running")
		w.increase("web", 7) // The maximum has room for one of the two.
		w.loops(8 * time.Minute)
		w.wantPicture("web", "target 9, 1 deallocated/parked, 9 running")
	})
}

func TestParkThatFailsPutsTheNodeBackToWork(t *testing.T) {
	for name, inject := range map[string]func(*azuresim.Sim){
		"the request is lost": func(sim *azuresim.Sim) {
			sim.Inject(azuresim.Fault{Calls: azuresim.DeallocateInstances, Disconnect: true})
		},
		"the operation fails": func(sim *azuresim.Sim) {
			sim.FailOperation(azuresim.OperationFault{Calls: azuresim.DeallocateInstances})
		},
		"Azure is too busy": func(sim *azuresim.Sim) {
			sim.Inject(azuresim.Fault{Calls: azuresim.DeallocateInstances, RetryAfter: time.Minute})
		},
	} {
		t.Run(name, func(t *testing.T) {
			onOneSet(t, parkingSet(2), func(w watched) {
				inject(w.sim)
				w.drain("web", 0)
				w.loops(time.Minute)
				w.wantPicture("web", "target 1, 1 running, 1 running/parking/cordoned")
				w.loops(11 * time.Minute)
				w.wantPicture("web", "target 2, 2 running")
			})
		})
	}
}

func TestRestartAtAnyStepOfParkingAndStarting(t *testing.T) {
	for _, stale := range []time.Duration{0, 2 * time.Minute} {
		for _, after := range []time.Duration{0, time.Second, 20 * time.Second, 40 * time.Second, 55 * time.Second} {
			t.Run(fmt.Sprint("after ", after, " with lists that lag by ", stale), func(t *testing.T) {
				onOneSet(t, parkingSet(2), func(w watched) {
					w.loops(stale)
					if stale > 0 {
						w.sim.Inject(azuresim.Fault{Calls: azuresim.ListScaleSetVMs, Stale: stale})
					}
					w.drain("web", 0)
					w.run(after + time.Second)
					w.restart()
					for range 20 {
						if w.loops(scanInterval); kubesim.TakesPods(w.nodeAt("web", 0)) {
							t.Fatal("the Node of a machine that is stopping takes pods")
						}
					}
					w.wantPicture("web", "target 1, 1 deallocated/parked, 1 running")

					w.increase("web", 1)
					w.run(after)
					w.restart()
					for range 20 {
						w.loops(scanInterval)
						w.wantUnready(0)
					}
					w.wantPicture("web", "target 2, 2 running")
					w.wantRequests(azuresim.CountWrites|azuresim.Deletes, 0)
				})
			})
		}
	}
}

func TestRestartBeforeTheParkIsSentLeavesNoNodeCordoned(t *testing.T) {
	onOneSet(t, parkingSet(2), func(w watched) {
		busy := w.sim.Inject(azuresim.Fault{Calls: azuresim.DeallocateInstances, RetryAfter: time.Minute})
		w.drain("web", 0)
		w.loops(scanInterval)
		w.restart()
		busy.Clear()
		w.loops(11 * time.Minute)
		w.wantPicture("web", "target 2, 2 running")
	})
}

func TestStartedMachineThatNeverReturnsBecomesUnready(t *testing.T) {
	withParked(t, func(w watched) {
		for place := range 2 {
			w.cluster.Change(w.nodeAt("web", place).Name, func(node *corev1.Node) {
				node.Labels = map[string]string{w.manager.GPULabel(): "nvidia"} // And its GPU never shows.
			})
		}
		w.increase("web", 1)
		w.loops(9 * time.Minute)
		w.wantPicture("web", "target 3, 1 deallocated/parked, 2 running, 1 running/parked")
		w.loops(2 * time.Minute)
		w.wantPicture("web", "target 3, 1 deallocated/parked, 3 running")
	})
}

func TestMachineThatSomebodyElseStartsOrStops(t *testing.T) {
	withParked(t, func(w watched) {
		w.sim.Start(w.sim.Machines("web")[0].Name)
		w.sim.Deallocate(w.sim.Machines("web")[2].Name)
		w.sim.Deallocate(w.sim.Machines("web")[3].Name)
		w.loops(80 * time.Second)
		w.wantPicture("web", "target 1, 3 deallocated/parked, 1 running")
	})
}

func TestOnlyHealthyDrainedMachinesAreParked(t *testing.T) {
	onOneSet(t, parkingSet(2), func(w watched) {
		w.sim.Fail(w.sim.Machines("web")[0].Name, azuresim.AllocationFailed)
		w.loops(6 * time.Minute)
		w.drain("web", 0)
		w.loops(2 * time.Minute)
		w.wantPicture("web", "target 1, 1 running")
	})
}

func TestGroupDeletesWhileNodesCannotBeMarked(t *testing.T) {
	for _, verbs := range [][]string{kubesim.Verbs, {"update"}} {
		withParked(t, func(w watched) {
			w.cluster.Refuse(errAPIServerAway, verbs...)
			w.loops(scanInterval)
			w.drain("web", 3)
			w.increase("web", 1)
			w.loops(2 * time.Minute)
			w.wantPicture("web", "target 2, 1 deallocated/parked, 1 running, 1 running/parked")
			w.cluster.Refuse(nil, verbs...)
			w.loops(70 * time.Second)
			w.wantPicture("web", "target 2, 1 deallocated/parked, 2 running")
		})
	}
}

func TestGroupDeletesWhereTheModeCannotWork(t *testing.T) {
	tags := parkingTags(nil)
	for why, set := range map[string]azuresim.ScaleSet{
		"an ephemeral OS disk":                    {EphemeralOSDisk: true, Tags: tags},
		"a parked spot VM":                        {Spot: true, Tags: tags},
		"whose scale-down mode is not Deallocate": {Pool: &azuresim.AgentPool{Name: "web"}, Tags: tags},
		`azure-autoscaler_max-parked is "many"`:   {Tags: parkingTags(map[string]string{"azure-autoscaler_max-parked": "many"})},
		`max-parked-time is "3d"`:                 {Tags: parkingTags(map[string]string{"azure-autoscaler_max-parked-time": "3d"})},
		`scale-down-mode is "Stop"`:               {Tags: map[string]string{"azure-autoscaler_scale-down-mode": "Stop"}},
	} {
		set.Name, set.Capacity = "web", 2
		onOneSet(t, set, func(w watched) {
			w.drain("web", 0)
			w.loops(time.Minute)
			w.wantPicture("web", "target 1, 1 running")
			w.wantFinding("scale-down", why)
		})
	}
	simulate(t, func(h *harness) {
		h.sim.AddScaleSet(parkingSet(2))
		w := h.watch(kubesim.Options{})
		w.options.Kubernetes = nil
		w.start("0:10:web")
		w.drain("web", 0)
		w.loops(time.Minute)
		w.wantPicture("web", "target 1, 1 running")
		w.wantFinding("scale-down", "only if the provider watches Nodes")
	})
}

func TestScaleSetOfAnAKSPoolInDeallocateModeParks(t *testing.T) {
	set := parkingSet(2)
	set.Pool = &azuresim.AgentPool{Name: "pool", DeallocateOnScaleDown: true}
	onOneSet(t, set, func(w watched) {
		w.drain("web", 0)
		w.loops(2 * time.Minute)
		w.wantPicture("web", "target 1, 1 deallocated/parked, 1 running")
	})
}

func TestStartedMachinesWhoseKubeletsStayDownFailAndAreDeleted(t *testing.T) {
	onOneSet(t, parkingSet(8), func(w watched) {
		w.drain("web", 0, 1, 2, 3, 4)
		w.loops(7 * time.Minute)
		for place := range 5 {
			w.cluster.BreakKubelet(w.nodeAt("web", place).Name)
		}
		w.increase("web", 5)
		for range 12 {
			w.loops(time.Minute)
			w.wantUnready(0)
		}
		w.deleteNodes("web", w.wantFailed("web", 5, cloudprovider.OtherErrorClass, "NodeNeverReturned")...)
		w.wantPicture("web", "target 3, 3 running")
	})
}

func TestManyStartedMachinesThatStayBrokenAreLeftToCAWithoutHaltingIt(t *testing.T) {
	onOneSet(t, parkingSet(8), func(w watched) {
		w.drain("web", 0, 1, 2, 3, 4)
		w.loops(7 * time.Minute)
		for place := range 5 {
			w.cluster.BreakKubelet(w.nodeAt("web", place).Name)
		}
		w.increase("web", 5)
		w.loops(2 * time.Minute)
		w.restart() // It no longer knows that the starts were its own.
		for range 14 {
			w.loops(time.Minute)
			w.wantUnready(0)
		}
		if w.groupOf(w.nodeAt("web", 0)) != "web" {
			t.Fatal("CA cannot remove the Node")
		}
		w.drain("web", 0, 1, 2, 3, 4)
		w.loops(2 * time.Minute)
		w.wantPicture("web", "target 3, 3 running")
	})
}

func TestStartedNodeKeepsItsMarkWhileCAWouldCountItUnready(t *testing.T) {
	taint := func(key string) func(*corev1.Node) {
		return func(n *corev1.Node) {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
		}
	}
	for name, spoil := range map[string]func(*corev1.Node){
		"a startup taint": taint("startup-taint.cluster-autoscaler.kubernetes.io/cni"), "one of a flag": taint("cni"), "one of a prefix": taint("mesh/boot"),
		"no network": func(n *corev1.Node) {
			n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeNetworkUnavailable, Status: corev1.ConditionTrue})
		},
	} {
		t.Run(name, func(t *testing.T) {
			onOneSet(t, parkingSet(1), func(w watched) {
				w.options.Autoscaler = AutoscalerFlags{StartupTaints: []string{"cni"}, StartupTaintPrefixes: []string{"mesh/"}}
				w.restart()
				w.loops(scanInterval)
				w.drain("web", 0)
				w.loops(2 * time.Minute)
				w.cluster.Change(w.nodeAt("web", 0).Name, spoil)
				w.increase("web", 1)
				w.loops(5 * time.Minute)
				w.wantPicture("web", "target 1, 1 running/parked")
			})
		})
	}
}

func TestCordonedMachineIsNeitherParkedNorStarted(t *testing.T) {
	withParked(t, func(w watched) {
		for _, place := range []int{0, 1, 3} {
			w.cluster.Change(w.nodeAt("web", place).Name, cordon)
		}
		w.loops(scanInterval)
		w.drain("web", 3)
		w.loops(time.Minute)
		w.increase("web", 1)
		w.loops(3 * time.Minute)
		w.wantPicture("web", "target 2, 2 deallocated/parked/cordoned, 2 running")
	})
}

func cordon(node *corev1.Node) { node.Spec.Unschedulable = true }

func TestParkedMachinesThatSomebodyClaimsAreLeftAlone(t *testing.T) {
	set := parkingSet(10)
	set.Tags = parkingTags(map[string]string{"azure-autoscaler_max-parked-time": "20m"})
	onOneSet(t, set, func(w watched) {
		w.drain("web", 0, 1)
		w.loops(7 * time.Minute)
		w.cluster.Change(w.nodeAt("web", 0).Name, cordon)
		w.cluster.Change(w.nodeAt("web", 1).Name, func(node *corev1.Node) { node.Annotations[cloudprovider.ScaleDownDisabledAnnotation] = "true" })
		w.loops(20 * time.Minute)
		w.wantPicture("web", "target 8, 1 deallocated/parked, 1 deallocated/parked/cordoned, 8 running")
		w.wantFinding("groups", "It cannot grow, though it has 2 parked VMs")
	})
}

func TestNodeFirstSeenCordonedInADrainIsNotParked(t *testing.T) {
	onOneSet(t, parkingSet(2), func(w watched) {
		w.cluster.Drain(w.nodeAt("web", 0).Name)
		w.create()
		w.loops(2 * scanInterval)
		w.drain("web", 0)
		w.loops(2 * time.Minute)
		w.wantPicture("web", "target 1, 1 running")
	})
}

func TestOnlyOurOwnStartThatNeverWorkedIsDeleted(t *testing.T) {
	for name, act := range map[string]func(w watched, node string){
		"somebody else has started it": func(w watched, node string) {
			w.cluster.BreakKubelet(node)
			w.sim.Start(w.sim.Machines("web")[0].Name)
		},
		"somebody has cordoned it meanwhile": func(w watched, node string) {
			w.cluster.BreakKubelet(node)
			w.increase("web", 2)
			w.loops(time.Minute)
			w.cluster.Change(node, cordon)
		},
		"it has worked while the API server was away": func(w watched, node string) {
			w.increase("web", 2)
			w.run(time.Second)
			w.cluster.Refuse(errAPIServerAway, kubesim.Verbs...)
			w.loops(5 * time.Minute)
			w.cluster.BreakKubelet(node)
			w.loops(time.Minute)
			w.cluster.Refuse(nil, kubesim.Verbs...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withParked(t, func(w watched) {
				act(w, w.nodeAt("web", 0).Name)
				w.loops(17 * time.Minute)
				w.wantRequests(azuresim.Deletes, 0)
			})
		})
	}
}

func TestMachinesThatSomebodyDeallocatesOutlastTheCapForAWhile(t *testing.T) {
	set := parkingSet(8)
	set.Tags = parkingTags(map[string]string{"azure-autoscaler_max-parked": "2"})
	onOneSet(t, set, func(w watched) {
		w.each("web", 8, w.sim.Deallocate)
		w.loops(19 * time.Minute)
		w.wantPicture("web", "target 0, 8 deallocated/parked")
		w.loops(5 * time.Minute)
		w.wantPicture("web", "target 0, 2 deallocated/parked")
	})
}

func TestParkedMachinesThatCannotBeUnmarkedComeOffTheMaximum(t *testing.T) {
	withParked(t, func(w watched) {
		w.cluster.Refuse(errAPIServerAway, kubesim.Verbs...)
		w.restart()
		w.loops(time.Minute)
		w.increase("web", w.group("web").MaxSize()-2)
		w.loops(3 * time.Minute)
		w.wantPicture("web", "target 8, 2 deallocated/parked, 8 running")
	})
}
