package selftest

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/doctor"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fit"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/survey"
	"github.com/azureautoscaler/azure-autoscaler/internal/inspect"
	"github.com/azureautoscaler/azure-autoscaler/internal/kube"
)

func (r *run) checkNode(ctx context.Context, machine scaling.Member) {
	const name = "node"
	if r.Inspector.Access.Kubernetes == nil {
		r.find(name, inspect.Unchecked, "There is no cluster to look for its Node in.", "Give --kubeconfig.")
		return
	}
	r.Step("Waiting for the Node of " + machine.HostName)
	node, err := r.awaitNode(ctx, machine)
	switch {
	case ctx.Err() != nil:
	case node == nil && err != nil:
		r.find(name, inspect.Unchecked, "Nodes cannot be read: "+err.Error(), "Use credentials that may get, list and update Nodes.")
	case node == nil:
		r.find(name, inspect.Warning, "No Node has joined within "+r.JoinWait.String()+", so the template is not compared.",
			"If the group's machines are to join, check their image and bootstrap. --join-timeout waits longer.")
	case !hasProviderID(node, machine):
		r.fail(name, "The Node "+node.Name+" lacks its VM's provider ID, so the autoscaler would never scale it down.", "Let it get one: "+scaling.ProviderIDFix+".")
	case !r.Inspector.Readiness.Trim(node).Usable:
		r.find(name, inspect.Warning, "The Node "+node.Name+" has joined, and is not ready after "+r.JoinWait.String()+".", "--join-timeout waits longer.")
	default:
		r.pass(name, "The Node "+node.Name+" is ready, and has its VM's provider ID.")
		r.compare(ctx, node)
	}
	if node != nil {
		r.warnOfPods(context.WithoutCancel(ctx), machine, node)
	}
}

func hasProviderID(node *corev1.Node, machine scaling.Member) bool {
	vm, ok := armid.FromProviderID(node.Spec.ProviderID)
	return ok && vm.Key() == machine.Key
}

// awaitNode returns it as last seen. One that is not named after its machine is found only at the end.
func (r *run) awaitNode(ctx context.Context, machine scaling.Member) (node *corev1.Node, err error) {
	waitAtMost(ctx, r.JoinWait, beat, func() bool {
		if found := r.cordon(ctx, machine); found != nil {
			node = found
		}
		return node != nil && hasProviderID(node, machine) && r.Inspector.Readiness.Trim(node).Usable
	})
	if node == nil {
		_, err = kube.EachNode(ctx, r.Inspector.Access.Kubernetes, func(other *corev1.Node) {
			if hasProviderID(other, machine) {
				node = other.DeepCopy()
			}
		})
	}
	return node, err
}

// cordon keeps pods off the machine's Node, if it has one yet, and returns that. A failure is left to the next call.
func (r *run) cordon(ctx context.Context, machine scaling.Member) *corev1.Node {
	client := r.Inspector.Access.Kubernetes
	if client == nil || machine.HostName == "" {
		return nil
	}
	node, err := kube.GetNode(ctx, client, machine.HostName)
	if err != nil {
		return nil
	}
	if _, isVM := armid.FromProviderID(node.Spec.ProviderID); !hasProviderID(node, machine) && (isVM || node.CreationTimestamp.Time.Before(r.began)) {
		return nil // It is a namesake.
	}
	if node.Spec.Unschedulable {
		return node
	}
	changed := node.DeepCopy()
	changed.Spec.Unschedulable = true
	if err := kube.UpdateNode(ctx, client, changed); err != nil {
		return node
	}
	return changed
}

func (r *run) compare(ctx context.Context, node *corev1.Node) {
	const name = "template"
	predicted, err := r.group.TemplateNodeInfo(ctx)
	if err != nil {
		r.find(name, inspect.Unchecked, err.Error(), "Run the doctor command.")
		return
	}
	joined := doctor.Node{Labels: node.Labels, Taints: node.Spec.Taints, Allocatable: node.Status.Allocatable}
	r.checks = append(r.checks, inspect.NewCheck(name, "The Node is as the template says.", doctor.Differences(predicted, joined)...))
}

func (r *run) warnOfPods(ctx context.Context, machine scaling.Member, node *corev1.Node) {
	ctx, cancel := context.WithTimeout(ctx, poll)
	defer cancel()
	if again := r.cordon(ctx, machine); again == nil || !again.Spec.Unschedulable {
		r.find("cordon", inspect.Warning, "The Node could not be cordoned, so pods may land on it and be lost with it.", "Use credentials that may update Nodes.")
	}
	pods, err := survey.Reader{Client: r.Inspector.Access.Kubernetes}.PodsOn(ctx, node.Name)
	if err != nil {
		r.find("pods", inspect.Unchecked, "Pods that have landed on the Node cannot be named: "+err.Error(), "Use credentials that may list pods.")
	}
	var names []string
	for _, pod := range pods {
		if !fit.FollowsNodes(pod) {
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
	}
	if len(names) > 0 {
		r.find("pods", inspect.Warning, "Pods landed on the Node before it was cordoned, and are lost with it: "+strings.Join(names, ", ")+".",
			"Their controllers replace them. Next time, use a group with a taint.")
	}
}
