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

func TestProtectionThatWasReadLongBeforeTheOthersClearsNoMachine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, backend := klog.NewContext(t.Context(), klog.Logger{}), (&instantSet{}).backend()
		backend.ReadProtection = func(_ context.Context, vm armid.VM) (bool, error) {
			if vm == member(2) {
				time.Sleep(protectionFreshFor + time.Second)
			}
			return vm == member(1), nil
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
		if early, protected, late := machines[0], machines[1], machines[2]; !early.ProtectionUnread || !protected.Protected || late.ProtectionUnread {
			t.Errorf("the machines are %+v", machines)
		}
	})
}
