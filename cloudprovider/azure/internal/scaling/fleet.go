package scaling

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/tasks"
)

// Fleet is what all resources share: their goroutines, CA's heartbeat, and the index of their machines.
type Fleet struct {
	*tasks.Group
	Heartbeat

	index index
	log   klog.Logger
}

// NewFleet returns a Fleet whose work logs to ctx and ends with it, or with Close.
func NewFleet(ctx context.Context) *Fleet {
	return &Fleet{
		Group: tasks.NewGroup(ctx), log: klog.FromContext(ctx),
		index: index{owners: map[string]*Resource{}, strays: map[string]stray{}},
	}
}

// Location is the answer to a look-up.
type Location struct {
	// Known means that the machine is, or lately was, in one of our resources.
	Known bool
	// Alive means that it exists and is not being deleted.
	Alive bool
	// Group is nil for a machine that CA must leave alone: one that is gone, evicted, protected or in no group.
	Group cloudprovider.NodeGroup
	// FirstMiss means that a Node has named this unknown machine for the first time, so a list may be out of date.
	FirstMiss bool
}

// Locate finds a machine. If a real Node asks, nodeProviderID is its provider ID.
func (f *Fleet) Locate(vm armid.VM, nodeProviderID string) (location Location) {
	key := vm.Key()
	r := f.index.find(key)
	if r == nil && nodeProviderID != "" {
		r, location.FirstMiss = f.index.noteStray(key, vm, nodeProviderID, f.now())
	}
	if r == nil {
		return location
	}
	r.update(func(tx *transaction) {
		m := tx.byKey[key]
		if m == nil { // It has just been forgotten.
			return
		}
		if nodeProviderID != "" {
			tx.apply(nodeSeen{key, sighting{nodeProviderID, tx.now.time, tx.now.loop}})
		}
		location.Known, location.Alive = true, m.phase() > deleting
		if slot := r.slots[m.Slot]; slot != nil && slot.group.Load() != nil && m.visible() {
			location.Group = slot.group.Load().NodeGroup
		}
	})
	return location
}

// index finds the resource of any machine by its key. Its lock is taken after a resource's, never before.
type index struct {
	mu     sync.RWMutex
	owners map[string]*Resource
	strays map[string]stray
	swept  time.Time
}

// A stray is a Node whose machine we have not listed. Most are in no group; some have joined faster than we list.
type stray struct {
	sighting
	vm    armid.VM
	since time.Time
}

func (x *index) find(key string) *Resource {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.owners[key]
}

// noteStray remembers a Node without a machine, unless the machine has just been added.
func (x *index) noteStray(key string, vm armid.VM, providerID string, now Moment) (owner *Resource, first bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if r := x.owners[key]; r != nil {
		return r, false
	}
	if now.since(x.swept) > nodeMemory {
		x.swept = now.time
		maps.DeleteFunc(x.strays, func(_ string, s stray) bool { return now.since(s.at) > nodeMemory })
	}
	earlier, known := x.strays[key]
	if !known && len(x.strays) >= maxStrays {
		return nil, false
	}
	x.strays[key] = stray{sighting{providerID, now.time, now.loop}, vm, firstSet(earlier.since, now.time)}
	return nil, !known
}

// stray names a Node that may have a machine which a list still hides. Past MaxLag it has merely outlived its machine.
func (x *index) stray(couldOwn func(armid.VM) bool, now Moment) string {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, s := range x.strays {
		if s.current(now) && now.since(s.since) <= MaxLag && couldOwn(s.vm) {
			return s.providerID
		}
	}
	return ""
}

// add makes r the owner of a key, and returns what was seen of its Node before that.
func (x *index) add(key string, r *Resource) (sighting, bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.owners[key] = r
	s, ok := x.strays[key]
	delete(x.strays, key)
	return s.sighting, ok
}

func (x *index) remove(key string, r *Resource) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.owners[key] == r {
		delete(x.owners, key)
	}
}
