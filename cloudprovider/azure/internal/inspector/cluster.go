package inspector

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/cluster"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/doctor"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/internal/kube"
)

// readCluster lists the Nodes by itself, as the view keeps no labels. It returns nil if there is no client.
func (in *Inspector) readCluster(ctx context.Context) *doctor.Cluster {
	if in.Access.Kubernetes == nil {
		return nil
	}
	c := &doctor.Cluster{Now: time.Now()}
	_, c.NodesErr = kube.EachNode(ctx, in.Access.Kubernetes, func(node *corev1.Node) {
		trimmed := in.Readiness.Trim(node)
		c.Nodes = append(c.Nodes, doctor.Node{
			Node: trimmed, ProviderID: node.Spec.ProviderID, Created: node.CreationTimestamp.Time, Unready: cluster.CountsUnready(trimmed),
			Labels: node.Labels, Taints: node.Spec.Taints, Allocatable: node.Status.Allocatable,
		})
	})
	if c.NodesErr == nil {
		c.Status, c.StatusErr = in.ReadAutoscalerStatus(ctx)
	}
	return c
}

// ReadAutoscalerStatus looks in every namespace if it may, and takes the newest. CA itself needs only to get its own.
func (in *Inspector) ReadAutoscalerStatus(ctx context.Context) (*doctor.AutoscalerStatus, error) {
	list, err := kube.ConfigMaps.List(ctx, in.Access.Kubernetes, metav1.NamespaceAll, metav1.ListOptions{FieldSelector: "metadata.name=" + doctor.StatusConfigMap})
	if apierrors.IsForbidden(err) {
		own, getErr := kube.GetConfigMap(ctx, in.Access.Kubernetes, metav1.NamespaceSystem, doctor.StatusConfigMap)
		if getErr == nil {
			return doctor.ParseStatus(own.Data["status"])
		}
	}
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	const updated = "cluster-autoscaler.kubernetes.io/last-updated"
	newest := slices.MaxFunc(list.Items, func(a, b corev1.ConfigMap) int {
		return strings.Compare(a.Annotations[updated], b.Annotations[updated])
	})
	return doctor.ParseStatus(newest.Data["status"])
}

// matchNodes ties Nodes to machines, and gives each group its running machines that have none.
func matchNodes(nodes []doctor.Node, groups []Group, facts []doctor.Group) {
	byKey, byHost := map[string]*doctor.Node{}, map[string]*doctor.Node{}
	for i := range nodes {
		node := &nodes[i]
		host, _, _ := strings.Cut(node.Name, ".")
		byHost[host] = node
		if vm, ok := armid.FromProviderID(node.ProviderID); ok {
			byKey[vm.Key()] = node
			if owner := slices.IndexFunc(groups, func(g Group) bool { return g.Loaded && g.CouldOwn(vm) }); owner >= 0 {
				node.Group, node.Match = groups[owner].ID, doctor.Orphaned
			}
		}
	}
	unmatched := make([][]scaling.Member, len(groups))
	for i, g := range groups {
		for _, m := range g.Members {
			switch node := byKey[m.Key]; {
			case node == nil:
				unmatched[i] = append(unmatched[i], m)
			case m.Slot == g.Slot:
				node.Group, node.Match = g.ID, doctor.ByProviderID
			case node.Match == doctor.Orphaned: // Its size of the pool may be no group.
				node.Group, node.Match = "", doctor.Unmatched
			}
		}
	}
	for i, g := range groups {
		facts[i].Nodeless = matchByName(g, unmatched[i], byHost)
	}
}

func matchByName(g Group, machines []scaling.Member, byHost map[string]*doctor.Node) (nodeless []scaling.Member) {
	for _, m := range machines {
		switch node := byHost[m.HostName]; {
		case m.Slot != g.Slot:
		case node != nil && node.Match != doctor.ByProviderID:
			node.Group, node.Match = g.ID, doctor.ByName
		case m.Running:
			nodeless = append(nodeless, m)
		}
	}
	return nodeless
}
