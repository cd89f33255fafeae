package azure

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
	"github.com/azureautoscaler/azure-autoscaler/internal/bench/workload"
)

// budgetRun plays CA's part in the benchmark's workload, in virtual time and with Azure's request limits on.
type budgetRun struct {
	*harness
	shape workload.Shape
	// evicted holds the machines whose eviction no loop has seen yet, and when it was.
	evicted         map[azuresim.Machine]time.Time
	evictionsSeen   int
	slowestEviction time.Duration
}

func newBudgetRun(t *testing.T, shape workload.Shape) *budgetRun {
	t.Helper()
	if testing.Short() {
		t.Skip("plays a large cluster")
	}
	options := workload.Options()
	options.Lean, options.Throttle = true, true
	h := newHarness(t, options)
	h.ctx = klog.NewContext(h.ctx, klog.Logger{}) // A line for each group would bury a failure.
	h.config.ClusterName, h.config.ClusterResourceGroup = "", ""
	shape.AddTo(h.sim, azuresim.ResourceGroup)
	h.create(shape.NodeSpecs()...)
	return &budgetRun{harness: h, shape: shape, evicted: map[azuresim.Machine]time.Time{}}
}

func (r *budgetRun) play(duration time.Duration) {
	r.t.Helper()
	start := time.Now()
	for loop := range int(duration / workload.ScanInterval) {
		began := start.Add(time.Duration(loop) * workload.ScanInterval)
		if err := r.manager.Refresh(r.ctx); err != nil {
			r.t.Fatal(err)
		}
		r.noticeEvictions()
		if group, ok := r.shape.ScaleUp(loop); ok {
			if err := r.group(group).IncreaseSize(r.ctx, 1); err != nil {
				r.t.Fatal(err)
			}
		}
		if group, after, ok := r.shape.Eviction(loop); ok {
			time.Sleep(time.Until(began.Add(after)))
			machine := r.sim.Machines(group)[0]
			r.sim.Evict(machine.ProviderID)
			r.evicted[machine] = time.Now()
		}
		time.Sleep(time.Until(began.Add(workload.ScanInterval)))
	}
	synctest.Wait()
}

// noticeEvictions takes an eviction for seen when both the target and the list of instances show it.
func (r *budgetRun) noticeEvictions() {
	for machine, at := range r.evicted {
		left := r.sim.Capacity(machine.Group)
		r.slowestEviction = max(r.slowestEviction, time.Since(at))
		if target, _ := r.group(machine.Group).TargetSize(r.ctx); target == left && len(r.instances(machine.Group)) == left {
			delete(r.evicted, machine)
			r.evictionsSeen++
		}
	}
}

func (r *budgetRun) wantNoThrottling() {
	r.t.Helper()
	if got := r.sim.RequestCount(azuresim.ARMCalls, http.StatusTooManyRequests); got > 0 {
		r.t.Errorf("Azure answered 429 %d times; the calls were %s", got, callsByKind(r.sim))
	}
}

// wantEveryGroupAt checks Azure's side and ours.
func (r *budgetRun) wantEveryGroupAt(size int) {
	r.t.Helper()
	for i := range r.shape.Groups {
		if got := len(r.sim.Machines(workload.Name(i))); got != size {
			r.t.Fatalf("%s has %d machines; want %d", workload.Name(i), got, size)
		}
		r.wantTarget(workload.Name(i), size)
	}
}

// deleteOneByOne deletes the oldest nodes of each of the first groups as CA does: one a call, ten calls at a time.
func (r *budgetRun) deleteOneByOne(groups, nodesEach int) {
	r.t.Helper()
	var calls errgroup.Group
	calls.SetLimit(10)
	for i := range groups {
		if err := r.manager.Refresh(r.ctx); err != nil { // CA goes on looping meanwhile.
			r.t.Error(err)
		}
		group := r.group(workload.Name(i))
		for _, machine := range r.sim.Machines(workload.Name(i))[:nodesEach] {
			calls.Go(func() error { return group.DeleteNodes(r.ctx, []*corev1.Node{realNode(machine)}) })
		}
	}
	if err := calls.Wait(); err != nil {
		r.t.Fatal(err)
	}
}

func callsByKind(sim *azuresim.Sim) string {
	var kinds []string
	for call := azuresim.Call(1); call <= azuresim.Unknown; call <<= 1 {
		if count := sim.RequestCount(call & azuresim.ARMCalls); call&azuresim.ARMCalls != 0 && count > 0 {
			kinds = append(kinds, fmt.Sprint(count, " ", call))
		}
	}
	return strings.Join(kinds, ", ")
}

// The window opens once the cluster has been read, and holds the re-reading of every scale set after five minutes.
func TestBudgetOfSixBusyMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const minutes, callsPerMinute = 6, 48
		r := newBudgetRun(t, workload.Largest)
		r.start()
		r.sim.ResetRequests()
		r.play(minutes * time.Minute)

		calls := r.sim.RequestCount(azuresim.ARMCalls)
		t.Logf("%.1f calls a minute: %s; slowest eviction %s", float64(calls)/minutes, callsByKind(r.sim), r.slowestEviction)
		if calls > minutes*callsPerMinute {
			t.Errorf("want at most %d calls a minute", callsPerMinute)
		}
		if got := r.sim.RequestCount(azuresim.CountWrites, http.StatusOK, http.StatusAccepted); got != 2*minutes {
			t.Errorf("Azure accepted %d scale-ups; want %d", got, 2*minutes)
		}
		if limit := 10*time.Second + workload.ScanInterval; r.evictionsSeen != minutes || r.slowestEviction > limit {
			t.Errorf("%d evictions were seen; want %d, each within %s", r.evictionsSeen, minutes, limit)
		}
	})
}

func TestBudgetLastsAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newBudgetRun(t, workload.Largest)
		r.play(time.Hour)
		t.Logf("%.2f calls a minute: %s; slowest eviction %s", float64(r.sim.RequestCount(azuresim.ARMCalls))/60, callsByKind(r.sim), r.slowestEviction)
		r.wantNoThrottling()
		if got, want := len(r.sim.AllMachines()), r.shape.Nodes()+120-60; got != want {
			t.Errorf("%d machines after 120 scale-ups and 60 evictions; want %d", got, want)
		}
		if limit := 10*time.Second + workload.ScanInterval; r.slowestEviction > limit {
			t.Errorf("an eviction stayed unseen for %s; want at most %s", r.slowestEviction, limit)
		}
	})
}

func TestBudgetOfSetsThatKeepEvictedVMs(t *testing.T) {
	const sets, minutes, listsPerMinute = 25, 2, 120
	synctest.Test(t, func(t *testing.T) {
		h := newHarness(t, azuresim.Options{Lean: true, Throttle: true})
		var specs []string
		for i := range sets {
			h.sim.AddScaleSet(azuresim.ScaleSet{Name: workload.Name(i), Capacity: 1, Spot: true, DeallocateOnEviction: true})
			specs = append(specs, "0:9:"+workload.Name(i))
		}
		h.start(specs...)
		h.sim.ResetRequests()
		h.run(minutes * time.Minute)
		if got := h.sim.RequestCount(azuresim.ListScaleSetVMs) / minutes; got > listsPerMinute+sets/minutes || got < listsPerMinute/2 {
			t.Errorf("%d lists of machines a minute; want about %d", got, listsPerMinute)
		}
	})
}

func TestBudgetLastsThroughABurstOnEveryGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const delta = 5
		r := newBudgetRun(t, workload.Largest)
		r.run(workload.ScanInterval)

		var calls errgroup.Group
		for i := range r.shape.Groups {
			group := r.group(workload.Name(i))
			calls.Go(func() error { return group.IncreaseSize(r.ctx, delta) })
		}
		if err := calls.Wait(); err != nil {
			t.Fatal(err)
		}
		r.run(workload.CreateDuration + 2*workload.ScanInterval)
		r.wantEveryGroupAt(r.shape.NodesPerGroup + delta)

		r.deleteOneByOne(r.shape.Groups, delta)
		r.run(3 * time.Minute)
		r.wantEveryGroupAt(r.shape.NodesPerGroup)
		t.Log(callsByKind(r.sim))
		r.wantNoThrottling()
	})
}

func TestBudgetOfSingleDeletes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const groups, nodesEach, writesPerGroup = 10, 50, 3
		r := newBudgetRun(t, workload.Shape{Groups: groups, NodesPerGroup: nodesEach + 1})
		r.run(workload.ScanInterval)
		r.deleteOneByOne(groups, nodesEach)
		r.run(3 * time.Minute)

		r.wantEveryGroupAt(1)
		t.Log(callsByKind(r.sim))
		if got := r.sim.RequestCount(azuresim.Writes); got > groups*writesPerGroup {
			t.Errorf("%d writes; want at most %d for each of %d groups", got, writesPerGroup, groups)
		}
	})
}

// A delete lists its scale set first. Azure allows one set 30 pages at once, and then one in 6 s.
func TestBudgetLetsALongListFinish(t *testing.T) {
	const pages = 20
	worlds := []world{{"short pages", azuresim.Options{Throttle: true, PageSize: 1}}}
	forKinds(t, kindsNamed("Uniform"), worlds, func(s subject) {
		s.begin(pages, 0, pages)
		doomed := s.nodes()[0]
		s.deleteNodes(s.id, doomed)
		s.run(3 * time.Minute)
		s.wantDeleted(doomed)
	})
}

// The limits count calls, so each cluster has the workload's 100 scale sets but few nodes.
func TestBudgetSharedByTenProviders(t *testing.T) {
	for name, principal := range map[string]func(int) string{
		"own principals": func(i int) string { return fmt.Sprint("principal-", i) },
		"one principal":  func(int) string { return azuresim.ClientID },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newBudgetRun(t, workload.Shape{Groups: 1}) // Its own manager is never called.
				shape := workload.Shape{Groups: workload.Largest.Groups, NodesPerGroup: 1}
				var clusters sync.WaitGroup
				for i := range 10 {
					config := r.config
					config.ResourceGroup = fmt.Sprint("cluster-", i)
					shape.AddTo(r.sim, config.ResourceGroup)
					options := r.options
					options.Nodes, options.Credential = shape.NodeSpecs(), r.sim.CredentialFor(principal(i))
					clusters.Go(func() { r.scaleUpBesideOthers(shape, config, options) })
				}
				clusters.Wait()
				t.Logf("%d answered 429 of %s", r.sim.RequestCount(azuresim.ARMCalls, http.StatusTooManyRequests), callsByKind(r.sim))
			})
		})
	}
}

// scaleUpBesideOthers starts a provider and grows a group every 30 s for six minutes. Like CA, it can ask only for
// groups that it has been told of; a scale-up waits until then, and must not fail.
func (r *budgetRun) scaleUpBesideOthers(shape workload.Shape, config Config, options Options) {
	manager, err := NewAzureManager(r.ctx, config, options)
	if err != nil {
		r.t.Error(err)
		return
	}
	defer manager.Close()
	var wanted, waiting []string
	for loop := range int(6 * time.Minute / workload.ScanInterval) {
		if name, ok := shape.ScaleUp(loop); ok {
			wanted, waiting = append(wanted, name), append(waiting, name)
		}
		if manager.Refresh(r.ctx) == nil {
			waiting = slices.DeleteFunc(waiting, func(name string) bool {
				group, err := manager.NodeGroup(r.ctx, name)
				if err != nil {
					return false
				}
				if err := group.IncreaseSize(r.ctx, 1); err != nil {
					r.t.Errorf("%s: %v", config.ResourceGroup, err)
				}
				return true
			})
		}
		time.Sleep(workload.ScanInterval)
	}
	for _, name := range wanted {
		if got := r.sim.Capacity(config.ResourceGroup + "/" + name); got != shape.NodesPerGroup+1 {
			r.t.Errorf("%s/%s has a capacity of %d; want %d", config.ResourceGroup, name, got, shape.NodesPerGroup+1)
		}
	}
}

// Beyond a page of machines, a list takes one more call for each page.
func TestBudgetIgnoresNodesAndLookUps(t *testing.T) {
	callsWith := func(nodesPerGroup, lookUpsPerLoop int) (calls string) {
		synctest.Test(t, func(t *testing.T) {
			r := newBudgetRun(t, workload.Shape{Groups: 8, NodesPerGroup: nodesPerGroup})
			nodes := []*corev1.Node{{Spec: corev1.NodeSpec{ProviderID: "kind://docker/elsewhere"}}}
			for _, machine := range r.sim.AllMachines() {
				nodes = append(nodes, realNode(machine))
			}
			for range 36 {
				r.run(workload.ScanInterval)
				for i := range lookUpsPerLoop {
					if group, err := r.manager.NodeGroupForNode(r.ctx, nodes[i%len(nodes)]); err != nil || (group == nil) != (i%len(nodes) == 0) {
						t.Fatalf("look-up %d: %v, %v", i, group, err)
					}
				}
			}
			calls = callsByKind(r.sim)
		})
		return calls
	}
	want := callsWith(1, 0)
	if got := callsWith(workload.PageSize, 0); got != want {
		t.Errorf("with a page of nodes in each group: %s\nwith one node: %s", got, want)
	}
	if got := callsWith(workload.PageSize, 2000); got != want {
		t.Errorf("with look-ups: %s\nwithout: %s", got, want)
	}
}
