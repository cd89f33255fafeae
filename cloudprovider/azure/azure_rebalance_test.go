package azure

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/rebalance"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
	"github.com/azureautoscaler/azure-autoscaler/internal/kubesim"
)

// moving has full regular nodes of two pods each, an empty spot set of the same size, and a stand-in for CA's drains.
type moving struct {
	watched
	regular, spot azuresim.ScaleSet
	pod           *corev1.Pod
	objects       []metav1.Object
	configure     func(*corev1.Node, azuresim.Machine)
	bounds        []string

	// stalled keeps CA from draining, as does its delay after a scale-up.
	stalled bool
	// undrainable is how many nodes CA finds a reason to keep: the first that it is let drain.
	undrainable              int
	refused                  []string
	drains, drainParallelism int
}

// drainTime is a loop of CA's, its wait after the taint, and a pod that takes its time to end.
const drainTime = 30 * time.Second

func whileMoving(t *testing.T, nodes int, prepare func(*moving), test func(*moving)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m := &moving{
			regular: azuresim.ScaleSet{Name: "regular", Capacity: nodes}, spot: azuresim.ScaleSet{Name: "spot", Spot: true},
			pod: kubesim.Pod("batch", "900m"), bounds: []string{"0:50:regular", "0:50:spot"}, drainParallelism: 1,
		}
		m.harness = newHarness(t, azuresim.Options{CreateDuration: 2 * time.Minute})
		m.config.Rebalance = true
		if prepare != nil {
			prepare(m)
		}
		m.sim.AddScaleSet(m.regular)
		m.sim.AddScaleSet(m.spot)
		m.watched = m.watch(kubesim.Options{Sized: true, Configure: m.configure})
		m.cluster.Add(m.objects...)
		m.cluster.Keep(2*nodes, m.pod)
		m.start(m.bounds...)
		test(m)
	})
}

// play drains the nodes that the provider's answers let go at once. No pod may ever be pending.
func (m *moving) play(duration time.Duration) {
	m.t.Helper()
	for end := time.Now().Add(duration); time.Now().Before(end); {
		m.loops(scanInterval)
		if free := slices.DeleteFunc(m.released(), m.refuses); len(free) > 0 && !m.stalled {
			free = free[:min(len(free), m.drainParallelism)]
			for _, node := range free {
				m.cluster.Drain(node.Name)
			}
			m.drains += len(free)
			m.loops(drainTime - scanInterval)
			m.deleteNodes("regular", free...)
		}
		if pending := m.cluster.PodsOn(""); pending > 0 {
			m.t.Fatalf("%d pods are pending", pending)
		}
	}
}

func (m *moving) refuses(node *corev1.Node) bool {
	if len(m.refused) < m.undrainable && !slices.Contains(m.refused, node.Name) {
		m.refused = append(m.refused, node.Name)
	}
	return slices.Contains(m.refused, node.Name)
}

func (m *moving) released() (free []*corev1.Node) {
	defaults := cloudprovider.NodeGroupAutoscalingOptions{ScaleDownUtilizationThreshold: 0.5, ScaleDownUnneededTime: 10 * time.Minute}
	for _, node := range m.cluster.Nodes() {
		if group, _ := m.manager.NodeGroupForNode(m.ctx, node); group != nil && group.MinSize() < math.MaxInt32 && kubesim.TakesPods(node) {
			if options, _ := group.GetOptions(m.ctx, defaults); options != nil && options.ScaleDownUtilizationThreshold > 1 && options.ScaleDownUnneededTime == 0 {
				free = append(free, node)
			}
		}
	}
	return free
}

func (m *moving) want(regular, spot int) {
	m.t.Helper()
	if got := fmt.Sprint(len(m.sim.Machines("regular")), len(m.sim.Machines("spot"))); got != fmt.Sprint(regular, spot) {
		m.t.Fatalf("there are %s regular and spot machines, want %d %d", got, regular, spot)
	}
}

func (m *moving) wantNoSteering() {
	m.t.Helper()
	for _, node := range m.cluster.Nodes() {
		if group, _ := m.manager.NodeGroupForNode(m.ctx, node); group != nil {
			if options, _ := group.GetOptions(m.ctx, cloudprovider.NodeGroupAutoscalingOptions{}); options != nil || group.MinSize() > 0 {
				m.t.Fatalf("%s has the minimum %d and the options %v", node.Name, group.MinSize(), options)
			}
		}
	}
}

func TestThirtyNodesAreBackOnSpotWithinThirtyMinutes(t *testing.T) {
	var shortage *azuresim.Injection
	whileMoving(t, 30, func(m *moving) { shortage = m.sim.Exhaust(azuresim.Shortage{Priority: azuresim.Spot}) }, func(m *moving) {
		m.play(time.Hour)
		if tries := shortage.Fired(); tries < 8 || tries > 13 || len(m.sim.Machines("spot")) > 1 {
			t.Errorf("an hour's shortage met %d machines, and has left %d; want one at a time, every few minutes", tries, len(m.sim.Machines("spot")))
		}
		for fired := shortage.Fired(); shortage.Fired() == fired; { // The worst time for capacity to return.
			m.play(scanInterval)
		}
		shortage.Clear()
		returned := time.Now()
		for m.drains < 30 && time.Since(returned) < time.Hour {
			m.play(scanInterval)
			if ahead := len(slices.DeleteFunc(m.sim.Machines("spot"), func(m azuresim.Machine) bool { return m.FailureCode != "" })) - m.drains; ahead > 10 || m.drains == 0 && ahead > 1 {
				t.Fatalf("%d machines were bought ahead of %d drains", ahead, m.drains)
			}
		}
		t.Log("back on spot after", time.Since(returned))
		if took := time.Since(returned); took > 30*time.Minute {
			t.Errorf("it took %s", took)
		}
		m.play(time.Hour)
		m.want(0, 30)
		m.wantNoSteering()
	})
}

func TestLargerBoundsMoveMoreNodesInThirtyMinutes(t *testing.T) {
	whileMoving(t, 150, func(m *moving) {
		m.config.RebalanceMaxNodes, m.drainParallelism, m.bounds = 50, 10, []string{"0:200:regular", "0:200:spot"}
	}, func(m *moving) {
		const longestBackoff = 4 * time.Minute
		m.play(30*time.Minute - longestBackoff)
		m.want(0, 150)
	})
}

func TestCANeverCountsOnAFailingTrial(t *testing.T) {
	for name, behaviour := range map[string]azuresim.Behaviour{
		"a failed VM": {}, "a deallocated one": {FailedVMsDeallocated: true}, "none": {FailedAllocationLeavesNoVMs: true},
	} {
		t.Run(name, func(t *testing.T) {
			whileMoving(t, 1, func(m *moving) {
				m.harness = newHarness(m.t, azuresim.Options{CreateDuration: 2 * time.Minute, Behaviour: behaviour})
				m.config.Rebalance = true
			}, func(m *moving) {
				shortage := m.sim.Exhaust(azuresim.Shortage{Priority: azuresim.Spot})
				spot, _ := m.manager.NodeGroup(m.ctx, "spot")
				for range 20 * time.Minute / scanInterval {
					m.play(scanInterval)
					if target, _ := spot.TargetSize(m.ctx); target != 0 {
						m.t.Fatalf("CA is told to count on %d machines", target)
					}
				}
				if shortage.Fired() < 3 || len(m.sim.Machines("spot")) > 1 {
					m.t.Errorf("%d trials have left %d machines", shortage.Fired(), len(m.sim.Machines("spot")))
				}
			})
		})
	}
}

func TestAnIncreaseTakesTheMachineOfAMove(t *testing.T) {
	whileMoving(t, 1, nil, func(m *moving) {
		m.play(90 * time.Second)
		spot, _ := m.manager.NodeGroup(m.ctx, "spot")
		before, _ := spot.TargetSize(m.ctx)
		err := spot.IncreaseSize(m.ctx, 1)
		if after, _ := spot.TargetSize(m.ctx); before != 0 || err != nil || after != 1 {
			t.Errorf("the target went from %d to %d with %v, want from 0 to 1", before, after, err)
		}
		m.play(time.Minute)
		m.want(1, 1)
	})
}

func TestCAIsSentElsewhereWhileAMoveOccupiesAPool(t *testing.T) {
	whileMoving(t, 1, func(m *moving) {
		m.sim.AddVMsPool(azuresim.VMsPool{Name: "pool", Spot: true, Sizes: []azuresim.PoolSize{{Size: azuresim.DefaultSize}}})
		m.bounds[1], m.pod.Spec.Tolerations = "0:50:pool", []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}, func(m *moving) {
		pool := m.group("pool")
		m.play(90 * time.Second)
		most := []int{pool.MaxSize()}
		if err := pool.IncreaseSize(m.ctx, 1); err != nil {
			t.Fatal(err)
		}
		for _, wait := range []time.Duration{30 * time.Second, 2 * time.Minute} {
			m.play(wait)
			most = append(most, pool.MaxSize())
		}
		if want := []int{1, 1, 50}; !slices.Equal(most, want) {
			t.Errorf("during the trial, once CA has claimed it, and after it the maximum is %v, want %v", most, want)
		}
	})
}

func TestAMoveLeavesAddressesForCA(t *testing.T) {
	for _, spare := range []int{1, 2, 8} {
		t.Run(fmt.Sprint(spare), func(t *testing.T) {
			const nodes = 12
			whileMoving(t, nodes, func(m *moving) { m.sim.SetSubnet(azuresim.DefaultSubnet, nodes+spare) }, func(m *moving) {
				for end := time.Now().Add(90 * time.Minute); time.Now().Before(end); {
					m.play(scanInterval)
					if len(m.sim.Machines("regular"))+len(m.sim.Machines("spot")) == nodes+spare {
						t.Fatal("a move has taken the last address")
					}
				}
				if spare > 1 {
					m.want(0, nodes)
				}
			})
		})
	}
}

func TestAMoveThatCADelaysKeepsToItsHalf(t *testing.T) {
	const nodes, free = 30, 8
	whileMoving(t, nodes, func(m *moving) { m.sim.SetSubnet(azuresim.DefaultSubnet, nodes+free) }, func(m *moving) {
		for m.drains == 0 {
			m.play(scanInterval)
		}
		m.stalled = true
		m.play(10 * time.Minute)
		m.want(nodes-1, 1+free/2)
	})
}

func TestAMoveUsesAllOfAQuotaThatTheDearNodesDoNotDrawOn(t *testing.T) {
	whileMoving(t, 6, func(m *moving) { m.sim.SetQuota(azuresim.QuotaSpot, 2*6) }, func(m *moving) {
		m.play(20 * time.Minute)
		m.want(0, 6)
	})
}

func TestNodesThatCAWillNotDrainDoNotBlockTheRest(t *testing.T) {
	for _, undrainable := range []int{1, 2, 3} {
		t.Run(fmt.Sprint(undrainable), func(t *testing.T) {
			whileMoving(t, 6, func(m *moving) { m.undrainable = undrainable }, func(m *moving) {
				m.play(time.Duration(undrainable) * 35 * time.Minute)
				if m.drains != 6-undrainable {
					t.Errorf("%d nodes were drained, want all the others", m.drains)
				}
			})
		})
	}
}

func TestANodeThatCAWillNotDrainDoesNotDelayLaterWork(t *testing.T) {
	whileMoving(t, 2, func(m *moving) { m.undrainable = 1 }, func(m *moving) {
		m.play(7*time.Hour + 20*time.Minute)
		drained := m.drains
		m.increase("regular", 5)
		m.play(3 * time.Minute)
		m.cluster.Keep(14, m.pod)
		m.play(30 * time.Minute)
		if m.drains-drained != 5 {
			t.Errorf("%d of the 5 new nodes were drained", m.drains-drained)
		}
	})
}

func TestNodesThatCAWillNotDrainDoNotKeepMovesRunning(t *testing.T) {
	const unneededTime = 10 * time.Minute
	whileMoving(t, 5, nil, func(m *moving) {
		for m.drains == 0 {
			m.play(scanInterval)
		}
		m.undrainable = 4
		keptAt, pausedAt := time.Now(), time.Now()
		for end := time.Now().Add(4 * time.Hour); time.Now().Before(end); m.play(scanInterval) {
			if len(m.kept()) > 0 {
				keptAt = time.Now()
			} else if time.Since(keptAt) >= unneededTime {
				pausedAt = time.Now()
			}
			if time.Since(pausedAt) > time.Hour {
				t.Fatal("for an hour, CA has had no time to remove an unneeded node")
			}
		}
	})
}

func TestAMoveOpensAPoolBetweenItsPurchases(t *testing.T) {
	const other = "Standard_D8s_v5"
	whileMoving(t, 30, func(m *moving) {
		m.sim.AddVMsPool(azuresim.VMsPool{Name: "pool", Spot: true, Sizes: []azuresim.PoolSize{{Size: azuresim.DefaultSize}, {Size: other}}})
		m.sim.SetPrice(other, azuresim.Prices{Linux: 9, LinuxSpot: 8})
		m.bounds = []string{"0:50:regular", "0:50:pool/" + azuresim.DefaultSize, "0:50:pool/" + other}
		m.pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}, func(m *moving) {
		began := time.Now()
		for openAt := began; m.drains < 30; m.play(scanInterval) {
			if m.group("pool/"+other).MaxSize() > 0 {
				openAt = time.Now()
			}
			if time.Since(openAt) > 3*time.Minute || time.Since(began) > 30*time.Minute {
				t.Fatalf("after %s and %d drains, the other size has been closed for %s", time.Since(began), m.drains, time.Since(openAt))
			}
		}
		t.Log("back on spot after", time.Since(began))
	})
}

func TestAFailedTrialIsDeletedEvenWithoutFastDelete(t *testing.T) {
	whileMoving(t, 1, func(m *moving) { m.config.EnableFastDeleteOnFailedProvisioning = false }, func(m *moving) {
		shortage := m.sim.Exhaust(azuresim.Shortage{Priority: azuresim.Spot})
		m.play(5 * time.Minute)
		shortage.Clear()
		m.play(10 * time.Minute)
		m.want(0, 1)
	})
}

func TestAMoveOutlastsALongDelayOfCAs(t *testing.T) {
	whileMoving(t, 1, nil, func(m *moving) {
		m.stalled = true
		m.play(20 * time.Minute)
		m.stalled = false
		m.play(10 * time.Minute)
		m.want(0, 1)
	})
}

func TestWhatIsNotMoved(t *testing.T) {
	annotate := func(key, value string) func(*moving) {
		return func(m *moving) {
			m.pod.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/" + key: value}
		}
	}
	zeroOption := func(name string) func(*moving) {
		return func(m *moving) {
			m.regular.Tags = map[string]string{"k8s.io_cluster-autoscaler_node-template_autoscaling-options_" + name: "0"}
		}
	}
	zonalDisk := func(m *moving) {
		m.regular.Zones, m.spot.Zones = []string{"1"}, []string{"1", "2"}
		m.pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
		m.objects = []metav1.Object{
			&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "disk"}},
			&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk", Labels: map[string]string{corev1.LabelTopologyZone: azuresim.Location + "-1"}}},
		}
	}
	for name, prepare := range map[string]func(*moving){
		"rebalancing is off": func(m *moving) { m.config.Rebalance = false },
		"too small a saving": func(m *moving) { m.sim.SetPrice(azuresim.DefaultSize, azuresim.Prices{Linux: 0.1, LinuxSpot: 0.085}) },
		"no prices":          func(m *moving) { m.sim.Inject(azuresim.Fault{Calls: azuresim.ListPrices, Status: 404}) },
		"one group opts out": func(m *moving) { m.regular.Tags = map[string]string{rebalance.Tag: "false"} },
		"the other does":     func(m *moving) { m.spot.Tags = map[string]string{rebalance.Tag: "no"} },
		"the minimum":        func(m *moving) { m.bounds[0] = "3:50:regular" },
		"the maximum":        func(m *moving) { m.bounds[1] = "0:0:spot" },
		"no quota":           func(m *moving) { m.sim.SetQuota(azuresim.QuotaSpot, 1) },
		"a reservation":      func(m *moving) { m.regular.CapacityReservation, m.regular.Reserved = "paid", 3 },
		"not safe to evict":  annotate("safe-to-evict", "false"),
		"no controller":      func(m *moving) { m.pod.OwnerReferences = nil },
		"a system pod":       func(m *moving) { m.pod.Namespace = metav1.NamespaceSystem },
		"a device":           func(m *moving) { m.pod.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} },
		"a zonal disk":       zonalDisk,
		"a taint": func(m *moving) {
			m.spot.Tags = map[string]string{"k8s.io_cluster-autoscaler_node-template_taint_spot": "yes:NoSchedule"}
		},
		"a selector": func(m *moving) {
			m.spot.Size, m.pod.Spec.NodeSelector = "Standard_D2s_v5", map[string]string{corev1.LabelInstanceTypeStable: azuresim.DefaultSize}
		},
		"local storage": func(m *moving) {
			m.pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		},
		"a DaemonSet leaves no room": func(m *moving) {
			m.objects = []metav1.Object{&appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: kubesim.Pod("agent", "1200m").Spec}}}}
		},
		"a taint that is only preferred": func(m *moving) {
			m.spot.Tags = map[string]string{"k8s.io_cluster-autoscaler_node-template_taint_spot": "yes:PreferNoSchedule"}
		},
		"a preference":         prefer(azuresim.DefaultSize),
		"a threshold of 0":     zeroOption("scaledownutilizationthreshold"),
		"a GPU threshold of 0": zeroOption("scaledowngpuutilizationthreshold"),
		"a budget":             func(m *moving) { m.objects = []metav1.Object{budgetOf(m.pod, 0)} },
		"a pinned Node": func(m *moving) {
			m.configure = func(node *corev1.Node, _ azuresim.Machine) {
				node.Annotations = map[string]string{cloudprovider.ScaleDownDisabledAnnotation: "true"}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			whileMoving(t, 3, prepare, func(m *moving) {
				m.play(5 * time.Minute)
				m.wantRequests(azuresim.Writes, 0)
			})
		})
	}
}

// prefer also gives spot another size than the regular set's.
func prefer(size string) func(*moving) {
	return func(m *moving) {
		m.spot.Size = "Standard_D2s_v5"
		m.pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
			Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{size}}}},
		}}}}
	}
}

func budgetOf(pod *corev1.Pod, allowed int32) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: metav1.SetAsLabelSelector(pod.Labels)},
		Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
	}
}

func TestWhatIsMoved(t *testing.T) {
	for name, tc := range map[string]struct {
		prepare       func(*moving)
		regular, spot int
	}{
		"to the same size":    {nil, 0, 6},
		"to larger machines":  {func(m *moving) { m.spot.Size = "Standard_D8s_v5" }, 0, 2},
		"to smaller ones":     {twoMachinesForANode, 0, 12},
		"to what they prefer": {prefer("Standard_D2s_v5"), 0, 6},
		"past a startup taint": {func(m *moving) {
			m.options.Autoscaler.StartupTaints = []string{"cni"}
			m.spot.Tags = map[string]string{"k8s.io_cluster-autoscaler_node-template_taint_cni": "wait:NoSchedule"}
			m.configure = func(node *corev1.Node, _ azuresim.Machine) { node.Spec.Taints = nil }
		}, 0, 6},
		"down to the minimum": {func(m *moving) { m.bounds[0] = "2:50:regular" }, 2, 4},
		"up to the maximum":   {func(m *moving) { m.bounds[1] = "0:4:spot" }, 2, 4},
		"within a budget":     {func(m *moving) { m.objects = []metav1.Object{budgetOf(m.pod, 1)} }, 0, 6},
		"to reserved places":  {func(m *moving) { m.spot.Spot, m.spot.CapacityReservation, m.spot.Reserved = false, "paid", 3 }, 3, 3},
	} {
		t.Run(name, func(t *testing.T) {
			whileMoving(t, 6, tc.prepare, func(m *moving) {
				for range 120 {
					m.play(scanInterval)
					if len(m.objects) > 0 && len(m.released()) > 1 {
						t.Fatalf("%d nodes may be drained, though the budget allows one", len(m.released()))
					}
				}
				m.want(tc.regular, tc.spot)
			})
		})
	}
}

func TestAMoveThatCADoesNotFollowEnds(t *testing.T) {
	whileMoving(t, 1, nil, func(m *moving) {
		m.stalled = true
		m.play(10 * time.Minute)
		if len(m.released()) != 1 || !strings.Contains(m.log.String(), "Moving work to a cheaper group") {
			t.Fatal("no move has begun")
		}
		m.play(time.Hour) // The second move has ended too, and the node is left alone.
		m.wantNoSteering()
		m.want(1, 1)
		if !strings.Contains(m.log.String(), "check Cluster Autoscaler's --scale-down-enabled") {
			t.Error("the log does not say what to check")
		}
	})
}

// kept are the names of the Nodes that CA is told to leave alone.
func (m *moving) kept() (names []string) {
	for _, node := range m.cluster.Nodes() {
		if group, _ := m.manager.NodeGroupForNode(m.ctx, node); group != nil && group.MinSize() == math.MaxInt32 {
			names = append(names, node.Name)
		}
	}
	return names
}

func twoMachinesForANode(m *moving) {
	m.regular.Size, m.pod = "Standard_D4s_v5", kubesim.Pod("batch", "1500m")
}

func TestAMoveSeesAllTheMachinesThatItHasBought(t *testing.T) {
	whileMoving(t, 11, twoMachinesForANode, func(m *moving) {
		m.play(15 * time.Minute)
		m.want(0, 22)
	})
}

func TestTrialsDoNotKeepAnIdleMachine(t *testing.T) {
	whileMoving(t, 1, twoMachinesForANode, func(m *moving) {
		m.play(150 * time.Second)
		shortage := m.sim.Exhaust(azuresim.Shortage{Priority: azuresim.Spot})
		m.play(5 * time.Minute)
		idle, tries := kubesim.NodeName(m.sim.Machines("spot")[0]), shortage.Fired()
		for m.cluster.Node(idle) != nil && shortage.Fired() < tries+2 {
			m.play(scanInterval)
			if slices.Contains(m.kept(), idle) {
				t.Fatal("a trial has restarted CA's timer for the idle machine")
			}
		}
		if m.cluster.Node(idle) == nil || m.drains > 0 {
			t.Fatal("no machine was left idle")
		}
	})
}

func TestAMoveDoesNotKeepNodesThatHaveLostTheirWork(t *testing.T) {
	whileMoving(t, 6, nil, func(m *moving) {
		m.stalled = true
		m.play(8 * time.Minute)
		held := len(m.kept())
		m.cluster.Keep(10, m.pod)
		m.play(time.Minute)
		if kept := m.kept(); len(kept) != held-1 || slices.ContainsFunc(kept, func(name string) bool {
			return strings.HasPrefix(name, "regular") && m.cluster.PodsOn(name) == 0
		}) {
			t.Errorf("%v are kept, of %d before one lost its work", kept, held)
		}
	})
}

func TestADrainOntoAnOldNodeDoesNotSkipTheTrial(t *testing.T) {
	whileMoving(t, 6, func(m *moving) { m.spot.Capacity = 1 }, func(m *moving) {
		m.sim.Exhaust(azuresim.Shortage{Priority: azuresim.Spot})
		for range 30 {
			m.play(scanInterval)
			if machines := len(m.sim.Machines("spot")); machines > 2 {
				t.Fatalf("%d machines were tried at once", machines-1)
			}
		}
		if m.drains != 1 {
			t.Errorf("%d nodes were drained, want the one that there is room for", m.drains)
		}
	})
}

func TestADrainThatCAGivesUpProvesNothing(t *testing.T) {
	whileMoving(t, 6, nil, func(m *moving) {
		m.stalled = true
		m.play(8 * time.Minute)
		node := m.released()[0].Name
		m.cluster.Drain(node)
		m.loops(2 * time.Minute)
		m.cluster.Undrain(node)
		m.play(2 * time.Minute)
		m.want(6, 2) // Its pods have left, so the next node has its turn, alone.
	})
}

func TestAMoveWaitsForTwoSlowBootsInARow(t *testing.T) {
	whileMoving(t, 1, func(m *moving) {
		m.harness = newHarness(m.t, azuresim.Options{CreateDuration: 8 * time.Minute})
		m.config.Rebalance = true
		twoMachinesForANode(m)
	}, func(m *moving) {
		m.play(22 * time.Minute)
		m.want(0, 2)
	})
}

func TestParkedMachinesDrawNoWork(t *testing.T) {
	whileMoving(t, 2, func(m *moving) {
		m.spot.Spot, m.spot.Capacity, m.spot.Tags = false, 2, map[string]string{"azure-autoscaler_scale-down-mode": "Deallocate"}
		m.config.RebalanceMinSaving = 3
	}, func(m *moving) {
		for _, machine := range m.sim.Machines("spot") {
			node := m.cluster.Node(kubesim.NodeName(machine))
			m.cluster.Drain(node.Name)
			m.loops(scanInterval)
			m.deleteNodes("spot", node)
		}
		m.play(15 * time.Minute)
		m.want(2, 2)
		if strings.Contains(m.log.String(), "Moving work") {
			t.Error("work is moved between groups of one price")
		}
	})
}

func TestShortGroupsTakeTurns(t *testing.T) {
	whileMoving(t, 1, func(m *moving) {
		for _, size := range []string{"Standard_D2s_v5", "Standard_D4as_v5", "Standard_D4s_v3", "Standard_D4s_v5"} {
			m.sim.AddScaleSet(azuresim.ScaleSet{Name: size, Size: size, Spot: true})
			m.sim.SetPrice(size, azuresim.Prices{Linux: 0.1, LinuxSpot: 0.001})
			m.sim.Exhaust(azuresim.Shortage{Size: size, Priority: azuresim.Spot})
			m.bounds = append(m.bounds, "0:50:"+size)
		}
	}, func(m *moving) {
		m.play(20 * time.Minute)
		m.want(0, 1)
	})
}

func TestWorkReturnsToTheCheapestGroupInAnyTurn(t *testing.T) {
	const cheapest = "Standard_D2s_v5"
	for _, back := range []string{"all", "the dearer"} {
		for minutes := 20; minutes < 28; minutes += 2 {
			t.Run(fmt.Sprint(back, " after ", minutes), func(t *testing.T) {
				whileMoving(t, 4, func(m *moving) {
					m.sim.AddScaleSet(azuresim.ScaleSet{Name: "cheapest", Size: cheapest, Spot: true})
					m.sim.SetPrice(azuresim.DefaultSize, azuresim.Prices{Linux: 0.1, LinuxSpot: 0.03})
					m.sim.SetPrice(cheapest, azuresim.Prices{Linux: 0.1, LinuxSpot: 0.026})
					m.bounds = append(m.bounds, "0:50:cheapest")
					m.sim.Exhaust(azuresim.Shortage{Priority: azuresim.Spot})
				}, func(m *moving) {
					m.play(time.Duration(minutes) * time.Minute)
					m.sim.ClearFaults()
					want := "cheapest"
					if back != "all" {
						want = "spot"
						m.sim.Exhaust(azuresim.Shortage{Size: cheapest, Priority: azuresim.Spot})
					}
					began := time.Now()
					for m.drains < 4 && time.Since(began) < 20*time.Minute {
						m.play(scanInterval)
					}
					t.Log("it took", time.Since(began))
					if got := len(m.sim.Machines(want)); m.drains != 4 || got < 3 {
						t.Errorf("%d nodes were drained, and %s has %d machines", m.drains, want, got)
					}
				})
			})
		}
	}
}

func TestNodesUnlikeTheirTemplateAreBoughtOnce(t *testing.T) {
	whileMoving(t, 5, func(m *moving) {
		m.configure = func(node *corev1.Node, machine azuresim.Machine) {
			if machine.Spot {
				node.Spec.Taints = []corev1.Taint{{Key: "untold", Effect: corev1.TaintEffectNoSchedule}}
			}
		}
	}, func(m *moving) {
		m.play(time.Hour)
		m.want(5, 1)
		m.wantNoSteering()
	})
}

func TestEvictionsPutMovesOffForLongerEachTime(t *testing.T) {
	whileMoving(t, 4, nil, func(m *moving) {
		m.stalled = true
		var pauses []time.Duration
		for range 3 {
			evicted := time.Now()
			for len(m.sim.Machines("spot")) == 0 {
				m.play(scanInterval)
			}
			pauses = append(pauses, time.Since(evicted).Truncate(5*time.Minute))
			m.play(3 * time.Minute)
			m.sim.Evict(m.sim.Machines("spot")[0].Name)
		}
		if want := []time.Duration{0, 5 * time.Minute, 10 * time.Minute}; !slices.Equal(pauses, want) {
			t.Errorf("the pauses were %v, want %v", pauses, want)
		}
	})
}

func TestAMoveOutlivesRestartsAndOutages(t *testing.T) {
	whileMoving(t, 6, nil, func(m *moving) {
		for _, after := range []time.Duration{2 * time.Minute, 3 * time.Minute, 150 * time.Second} {
			m.play(after)
			m.restart()
			m.wantNoSteering()
		}
		m.play(90 * time.Second)
		m.cluster.Refuse(errAPIServerAway, "list")
		m.play(time.Minute)
		m.wantNoSteering()
		m.cluster.Refuse(nil, "list")
		m.play(15 * time.Minute)
		m.want(0, 6)
	})
}
