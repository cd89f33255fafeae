package availset

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
)

const (
	// updateWait is how long a delete waits for the update of the delete options, which takes seconds as a rule.
	updateWait = time.Minute
	// deleteLag is how long a VM may fail to show a delete whose reply or operation we have lost.
	deleteLag = 30 * time.Second
	// cleanUpTime outlasts the 180 s for which Azure keeps a NIC reserved for a VM that it could not create.
	cleanUpTime = 5 * time.Minute
)

var errPreparing = armerr.New(armerr.Busy, "PreparingDelete", "the VMs' NICs and disks are being marked for deletion")

type stage uint8

const (
	unprepared stage = iota
	ready
	deleting
	// cleaning deletes the parts that Azure has not deleted with the VM.
	cleaning
	ended
)

// A victim is one VM on its way out.
type victim struct {
	remover    *Remover
	name, vmID string
	stage      stage
	// since is when it was first asked for, and from deleting on, when its stage began.
	since time.Time
	// updated is when Azure took or refused the update of its delete options.
	updated time.Time
	survey  survey
	// poller is nil if the delete must be followed by reading the VM.
	poller *runtime.Poller[armcompute.VirtualMachinesClientDeleteResponse]
	// failure is why the VM is still there.
	failure error
}

func (v *victim) enter(next stage) { v.stage, v.since = next, time.Now() }

// read returns nil if the VM is gone, also if another has its name.
func (v *victim) read(ctx context.Context) (*armcompute.VirtualMachine, error) {
	got, err := v.remover.VMs.Get(ctx, v.remover.ResourceGroup, v.name, nil)
	id := armval.Of(armval.Of(got.Properties).VMID)
	if armerr.Is(err, armerr.NotFound) || err == nil && id != "" && v.vmID != "" && !strings.EqualFold(id, v.vmID) {
		return nil, nil
	}
	return &got.VirtualMachine, err
}

func isIn(state string, vm *armcompute.VirtualMachine) bool {
	return strings.EqualFold(armval.Of(armval.Of(vm.Properties).ProvisioningState), state)
}

// prepare has Azure delete the VM's parts with it, which holds even if this process is killed. It deletes nothing.
// A VM that it does not find may be gone, or newer than the read. That is left for the writer's lists to settle.
func (v *victim) prepare(ctx context.Context) error {
	v.failure = nil
	for v.stage == unprepared {
		vm, err := v.read(ctx)
		switch {
		case err != nil:
			return unsent("reading VM "+v.name, err)
		case vm == nil:
			v.failure = armerr.New(armerr.Unanswered, "VMNotFound", "VM "+v.name+" is listed, but a read of it does not find it")
			return nil
		}
		v.survey = *surveyVM(vm)
		switch {
		case v.survey.curable() && v.updated.IsZero():
			if err := v.update(ctx, vm.Etag); err != nil {
				return err
			}
		case isIn("Updating", vm) && time.Since(v.updated) < updateWait:
			return errPreparing
		case v.survey.endangered != "":
			v.updated = time.Time{}
			return armerr.New(armerr.Other, "AttachedDiskAtRisk", "Azure would delete the attached disk "+
				v.survey.endangered+" with VM "+v.name+"; set the disk's deleteOption to Detach")
		default:
			v.stage = ready
		}
	}
	return nil
}

// update sets the VM's delete options. A refusal is no error: the API version may lack them, and then the cleaning
// stage deletes the parts.
func (v *victim) update(ctx context.Context, etag *string) error {
	_, err := v.remover.VMs.BeginUpdate(ctx, v.remover.ResourceGroup, v.name,
		armcompute.VirtualMachineUpdate{Properties: &v.survey.cure},
		&armcompute.VirtualMachinesClientBeginUpdateOptions{IfMatch: etag})
	if err != nil && transient(err) {
		return unsent("setting the delete options of VM "+v.name, err)
	}
	if v.updated = time.Now(); err != nil {
		klog.FromContext(ctx).Info("Cannot set a VM's delete options; its NICs and disks are deleted after it",
			"machine", v.name, "parts", v.partIDs(), "cause", armerr.Of(err).Error())
	}
	return nil
}

func (v *victim) partIDs() (ids []string) {
	for _, p := range v.survey.left {
		ids = append(ids, p.id)
	}
	return ids
}

func (v *victim) send(ctx context.Context) {
	poller, err := v.remover.VMs.BeginDelete(ctx, v.remover.ResourceGroup, v.name, nil)
	switch {
	case armerr.Is(err, armerr.NotFound):
		v.enter(cleaning)
	case err == nil || armerr.Is(err, armerr.Unanswered):
		v.poller = poller
		v.enter(deleting)
	default:
		v.failure = armerr.Of(err)
		return
	}
	if slices.ContainsFunc(v.survey.left, func(p *part) bool { return p.blob }) {
		klog.FromContext(ctx).Info("A VM has unmanaged disks; they are deleted after it", "machine", v.name, "parts", v.partIDs())
	}
}

func (v *victim) advance(ctx context.Context) {
	if v.stage == deleting && v.poller != nil {
		v.followOperation(ctx)
	}
	if v.stage == deleting && v.poller == nil {
		v.followVM(ctx)
	}
	if v.stage == cleaning {
		v.cleanUp(ctx)
	}
}

func (v *victim) followOperation(ctx context.Context) {
	switch done, err := armerr.Poll(ctx, v.poller); {
	case done && err == nil:
		v.enter(cleaning)
	case done: // The delete failed, but the VM may still be gone and have left its parts.
		v.poller, v.failure = nil, err
	case err != nil && !transient(err):
		v.poller = nil
	}
}

func (v *victim) followVM(ctx context.Context) {
	vm, err := v.read(ctx)
	switch {
	case vm == nil:
		v.failure = nil
		v.enter(cleaning)
	case err != nil && transient(err), err == nil && isIn("Deleting", vm):
	case v.failure != nil:
		v.enter(ended)
	case time.Since(v.since) > deleteLag:
		v.failure = armerr.New(armerr.Unanswered, "DeleteUnconfirmed", "VM "+v.name+" shows no sign of its delete")
		v.enter(ended)
	}
}

// cleanUp tries every part at each poll, so that one that is stuck does not keep the others.
func (v *victim) cleanUp(ctx context.Context) {
	v.survey.left = slices.DeleteFunc(v.survey.left, func(p *part) bool {
		gone, err := p.remove(ctx, v.remover)
		if !gone && err != nil && (armerr.Is(err, armerr.Denied) || time.Since(v.since) > cleanUpTime) {
			klog.FromContext(ctx).Error(armerr.Of(err), "Cannot delete a NIC or disk of a deleted VM; delete it by hand", "id", p.id)
			return true
		}
		return gone
	})
	if len(v.survey.left) == 0 {
		v.enter(ended)
	}
}
