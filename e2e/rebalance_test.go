package e2e

import (
	"maps"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/azureautoscaler/azure-autoscaler/e2e/cluster"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

// startOnRegular has so many old regular nodes of two cores, an empty spot pool of eight, and rebalancing on.
func startOnRegular(t *testing.T, nodes int, azure azuresim.Options) *cluster.Cluster {
	t.Helper()
	c := startScenario(t, cluster.Options{Azure: azure})
	c.AddScaleSet(azuresim.ScaleSet{Name: "regular", Capacity: nodes})
	c.AddVMsPool(azuresim.VMsPool{Name: "spot", Spot: true, Sizes: []azuresim.PoolSize{{Size: "Standard_D8s_v5"}}})
	c.Settings = []string{"AZURE_REBALANCE=true", "AZURE_REBALANCE_INTERVAL=2s"}
	return c
}

// runWithDefaultTimers would remove no node for 10 minutes, but for a move.
func runWithDefaultTimers(c *cluster.Cluster, flags ...string) *cluster.Autoscaler {
	return c.Run(append(flags, "--scan-interval=1s", "--leader-elect=false", "--nodes=0:20:regular", "--nodes=0:20:spot",
		"--node-delete-delay-after-taint=0s", "--scale-down-delay-after-add=0s")...)
}

// quickPod ends at once, which spares each drain CA's wait of 5 s.
func quickPod(app string) *corev1.Pod {
	pod := spotPod(app)
	pod.Spec.TerminationGracePeriodSeconds = new(int64(0))
	return pod
}

func TestWorkReturnsToSpot(t *testing.T) {
	c := startOnRegular(t, 14, azuresim.Options{})
	shortage := c.Azure.Exhaust(azuresim.Shortage{Priority: azuresim.Spot})
	staying := map[string]*corev1.Pod{"intolerant": cluster.Pod("intolerant", mostOfTwoCores), "unsafe": spotPod("unsafe"), "guarded": spotPod("guarded")}
	staying["unsafe"].Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "false"
	staying["selecting"] = spotPod("selecting")
	staying["selecting"].Spec.NodeSelector = map[string]string{corev1.LabelInstanceTypeStable: azuresim.DefaultSize}
	for _, pod := range staying {
		c.CreatePods(1, pod)
	}
	_, err := c.Client.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault).Create(t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "guarded"},
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt(1)), Selector: metav1.SetAsLabelSelector(staying["guarded"].Labels)},
	}, metav1.CreateOptions{})
	succeed(t, err)
	batch := c.Keep(10, quickPod("batch"))
	cluster.WaitFor(t, "the pods", func() bool { return batch.Running()["regular"] == 10 })

	ca := runWithDefaultTimers(c)
	ca.WaitFor("two tries for spot", func() bool { return shortage.Fired() >= 2 })
	if tries := c.Azure.RequestCount(azuresim.CountWrites); shortage.Fired() > tries {
		t.Errorf("%d tries asked for %d machines, want one each", tries, shortage.Fired())
	}
	c.Azure.ClearFaults()
	began := time.Now()
	ca.WaitFor("the work to move", func() bool { return batch.Running()["spot"] == 10 })
	t.Logf("the work was back on spot after %s", time.Since(began).Round(time.Second))
	ca.WaitFor("the move to end", func() bool { return len(c.Azure.Machines("regular")) == len(staying) })
	ca.WaitForLoops(10)

	wantMachines(t, c, byGroup{"regular": len(staying), "spot": 2})
	for app := range staying {
		if got := countByGroup(c.Running(app)); !maps.Equal(got, byGroup{"regular": 1}) {
			t.Errorf("%s runs in %v", app, got)
		}
	}
	if evicted, grown := ca.Metric("cluster_autoscaler_evicted_pods_total"), ca.Metric("cluster_autoscaler_scaled_up_nodes_total"); evicted != 10 || grown > 0 {
		t.Errorf("CA evicted %v pods and had to add %v nodes, want 10 and 0", evicted, grown)
	}
	wantSmoothLoops(t, ca)
}

// Before 1.36, CA counts on every machine in a group's target.
func TestNoPodWaitsForATrialMachine(t *testing.T) {
	c := startOnRegular(t, 1, azuresim.Options{CreateDuration: time.Hour})
	c.Azure.Exhaust(azuresim.Shortage{Priority: azuresim.Spot})
	c.Keep(1, quickPod("batch"))
	ca := runWithDefaultTimers(c, "--expander=least-waste")
	ca.WaitFor("the trial", func() bool { return len(c.Azure.Machines("spot")) == 1 })
	ca.WaitForLoops(2)
	c.CreatePods(1, spotPod("new"))
	ca.WaitFor("a machine for the new pod", func() bool { return len(c.Azure.Machines("regular")) == 2 })
	ca.WaitForLoops(3)
	wantMachines(t, c, byGroup{"regular": 2, "spot": 1})
	wantSmoothLoops(t, ca)
}

func TestARestartInTheMiddleOfAMove(t *testing.T) {
	c := startOnRegular(t, 8, azuresim.Options{})
	batch := c.Keep(8, quickPod("batch"))
	ca := runWithDefaultTimers(c)
	for _, moment := range []func() bool{
		func() bool { return len(c.Azure.Machines("spot")) > 0 },
		func() bool { return batch.Running()["spot"] > 1 },
	} {
		ca.WaitFor("the move to get on", moment)
		succeed(t, ca.Kill())
		ca.ExitCode()
		ca = runWithDefaultTimers(c)
	}
	ca.WaitFor("the work to move", func() bool { return batch.Running()["spot"] == 8 && len(c.Azure.Machines("regular")) == 0 })
	wantMachines(t, c, byGroup{"spot": 2})
}

func TestOurExpanderPicksTheLeastCostForEachPod(t *testing.T) {
	c := startScenario(t, cluster.Options{})
	for name, price := range map[string]float64{"Standard_D2s_v5": 0.10, "Standard_D16s_v5": 0.50} {
		c.AddScaleSet(azuresim.ScaleSet{Name: strings.ToLower(name[9:12]), Size: name})
		c.Azure.SetPrice(name, azuresim.Prices{Linux: price})
	}
	c.CreatePods(10, cluster.Pod("many", mostOfTwoCores))
	ca := c.Run("--scan-interval=1s", "--expander=azure", "--nodes=0:20:d2s", "--nodes=0:20:d16")
	waitForPods(c, ca, "many", 10)
	wantMachines(t, c, byGroup{"d16": 1})
	timeToRun(c, ca, cluster.Pod("one", mostOfTwoCores))
	wantMachines(t, c, byGroup{"d16": 1, "d2s": 1})
	if ca.Logged(`runnerUp="d16"`) == 0 {
		t.Error("the log names no runner-up")
	}
}

func TestOurExpanderNeedsNoPrices(t *testing.T) {
	c := startScenario(t, cluster.Options{})
	c.AddScaleSet(azuresim.ScaleSet{Name: "small"})
	c.AddScaleSet(azuresim.ScaleSet{Name: "large", Size: "Standard_D16s_v5"})
	c.Azure.Inject(azuresim.Fault{Calls: azuresim.ListPrices, Status: 404})
	ca := c.Run("--scan-interval=1s", "--expander=azure", "--nodes=0:20:small", "--nodes=0:20:large")
	timeToRun(c, ca, cluster.Pod("app", mostOfTwoCores))
	wantMachines(t, c, byGroup{"small": 1})
}
