package cli

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
	"github.com/azureautoscaler/azure-autoscaler/internal/kubesim"
)

// sandboxPods are the pending pods of --demo.
var sandboxPods = []string{"default/web-1", "default/web-2", "default/train-1", "default/db-0", "default/report-1"}

// addCluster gives the machines Nodes, and adds pending pods with one lesson each. It runs until the context ends.
func (s *sandbox) addCluster(ctx context.Context) {
	cluster := kubesim.New(s.sim, kubesim.Options{Instant: true, Sized: true, Configure: func(node *corev1.Node, m azuresim.Machine) {
		switch m.Group {
		case "web":
			node.Labels["workload"] = "web"
		case "gpu":
			node.Spec.Taints = []corev1.Taint{{Key: "sku", Value: "gpu", Effect: corev1.TaintEffectNoSchedule}}
		}
	}})
	go cluster.Run(ctx, 100*time.Millisecond)
	s.options.Kubernetes = cluster.Client()

	pod := func(name, cpu string, selector ...string) *corev1.Pod {
		pod := kubesim.Pod(name, cpu)
		if len(selector) == 2 {
			pod.Spec.NodeSelector = map[string]string{selector[0]: selector[1]}
		}
		return pod
	}
	train, db := pod("train-1", "2"), pod("db-0", "2", corev1.LabelInstanceTypeStable, "Standard_E4s_v5")
	train.Spec.Containers[0].Resources.Requests["nvidia.com/gpu"] = resource.MustParse("1")
	db.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data-db-0"}}}}
	cluster.Add(
		pod("web-1", "3", "workload", "web"), pod("web-2", "3", "workload", "web"), train, db, pod("report-1", "1", corev1.LabelInstanceTypeStable, "Standard_DS2_v2"),
		&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: db.Namespace, Name: "data-db-0"}, Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "disk"}},
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk", Labels: map[string]string{corev1.LabelTopologyZone: azuresim.Location + "-1"}}},
	)
	meta := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "cluster-autoscaler-status"}
	cluster.Add(&corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"status": fmt.Sprintf(`
time: %s
nodeGroups:
  - {name: legacy, scaleUp: {status: Backoff, backoffInfo: {errorCode: AllocationFailed, errorMessage: Allocation failed.}}}
  - {name: web}
  - {name: batch}
  - {name: gpu}
  - {name: cache}
  - {name: apps/Standard_D4s_v5}
`, time.Now().UTC())}})
}
