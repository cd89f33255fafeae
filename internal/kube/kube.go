// Package kube makes the provider's calls to the Kubernetes API, on client-go's REST client.
//
// client-go's clientset and its scheme link every kind that Kubernetes has, which costs 20 MB of resident memory.
package kube

import (
	"context"
	"errors"
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

// The kinds that are only listed. For most of them CA's role does not allow get.
var (
	Pods           = listed[corev1.PodList](corev1.SchemeGroupVersion, "pods")
	Claims         = listed[corev1.PersistentVolumeClaimList](corev1.SchemeGroupVersion, "persistentvolumeclaims")
	Volumes        = listed[corev1.PersistentVolumeList](corev1.SchemeGroupVersion, "persistentvolumes")
	Namespaces     = listed[corev1.NamespaceList](corev1.SchemeGroupVersion, "namespaces")
	ConfigMaps     = listed[corev1.ConfigMapList](corev1.SchemeGroupVersion, "configmaps")
	DaemonSets     = listed[appsv1.DaemonSetList](appsv1.SchemeGroupVersion, "daemonsets")
	Budgets        = listed[policyv1.PodDisruptionBudgetList](policyv1.SchemeGroupVersion, "poddisruptionbudgets")
	StorageClasses = listed[storagev1.StorageClassList](storagev1.SchemeGroupVersion, "storageclasses")
	ResourceSlices = listed[resourcev1.ResourceSliceList](resourcev1.SchemeGroupVersion, "resourceslices")
)

// Codecs know the kinds that are sent or watched. Any other reply is decoded into the type that its caller names.
var Codecs = newCodecs()

func newCodecs() runtime.NegotiatedSerializer {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Node{}, &corev1.Event{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	return serializer.NewCodecFactory(scheme).WithoutConversion()
}

// NewClient makes no call.
func NewClient(config rest.Config) (rest.Interface, error) {
	config.GroupVersion, config.APIPath, config.NegotiatedSerializer = &corev1.SchemeGroupVersion, "/api", Codecs
	client, err := rest.RESTClientFor(&config)
	if err != nil {
		return nil, err
	}
	return client, nil
}

// Check refuses a client that cannot watch and update Nodes. It accepts none at all.
func Check(client rest.Interface) error {
	if concrete, ok := client.(*rest.RESTClient); ok && concrete == nil || client != nil && client.APIVersion() != corev1.SchemeGroupVersion {
		return errors.New("it must be a client of the core API, such as a real clientset's CoreV1().RESTClient()")
	}
	return nil
}

// object is the pointer type of T.
type object[T any] interface {
	*T
	runtime.Object
}

// A Lister lists the objects of one kind.
type Lister[L any, P object[L]] struct{ resource schema.GroupVersionResource }

func listed[L any, P object[L]](version schema.GroupVersion, resource string) Lister[L, P] {
	return Lister[L, P]{version.WithResource(resource)}
}

// List takes "" for all namespaces.
func (l Lister[L, P]) List(ctx context.Context, client rest.Interface, namespace string, options metav1.ListOptions) (*L, error) {
	return fetch[L, P](ctx, withOptions(request(client, http.MethodGet, l.resource, namespace), &options))
}

// GetConfigMap reads one.
func GetConfigMap(ctx context.Context, client rest.Interface, namespace, name string) (*corev1.ConfigMap, error) {
	return fetch[corev1.ConfigMap](ctx, request(client, http.MethodGet, ConfigMaps.resource, namespace).Name(name))
}

// CreateEvent posts one.
func CreateEvent(ctx context.Context, client rest.Interface, event *corev1.Event) error {
	return request(client, http.MethodPost, corev1.SchemeGroupVersion.WithResource("events"), event.Namespace).Body(event).Do(ctx).Error()
}

// request gives the whole path, so that one client serves every API group.
func request(client rest.Interface, method string, resource schema.GroupVersionResource, namespace string) *rest.Request {
	root := "/apis"
	if resource.Group == corev1.GroupName {
		root = "/api"
	}
	return client.Verb(method).UseProtobufAsDefault().AbsPath(root, resource.Group, resource.Version).
		NamespaceIfScoped(namespace, namespace != "").Resource(resource.Resource)
}

func withOptions(r *rest.Request, options runtime.Object) *rest.Request {
	return r.SpecificallyVersionedParams(options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

func fetch[T any, P object[T]](ctx context.Context, r *rest.Request) (*T, error) {
	reply := new(T)
	if err := r.Do(ctx).Into(P(reply)); err != nil {
		return nil, err
	}
	return reply, nil
}
