package robustness

import (
	"slices"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

const (
	// maxStale is how far a read lags at worst, and maxLatency is the slowest call.
	maxStale   = 5 * time.Minute
	maxLatency = 8 * time.Second
	// longFault outlasts each of the provider's expiries.
	longFault = 12 * time.Minute
	// writeStep is the longest that can pass between a read and the write that rests on it.
	writeStep = 2 * time.Minute
)

// readKinds each go stale by themselves. The last two hit several at once.
var readKinds = []azuresim.Call{
	azuresim.GetScaleSet | azuresim.GetAgentPool,
	azuresim.ListScaleSets | azuresim.ListAgentPools,
	azuresim.GetScaleSetView,
	azuresim.ListScaleSetVMs,
	azuresim.ListVMs,
	azuresim.ListSubscriptionVMs | azuresim.GetVM,
	azuresim.Reads &^ (azuresim.GetScaleSet | azuresim.GetAgentPool),
	azuresim.Reads,
}

// singleReads are those that readKinds has only in company, although a group may make two of them.
var singleReads = []azuresim.Call{
	azuresim.GetScaleSet, azuresim.GetAgentPool, azuresim.ListScaleSets, azuresim.ListAgentPools,
	azuresim.GetScaleSetVM, azuresim.GetVM, azuresim.ListSubscriptionVMs, azuresim.ListPoolMachines,
}

// fault is something that is in force for a time.
type fault struct {
	name  string
	calls azuresim.Call
	until time.Time
	// end says how often the fault has fired. It is nil once the fault has ended.
	end            func() int
	stale, latency time.Duration
	// blinds means that it refuses reads for long enough to age the inventory.
	blinds bool
	// unwatches means that it keeps the provider from seeing or marking Nodes.
	unwatches bool
}

func (w *world) hold(f fault, injection *azuresim.Injection) bool {
	f.end = func() int {
		injection.Clear()
		return injection.Fired()
	}
	return w.holdUntil(f)
}

func (w *world) holdUntil(f fault) bool {
	duration := pick(w.rng, 10*time.Second, 25*time.Second, 50*time.Second)
	if w.rng.IntN(16) == 0 || f.stale > time.Minute {
		duration = pick(w.rng, 3*time.Minute, 5*time.Minute, longFault)
	}
	w.note("  for %s", duration)
	f.until, f.blinds = time.Now().Add(duration), f.blinds && duration > time.Minute
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults = append(w.faults, f)
	return false
}

// endFaults ends those that are due by then. They are remembered while a write may rest on a read that they hit.
func (w *world) endFaults(by time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range w.faults {
		if f := &w.faults[i]; f.end != nil && !f.until.After(by) {
			w.fired.add(f.name, f.end())
			f.end, f.until = nil, time.Now()
		}
	}
	w.faults = slices.DeleteFunc(w.faults, func(f fault) bool { return f.end == nil && time.Since(f.until) > writeStep })
}

// blindSpot is how old a change to a machine must be for the group's list before a write to be sure to show it.
func (w *world) blindSpot(g *group) time.Duration { return w.blindSpotOf(g.machineLists()) }

func (w *world) blindSpotOf(reads azuresim.Call) time.Duration {
	var stale, latency time.Duration
	for _, f := range w.faults {
		if latency = max(latency, f.latency); f.calls&reads != 0 {
			stale = max(stale, f.stale)
		}
	}
	if w.pageSize < 100 { // Later pages can be slow, or wait for Azure to refill its request budget.
		return stale + writeStep
	}
	return stale + 6*latency + 5*time.Second
}

func (w *world) lags(calls azuresim.Call) bool {
	return slices.ContainsFunc(w.faults, func(f fault) bool { return f.stale > 0 && f.calls&calls != 0 })
}

func request(f azuresim.Fault, targets ...azuresim.Call) func(*world, string, *group) bool {
	return func(w *world, name string, _ *group) bool {
		f := f
		f.Calls = pick(w.rng, targets...)
		w.note("  on %v", f.Calls)
		return w.hold(fault{name: name, calls: f.Calls, stale: f.Stale, latency: f.Latency, blinds: f.Status != 0 && f.Calls&azuresim.Reads != 0}, w.sim.Inject(f))
	}
}

func operation(f azuresim.OperationFault) func(*world, string, *group) bool {
	f.Times = 1
	return func(w *world, name string, _ *group) bool {
		return w.hold(fault{name: name, calls: f.Calls}, w.sim.FailOperation(f))
	}
}

// alone keeps two faults of one kind from adding up.
func alone(run func(*world, string, *group) bool) func(*world, string, *group) bool {
	return func(w *world, name string, g *group) bool {
		return !slices.ContainsFunc(w.faults, func(f fault) bool { return f.name == name && f.end != nil }) && run(w, name, g)
	}
}

func stale(kinds []azuresim.Call) func(*world, string, *group) bool {
	return func(w *world, name string, g *group) bool {
		f := azuresim.Fault{Stale: pick(w.rng, 3*time.Second, 3*time.Second, 20*time.Second, 20*time.Second, 45*time.Second, 2*time.Minute, maxStale)}
		w.note("  by %s", f.Stale)
		return request(f, kinds...)(w, name, g)
	}
}

// stickDelete has the next delete take longer than an increase may wait.
func stickDelete(w *world, name string, g *group) bool {
	return w.rng.IntN(3) == 0 && operation(azuresim.OperationFault{Calls: azuresim.Deletes, Stuck: true, After: longFault})(w, name, g)
}
