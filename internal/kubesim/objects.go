package kubesim

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// Add stores objects for the client to list. They are the cluster's from then on.
func (c *Cluster) Add(objects ...metav1.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.objects = append(c.objects, objects...)
}

// Events returns those that have been posted, oldest first.
func (c *Cluster) Events() []corev1.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	return itemsOf[corev1.Event](c.objects)
}

const configMapsPath = "/api/v1/configmaps"

// A lister makes the list of those objects that are of its kind.
type lister func([]metav1.Object) runtime.Object

var listers = map[string]lister{
	"/api/v1/pods": func(o []metav1.Object) runtime.Object { return &corev1.PodList{Items: itemsOf[corev1.Pod](o)} },
	"/api/v1/persistentvolumeclaims": func(o []metav1.Object) runtime.Object {
		return &corev1.PersistentVolumeClaimList{Items: itemsOf[corev1.PersistentVolumeClaim](o)}
	},
	"/api/v1/persistentvolumes": func(o []metav1.Object) runtime.Object {
		return &corev1.PersistentVolumeList{Items: itemsOf[corev1.PersistentVolume](o)}
	},
	"/api/v1/namespaces": func(o []metav1.Object) runtime.Object {
		return &corev1.NamespaceList{Items: itemsOf[corev1.Namespace](o)}
	},
	configMapsPath: func(o []metav1.Object) runtime.Object {
		return &corev1.ConfigMapList{Items: itemsOf[corev1.ConfigMap](o)}
	},
	"/apis/apps/v1/daemonsets": func(o []metav1.Object) runtime.Object {
		return &appsv1.DaemonSetList{Items: itemsOf[appsv1.DaemonSet](o)}
	},
	"/apis/policy/v1/poddisruptionbudgets": func(o []metav1.Object) runtime.Object {
		return &policyv1.PodDisruptionBudgetList{Items: itemsOf[policyv1.PodDisruptionBudget](o)}
	},
	"/apis/storage.k8s.io/v1/storageclasses": func(o []metav1.Object) runtime.Object {
		return &storagev1.StorageClassList{Items: itemsOf[storagev1.StorageClass](o)}
	},
	"/apis/resource.k8s.io/v1/resourceslices": func(o []metav1.Object) runtime.Object {
		return &resourcev1.ResourceSliceList{Items: itemsOf[resourcev1.ResourceSlice](o)}
	},
}

func itemsOf[T any, P interface {
	*T
	metav1.Object
}](objects []metav1.Object) (items []T) {
	for _, o := range objects {
		if item, ok := o.(P); ok {
			items = append(items, *item)
		}
	}
	return items
}

// list, getConfigMap and create need the lock.
func (c *Cluster) list(list lister, asked call) (runtime.Object, error) {
	byLabel, labelErr := labels.Parse(asked.options.LabelSelector)
	byField, fieldErr := fields.ParseSelector(asked.options.FieldSelector)
	if err := errors.Join(labelErr, fieldErr); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	var matching []metav1.Object
	for _, o := range c.objects {
		if (asked.namespace == "" || asked.namespace == o.GetNamespace()) && byLabel.Matches(labels.Set(o.GetLabels())) && byField.Matches(fieldsOf(o)) {
			matching = append(matching, o)
		}
	}
	return list(matching), nil
}

func (c *Cluster) getConfigMap(asked call) (runtime.Object, error) {
	for _, found := range itemsOf[corev1.ConfigMap](c.objects) {
		if found.Namespace == asked.namespace && found.Name == asked.name {
			return &found, nil
		}
	}
	return nil, apierrors.NewNotFound(corev1.Resource("configmaps"), asked.name)
}

func (c *Cluster) create(body runtime.Object) (runtime.Object, error) {
	event, ok := body.(*corev1.Event)
	if !ok {
		return nil, apierrors.NewBadRequest("the body is no Event")
	}
	c.objects = append(c.objects, event)
	return event, nil
}

func fieldsOf(o metav1.Object) fields.Set {
	set := fields.Set{"metadata.name": o.GetName()}
	if pod, ok := o.(*corev1.Pod); ok {
		set["spec.nodeName"] = pod.Spec.NodeName
	}
	if slice, ok := o.(*resourcev1.ResourceSlice); ok && slice.Spec.NodeName != nil {
		set["spec.nodeName"] = *slice.Spec.NodeName
	}
	return set
}
