package azure

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
	"github.com/azureautoscaler/azure-autoscaler/internal/kubesim"
)

// These tests are of a start beside other requests. azure_parking_test.go has the rest of deallocate mode.

func (w watched) wantFailedCreations(want int) {
	w.t.Helper()
	if failed, _ := w.failedCreations("web"); len(failed) != want {
		w.t.Errorf("%d creations have failed, want %d", len(failed), want)
	}
}

func TestIncreaseThatHasStartedAMachineDoesNotFailItsCall(t *testing.T) {
	for _, atomic := range []bool{false, true} {
		withParked(t, func(w watched) {
			w.sim.Inject(azuresim.Fault{Calls: azuresim.CountWrites, Status: http.StatusForbidden})
			increase := w.group("web").IncreaseSize
			if atomic {
				increase = w.group("web").AtomicIncreaseSize
			}
			w.must(increase(w.ctx, 3))
			w.loops(2 * time.Minute)
			w.wantPicture("web", "target 5, 4 running")
			w.wantFailedCreations(1)
		})
	}
}

func TestStartThatFailsAfterADecreaseIsReported(t *testing.T) {
	withParked(t, func(w watched) {
		w.sim.FailOperation(azuresim.OperationFault{Calls: azuresim.StartInstances, Code: azuresim.ZonalAllocationFailed, Times: 1})
		w.increase("web", 1)
		w.run(time.Second)
		w.must(w.group("web").DecreaseTargetSize(w.ctx, -1))
		w.loops(time.Minute)
		w.wantFailedCreations(1)
	})
}

func TestDecreaseWithdrawsAStartThatAzureHasThrottled(t *testing.T) {
	withParked(t, func(w watched) {
		w.sim.Inject(azuresim.Fault{Calls: azuresim.StartInstances, RetryAfter: time.Minute, Times: 1})
		w.increase("web", 2)
		w.loops(scanInterval)
		w.must(w.group("web").DecreaseTargetSize(w.ctx, -2))
		w.loops(3 * time.Minute)
		w.wantPicture("web", "target 2, 2 deallocated/parked, 2 running")
	})
}

func TestStartsThatAreThrottledForLongFailAtOnce(t *testing.T) {
	withParked(t, func(w watched) {
		w.sim.Inject(azuresim.Fault{Calls: azuresim.StartInstances, RetryAfter: 15 * time.Minute})
		for failures := 1; failures <= 2; failures++ {
			w.increase("web", 1)
			w.loops(scanInterval)
			w.wantFailedCreations(failures)
		}
	})
}

func TestStartsTakeTurnsWithOtherWrites(t *testing.T) {
	for name, tt := range map[string]struct {
		play func(w watched)
		want string
	}{
		"a start and a purchase": {func(w watched) { w.increase("web", 3) }, "target 7, 7 running"},
		"a start during a delete": {func(w watched) {
			w.drain("web", 4, 5)
			w.loops(scanInterval)
			w.increase("web", 1)
		}, "target 3, 1 deallocated/parked, 3 running"},
		"a park during a start": {func(w watched) {
			w.increase("web", 2)
			w.run(time.Second)
			w.drain("web", 5)
			w.run(2 * time.Second)
			w.wantRequests(azuresim.DeallocateInstances, 1)
		}, "target 5, 1 deallocated/parked, 5 running"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				h := newHarness(t, azuresim.Options{Behaviour: azuresim.Behaviour{Preemption: azuresim.PreemptByAllWrites, PreemptedGoalDropped: true}})
				set := parkingSet(6)
				set.Tags["azure-autoscaler_max-parked"] = "2"
				h.sim.AddScaleSet(set)
				w := h.watch(kubesim.Options{})
				w.start("0:10:web")
				w.loops(scanInterval)
				w.drain("web", 0, 1)
				w.loops(7 * time.Minute)

				tt.play(w)
				w.loops(3 * time.Minute)
				w.wantPicture("web", tt.want)
				w.wantRequests(azuresim.StartInstances, 1)
			})
		})
	}
}

func TestSlowStartDoesNotCancelAScaleDown(t *testing.T) {
	withParked(t, func(w watched) {
		w.sim.FailOperation(azuresim.OperationFault{Calls: azuresim.StartInstances, Stuck: true, After: 6 * time.Minute, Times: 1})
		w.increase("web", 1)
		w.loops(scanInterval)
		w.drain("web", 3)
		w.loops(8 * time.Minute)
		w.wantPicture("web", "target 2, 2 deallocated/parked, 2 running")
	})
}

func TestAStartLeavesAloneWhatHasChangedSinceTheLastList(t *testing.T) {
	protect := func(sim *azuresim.Sim, id string) bool {
		return sim.Protect(id, azuresim.Protection{FromScaleIn: true})
	}
	for name, tt := range map[string]struct {
		flexible bool
		change   func(sim *azuresim.Sim, id string) bool
	}{
		"protected":                   {false, protect},
		"protected in a Flexible set": {true, protect},
		"deleted":                     {false, (*azuresim.Sim).DeleteMachine},
	} {
		t.Run(name, func(t *testing.T) {
			set := parkingSet(3)
			set.Flexible = tt.flexible
			onOneSet(t, set, func(w watched) {
				w.drain("web", 0)
				w.loops(7 * time.Minute)
				if !tt.change(w.sim, w.sim.Machines("web")[0].ProviderID) {
					t.Fatal("nothing has changed")
				}
				w.sim.Inject(azuresim.Fault{Calls: azuresim.ListScaleSetVMs | azuresim.ListVMs, Latency: time.Second})
				w.increase("web", 1)
				w.loops(3 * time.Minute)
				w.wantRequests(azuresim.StartInstances, 0)
				w.wantTarget("web", 3)
				w.wantFailedCreations(0)
			})
		})
	}
}

func TestAStartDoesNotWaitForASlowList(t *testing.T) {
	withParked(t, func(w watched) {
		w.sim.Inject(azuresim.Fault{Calls: azuresim.ListScaleSetVMs, Latency: time.Minute})
		w.increase("web", 1)
		w.run(3 * time.Second)
		w.wantRequests(azuresim.StartInstances, 1)
	})
}
