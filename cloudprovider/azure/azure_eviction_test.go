package azure

import (
	"slices"
	"testing"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

// evictionLimit is the spot period, and a little for the reads themselves.
const evictionLimit = 12 * time.Second

func (s subject) evict(machines ...azuresim.Machine) {
	s.t.Helper()
	for _, machine := range machines {
		if !s.sim.Evict(machine.ProviderID) {
			s.t.Fatalf("the simulator cannot evict %s", machine.Name)
		}
	}
	s.run(evictionLimit)
}

func (s subject) wantWorking(want int) {
	s.t.Helper()
	if got := len(slices.DeleteFunc(s.machines(), func(m azuresim.Machine) bool { return !m.Working() })); got != want {
		s.t.Errorf("Azure has %d working machines, want %d", got, want)
	}
	s.wantTarget(s.id, want)
}

// https://github.com/kubernetes/autoscaler/issues/7373
func TestAnEvictionShowsWithinOnePeriod(t *testing.T) {
	flexible := scaleSetOf("Flexible", azuresim.ScaleSet{Spot: true, Flexible: true})
	forKinds(t, append(slices.Clone(spotKinds), flexible), allWorlds(), func(s subject) {
		s.begin(9, 1, 10)
		s.run(time.Second)
		evicted := s.machines()[:2]
		s.evict(evicted...)
		s.wantTarget(s.id, 7)
		s.wantHasInstance(realNode(evicted[0]), false)
		s.wantSettled(7)
		s.wantRequests(azuresim.Writes, 0)
		s.increase(s.id, 2)
		s.wantSettled(9)
	})
}

// https://github.com/Azure/AKS/issues/4400
func TestADeallocatedSpotVMIsNotCapacityAndIsKept(t *testing.T) {
	forKinds(t, deallocatingKinds, plainWorld, func(s subject) {
		s.begin(4, 1, 4)
		evicted := s.machines()[0]
		s.evict(evicted)
		s.wantTarget(s.id, 3)
		// The old Node lingers. If CA counted it, it would take the replacement for a surplus.
		if group, listed := s.groupOf(realNode(evicted)), len(s.instances(s.id)); group != "" || listed != 3 {
			s.t.Errorf("the evicted node is in group %q, and %d are listed; want none and 3", group, listed)
		}
		s.increase(s.id, 1)
		s.wantSteadyTarget(4, settleTime)
		s.wantWorking(4)

		s.start()
		s.loop(settleTime)
		s.wantWorking(4)
		s.wantNoneFailed(s.id)
		s.wantRequests(azuresim.Deletes, 0)
	})
}

func TestTheFirstLookAfterAnIdleSpellLeavesOutStoppedSpotVMs(t *testing.T) {
	forKinds(t, kindsNamed("spot pool"), []world{{"slow", azuresim.Options{Latency: 200 * time.Millisecond}}}, func(s subject) {
		s.begin(4, 0, 10)
		time.Sleep(5 * time.Minute)
		s.sim.Deallocate(s.machines()[0].ProviderID)
		time.Sleep(time.Hour)
		s.must(s.manager.Refresh(s.ctx))
		s.wantTarget(s.id, 3)
	})
}

func TestADeallocatedSpotVMCountsAgainOnceStarted(t *testing.T) {
	forKinds(t, deallocatingKinds, plainWorld, func(s subject) {
		s.begin(2, 1, 4)
		evicted := s.machines()[0]
		s.evict(evicted)
		s.sim.Start(evicted.ProviderID)
		s.wantSettled(2)
	})
}

func TestEvictedVMsAreDeletedOnRequest(t *testing.T) {
	forKinds(t, deallocatingKinds, plainWorld, func(s subject) {
		s.config.DeleteEvictedSpotVMs = true
		s.begin(4, 4, 10)
		evicted := s.machines()[0]
		s.evict(evicted)
		s.wantSteadyTarget(3, 2*time.Minute)
		s.wantSettled(3)
		s.wantDeleted(realNode(evicted))
		s.increase(s.id, 1)
		s.wantSettled(4)
	})
}

func TestAStoppedRegularVMIsNeverTakenForEvicted(t *testing.T) {
	kinds := append(slices.Clone(basicKinds), scaleSetOf("priority mix", azuresim.ScaleSet{
		PriorityMix: &azuresim.PriorityMix{BaseRegular: 2}, DeallocateOnEviction: true,
	}))
	forKinds(t, kinds, plainWorld, func(s subject) {
		s.config.DeleteEvictedSpotVMs = true
		s.begin(2, 0, 10)
		s.sim.Deallocate(s.machines()[0].ProviderID)
		s.run(2 * s.config.VMSSVMsCacheTTL)
		s.wantTarget(s.id, 2)
		s.wantRequests(azuresim.Writes, 0)
		if state := s.instances(s.id)[0].Status.State; state != cloudprovider.InstanceRunning {
			s.t.Errorf("the stopped machine has the state %d, want running", state)
		}
	})
}

func TestAPriorityMixLosesAndReplacesItsSpotMachines(t *testing.T) {
	mix := scaleSetOf("priority mix", azuresim.ScaleSet{PriorityMix: &azuresim.PriorityMix{BaseRegular: 2}})
	forKinds(t, []groupKind{mix}, plainWorld, func(s subject) {
		s.begin(4, 0, 10)
		s.evict(s.machines()[3])
		s.wantTarget(s.id, 3)
		s.increase(s.id, 2)
		s.wantSettled(5)
	})
}

// https://github.com/Azure/AKS/issues/2976
func TestASpotGroupGrowsAgainAfterItsLastEviction(t *testing.T) {
	forKinds(t, slices.Concat(spotKinds, deallocatingKinds), plainWorld, func(s subject) {
		s.begin(1, 0, 1)
		s.run(scanInterval)
		before := s.template(s.id)
		s.evict(s.machines()...)
		s.wantTarget(s.id, 0)
		if s.template(s.id) != before {
			s.t.Error("the eviction changed the template")
		}
		s.increase(s.id, 1)
		s.run(settleTime)
		s.wantWorking(1)
	})
}

func TestAMachineThatIsEvictedYoungIsReplacedAtOnce(t *testing.T) {
	quick := []world{{"quick", azuresim.Options{CreateDuration: time.Second}}}
	forKinds(t, spotKinds, quick, func(s subject) {
		s.begin(0, 0, 10)
		s.increase(s.id, 3)
		s.loop(5 * time.Second)
		s.evict(s.machines()[0])
		s.increase(s.id, 1)
		s.loop(5 * time.Second)
		s.wantWorking(3)
	})
}
