// Package survey reads pods, and what bears on where they may run, on demand. It keeps nothing, and needs only rights
// that CA has, which for most kinds are to list and not to get.
package survey

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fit"
	"github.com/azureautoscaler/azure-autoscaler/internal/kube"
)

// Reader is safe for concurrent use.
type Reader struct{ Client rest.Interface }

// cached lists come from the API server's memory. Otherwise an older server would read every pod from etcd for each.
var cached = metav1.ListOptions{ResourceVersion: "0"}

func where(field, value string) metav1.ListOptions {
	options := cached
	options.FieldSelector = fields.OneTermEqualSelector(field, value).String()
	return options
}

func failedTo(what string, err error) error { return fmt.Errorf("cannot list %s: %w", what, err) }

// pods leaves out those that have ended.
func (r Reader) pods(ctx context.Context, namespace string, options metav1.ListOptions) (pods []*corev1.Pod, _ error) {
	list, err := kube.Pods.List(ctx, r.Client, namespace, options)
	if err != nil {
		return nil, failedTo("pods", err)
	}
	for _, pod := range list.Items {
		if pod.ManagedFields = nil; pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			pods = append(pods, &pod)
		}
	}
	return pods, nil
}

// PodsOn lists those of a Node, or with "" those that have none.
func (r Reader) PodsOn(ctx context.Context, node string) ([]*corev1.Pod, error) {
	return r.pods(ctx, metav1.NamespaceAll, where("spec.nodeName", node))
}

// PodsNamed lists those of a name in a namespace, or in all of them. They may have ended.
func (r Reader) PodsNamed(ctx context.Context, namespace, name string) ([]corev1.Pod, error) {
	list, err := kube.Pods.List(ctx, r.Client, namespace, where("metadata.name", name))
	if err != nil {
		return nil, failedTo("pods", err)
	}
	return list.Items, nil
}

// HasDevices reports whether a driver offers devices of the Node for pods to claim.
func (r Reader) HasDevices(ctx context.Context, node string) (bool, error) {
	list, err := kube.ResourceSlices.List(ctx, r.Client, metav1.NamespaceAll, where("spec.nodeName", node))
	if err != nil {
		return false, failedTo("resource slices", err)
	}
	return len(list.Items) > 0, nil
}

// Budgets lists the disruption budgets.
func (r Reader) Budgets(ctx context.Context) ([]policyv1.PodDisruptionBudget, error) {
	list, err := kube.Budgets.List(ctx, r.Client, metav1.NamespaceAll, cached)
	if err != nil {
		return nil, failedTo("disruption budgets", err)
	}
	return list.Items, nil
}

// Surroundings reads what is needed to judge these pods, and no more.
func (r Reader) Surroundings(ctx context.Context, pods []*corev1.Pod) (*fit.Cluster, error) {
	c := &fit.Cluster{
		Claims: map[types.NamespacedName]*corev1.PersistentVolumeClaim{}, Volumes: map[string]*corev1.PersistentVolume{},
		Classes: map[string]*storagev1.StorageClass{}, Namespaces: map[string]labels.Set{},
	}
	daemonSets, err := kube.DaemonSets.List(ctx, r.Client, metav1.NamespaceAll, cached)
	if err != nil {
		return nil, failedTo("DaemonSets", err)
	}
	for _, set := range daemonSets.Items {
		meta := metav1.ObjectMeta{Namespace: set.Namespace, Name: set.Name, Labels: set.Spec.Template.Labels}
		c.DaemonSets = append(c.DaemonSets, &corev1.Pod{ObjectMeta: meta, Spec: withDefaultRequests(set.Spec.Template.Spec)})
	}
	if err := r.readStorage(ctx, c, pods); err != nil {
		return nil, err
	}
	return c, r.readNeighbours(ctx, c, pods)
}

// withDefaultRequests does what the API server does for a pod, and not for a template.
func withDefaultRequests(spec corev1.PodSpec) corev1.PodSpec {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			resources, requests := &containers[i].Resources, corev1.ResourceList{}
			maps.Copy(requests, resources.Limits)
			maps.Copy(requests, resources.Requests)
			resources.Requests = requests
		}
	}
	return spec
}

func (r Reader) readStorage(ctx context.Context, c *fit.Cluster, pods []*corev1.Pod) error {
	wanted := sets.New[types.NamespacedName]()
	for _, pod := range pods {
		wanted.Insert(fit.ClaimsOf(pod)...)
	}
	if len(wanted) == 0 {
		return nil
	}
	for name := range wanted {
		claims, err := kube.Claims.List(ctx, r.Client, name.Namespace, where("metadata.name", name.Name))
		if err != nil {
			return failedTo("volume claims", err)
		}
		for _, claim := range claims.Items {
			c.Claims[name] = &claim
			if err := r.readVolume(ctx, c, claim.Spec.VolumeName); err != nil {
				return err
			}
		}
	}
	classes, err := kube.StorageClasses.List(ctx, r.Client, metav1.NamespaceAll, cached)
	if err != nil {
		return failedTo("storage classes", err)
	}
	for _, class := range classes.Items {
		c.Classes[class.Name] = &class
	}
	return nil
}

func (r Reader) readVolume(ctx context.Context, c *fit.Cluster, name string) error {
	if name == "" {
		return nil
	}
	volumes, err := kube.Volumes.List(ctx, r.Client, metav1.NamespaceAll, where("metadata.name", name))
	if err != nil {
		return failedTo("volumes", err)
	}
	for _, volume := range volumes.Items {
		c.Volumes[name] = &volume
	}
	return nil
}

func (r Reader) readNeighbours(ctx context.Context, c *fit.Cluster, pods []*corev1.Pod) error {
	searches := sets.New[fit.Search]()
	for _, pod := range pods {
		searches.Insert(fit.SearchesOf(pod)...)
	}
	if len(searches) == 0 {
		return nil
	}
	nodes, err := r.readTopology(ctx, c)
	if err != nil {
		return err
	}
	seen := sets.New[types.NamespacedName]()
	for search := range searches {
		options := cached
		options.LabelSelector = search.Selector
		found, err := r.pods(ctx, search.Namespace, options)
		if err != nil {
			return err
		}
		for _, pod := range found {
			if name := (types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}); nodes[pod.Spec.NodeName] != nil && !seen.Has(name) {
				seen.Insert(name)
				trimmed := &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: corev1.PodSpec{Affinity: pod.Spec.Affinity}}
				c.Neighbours = append(c.Neighbours, fit.Neighbour{Pod: trimmed, Node: nodes[pod.Spec.NodeName]})
			}
		}
	}
	slices.SortFunc(c.Neighbours, func(a, b fit.Neighbour) int { return strings.Compare(a.Pod.Name, b.Pod.Name) })
	return nil
}

// readTopology reads the labels of all Nodes and namespaces.
func (r Reader) readTopology(ctx context.Context, c *fit.Cluster) (map[string]*corev1.Node, error) {
	nodes := map[string]*corev1.Node{}
	if _, err := kube.EachNode(ctx, r.Client, func(node *corev1.Node) {
		trimmed := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels}, Spec: corev1.NodeSpec{Taints: node.Spec.Taints}}
		nodes[node.Name], c.Nodes = trimmed, append(c.Nodes, trimmed)
	}); err != nil {
		return nil, failedTo("Nodes", err)
	}
	namespaces, err := kube.Namespaces.List(ctx, r.Client, metav1.NamespaceAll, cached)
	if err != nil {
		return nil, failedTo("namespaces", err)
	}
	for _, namespace := range namespaces.Items {
		c.Namespaces[namespace.Name] = namespace.Labels
	}
	return nodes, nil
}
