package fleet

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

func TestReadsOfProtectionEndBeforeAnAnswerIsOld(t *testing.T) {
	const perRead = 1100 * time.Millisecond
	steady := func(machines int) []time.Duration { return slices.Repeat([]time.Duration{perRead}, machines) }
	for name, tt := range map[string]struct {
		delays   []time.Duration
		wantRead int
	}{
		"a slow first answer counts":          {[]time.Duration{time.Minute, time.Minute + 2*time.Second}, 2},
		"a read that stalls is left":          {[]time.Duration{time.Second, time.Second, 5 * time.Second}, 2},
		"steady answers go on":                {steady(200), 200},
		"slow ones too":                       {slices.Repeat([]time.Duration{4 * time.Second}, 40), 40},
		"but only for 30 s after their first": {steady(300), 28 * parallelProtectionReads},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				read := 0
				for i, m := range readEach(t, tt.delays) {
					if m.ProtectionErr != nil || m.Protected != (i > 0 && !m.ProtectionUnread) {
						t.Errorf("a machine is %+v", m)
					}
					if !m.ProtectionUnread {
						read++
					}
				}
				if read != tt.wantRead {
					t.Errorf("%d machines were read, want %d", read, tt.wantRead)
				}
			})
		})
	}
}

// readEach has a protected machine for each delay, which a read of it takes. The first has since lost its protection.
func readEach(t *testing.T, delays []time.Duration) (machines []scaling.Machine) {
	ctx, backend := klog.NewContext(t.Context(), klog.Logger{}), (&instantSet{}).backend()
	delayOf := map[armid.VM]time.Duration{}
	for i, delay := range delays {
		delayOf[member(int32(i))] = delay
		machines = append(machines, scaling.Machine{ID: member(int32(i)), State: scaling.Succeeded, Protected: true})
	}
	backend.ReadProtection = func(ctx context.Context, vm armid.VM) (bool, error) {
		pause(ctx, delayOf[vm], nil)
		return vm != member(0), ctx.Err()
	}
	f := NewFleet(ctx, nil)
	defer f.Close()
	r := f.NewResource("web", backend, false)
	r.ObserveMachines(Now(), machines)
	time.Sleep(time.Hour) // All are due for another read.

	for i := range machines {
		machines[i].Protected, machines[i].ProtectionUnread = false, true
	}
	r.addProtection(ctx, machines)
	return machines
}
