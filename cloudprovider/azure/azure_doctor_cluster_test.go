package azure

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/doctor"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
	"github.com/azureautoscaler/azure-autoscaler/internal/kubesim"
)

// findings are those of one check, or of all, each as "check severity [groups] problem fix".
func (w watched) findings(only string) (findings []string) {
	w.t.Helper()
	inspector, err := Inspect(w.ctx, w.config, w.options)
	if err != nil {
		w.t.Fatal(err)
	}
	defer inspector.Close()
	for _, check := range inspector.Diagnose(w.ctx) {
		for _, f := range check.Findings {
			if only == "" || only == check.Name {
				findings = append(findings, fmt.Sprintf("%s %s %v %s %s", check.Name, f.Severity, f.Groups, f.Problem, f.Fix))
			}
		}
	}
	return findings
}

func (w watched) wantFinding(check, text string) {
	w.t.Helper()
	if findings := w.findings(check); !slices.ContainsFunc(findings, func(f string) bool { return strings.Contains(f, text) }) {
		w.t.Errorf("%s finds %q, and nothing with %q", check, findings, text)
	}
}

func (w watched) changeNodes(edit func(*corev1.Node)) {
	for _, node := range w.cluster.Nodes() {
		w.cluster.Change(node.Name, edit)
	}
}

func (w watched) addStatus(updated, groups string) {
	w.cluster.Add(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceSystem, Name: doctor.StatusConfigMap,
			Annotations: map[string]string{"cluster-autoscaler.kubernetes.io/last-updated": updated},
		},
		Data: map[string]string{"status": "time: " + updated + "\nautoscalerStatus: Running\nnodeGroups: [" + groups + "]\n"},
	})
}

func (w watched) addStranger(edit func(*corev1.Node)) {
	node := w.nodeAt("web", 0)
	node.Name, node.Spec.ProviderID = "stranger", "kind://stranger"
	edit(node)
	w.cluster.Put(node)
}

// inOrder has a set of 8 whose Nodes are just what its template says, and an autoscaler that agrees.
func inOrder(t *testing.T, test func(w watched)) {
	t.Helper()
	simulate(t, func(h *harness) {
		h.sim.AddScaleSet(azuresim.ScaleSet{Name: "web", Capacity: 8, Tags: map[string]string{
			"k8s.io_cluster-autoscaler_node-template_label_tier": "web", "k8s.io_cluster-autoscaler_node-template_taint_web": "only:NoSchedule",
		}})
		h.start("1:9:web")
		template := h.template("web")
		h.manager.Close()
		w := h.watch(kubesim.Options{KeepsOrphans: true, Configure: func(node *corev1.Node, _ azuresim.Machine) {
			like := template.DeepCopy()
			node.Labels, node.Spec.Taints, node.Status.Allocatable = like.Labels, like.Spec.Taints, like.Status.Allocatable
		}})
		w.addStatus("2026-01-01 10:00:00 +0000 UTC", "{name: WEB, health: {cloudProviderTarget: 8, minSize: 1, maxSize: 9}}")
		test(w)
	})
}

func TestDoctorFindsNothingInAClusterThatIsInOrder(t *testing.T) {
	inOrder(t, func(w watched) {
		w.addStranger(func(*corev1.Node) {})
		w.cluster.Change(w.nodeAt("web", 0).Name, func(node *corev1.Node) { node.Labels["one-off"] = "yes" })
		w.cluster.Drain(w.nodeAt("web", 1).Name)
		if findings := w.findings(""); len(findings) > 0 {
			t.Errorf("found %q", findings)
		}
	})
}

func TestDoctorChecksTheCluster(t *testing.T) {
	const tag = "k8s.io_cluster-autoscaler_node-template_"
	stop := func(count int) func(watched) {
		return func(w watched) { w.each("web", count, w.sim.Deallocate); time.Sleep(time.Minute) }
	}
	nodes := func(edit func(*corev1.Node)) func(watched) { return func(w watched) { w.changeNodes(edit) } }
	for _, tc := range []struct {
		check, want string
		spoil       func(watched)
	}{
		{"nodes", "error [web] Nodes have the names of its VMs and not their spec.providerID", nodes(func(n *corev1.Node) { n.Spec.ProviderID = "" })},
		{"nodes", "web000004 and 3 more. Run Azure's cloud controller manager", nodes(func(n *corev1.Node) { n.Spec.ProviderID = "rke2://" + n.Name })},
		{"nodes", "Nodes remain whose VMs are gone: web000000.", func(w watched) { w.each("web", 1, w.sim.DeleteMachine); time.Sleep(2 * time.Minute) }},
		{"nodes", "will delete them as unregistered: web000000.", func(w watched) {
			stop(1)(w)
			w.cluster.Delete("web000000")
			time.Sleep(20 * time.Minute)
		}},
		{"nodes", "the GPU label and no GPU, which fails every scale-up of every group: stranger.", func(w watched) {
			w.addStranger(func(n *corev1.Node) { n.Labels["kubernetes.azure.com/accelerator"] = "nvidia" })
		}},
		{"nodes", "unchecked [] Cannot read the cluster's Nodes: Nodes is forbidden: no. Let the autoscaler's service account", func(w watched) {
			w.cluster.Refuse(apierrors.NewForbidden(corev1.Resource("nodes"), "", errors.New("no")), kubesim.Verbs...)
		}},
		{"templates", "Set the tag " + tag + "label_tier=api.", nodes(func(n *corev1.Node) { n.Labels["tier"] = "api" })},
		{"templates", "the label tier=web, and no Node has", nodes(func(n *corev1.Node) { delete(n.Labels, "tier") })},
		{"templates", "set its tag: " + tag + "label_example.com_team=a.", nodes(func(n *corev1.Node) { n.Labels["example.com/team"] = "a" })},
		{"templates", "remove the tag " + tag + "taint_web.", nodes(func(n *corev1.Node) { n.Spec.Taints = nil })},
		{"templates", "Set the tag " + tag + "taint_web=new:NoSchedule.", nodes(func(n *corev1.Node) { n.Spec.Taints[0].Value = "new" })},
		{"templates", "warning [web] The template has 2 of cpu, and its Nodes have 1900m. Set the tag " + tag + "resources_cpu=1900m.",
			nodes(func(n *corev1.Node) { n.Status.Allocatable["cpu"] = quantity.MustParse("1900m") })},
		{"templates", "advice [web] The template has 0 of example.com/fpga, and its Nodes have 2.",
			nodes(func(n *corev1.Node) { n.Status.Allocatable["example.com/fpga"] = quantity.MustParse("2") })},
		{"health", "warning [] 2 of 8 Nodes count as unready, and with its default limits the autoscaler stops all scaling above 3", stop(2)},
		{"health", "error [] 7 of 8 Nodes count as unready", stop(7)},
		{"autoscaler", "We have size 8 within 1:9, and the autoscaler that runs today had 8 within 1:20", func(w watched) {
			w.addStatus("2026-01-02 10:00:00 +0000 UTC", "{name: web, health: {cloudProviderTarget: 8, minSize: 1, maxSize: 20}}")
		}},
		{"autoscaler", "[web] The autoscaler that runs today does not have this group.", func(w watched) { w.addStatus("2026-01-02", "{name: api}") }},
		{"autoscaler", "[api] The autoscaler that runs today has this group, and these flags do not.", func(w watched) { w.addStatus("2026-01-02", "{name: api}") }},
		{"autoscaler", "not in the YAML form", func(w watched) { w.addStatus("at 2026-01-02:\nCluster-wide:\n  Health: Healthy (ready=1)", "") }},
	} {
		t.Run(tc.want, func(t *testing.T) {
			inOrder(t, func(w watched) {
				tc.spoil(w)
				w.wantFinding(tc.check, tc.want)
				if writes := w.cluster.Calls("update") + w.sim.RequestCount(azuresim.Writes); writes > 0 {
					t.Errorf("doctor made %d writes", writes)
				}
			})
		})
	}
}

func TestDoctorComparesWithTheRightsOfTheChart(t *testing.T) {
	simulate(t, func(h *harness) {
		h.sim.AddScaleSet(azuresim.ScaleSet{Name: "web", Capacity: 1})
		w := h.watch(kubesim.Options{ForbidsListingConfigMaps: true})
		w.create("1:9:web")
		w.wantFinding("autoscaler", "Let the autoscaler's service account, or your user, list ConfigMaps")
		w.addStatus("2026-01-02", "{name: api}")
		w.wantFinding("autoscaler", "does not have this group")
	})
}

func TestStatusShowsParkedAndStartingMachines(t *testing.T) {
	withParked(t, func(w watched) {
		w.increase("web", 1)
		w.run(scanInterval)
		inspector, err := Inspect(w.ctx, w.config, w.options)
		if err != nil {
			t.Fatal(err)
		}
		defer inspector.Close()
		if got := w.status(inspector, false).Groups[0]; got.Target != 3 || got.Machines.Parked != 1 || got.Machines.Starting != 1 || got.Machines.Running != 2 {
			t.Errorf("status has %+v", got.Counts)
		}
	})
}
