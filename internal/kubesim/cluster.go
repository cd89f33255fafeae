// Package kubesim is a cluster whose machines are simulated. It runs in memory, and so also in virtual time.
//
// api.go, nodes.go and objects.go are the API server's part. controllers.go plays the kubelets, the node lifecycle controller,
// Azure's cloud controller manager and the taints of the Cluster Autoscaler (CA), and pods.go ReplicaSets and the scheduler.
package kubesim

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

// Options change how the controllers behave.
type Options struct {
	// KeepsOrphans leaves the Node of a deleted VM, as a cluster without the cloud controller manager does.
	KeepsOrphans bool
	// ForbidsListingConfigMaps leaves only get, as the chart's role does.
	ForbidsListingConfigMaps bool
	// Instant makes a Node Ready, or not, as soon as its machine is.
	Instant bool
	// Sized gives Nodes the cores, memory and usual labels of their machines.
	Sized bool
	// Configure changes a Node before its kubelet registers it.
	Configure func(*corev1.Node, azuresim.Machine)
}

// Cluster is safe for concurrent use.
type Cluster struct {
	sim     *azuresim.Sim
	options Options

	mu    sync.Mutex
	nodes map[string]*corev1.Node
	// objects are those of every other kind, oldest first.
	objects     []metav1.Object
	replicaSets []*replicaSet
	// history has every change. A Node's resource version is its place there, from 1.
	history  []watch.Event
	watchers []*watch.RaceFreeFakeWatcher
	refusals map[string]error
	calls    map[string]int
	// kubelets are by Node name.
	kubelets map[string]*kubelet
}

// New returns a cluster in which the simulator's working machines have long been Ready.
func New(sim *azuresim.Sim, options Options) *Cluster {
	c := &Cluster{
		sim: sim, options: options, nodes: map[string]*corev1.Node{}, kubelets: map[string]*kubelet{},
		refusals: map[string]error{}, calls: map[string]int{},
	}
	for _, m := range sim.AllMachines() {
		if m.Working() {
			c.register(m, time.Now().Add(-24*time.Hour), corev1.ConditionTrue)
		}
	}
	return c
}

// Run has the controllers work until the context ends.
func (c *Cluster) Run(ctx context.Context, period time.Duration) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			c.sync()
		}
	}
}

// Nodes returns copies, in the order of their names.
func (c *Cluster) Nodes() (nodes []*corev1.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		nodes = append(nodes, c.nodes[name].DeepCopy())
	}
	return nodes
}

// Node returns a copy, or nil.
func (c *Cluster) Node(name string) *corev1.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.nodes[name].DeepCopy()
}

// Put adds or replaces a Node.
func (c *Cluster) Put(node *corev1.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.store(node.DeepCopy())
}

// Change edits a Node, if there is one.
func (c *Cluster) Change(name string, edit func(*corev1.Node)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if node := c.nodes[name].DeepCopy(); node != nil {
		edit(node)
		c.store(node)
	}
}

// Delete removes a Node. A kubelet that is running registers it again.
func (c *Cluster) Delete(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(name)
}

// BreakKubelet keeps a Node's kubelet from reporting, whatever its machine does.
func (c *Cluster) BreakKubelet(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kubelets[name].broken = true
}
