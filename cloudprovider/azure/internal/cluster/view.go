// Package cluster is our view of the Kubernetes cluster. It watches Nodes, keeps the little that scaling needs of each,
// and writes the marks that scaling asks for. It needs only rights that CA has: to get, list, watch and update Nodes.
//
// watch.go reads, marker.go writes, and node.go says what a mark is.
package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/tasks"
)

// Observer hears of Nodes, and decides their marks. A Node goes by the key of the VM that its provider ID names.
type Observer interface {
	NodesChanged(keys []string)
	MarkFor(key string, node scaling.Node) scaling.Mark
}

// Settings say how to watch.
type Settings struct {
	Readiness
	// ReadOnly leaves all marks as they are.
	ReadOnly bool
}

// View is safe for concurrent use. A nil View is that of a cluster which is not watched.
type View struct {
	client   rest.Interface
	settings Settings
	marker   marker

	// running keeps a run that is ending from overlapping the next.
	running   chan struct{}
	watch     atomic.Uint32
	unhealthy atomic.Bool

	mu     sync.RWMutex
	byName map[string]*entry
	byKey  map[string]*entry
	// unready has the creation times of the Nodes that CA holds against the cluster, once they are old enough.
	unready map[string]time.Time
}

type entry struct {
	scaling.Node
	// key is empty if the provider ID names no VM.
	key string
}

// New returns a View that is silent until it is run.
func New(client rest.Interface, settings Settings) *View {
	v := &View{client: client, settings: settings, running: make(chan struct{}, 1), byName: map[string]*entry{}, byKey: map[string]*entry{}}
	v.unready = map[string]time.Time{}
	v.marker = marker{view: v, wake: make(chan struct{}, 1), pending: map[string]*attempts{}}
	v.setWatch(scaling.WatchLoading)
	return v
}

// Run watches and marks until the context ends.
func (v *View) Run(ctx context.Context, observer Observer) {
	v.running <- struct{}{}
	defer func() { <-v.running }()
	defer v.setWatch(scaling.WatchLoading)
	group := tasks.NewGroup(ctx)
	defer group.Close()
	if !v.settings.ReadOnly {
		group.Go(func(ctx context.Context) { v.marker.run(ctx, observer) })
	}
	v.keepWatching(ctx, observer)
}

// Watch says how far the Nodes can be believed.
func (v *View) Watch() scaling.Watch {
	if v == nil {
		return scaling.Unwatched
	}
	return scaling.Watch(v.watch.Load())
}

func (v *View) setWatch(state scaling.Watch) { v.watch.Store(uint32(state)) }

// Unhealthy reports whether so many Nodes are unready that CA, with its default limits, stops.
func (v *View) Unhealthy() bool { return v != nil && v.unhealthy.Load() }

// Node returns the Node of the VM with this key, or the zero Node.
func (v *View) Node(key string) scaling.Node {
	if v == nil {
		return scaling.Node{}
	}
	v.mu.RLock()
	defer v.mu.RUnlock()
	if e := v.byKey[key]; e != nil {
		return e.Node
	}
	return scaling.Node{}
}

// Review has the marks of these Nodes decided again, soon. It never waits.
func (v *View) Review(names ...string) {
	if v != nil && !v.settings.ReadOnly {
		v.marker.add(names)
	}
}

func (v *View) entry(name string) (entry, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if e := v.byName[name]; e != nil {
		return *e, true
	}
	return entry{}, false
}

// names lists the Nodes that pass a test.
func (v *View) names(test func(*entry) bool) (names []string) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for name, e := range v.byName {
		if test(e) {
			names = append(names, name)
		}
	}
	return names
}

func (v *View) entryOf(node *corev1.Node) entry {
	e := entry{Node: v.settings.Trim(node)}
	if vm, ok := armid.FromProviderID(node.Spec.ProviderID); ok {
		e.key = vm.Key()
	}
	return e
}

// put returns the key if what is known under it has changed. Of two Nodes with one VM, the one that is Ready counts.
func (v *View) put(node *corev1.Node) (changed []string) {
	e := v.entryOf(node)
	if old, known := v.entry(e.Name); known && old == e && (e.key == "" || v.Node(e.key).Name != "") {
		return nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	changed = v.dropLocked(e.Name)
	v.byName[e.Name] = &e
	if CountsUnready(e.Node) {
		v.unready[e.Name] = node.CreationTimestamp.Time
	}
	if rival := v.byKey[e.key]; e.key != "" && (rival == nil || e.Ready || !rival.Ready) {
		v.byKey[e.key], changed = &e, append(changed, e.key)
	}
	return changed
}

func (v *View) drop(name string) (changed []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.dropLocked(name)
}

func (v *View) dropLocked(name string) (changed []string) {
	old := v.byName[name]
	if old == nil {
		return nil
	}
	delete(v.byName, name)
	delete(v.unready, name)
	if v.byKey[old.key] != old {
		return nil
	}
	delete(v.byKey, old.key)
	return []string{old.key}
}

// announce passes changes on. Those that can alter a mark come back as calls of Review.
func (v *View) announce(observer Observer, keys []string) {
	fell := v.judgeHealth()
	if len(keys) > 0 {
		observer.NodesChanged(keys)
	}
	if fell {
		v.reviewAll()
	}
}

// judgeHealth reports whether the cluster has just turned unhealthy.
func (v *View) judgeHealth() bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	old := 0
	for _, created := range v.unready {
		if time.Since(created) > StartupTime {
			old++
		}
	}
	unhealthy := scaling.TooManyUnready(old, len(v.byName))
	return !v.unhealthy.Swap(unhealthy) && unhealthy
}

// reviewAll covers every Node that has a mark, or may need one.
func (v *View) reviewAll() {
	v.Review(v.names(func(e *entry) bool { return e.key != "" && (!e.Ready || e.Mark != scaling.Unmarked) })...)
}
