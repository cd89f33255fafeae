package azure

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fleet"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/offerings"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/refresher"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/resolver"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// kinds are in the order in which they answer for a name in --nodes.
var kinds = []kind{kindScaleSet, kindVMsPool, kindScaleSetPool, kindAvailabilitySet}

// retiredGrace is how long a dropped group still answers. CA may be in the middle of a loop or a drain with it.
const retiredGrace = 15 * time.Minute

// directory turns the cache's snapshot into node groups. It is the refresher's Source.
type directory struct {
	*services
	fleet  *fleet.Fleet
	wanted resolver.Selection

	rebuilding sync.Mutex
	view       atomic.Pointer[directoryView]
	power      powerReads
}

// directoryView is never changed once it is stored.
type directoryView struct {
	groups []*listedGroup
	// byID is keyed in lower case, and also has the groups that were dropped lately.
	byID      map[string]*listedGroup
	resources map[resolver.Key]*resource
	schedules []*refresher.Resource
	interest  offerings.Interest
	leftOut   []resolver.LeftOut
}

// listedGroup pairs a group's shared part with the value of its kind's type that CA gets.
type listedGroup struct {
	*nodeGroup
	public kindGroup
}

// resource is a scale set or pool with at least one node group.
type resource struct {
	state    *fleet.Resource
	schedule *refresher.Resource
	// caller is the group that makes its calls.
	caller kindGroup
	// countsAt is the time of the last counts that a list has brought it. Only rebuild uses it.
	countsAt scaling.Stamp
}

func newDirectory(s *services, f *fleet.Fleet, wanted resolver.Selection) *directory {
	d := &directory{services: s, fleet: f, wanted: wanted}
	d.view.Store(&directoryView{})
	return d
}

func (d *directory) current() *directoryView { return d.view.Load() }

// managed returns the group with this ID, unless it has been dropped.
func (v *directoryView) managed(id string) *nodeGroup {
	if g := v.byID[strings.ToLower(id)]; g != nil && g.retired().IsZero() {
		return g.nodeGroup
	}
	return nil
}

func (d *directory) Resources() []*refresher.Resource { return d.current().schedules }

func (d *directory) DueLoads() []func(context.Context) {
	loads := d.offerings.TakeDue(d.current().interest)
	if vms := d.power.due.Swap(nil); vms != nil {
		loads = append(loads, func(ctx context.Context) { d.readPower(ctx, *vms) })
	}
	return loads
}

func (d *directory) ListScaleSets(ctx context.Context, resourceGroup string) error {
	defer d.rebuild()
	return d.cache.listScaleSets(ctx, resourceGroup)
}

func (d *directory) ListAgentPools(ctx context.Context) error {
	defer d.rebuild()
	return d.cache.listAgentPools(ctx)
}

// ListPoolVMs waits for the check of spot VMs only where a pool has no inventory, so that CA's first look is right.
func (d *directory) ListPoolVMs(ctx context.Context, checkSpot bool) error {
	at, pools, region := fleet.Now(), d.current().pools(), d.cache.snapshot.Load().vmRegion
	spotNow := checkSpot && slices.ContainsFunc(pools, listedPool.lacksInventory)
	vms, err := d.cache.listPoolVMs(ctx, spotNow)
	if err != nil {
		return err
	}
	if d.cache.snapshot.Load().vmRegion != region {
		d.rebuild()
	}
	powerDue := checkSpot && !spotNow && vms.contain(isSpot)
	for _, p := range pools {
		p.state.ObserveMachines(at, p.pick(vms))
		powerDue = d.power.claimRepeat(p.state.PowerInDoubtSince()) || powerDue
	}
	if powerDue && !vms.contain(hasPower) {
		d.power.ask(vms)
	}
	return nil
}

func (d *directory) readPower(ctx context.Context, vms poolVMs) {
	defer d.power.open.Store(false)
	at := fleet.Now()
	d.cache.addViews(ctx, vms)
	for _, p := range d.current().pools() {
		p.state.ObservePower(at, vms[p.name])
	}
}

// listedPool is a resource whose machines are in the list of the pools' VMs, under its name.
type listedPool struct {
	vmsPicker
	name  string
	state *fleet.Resource
}

func (p listedPool) lacksInventory() bool {
	return time.Since(p.state.ReadAt(0)) >= refresher.MinInventoryLife
}

func (v *directoryView) pools() (pools []listedPool) {
	for key, r := range v.resources {
		if picker, ok := r.caller.(vmsPicker); ok {
			pools = append(pools, listedPool{picker, key.Name, r.state})
		}
	}
	return pools
}

// search returns a finder for each kind, all over the cache's present snapshot.
func (d *directory) search() (s search, finders []resolver.Kind) {
	snapshot := d.cache.snapshot.Load()
	s = search{snapshot: snapshot, config: d.config, poolRegion: snapshot.poolRegion(d.config), managed: d.current().managed}
	for _, k := range kinds {
		finders = append(finders, k.finder(s))
	}
	return s, finders
}

// rebuild adds, re-bounds and drops groups to match the cache, and hands their resources the counts that are new in it.
func (d *directory) rebuild() {
	d.rebuilding.Lock()
	defer d.rebuilding.Unlock()
	search, finders := d.search()
	old, resolved := d.current(), d.wanted.Resolve(finders, search.explainUnknown)

	next := &directoryView{byID: map[string]*listedGroup{}, resources: map[resolver.Key]*resource{}, leftOut: resolved.LeftOut}
	for _, found := range resolved.Groups {
		g := old.byID[strings.ToLower(found.ID)]
		if g == nil || !g.retired().IsZero() || g.key != found.Resource || g.slot != g.state.Slot(found.Slot) {
			g = d.newGroup(found)
		}
		g.public.update(found.Candidate, search.snapshot)
		next.add(g, found, d.resourceFor(g, found, old, next))
	}
	d.retire(old, next)
	for _, r := range next.resources {
		if read := r.caller.listedCounts(search.snapshot); read.At.Order > r.countsAt.Order {
			r.countsAt = read.At
			r.state.ObserveCounts(read)
		}
	}
	// Store the view before Manage, or a node's look-up could return a group that cannot yet be found by its ID.
	d.view.Store(next)
	for i, g := range next.groups {
		g.slot.Manage(g.public, groupPolicy{g.nodeGroup}, g.rules(resolved.Groups[i]))
	}
	d.logLeftOut(old, next)
}

func kindOf(key resolver.Key) kind {
	return kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.name == key.Kind })]
}

func (d *directory) newGroup(found resolver.Group) *listedGroup {
	d.log.Info("Managing a node group", "group", found.ID, "kind", found.Resource.Kind, "min", found.Bounds.Min, "max", found.Bounds.Max)
	g := newNodeGroup(d.services, found.ID, found.Resource)
	return &listedGroup{g, kindOf(found.Resource).newGroup(g, found.Candidate)}
}

// resourceFor returns the group's resource, which it starts if the group is its first.
func (d *directory) resourceFor(g *listedGroup, found resolver.Group, old, next *directoryView) *resource {
	r := cmp.Or(next.resources[g.key], old.resources[g.key])
	if r == nil {
		r = &resource{caller: g.public, state: d.fleet.NewResource(g.key.Name, g.public.backend(), d.config.VacantCapacity == keepVacancies)}
		r.schedule = refresher.NewResource(g.key.Name, g.key.ResourceGroup, kindOf(g.key).listing, r.state)
	}
	r.schedule.SetSpot(found.Source.Spot || found.Source.SpotMix, found.KeepsEvicted)
	return r
}

func (v *directoryView) add(g *listedGroup, found resolver.Group, r *resource) {
	if g.state == nil {
		g.state, g.slot = r.state, r.state.Slot(found.Slot)
	}
	v.groups, v.byID[strings.ToLower(g.id)] = append(v.groups, g), g
	if v.resources[g.key] == nil {
		v.resources[g.key], v.schedules = r, append(v.schedules, r.schedule)
	}
	v.interest.Add(g.source())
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
		logged[left.ID] = left.Reason.Error()
	}
	for _, left := range next.leftOut {
		if logged[left.ID] != left.Reason.Error() && !left.Reason.Pending {
			d.log.Error(left.Reason, "Leaving out a node group", "group", left.ID)
		}
	}
}
