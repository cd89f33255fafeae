package azure

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
	"github.com/azureautoscaler/azure-autoscaler/internal/kubesim"
)

var keepsEvicted = azuresim.ScaleSet{Name: "spot", Capacity: 10, Spot: true, DeallocateOnEviction: true}

func (h *harness) each(id string, count int, act func(name string) bool) {
	h.t.Helper()
	for _, m := range h.sim.Machines(id) {
		if count > 0 && m.Working() && act(m.Name) {
			count--
		}
	}
	if count > 0 {
		h.t.Fatalf("%s has %d machines too few", id, count)
	}
}

func TestEvictedNodesDoNotCountAsUnready(t *testing.T) {
	onOneSet(t, keepsEvicted, func(w watched) {
		w.each("spot", 8, w.sim.Evict)
		w.loops(time.Minute)
		w.wantPicture("spot", "target 2, 8 deallocated/evicted, 2 running")
		w.wantUnready(0)

		w.sim.Start(w.sim.Machines("spot")[0].Name) // As Azure's restore does.
		for range 4 {
			w.loops(scanInterval)
			w.wantUnready(0)
		}
		w.wantPicture("spot", "target 3, 7 deallocated/evicted, 3 running")
	})
}

func TestEvictedPileIsBounded(t *testing.T) {
	for _, tc := range []struct {
		name           string
		setting        string
		watch          bool
		most, atTheEnd int
	}{
		{"by default", "", true, 20, 0},
		{"without a view", "", false, 20, 0},
		{"not if the settings say so", "false", true, 40, 40},
	} {
		t.Run(tc.name, func(t *testing.T) {
			simulate(t, func(h *harness) {
				h.sim.AddScaleSet(keepsEvicted)
				config, _ := LoadConfig(h.ctx, "", func(name string) string {
					return map[string]string{"AZURE_DELETE_EVICTED_SPOT_VMS": tc.setting}[name]
				})
				h.config.KeepEvictedSpotVMs = config.KeepEvictedSpotVMs
				w := h.watch(kubesim.Options{})
				if !tc.watch {
					w.options.Kubernetes = nil
				}
				w.start("0:10:spot")
				for round := range 4 {
					if round > 0 {
						w.increase("spot", 10)
					}
					w.loops(2 * time.Minute)
					w.each("spot", 10, w.sim.Evict)
					w.loops(2 * time.Minute)
					if got := len(w.sim.Machines("spot")); got > tc.most {
						t.Fatalf("the set has %d machines, want at most %d", got, tc.most)
					}
				}
				w.loops(20 * time.Minute)
				if got := len(w.sim.Machines("spot")); got != tc.atTheEnd {
					t.Errorf("the set has %d machines, want %d", got, tc.atTheEnd)
				}
			})
		})
	}
}

func TestEvictedMachineStaysIfItsNodeIsPinnedOrBackAtWork(t *testing.T) {
	onOneSet(t, keepsEvicted, func(w watched) {
		w.cluster.Change(w.nodeAt("spot", 0).Name, func(node *corev1.Node) {
			node.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}
		})
		w.each("spot", 3, w.sim.Evict)
		w.loops(18 * time.Minute)
		w.sim.Inject(azuresim.Fault{Calls: azuresim.Reads, Stale: 5 * time.Minute})
		w.sim.Start(w.sim.Machines("spot")[1].Name)
		w.loops(10 * time.Minute)
		w.wantPicture("spot", "target 8, 1 deallocated/evicted, 8 running")
	})
}

func TestStoppedMachinesAreHiddenOnlyWhereTheyWouldHaltScaling(t *testing.T) {
	onOneSet(t, azuresim.ScaleSet{Name: "web", Capacity: 8}, func(w watched) {
		w.each("web", 3, w.sim.Deallocate)
		w.loops(2 * time.Minute)
		w.wantPicture("web", "target 8, 3 deallocated, 5 running") // CA replaces these by itself.

		w.each("web", 4, w.sim.Deallocate)
		w.loops(70 * time.Second)
		w.wantPicture("web", "target 1, 7 deallocated/stopped, 1 running")
		w.wantUnready(0)

		w.increase("web", 2)
		w.restart()
		w.loops(time.Hour)
		w.wantPicture("web", "target 3, 7 deallocated/stopped, 3 running")
		if most := w.group("web").MaxSize(); most != 3 {
			t.Errorf("the maximum is %d, want 3", most)
		}
		w.wantFinding("groups", "it is at its maximum with 7 stopped VMs")

		for _, m := range w.sim.Machines("web") {
			w.sim.Start(m.Name)
		}
		w.loops(time.Minute)
		w.wantPicture("web", "target 10, 10 running")
	})
}

// watchEight starts a provider with a view of the cluster on a group of 8 machines.
func (s subject) watchEight() watched {
	s.add(s.harness, 8)
	w := s.watch(kubesim.Options{})
	w.start(s.spec(1, 10))
	return w
}

func TestStoppedMachinesOfEveryKindAreNoticed(t *testing.T) {
	forKinds(t, kindsNamed("Uniform", "Flexible", "pool", "scale set pool", "availability set"), plainWorld, func(s subject) {
		w := s.watchEight()
		w.loops(scanInterval)
		for _, m := range s.machines()[1:] {
			s.sim.Deallocate(m.ProviderID)
		}
		w.loops(70 * time.Second)
		w.wantUnready(0)
		s.wantTarget(s.id, 1)

		w.restart()
		w.loops(20 * time.Minute)
		w.wantUnready(0)
		s.sim.ResetRequests()
		w.loops(20 * time.Minute)
		if lists := s.sim.RequestCount(azuresim.ListSubscriptionVMs); lists > 4 {
			t.Errorf("the subscription's VMs were listed %d times in 20 minutes", lists)
		}

		last := s.machines()[7]
		for _, m := range s.machines()[1:7] {
			s.sim.Start(m.ProviderID)
		}
		w.loops(2 * time.Minute)
		s.wantTarget(s.id, 7)

		w.cluster.BreakKubelet(kubesim.NodeName(last)) // So no Node tells of its start.
		s.sim.Start(last.ProviderID)
		w.loops(20 * time.Minute)
		s.wantTarget(s.id, 8)
		w.wantUnready(1)
	})
}

func TestStoppedMachinesOfAPoolAreNoticedDespiteABadRead(t *testing.T) {
	for name, fault := range map[string]azuresim.Fault{
		"throttled": {RetryAfter: 20 * time.Second, Times: 1}, "stale": {Stale: time.Minute}, "slow": {Latency: 20 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			forKinds(t, kindsNamed("pool"), plainWorld, func(s subject) {
				w := s.watchEight()
				w.loops(2 * time.Minute)
				fault.Calls = azuresim.ListSubscriptionVMs
				s.sim.Inject(fault)
				for _, m := range s.machines()[1:] {
					s.sim.Deallocate(m.ProviderID)
				}
				w.loops(150 * time.Second)
				w.wantUnready(0)
			})
		})
	}
}

func TestASlowListOfTheSubscriptionHoldsUpNoListOfAPool(t *testing.T) {
	forKinds(t, kindsNamed("pool", "spot pool", "availability set"), plainWorld, func(s subject) {
		w := s.watchEight()
		w.loops(2 * time.Minute)
		s.sim.Inject(azuresim.Fault{Calls: azuresim.ListSubscriptionVMs, Latency: 150 * time.Second})
		w.cluster.BreakKubelet(kubesim.NodeName(s.machines()[0]))
		s.sim.ResetRequests()
		for left := 7; left > 2; left-- {
			s.sim.DeleteMachine(s.machines()[left].Name)
			w.loops(90 * time.Second)
			s.wantTarget(s.id, left)
		}
		if s.sim.RequestCount(azuresim.ListSubscriptionVMs) == 0 {
			t.Error("the subscription's VMs were never listed")
		}
	})
}

func TestASlowListOfTheSubscriptionShowsStoppedMachinesAndLeavesGaps(t *testing.T) {
	const pages, pageTime, watched = 4, 20 * time.Second, 25 * time.Minute
	forKinds(t, kindsNamed("pool", "spot pool"), []world{{"paged", azuresim.Options{PageSize: 8 / pages}}}, func(s subject) {
		w := s.watchEight()
		w.loops(2 * time.Minute)
		s.sim.Inject(azuresim.Fault{Calls: azuresim.ListSubscriptionVMs, Latency: pageTime})
		s.sim.ResetRequests()
		for _, m := range s.machines()[:5] {
			s.sim.Deallocate(m.ProviderID)
		}
		w.loops(4 * time.Minute)
		s.wantTarget(s.id, 3)
		w.loops(watched - 4*time.Minute)
		if busy := time.Duration(s.sim.RequestCount(azuresim.ListSubscriptionVMs)) * pageTime; busy > watched/2 {
			s.t.Errorf("the subscription was being listed for %s of %s", busy, watched)
		}
	})
}

func TestStoppedMachinesOfSeveralGroupsAddUp(t *testing.T) {
	simulate(t, func(h *harness) {
		h.sim.AddScaleSet(azuresim.ScaleSet{Name: "a", Capacity: 3})
		h.sim.AddScaleSet(azuresim.ScaleSet{Name: "b", Capacity: 3})
		w := h.watch(kubesim.Options{})
		w.start("0:5:a", "0:5:b")
		w.each("a", 2, w.sim.Deallocate)
		w.each("b", 2, w.sim.Deallocate)
		w.loops(70 * time.Second)
		if unready := w.cluster.Unready(); unready > 3 {
			t.Errorf("%d Nodes count as unready", unready)
		}
	})
}

func TestNodesOfProtectedAndDeletedMachinesDoNotCountAsUnready(t *testing.T) {
	simulate(t, func(h *harness) {
		h.sim.AddScaleSet(azuresim.ScaleSet{Name: "web", Capacity: 4})
		h.sim.AddScaleSet(azuresim.ScaleSet{Name: "theirs", Capacity: 1})
		w, machines := h.watch(kubesim.Options{KeepsOrphans: true}), h.sim.Machines("web")
		w.sim.DeleteMachine(machines[0].Name) // We never list this one.
		time.Sleep(2 * time.Minute)
		w.start("0:5:web")
		w.sim.DeleteMachine(machines[1].Name)
		w.sim.Protect(machines[2].Name, azuresim.Protection{FromScaleIn: true})
		w.sim.Deallocate(machines[2].Name)
		w.each("theirs", 1, w.sim.DeleteMachine)
		w.loops(80 * time.Second)
		w.wantUnready(1)
		if node := w.cluster.Node("theirs000000"); len(node.Annotations) > 0 {
			t.Errorf("a Node of no group has %v", node.Annotations)
		}
	})
}

func TestMarkEndsAlsoOnceTheGroupIsNoLongerOurs(t *testing.T) {
	onOneSet(t, keepsEvicted, func(w watched) {
		w.each("spot", 2, w.sim.Evict)
		w.loops(time.Minute)
		w.sim.AddScaleSet(azuresim.ScaleSet{Name: "other"})
		w.start("0:1:other")
		w.sim.Start(w.sim.Machines("spot")[0].Name)
		w.loops(time.Minute)
		if back, off := w.nodeAt("spot", 0), w.nodeAt("spot", 1); len(back.Spec.Taints)+len(back.Annotations) > 0 || len(off.Annotations) == 0 {
			t.Errorf("the Node that is back is %+v, and the other %+v", back, off)
		}
	})
}

func TestMarkLeavesOthersChangesAlone(t *testing.T) {
	onOneSet(t, keepsEvicted, func(w watched) {
		name, own := w.nodeAt("spot", 0).Name, corev1.Taint{Key: "maintenance", Effect: corev1.TaintEffectNoSchedule}
		w.cluster.Change(name, func(node *corev1.Node) { node.Spec.Unschedulable, node.Spec.Taints = true, []corev1.Taint{own} })
		w.each("spot", 1, w.sim.Evict)
		w.loops(time.Minute)
		w.wantUnready(0)
		w.sim.Start(name)
		w.loops(time.Minute)
		if node := w.cluster.Node(name); !node.Spec.Unschedulable || len(node.Spec.Taints) != 1 || node.Spec.Taints[0] != own {
			t.Errorf("the Node is %+v", node.Spec)
		}
	})
}

func TestMarkThatCAHasClearedIsPutBack(t *testing.T) {
	onOneSet(t, keepsEvicted, func(w watched) {
		w.each("spot", 1, w.sim.Evict)
		w.loops(time.Minute)
		w.cluster.Undrain(w.nodeAt("spot", 0).Name)
		w.run(time.Second)
		w.wantUnready(0)
	})
}

func TestHiddenGPUNodeHasAStandInGroup(t *testing.T) {
	for _, watch := range []bool{true, false} {
		simulate(t, func(h *harness) {
			h.sim.AddScaleSet(azuresim.ScaleSet{Name: "gpu", Size: "Standard_NC6s_v3", Capacity: 2, Spot: true, DeallocateOnEviction: true})
			w := h.watch(kubesim.Options{Configure: func(node *corev1.Node, _ azuresim.Machine) {
				node.Labels = map[string]string{"kubernetes.azure.com/accelerator": "nvidia"}
			}})
			if !watch {
				w.options.Kubernetes = nil
			}
			w.each("gpu", 1, w.sim.Evict)
			w.start("0:5:gpu")
			w.loops(scanInterval)

			standIn := w.group(w.groupOf(w.nodeAt("gpu", 0)))
			template, err := standIn.TemplateNodeInfo(w.ctx)
			if gpus := template.Status.Capacity["nvidia.com/gpu"]; err != nil || gpus.Value() != 1 || standIn.Id() == "gpu" || standIn.MaxSize() != 0 {
				t.Errorf("%s has the template %v, %v", standIn.Debug(), template, err)
			}
			if err := standIn.DeleteNodes(w.ctx, []*corev1.Node{w.nodeAt("gpu", 0)}); !errors.Is(err, cloudprovider.ErrRefused) {
				t.Errorf("a delete through it: %v", err)
			}
			if groups, _ := w.manager.NodeGroups(w.ctx); len(groups) != 1 || w.groupOf(w.nodeAt("gpu", 1)) != "gpu" {
				t.Errorf("the groups are %v", groups)
			}
		})
	}
}

func TestStandbyLeavesTheClusterAlone(t *testing.T) {
	simulate(t, func(h *harness) {
		h.sim.AddScaleSet(keepsEvicted)
		w := h.watch(kubesim.Options{})
		w.create("0:10:spot")
		time.Sleep(time.Minute)
		if calls := w.cluster.Calls(kubesim.Verbs...); calls > 0 {
			t.Fatalf("a standby made %d calls", calls)
		}
		w.loops(time.Hour)
		if lists, writes := w.cluster.Calls("list"), w.cluster.Calls("get", "update"); lists != 1 || writes > 0 || w.cluster.Watchers() != 1 {
			t.Errorf("an idle hour took %d lists and %d other calls", lists, writes)
		}
		time.Sleep(2 * time.Minute)
		if w.cluster.Watchers() > 0 {
			t.Error("the watch outlasts CA")
		}
	})
}

func TestViewCatchesUpAfterTheAPIServerWasAway(t *testing.T) {
	simulate(t, func(h *harness) {
		set := keepsEvicted
		set.Capacity = 250 // More than a page.
		h.sim.AddScaleSet(set)
		w := h.watch(kubesim.Options{})
		w.cluster.Refuse(errAPIServerAway, kubesim.Verbs...)
		w.start("0:300:spot")
		w.each("spot", 240, w.sim.Evict)
		w.increase("spot", 1)
		w.run(5 * time.Minute)
		w.wantPicture("spot", "target 11, 240 deallocated, 11 running")
		if calls := w.cluster.Calls(kubesim.Verbs...); calls > 20 {
			t.Errorf("the outage took %d calls", calls)
		}
		w.wantLogged(1, "Cannot watch Nodes")
		w.cluster.Refuse(nil, kubesim.Verbs...)
		w.run(40 * time.Second)
		w.wantUnready(0)
	})
}

func TestPinnedSpotMachineIsKeptWithoutAView(t *testing.T) {
	simulate(t, func(h *harness) {
		h.sim.AddScaleSet(keepsEvicted)
		w := h.watch(kubesim.Options{})
		w.cluster.Change(w.nodeAt("spot", 0).Name, func(node *corev1.Node) {
			node.Annotations = map[string]string{cloudprovider.ScaleDownDisabledAnnotation: "true"}
		})
		w.each("spot", 2, w.sim.Evict)
		w.options.Kubernetes, w.config.DeleteEvictedSpotVMs = nil, true
		w.start("0:10:spot")
		w.run(time.Second)
		w.loops(30 * time.Minute)
		w.wantPicture("spot", "target 8, 1 deallocated, 8 running")
	})
}

func TestBootingNodesHideNoStoppedMachine(t *testing.T) {
	onOneSet(t, azuresim.ScaleSet{Name: "web", Capacity: 4}, func(w watched) {
		w.each("web", 1, w.sim.Deallocate)
		w.loops(3 * time.Minute)
		w.increase("web", 5)
		w.loops(5 * time.Minute)
		w.wantPicture("web", "target 9, 1 deallocated, 8 running")
	})
}

func TestDrainThatAnEvictionCutShortLeavesNoCordon(t *testing.T) {
	onOneSet(t, keepsEvicted, func(w watched) {
		w.cluster.Drain(w.nodeAt("spot", 0).Name)
		w.each("spot", 1, w.sim.Evict)
		w.loops(time.Minute)
		w.restart()
		w.sim.Start(w.sim.Machines("spot")[0].Name)
		w.loops(2 * time.Minute)
		w.wantPicture("spot", "target 10, 10 running")
	})
}
