package azure

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
	"github.com/azureautoscaler/azure-autoscaler/internal/inspect"
	"github.com/azureautoscaler/azure-autoscaler/internal/journal"
	"github.com/azureautoscaler/azure-autoscaler/internal/kubesim"
)

// wantEntries takes each as "kind machines [nodes]", and an asterisk if it has a request ID.
func (w watched) wantEntries(act func(), want ...string) {
	w.t.Helper()
	since := time.Now()
	act()
	w.loops(6 * time.Minute)
	var got []string
	for _, e := range Live(w.manager).History(w.ctx, journal.Query{Since: since}).Entries {
		if got = append(got, fmt.Sprint(e.Kind, " ", e.Machines, " ", e.Nodes, strings.Repeat("*", min(len(e.RequestID), 1)))); e.Group != web || e.Cause == "" {
			w.t.Errorf("%+v lacks its group or cause", e)
		}
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("the journal has %q, want %q", got, want)
	}
}

func TestEachChangeIsOneEntry(t *testing.T) {
	simulate(t, func(h *harness) {
		h.sim.AddScaleSet(azuresim.ScaleSet{Name: web, Capacity: 11})
		w := h.watch(kubesim.Options{})
		w.wantEntries(func() { w.start("0:20:web") })
		name := func(place int) string { return w.sim.Machines(web)[place].Name }
		w.wantEntries(func() { w.drain(web, 10) }, "delete 1 [web00000a]*")
		w.wantEntries(func() { w.increase(web, 1) }, "increase 1 []*", "arrival 1 [web00000b]")
		w.wantEntries(func() { w.sim.DeleteMachine(name(0)) }, "outside 1 [web000000]")
		w.wantEntries(func() { w.sim.Deallocate(name(0)) }, "outside 1 [web000001]")
		w.wantEntries(func() { w.sim.Start(name(0)) }, "outside 1 [web000001]")
		w.wantEntries(func() { w.sim.SetCapacity(web, 12) }, "outside 2 [web00000c web00000d]")

		w.sim.SetTags(web, map[string]string{"azure-autoscaler_scale-down-mode": "Deallocate"})
		w.loops(2 * time.Minute)
		w.wantEntries(func() { w.drain(web, 0) }, "park 1 [web000001]*")
		w.wantEntries(func() { w.increase(web, 1) }, "start 1 [web000001]*")

		w.wantEntries(func() { w.drain(web, 0) }, "park 1 [web000001]*")
		w.wantEntries(func() { w.sim.DeleteMachine(name(0)) }, "outside 1 [web000001]")

		w.sim.Exhaust(azuresim.Shortage{})
		w.wantEntries(func() {
			w.increase(web, 2)
			w.loops(2 * time.Minute)
			w.increase(web, 1)
		}, "increase 2 []*", "failure 2 [web00000e web00000f]*", "increase 1 []*", "failure 1 [web00000g]*")
	})
}

func TestALossThatAStaleListShowedIsTakenBack(t *testing.T) {
	onOneSet(t, azuresim.ScaleSet{Name: web, Capacity: 2}, func(w watched) {
		w.loops(5 * time.Minute)
		w.wantEntries(func() {
			w.increase(web, 1)
			w.loops(90 * time.Second)
			w.sim.Inject(azuresim.Fault{Calls: azuresim.ListScaleSetVMs, Stale: 4 * time.Minute, Times: 1})
			w.drain(web, 0)
			w.loops(7 * time.Minute)
		}, "increase 1 []*", "arrival 1 [web000002]", "outside 1 [web000002]", "delete 1 [web000000]*", "outside 1 [web000002]")
	})
}

func TestAStaleListDoesNotBringBackALostMachine(t *testing.T) {
	onOneSet(t, azuresim.ScaleSet{Name: web, Capacity: 3, Spot: true}, func(w watched) {
		w.loops(5 * time.Minute)
		w.wantEntries(func() {
			w.sim.Evict(w.sim.Machines(web)[2].Name)
			w.loops(time.Minute)
			w.sim.Inject(azuresim.Fault{Calls: azuresim.ListScaleSetVMs, Stale: 4 * time.Minute, Times: 1})
			w.drain(web, 0)
			w.loops(7 * time.Minute)
		}, "eviction 1 [web000002]", "delete 1 [web000000]*")
	})
}

func TestEvictionsAreNamedEverywhere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, registry := meteredHarness(t)
		h.config.JournalFile = filepath.Join(t.TempDir(), "journal.jsonl")
		h.sim.AddScaleSet(azuresim.ScaleSet{Name: web, Spot: true, Capacity: 12})
		w := h.watch(kubesim.Options{})
		w.start("0:20:web")
		w.loops(time.Hour)
		var names []string
		for _, m := range w.sim.Machines(web)[:10] {
			w.sim.Evict(m.Name)
			names = append(names, kubesim.NodeName(m))
		}
		w.loops(time.Hour)

		series := scrapeOf(t, registry)
		series.want(t, scrape{"group_evictions_total{web}": 10})
		events := w.cluster.Events()
		if len(events) != 10 || events[9].InvolvedObject.Name != names[9] || events[9].Reason != "MachineEvicted" {
			t.Errorf("the Events are %v", events)
		}
		w.manager.Close()
		stored, err := journal.ReadFile(w.config.JournalFile, journal.Query{})
		if err != nil || len(stored.Entries) != 1 || !slices.Equal(stored.Entries[0].Nodes, names) || !strings.Contains(w.log.String(), names[9]) {
			t.Fatalf("the file has %+v, %v", stored, err)
		}
		const hours, price = 12 + 2, 0.0192
		for got, want := range map[float64]float64{
			stored.Usage[0].MachineHours: hours, stored.Usage[0].Cost: hours * price,
			series["group_machine_hours_total{web}"]: hours, series["group_cost_total{web}"]: hours * price,
		} {
			if math.Abs(got/want-1) > 0.01 {
				t.Errorf("got %v, want %v", got, want)
			}
		}
	})
}

func TestScalingOutlivesTheJournalsDestinations(t *testing.T) {
	simulate(t, func(h *harness) {
		h.config.JournalFile = t.TempDir()
		h.sim.AddScaleSet(azuresim.ScaleSet{Name: web, Capacity: 2})
		w := h.watch(kubesim.Options{})
		w.cluster.Refuse(errAPIServerAway, "create")
		w.start("0:5:web")
		w.wantEntries(func() { w.drain(web, 0, 1) }, "delete 2 [web000000 web000001]*")
		if log := w.log.String(); strings.Count(log, "Cannot write journalFile") != 1 || strings.Count(log, "Cannot post an Event") != 1 {
			t.Error("each failure should be logged once")
		}
	})
}

func TestARunningProviderKnowsItsLastFailureAndItsCost(t *testing.T) {
	simulate(t, func(h *harness) {
		h.sim.AddScaleSet(azuresim.ScaleSet{Name: web, Capacity: 2})
		h.sim.Exhaust(azuresim.Shortage{})
		h.create("0:5:web")
		live := Live(h.manager)
		if _, err := live.Status(h.ctx, true); !errors.Is(err, inspect.ErrStandby) || len(live.History(h.ctx, journal.Query{}).Warnings) != 1 {
			t.Fatalf("a standby says %v", err)
		}
		if time.Sleep(time.Minute); h.sim.RequestCount(azuresim.AllCalls) > 0 {
			t.Fatal("asking a standby has woken it")
		}

		h.increase(web, 1)
		h.run(90 * time.Second)
		h.deleteNodes(web, h.wantFailed(web, 1, outOfResources, "AllocationFailed")...)
		h.run(time.Minute)
		status, err := live.Status(h.ctx, false)
		if g := status.Groups[0]; err != nil || g.Machines.Failed > 0 || g.LastError == nil || g.LastError.Code != "AllocationFailed" || g.Shortage == "" {
			t.Errorf("the status is %+v, %v", g, err)
		}
		if usage := live.History(h.ctx, journal.Query{}).Usage[0]; math.Abs(usage.Cost/usage.MachineHours-0.096) > 1e-6 || usage.UnpricedHours > 0 {
			t.Errorf("the usage is %+v", usage)
		}
	})
}
