// Package fleet carries out what package scaling decides, and is the only code that writes to Azure.
//
// A [Resource] puts a lock around one scaling.State, applies CA's calls and Azure's replies to it as events, and has one
// writer that takes its plans to a [Backend]. A [Fleet] is what all resources share.
package fleet

import (
	"context"

	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/cluster"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/tasks"
	"github.com/azureautoscaler/azure-autoscaler/internal/procs"
)

// Fleet is what all resources share: their goroutines, CA's heartbeat, and the index of their machines.
type Fleet struct {
	*tasks.Group
	Heartbeat

	cluster  *cluster.View
	index    index
	misnamed misnamedNodes
	log      klog.Logger
	// busy calls procs.Busy with the fleet's context, which CA's calls lack.
	busy func() (done func())
}

// NewFleet returns a Fleet whose work logs to ctx and ends with it, or with Close. The view may be nil.
func NewFleet(ctx context.Context, view *cluster.View) *Fleet {
	return &Fleet{
		Group: tasks.NewGroup(ctx), cluster: view, log: klog.FromContext(ctx), busy: func() func() { return procs.Busy(ctx) },
		index: index{owners: map[string]*Resource{}, hosts: map[string][]string{}, strays: map[string]stray{}},
	}
}

func (f *Fleet) now() scaling.Moment {
	now := f.Heartbeat.now()
	now.Watch, now.Unhealthy = f.cluster.Watch(), f.cluster.Unhealthy()
	return now
}

// Location is the answer to a look-up.
type Location struct {
	scaling.Location
	// Group is nil for a machine that is in none. It is set also for one that is not Visible.
	Group cloudprovider.NodeGroup
	// FirstMiss means that a Node has named this unknown machine for the first time, so a list may be out of date.
	FirstMiss bool
}

// An Asker is the real Node that a look-up is for, or zero.
type Asker struct {
	ProviderID string
	Pinned     bool
}

// Locate finds a machine.
func (f *Fleet) Locate(vm armid.VM, asker Asker) (location Location) {
	key := vm.Key()
	r := f.index.find(key)
	if r == nil && asker.ProviderID != "" {
		r, location.FirstMiss = f.index.noteStray(key, vm, asker.ProviderID, f.now())
	}
	if r == nil {
		return location
	}
	sighting := sightingOf(asker.ProviderID, f.now())
	sighting.Pinned = asker.Pinned
	return r.see(key, sighting)
}

// see is a look-up by a Node, or by nobody if the sighting is empty.
func (r *Resource) see(key string, node scaling.Sighting) Location {
	location, done := r.locate(key, node)
	if !done {
		r.apply(scaling.NodeSeen{Key: key, Node: node})
		location, _ = r.locate(key, node)
	}
	return location
}

// locate is the hot path. It reports false if the look-up changes the state, and must be applied as an event.
func (r *Resource) locate(key string, node scaling.Sighting) (Location, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	location := Location{Location: r.state.Locate(key)}
	if slot := r.slots[location.Slot]; slot != nil && location.Known && slot.group.Load() != nil {
		location.Group = slot.group.Load().NodeGroup
	}
	return location, node.ProviderID == "" && !node.ByName || r.state.SeeAgain(key, node)
}
