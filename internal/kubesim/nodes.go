package kubesim

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	restwatch "k8s.io/client-go/rest/watch"

	"github.com/azureautoscaler/azure-autoscaler/internal/kube"
)

// Every method of the Cluster in this file needs the lock.

const nodesPath = "/api/v1/nodes"

var nodesResource = corev1.Resource("nodes")

func (c *Cluster) store(node *corev1.Node) {
	switch old := c.nodes[node.Name]; {
	case old == nil:
		c.publish(watch.Added, node)
	case !equality.Semantic.DeepEqual(old, node):
		c.publish(watch.Modified, node)
	}
	c.nodes[node.Name] = node
}

func (c *Cluster) remove(name string) {
	if node := c.nodes[name]; node != nil {
		delete(c.nodes, name)
		delete(c.kubelets, name)
		c.publish(watch.Deleted, node.DeepCopy())
	}
}

func (c *Cluster) publish(kind watch.EventType, node *corev1.Node) {
	node.ResourceVersion = strconv.Itoa(len(c.history) + 1)
	c.history = append(c.history, watch.Event{Type: kind, Object: node})
	for _, w := range c.watchers {
		send(w, c.history[len(c.history)-1])
	}
}

// send drops a watcher that has fallen too far behind, as the API server does.
func send(w *watch.RaceFreeFakeWatcher, event watch.Event) {
	if events := w.ResultChan(); len(events) == cap(events) {
		w.Stop()
	}
	w.Action(event.Type, event.Object.DeepCopyObject())
}

func (c *Cluster) getNode(name string) (runtime.Object, error) {
	if c.nodes[name] == nil {
		return nil, apierrors.NewNotFound(nodesResource, name)
	}
	return c.nodes[name], nil
}

// updateNode leaves the status alone, and refuses a Node that has changed since it was read.
func (c *Cluster) updateNode(body runtime.Object) (runtime.Object, error) {
	node, ok := body.(*corev1.Node)
	if !ok {
		return nil, apierrors.NewBadRequest("the body is no Node")
	}
	switch old := c.nodes[node.Name]; {
	case old == nil:
		return nil, apierrors.NewNotFound(nodesResource, node.Name)
	case old.ResourceVersion != node.ResourceVersion:
		return nil, apierrors.NewConflict(nodesResource, node.Name, errors.New("the object has been modified"))
	default:
		node.TypeMeta, node.Status = old.TypeMeta, *old.Status.DeepCopy()
		c.store(node)
		return node, nil
	}
}

func (c *Cluster) listNodes(options metav1.ListOptions) *corev1.NodeList {
	list := &corev1.NodeList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(len(c.history))}}
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		if options.Limit > 0 && int64(len(list.Items)) == options.Limit {
			list.Continue = list.Items[len(list.Items)-1].Name
			break
		}
		if name > options.Continue {
			list.Items = append(list.Items, *c.nodes[name])
		}
	}
	return list
}

func (c *Cluster) watchNodes(options metav1.ListOptions) (*http.Response, error) {
	from, err := strconv.Atoi(options.ResourceVersion)
	if err != nil {
		return respond(nil, apierrors.NewBadRequest("the simulator watches only from a version that it has given"))
	}
	w := watch.NewRaceFreeFake()
	for _, event := range c.history[from:] {
		send(w, event)
	}
	c.watchers = append(slices.DeleteFunc(c.watchers, (*watch.RaceFreeFakeWatcher).IsStopped), w)
	if seconds := options.TimeoutSeconds; seconds != nil {
		time.AfterFunc(time.Duration(*seconds)*time.Second, w.Stop)
	}
	return response(http.StatusOK, newStream(w)), nil
}

// A stream is the body of a watch.
type stream struct {
	watcher watch.Interface
	encoder *restwatch.Encoder
	frames  bytes.Buffer
}

func newStream(watcher watch.Interface) *stream {
	s, framing := &stream{watcher: watcher}, protobuf.StreamSerializer
	s.encoder = restwatch.NewEncoder(streaming.NewEncoder(framing.NewFrameWriter(&s.frames), framing.Serializer),
		kube.Codecs.EncoderForVersion(protobuf.Serializer, corev1.SchemeGroupVersion))
	return s
}

func (s *stream) Read(p []byte) (int, error) {
	if s.frames.Len() == 0 {
		event, open := <-s.watcher.ResultChan()
		if !open {
			return 0, io.EOF
		}
		if err := s.encoder.Encode(&event); err != nil {
			return 0, err
		}
	}
	return s.frames.Read(p)
}

func (s *stream) Close() error {
	s.watcher.Stop()
	return nil
}
