package fit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/utils/ptr"

	"github.com/azureautoscaler/azure-autoscaler/internal/inspect"
)

// noProvisioner is that of a class whose volumes are made by hand.
const noProvisioner = "kubernetes.io/no-provisioner"

// ClaimsOf names the pod's volume claims.
func ClaimsOf(pod *corev1.Pod) (claims []types.NamespacedName) {
	for _, v := range pod.Spec.Volumes {
		switch {
		case v.PersistentVolumeClaim != nil:
			claims = append(claims, types.NamespacedName{Namespace: pod.Namespace, Name: v.PersistentVolumeClaim.ClaimName})
		case v.Ephemeral != nil:
			claims = append(claims, types.NamespacedName{Namespace: pod.Namespace, Name: ephemeral.VolumeClaimName(pod, &v)})
		}
	}
	return claims
}

func (c *Cluster) volumeObstacles(node *corev1.Node, pod *corev1.Pod) (found []inspect.Obstacle) {
	for _, name := range ClaimsOf(pod) {
		if problem, fix := c.checkClaim(node, c.Claims[name]); problem != "" {
			found = append(found, inspect.Obstacle{Kind: "volume", Problem: "The claim " + name.Name + " " + problem + ".", Fix: fix})
		}
	}
	return found
}

func (c *Cluster) checkClaim(node *corev1.Node, claim *corev1.PersistentVolumeClaim) (problem, fix string) {
	const useZone = "Use a group that is in that zone alone."
	if claim == nil || claim.DeletionTimestamp != nil {
		return "does not exist, or is being deleted", "Create the claim."
	}
	if name := claim.Spec.VolumeName; name != "" {
		switch pv := c.Volumes[name]; {
		case pv == nil:
			return "names the volume " + name + ", which does not exist", "Restore the volume, or make the claim anew."
		case !hasAffinity(pv, node) || !inLabelledZone(pv, node):
			return fmt.Sprintf("has a volume that needs %s, and the node is in %s", whereabouts(pv), zoneOf(node)), useZone
		}
		return "", ""
	}
	switch class := c.Classes[classOf(claim)]; {
	case class == nil || class.VolumeBindingMode == nil || *class.VolumeBindingMode == storagev1.VolumeBindingImmediate:
		return "is not bound, and no new node would change that", "See why, with kubectl describe pvc."
	case class.Provisioner == noProvisioner:
		return "needs a volume that is made by hand, and a new node has none", "Make the volume, or use a class with a provisioner."
	case !allowsTopology(class, node):
		return "is of the class " + class.Name + ", whose allowedTopologies do not include the node", useZone
	}
	return "", ""
}

func classOf(claim *corev1.PersistentVolumeClaim) string {
	if class, annotated := claim.Annotations[corev1.BetaStorageClassAnnotation]; annotated {
		return class
	}
	return ptr.Deref(claim.Spec.StorageClassName, "")
}

// hasAffinity goes by the Node's labels alone, as the scheduler does for a volume.
func hasAffinity(pv *corev1.PersistentVolume, node *corev1.Node) bool {
	if pv.Spec.NodeAffinity == nil || pv.Spec.NodeAffinity.Required == nil {
		return true
	}
	nameless := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: node.Labels}}
	matches, err := schedulinghelper.MatchNodeSelectorTerms(nameless, pv.Spec.NodeAffinity.Required)
	return matches && err == nil
}

// zoneOf allows for Azure, which puts the number of a fault domain in the label of a Node that has no zone.
func zoneOf(node *corev1.Node) string {
	if zone := node.Labels[corev1.LabelTopologyZone]; strings.Contains(zone, "-") {
		return "the zone " + zone
	}
	return "no zone"
}

// inLabelledZone is for volumes from before node affinity, whose label lists their zones.
func inLabelledZone(pv *corev1.PersistentVolume, node *corev1.Node) bool {
	zone, zonal := node.Labels[corev1.LabelTopologyZone]
	return !zonal || !slices.ContainsFunc([]string{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone}, func(label string) bool {
		return pv.Labels[label] != "" && !slices.Contains(strings.Split(pv.Labels[label], "__"), zone)
	})
}

func whereabouts(pv *corev1.PersistentVolume) string {
	if pv.Spec.NodeAffinity == nil || pv.Spec.NodeAffinity.Required == nil {
		return "the zone " + cmp.Or(pv.Labels[corev1.LabelTopologyZone], pv.Labels[corev1.LabelFailureDomainBetaZone])
	}
	var terms []string
	for _, term := range pv.Spec.NodeAffinity.Required.NodeSelectorTerms {
		var demands []string
		for _, demand := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			demands = append(demands, describe(demand))
		}
		terms = append(terms, strings.Join(demands, " and "))
	}
	return strings.Join(terms, " or ")
}

func allowsTopology(class *storagev1.StorageClass, node *corev1.Node) bool {
	unmet := func(demand corev1.TopologySelectorLabelRequirement) bool {
		value, has := node.Labels[demand.Key]
		return !has || !slices.Contains(demand.Values, value)
	}
	return len(class.AllowedTopologies) == 0 || slices.ContainsFunc(class.AllowedTopologies, func(term corev1.TopologySelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchLabelExpressions, unmet)
	})
}
