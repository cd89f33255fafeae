package kube

import (
	"context"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

const (
	// pageSize keeps about 1 MB of whole Nodes in memory.
	pageSize    = 50
	pageTimeout = 30 * time.Second
	// fieldManager names us in the managed fields of a Node.
	fieldManager = "azure-autoscaler"
)

var nodes = listed[corev1.NodeList](corev1.SchemeGroupVersion, "nodes")

// EachNode lists the Nodes page by page, and returns the version of the list.
func EachNode(ctx context.Context, client rest.Interface, visit func(*corev1.Node)) (string, error) {
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		call, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := nodes.List(call, client, metav1.NamespaceAll, options)
		if cancel(); err != nil {
			return "", err
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return page.ResourceVersion, nil
		}
	}
}

// WatchNodes goes on from a version, until the API server ends the watch after life.
func WatchNodes(ctx context.Context, client rest.Interface, version string, life time.Duration) (watch.Interface, error) {
	options := metav1.ListOptions{Watch: true, ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(life.Seconds()))}
	return withOptions(request(client, http.MethodGet, nodes.resource, ""), &options).Watch(ctx)
}

// GetNode reads one.
func GetNode(ctx context.Context, client rest.Interface, name string) (*corev1.Node, error) {
	return fetch[corev1.Node](ctx, request(client, http.MethodGet, nodes.resource, "").Name(name))
}

// UpdateNode fails with a conflict if the Node has changed since it was read.
func UpdateNode(ctx context.Context, client rest.Interface, node *corev1.Node) error {
	put := request(client, http.MethodPut, nodes.resource, "").Name(node.Name)
	return withOptions(put, &metav1.UpdateOptions{FieldManager: fieldManager}).Body(node).Do(ctx).Error()
}
