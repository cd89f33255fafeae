package fleet

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

func TestReadsOfProtectionEndBeforeTheFirstAnswerIsOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, backend := klog.NewContext(t.Context(), klog.Logger{}), (&instantSet{}).backend()
		backend.ReadProtection = func(ctx context.Context, vm armid.VM) (bool, error) {
			delay := time.Minute // However slow the first answer is, it counts.
			if vm == member(2) {
				delay += protectionFreshFor + time.Second
			}
			pause(ctx, delay, nil)
			return vm == member(1), ctx.Err()
		}
		f := NewFleet(ctx, nil)
		defer f.Close()
		r := f.NewResource("web", backend, false)
		var machines []scaling.Machine
		for i := range int32(3) {
			machines = append(machines, scaling.Machine{ID: member(i), State: scaling.Succeeded, Protected: true})
		}
		r.ObserveMachines(Now(), machines)
		time.Sleep(time.Hour) // All three are due for another read.

		for i := range machines {
			machines[i].Protected, machines[i].ProtectionUnread = false, true
		}
		r.addProtection(ctx, machines)
		if free, protected, late := machines[0], machines[1], machines[2]; free.ProtectionUnread || !protected.Protected ||
			!late.ProtectionUnread || late.ProtectionErr != nil {
			t.Errorf("the machines are %+v", machines)
		}
	})
}
