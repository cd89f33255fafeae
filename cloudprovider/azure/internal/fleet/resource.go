package fleet

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// Resource is the State and the writer of one scale set, agent pool or availability set.
type Resource struct {
	fleet   *Fleet
	backend Backend
	log     klog.Logger
	// wake tells the writer that something has changed.
	wake chan struct{}
	// listTook is how many nanoseconds the last list of the machines took, with all its waits.
	listTook atomic.Int64

	// mu is never held across a call to Azure, a Policy or the log.
	mu      sync.Mutex
	state   *scaling.State
	slots   map[string]*Slot
	writing bool
	// atRest is closed and replaced by each read that shows nothing under way. Our operations have then likely ended.
	atRest chan struct{}
}

// NewResource returns a resource that knows nothing until something is observed.
func (f *Fleet) NewResource(name string, backend Backend, keepVacancies bool) *Resource {
	options := scaling.Options{
		Overlaps: backend.Overlaps, CanPark: backend.Park != nil, KeepVacancies: keepVacancies, RunID: strings.ToLower(rand.Text()[:10]),
	}
	r := &Resource{
		fleet: f, backend: backend, log: f.log.WithValues("resource", name), wake: make(chan struct{}, 1),
		state: scaling.NewState(options), slots: map[string]*Slot{}, atRest: make(chan struct{}),
	}
	f.index.open(r)
	return r
}

// Slot returns the slot with this key.
func (r *Resource) Slot(key string) *Slot {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.slots[key] == nil {
		r.slots[key] = &Slot{resource: r, key: key}
		r.state.Apply(scaling.RulesSet{Slot: key}, r.fleet.now())
	}
	return r.slots[key]
}

// Close ends a resource that is gone or no longer ours. Nothing more is written to it.
func (r *Resource) Close() {
	r.fleet.index.close(r)
	r.apply(scaling.ResourceClosed{})
}

// CouldOwn reports whether a VM's ID fits the resource. The VM need not exist.
func (r *Resource) CouldOwn(vm armid.VM) bool { return r.backend.CouldOwn(vm) }

// Missed says that the last list of the machines is out of date, as when a Node names one that it lacks.
func (r *Resource) Missed() { r.apply(scaling.StrayNoticed{}) }

// Tick lets time pass, and says what should be read now.
func (r *Resource) Tick() (need scaling.Need) {
	r.update(func(tx *transaction) {
		if tx.HasTimers() {
			tx.apply(scaling.Tick{})
		}
		need = tx.Need(tx.now.Time)
	})
	return need
}

// ReadCounts reads the resource from Azure.
func (r *Resource) ReadCounts(ctx context.Context) error {
	_, _, err := r.readCounts(ctx)
	return err
}

func (r *Resource) readCounts(ctx context.Context) (scaling.Reading, GrowFunc, error) {
	at := Now()
	reading, grow, err := r.backend.ReadCounts(ctx)
	if reading.At = at; err == nil {
		r.ObserveCounts(reading)
	}
	return reading, grow, err
}

// ObserveCounts takes in a reading.
func (r *Resource) ObserveCounts(reading scaling.Reading) {
	r.update(func(tx *transaction) {
		if tx.apply(scaling.CountsRead{Reading: reading}); !reading.Busy {
			r.signalRest()
		}
	})
}

// signalRest needs the lock.
func (r *Resource) signalRest() {
	close(r.atRest)
	r.atRest = make(chan struct{})
}

var errEmptyList = armerr.New(armerr.Unanswered, "EmptyList", "Azure lists none of the machines, although its count has not dropped")

type listPurpose uint8

const (
	toCount listPurpose = iota
	toDelete
)

// ReadMachines lists the resource's machines from Azure.
func (r *Resource) ReadMachines(ctx context.Context) error {
	return r.readMachines(ctx, scaling.Reading{}, toCount)
}

func (r *Resource) readMachines(ctx context.Context, counts scaling.Reading, purpose listPurpose) error {
	defer r.fleet.busy()()
	at := Now()
	machines, err := r.backend.ReadMachines(ctx, counts)
	if err != nil {
		return err
	}
	if r.completeList(ctx, machines, at.Time, purpose); !r.ObserveMachines(at, machines) {
		return errEmptyList
	}
	return nil
}

// ObserveMachines takes in a list of all the resource's machines that started at the given time.
// It reports false if the list is not to be believed yet.
func (r *Resource) ObserveMachines(at scaling.Stamp, machines []scaling.Machine) (believed bool) {
	r.listTook.Store(int64(time.Since(at.Time)))
	r.update(func(tx *transaction) {
		tx.apply(scaling.MachinesListed{At: at, Machines: machines})
		if believed = !tx.DoubtsList(); believed && !tx.MachinesChanging() {
			r.signalRest()
		}
	})
	return believed
}

// ObservePower takes in the power states of listed machines, from a read that started at the given time.
func (r *Resource) ObservePower(at scaling.Stamp, machines []scaling.Machine) {
	r.apply(scaling.PowerListed{At: at, Machines: machines})
}

// Loaded reports whether the resource's machines have been listed, without which it has no size.
func (r *Resource) Loaded() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state.Loaded()
}

// Writing reports whether a write of ours is queued, or its operation is running.
func (r *Resource) Writing() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state.HasWrites() || r.state.HasOperations()
}

// PowerInDoubtSince is when a Node last gave cause to read its machine's power state, or zero if none does.
func (r *Resource) PowerInDoubtSince() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state.PowerInDoubtSince()
}

// Members lists the resource's machines.
func (r *Resource) Members() []scaling.Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state.Members()
}

// ReadAt is when the latest good read of the resource started. A reading vouches for a list of the machines only until
// that is due again, after listPeriod.
func (r *Resource) ReadAt(listPeriod time.Duration) time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.state.Need(time.Time{})
	return last.MachinesRead.Add(min(max(last.CountsRead.Sub(last.MachinesRead), 0), listPeriod))
}

// A transaction is one hold of the resource's lock, at one moment.
type transaction struct {
	*scaling.State
	resource *Resource
	now      scaling.Moment
	effects  []scaling.Effects
	// byWriter keeps the writer from waking itself.
	byWriter bool
}

func (r *Resource) apply(event scaling.Event) { r.update(func(tx *transaction) { tx.apply(event) }) }

// update runs work under the lock, and then passes on the effects of the events that it has applied.
func (r *Resource) update(work func(*transaction)) {
	tx := transaction{resource: r}
	defer tx.passOn()
	r.mu.Lock()
	defer r.mu.Unlock()
	tx.State, tx.now = r.state, r.fleet.now()
	work(&tx)
	if len(tx.effects) > 0 && !tx.byWriter {
		r.wakeWriter()
	}
}

func (tx *transaction) apply(event scaling.Event) {
	effects, index := tx.Apply(event, tx.now), &tx.resource.fleet.index
	tx.effects = append(tx.effects, effects)
	tx.introduce(effects.Added)
	for _, names := range effects.Forgotten {
		index.remove(names, tx.resource)
	}
}

// introduce gives new machines what is known of their Nodes. That is under the lock, so that CA never hears of a
// machine without its Node.
func (tx *transaction) introduce(added []scaling.Names) {
	f := tx.resource.fleet
	var watched []string
	for _, names := range added {
		if node, ok := f.index.add(names, tx.resource); ok && !tx.SeeAgain(names.Key, node) {
			tx.apply(scaling.NodeSeen{Key: names.Key, Node: node})
		}
		if f.cluster.Node(names.Key).Name != "" {
			watched = append(watched, names.Key)
		}
	}
	if len(watched) > 0 {
		tx.watch(watched)
	}
}

// passOn answers the callers last, so that whatever they do next meets the new quota and shortages.
func (tx *transaction) passOn() {
	defer func() {
		for _, effects := range tx.effects {
			for _, c := range effects.Answered {
				close(c.Done)
			}
		}
	}()
	for _, effects := range tx.effects {
		for _, admission := range effects.Released {
			admission.Release()
		}
		for _, admission := range effects.Spent {
			admission.Spent()
		}
		for _, t := range effects.Transitions {
			tx.resource.report(t)
		}
		tx.resource.fleet.cluster.Review(effects.Mismarked...)
	}
}
