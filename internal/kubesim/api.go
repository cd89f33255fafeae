package kubesim

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/azureautoscaler/azure-autoscaler/internal/kube"
)

// Verbs are what CA's own role allows on Nodes.
var Verbs = []string{"get", "list", "watch", "update"}

var (
	pathPattern = regexp.MustCompile(`^(/api/v1|/apis/[^/]+/v1)(?:/namespaces/([^/]+))?/([a-z]+)(?:/([^/]+))?$`)
	protobuf, _ = runtime.SerializerInfoForMediaType(kube.Codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
)

// Client reaches the cluster's API in memory. A call that CA's role does not allow is forbidden.
func (c *Cluster) Client() rest.Interface {
	client, err := kube.NewClient(rest.Config{Host: "https://kubernetes.invalid", QPS: -1, Transport: transport{c}})
	if err != nil {
		panic(err)
	}
	return client
}

// Refuse fails the verbs with the error from now on, or no longer if that is nil. To refuse watch also ends those that run.
func (c *Cluster) Refuse(err error, verbs ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, verb := range verbs {
		c.refusals[verb] = err
	}
	if c.refusals["watch"] != nil {
		for _, w := range c.watchers {
			w.Stop()
		}
	}
}

// Calls counts those with these verbs so far.
func (c *Cluster) Calls(verbs ...string) (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, verb := range verbs {
		count += c.calls[verb]
	}
	return count
}

// Watchers counts the watches that are open.
func (c *Cluster) Watchers() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watchers = slices.DeleteFunc(c.watchers, (*watch.RaceFreeFakeWatcher).IsStopped)
	return len(c.watchers)
}

// A call is a request in the API's own terms.
type call struct {
	verb string
	// collection is a path without its namespace, such as /api/v1/pods.
	collection      string
	namespace, name string
	options         metav1.ListOptions
	body            runtime.Object
}

func parseCall(request *http.Request) (c call, err error) {
	parts := pathPattern.FindStringSubmatch(request.URL.Path)
	if parts == nil {
		return c, errors.New("the simulator has no " + request.URL.Path)
	}
	c = call{collection: parts[1] + "/" + parts[3], namespace: parts[2], name: parts[4]}
	if request.Method != http.MethodGet {
		c.verb = map[string]string{http.MethodPut: "update", http.MethodPost: "create"}[request.Method]
		body, err := io.ReadAll(request.Body)
		if err == nil {
			c.body, err = runtime.Decode(protobuf.Serializer, body)
		}
		return c, err
	}
	err = metav1.Convert_url_Values_To_v1_ListOptions(new(request.URL.Query()), &c.options, nil)
	switch {
	case c.name != "":
		c.verb = "get"
	case c.options.Watch:
		c.verb = "watch"
	default:
		c.verb = "list"
	}
	return c, err
}

type transport struct{ cluster *Cluster }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := request.Context().Err(); err != nil {
		return nil, err
	}
	asked, err := parseCall(request)
	if err != nil {
		return respond(nil, apierrors.NewBadRequest(err.Error()))
	}
	c := t.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls[asked.verb]++
	switch refusal := c.refusals[asked.verb]; {
	case refusal != nil:
		return respond(nil, refusal)
	case asked.verb == "watch" && asked.collection == nodesPath:
		return c.watchNodes(asked.options)
	}
	return respond(c.answer(asked))
}

// answer needs the lock.
func (c *Cluster) answer(asked call) (runtime.Object, error) {
	switch asked.verb + " " + asked.collection {
	case "get " + nodesPath:
		return c.getNode(asked.name)
	case "list " + nodesPath:
		return c.listNodes(asked.options), nil
	case "update " + nodesPath:
		return c.updateNode(asked.body)
	case "get " + configMapsPath:
		return c.getConfigMap(asked)
	case "create /api/v1/events":
		return c.create(asked.body)
	}
	list := listers[asked.collection]
	if asked.verb != "list" || list == nil || asked.collection == configMapsPath && c.options.ForbidsListingConfigMaps {
		return nil, apierrors.NewForbidden(schema.GroupResource{Resource: asked.collection}, asked.name, errors.New("the role cannot "+asked.verb+" it"))
	}
	return c.list(list, asked)
}

// respond takes an error that is not the API's for one of the network.
func respond(reply runtime.Object, err error) (*http.Response, error) {
	code := http.StatusOK
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		status := refusal.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		reply, code = &status, int(status.Code)
	} else if err != nil {
		return nil, err
	}
	body, err := runtime.Encode(protobuf.Serializer, reply)
	return response(code, io.NopCloser(bytes.NewReader(body))), err
}

func response(code int, body io.ReadCloser) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {protobuf.MediaType}}, Body: body}
}
