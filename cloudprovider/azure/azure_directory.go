package azure

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fleet"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// retiredGrace is how long a dropped group still answers. CA may be in the middle of a loop or a drain with it.
const retiredGrace = 15 * time.Minute

// kind is a kind of Azure resource that can be scaled.
type kind string

const (
	scaleSetKind        kind = "ScaleSet"
	vmsPoolKind         kind = "VMsPool"
	availabilitySetKind kind = "AvailabilitySet"
)

// resourceKey is in lower case. Only a scale set has a resource group of its own.
type resourceKey struct {
	kind          kind
	resourceGroup string
	name          string
}

// poolBackend is a backend whose machines are in the one list of the node resource group's VMs.
type poolBackend interface {
	pick(vms poolVMs) []scaling.Machine
}

// resource is a scale set or pool with at least one node group.
type resource struct {
	backend fleet.Backend
	key     resourceKey
	state   *fleet.Resource
	// jitter shortens the life of this resource's list of machines, so that not all fall due together.
	jitter time.Duration
	// spot and keepsEvicted say how often, and how, to look for evictions.
	spot, keepsEvicted atomic.Bool

	// These are the refresher's, and guarded by its mutex.
	countsAsked time.Time
	reading     job
}

// directory turns the cache's snapshot into node groups.
type directory struct {
	manager *AzureManager
	wanted  selection
	log     klog.Logger

	rebuilding sync.Mutex
	view       atomic.Pointer[directoryView]
}

// directoryView is never changed once it is stored.
type directoryView struct {
	groups []*nodeGroup
	// byID is keyed in lower case, and also has the groups that were dropped lately.
	byID      map[string]*nodeGroup
	resources map[resourceKey]*resource
	regions   map[string]bool
	leftOut   []leftOut
}

func newDirectory(ctx context.Context, m *AzureManager, wanted selection) *directory {
	d := &directory{manager: m, wanted: wanted, log: klog.FromContext(ctx)}
	d.view.Store(&directoryView{})
	return d
}

func (d *directory) current() *directoryView { return d.view.Load() }

// rebuild adds, re-bounds and drops groups to match the cache, and hands their resources the counts of a list.
func (d *directory) rebuild(at scaling.Stamp, counts listedCounts) {
	d.rebuilding.Lock()
	defer d.rebuilding.Unlock()
	m, old := d.manager, d.current()
	snapshot := m.cache.snapshot.Load()
	chooser := chooser{
		config: m.config, snapshot: snapshot, poolRegion: m.cache.poolRegion(snapshot), boundSize: old.boundSize, sample: old.sample,
	}
	chooser.choose(d.wanted)

	next := &directoryView{
		byID: map[string]*nodeGroup{}, resources: map[resourceKey]*resource{}, regions: map[string]bool{}, leftOut: chooser.leftOut,
	}
	groups := make([]*nodeGroup, len(chooser.chosen))
	for i, c := range chooser.chosen {
		groups[i] = d.groupFor(c, d.resourceFor(c, old, next), old)
		next.byID[strings.ToLower(c.id)] = groups[i]
		if c.source.Region != "" {
			next.regions[c.source.Region] = true
		}
	}
	next.groups = groups
	d.retire(old, next)
	for key, read := range counts {
		if r := next.resources[key]; r != nil {
			r.state.ObserveCounts(at, read)
		}
	}
	// A look-up must not name a group that cannot be found by its ID, so the rules follow the view.
	d.view.Store(next)
	for i, c := range chooser.chosen {
		groups[i].slot.Manage(groups[i].public, groupPolicy{groups[i]}, scaling.Rules{
			Name: groups[i].id, Min: c.bounds.Min, Max: c.bounds.Max,
			ReportFailed: m.config.EnableFastDeleteOnFailedProvisioning, DeleteEvicted: m.config.DeleteEvictedSpotVMs,
		})
	}
	d.logLeftOut(old, next)
}

// boundSize lets a group named by its pool alone keep its size when the pool gains another.
func (v *directoryView) boundSize(id string) string {
	if g := v.byID[strings.ToLower(id)]; g != nil && g.resource.key.kind == vmsPoolKind && g.retired().IsZero() {
		return g.definition.Load().Sizes[0]
	}
	return ""
}

func (d *directory) resourceFor(c choice, old, next *directoryView) *resource {
	r := next.resources[c.key]
	if r == nil {
		r = old.resources[c.key]
	}
	if r == nil {
		m := d.manager
		r = &resource{key: c.key, backend: d.newBackend(c.key), jitter: rand.N(m.config.VMSSVMsCacheJitter + 1)}
		r.state = m.fleet.NewResource(c.key.name, r.backend, m.config.VacantCapacity == keepVacancies)
	}
	if set, ok := r.backend.(*scaleSetBackend); ok {
		set.info.Store(c.scaleSet)
	}
	spot := c.source.Spot || c.source.SpotMix
	r.spot.Store(spot)
	r.keepsEvicted.Store(spot && c.keepsEvicted)
	next.resources[c.key] = r
	return r
}

func (d *directory) newBackend(key resourceKey) fleet.Backend {
	switch cache := d.manager.cache; key.kind {
	case vmsPoolKind:
		return &vmsPoolBackend{cache: cache, name: key.name}
	case availabilitySetKind:
		return newAvailabilitySetBackend(cache, key.name, func() { d.rebuild(fleet.Now(), nil) })
	default:
		return &scaleSetBackend{cache: cache}
	}
}

func newPublicGroup(g *nodeGroup) cloudprovider.NodeGroup {
	switch g.resource.key.kind {
	case vmsPoolKind:
		return &VMsPool{g}
	case availabilitySetKind:
		return &AvailabilitySet{g}
	default:
		return &ScaleSet{g}
	}
}

func (d *directory) groupFor(c choice, r *resource, old *directoryView) *nodeGroup {
	slot := r.state.Slot(c.slot)
	g := old.byID[strings.ToLower(c.id)]
	if g == nil || g.slot != slot || !g.retired().IsZero() {
		g = &nodeGroup{id: c.id, manager: d.manager, resource: r, slot: slot}
		g.public = newPublicGroup(g)
		d.log.Info("Managing a node group", "group", c.id, "kind", c.key.kind, "min", c.bounds.Min, "max", c.bounds.Max)
		if c.scaleSet != nil && c.source.AKS {
			d.log.Info("AKS keeps its own count for this scale set, and may go back to it when the cluster or pool is updated",
				"group", c.id, "pool", c.source.PoolName)
		}
	}
	g.define(c.source)
	return g
}

// retire releases what the old view had and the next does not.
func (d *directory) retire(old, next *directoryView) {
	for id, g := range old.byID {
		if next.byID[id] != g && g.retired().IsZero() {
			g.retiredAt.Store(new(time.Now()))
			g.slot.Release()
			d.log.Info("No longer managing a node group", "group", g.id)
		}
		if next.byID[id] == nil && time.Since(g.retired()) < retiredGrace {
			next.byID[id] = g
		}
	}
	for key, r := range old.resources {
		if next.resources[key] == nil {
			r.state.Close()
		}
	}
}

func (d *directory) logLeftOut(old, next *directoryView) {
	logged := map[string]string{}
	for _, left := range old.leftOut {
		logged[left.id] = left.reason.Error()
	}
	for _, left := range next.leftOut {
		if logged[left.id] != left.reason.Error() && !errors.Is(left.reason, errNotListed) {
			d.log.Error(left.reason, "Leaving out a node group", "group", left.id)
		}
	}
}
