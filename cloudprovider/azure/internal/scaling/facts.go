package scaling

import (
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
)

// Summary is a count of a resource's machines that does not come from the list of them.
type Summary struct {
	Machines int
	// FailedAt is when the last operation failed, if it did and Azure says so.
	FailedAt time.Time
}

// Growth is one write of counts.
type Growth struct {
	// Slot is the one that grows, by Add machines.
	Slot string
	Add  int
	// Counts has the count of every slot.
	Counts map[string]int
}

// Reading is what one reply of Azure says of a resource as a whole.
type Reading struct {
	// Capacity is Azure's count for each slot that has one.
	Capacity map[string]int
	// SetCapacity is the capacity of the scale sets behind a pool's count. It may be out of date.
	SetCapacity map[string]int
	// Running is an agent pool's own count of each slot's running machines.
	Running map[string]int
	// Deployed has the VMs that were ordered within MaxLag, and when, by lower-case name. It stands in for a count.
	Deployed map[string]time.Time
	ETag     string
	// Busy means that an operation is running, ours or not.
	Busy bool
	// Hold is why the resource is to be left at its size, if so.
	Hold string
	// Failure is set when the last operation failed.
	Failure *armerr.Error
	// Overprovisions means that Azure creates more machines than the capacity and removes the slowest.
	Overprovisions bool
	// Evicts means that Azure may delete a machine at any time. A scale set's count then falls, and a pool's may not.
	Evicts bool

	// At is when the read started.
	At Stamp
}

// occupied reports whether the reply itself says that the resource has machines. Some replies have no count at all.
func (r Reading) occupied() bool {
	if r.Running != nil {
		return total(r.Running) > 0
	}
	return total(r.Capacity) > 0
}

// Machine is what Azure says of one VM.
type Machine struct {
	ID armid.VM
	// VMID tells apart the machines that have had one ID. It can be missing.
	VMID string
	// HostName is its computer name in lower case, which its Node has too. It can be missing.
	HostName string
	Slot     string
	Size     string
	Spot     bool
	// Protected means that the VM has scale-in protection. With ProtectionUnread, what was last read stands, and
	// ProtectionErr is why a read of it has failed, if one was tried.
	Protected, ProtectionUnread bool
	ProtectionErr               *armerr.Error
	Created                     time.Time
	State                       ProvisioningState
	Power                       Power
	// Failure and FailedAt come from the instance view of a Failed machine.
	Failure  *armerr.Error
	FailedAt time.Time
	// BootstrapFailed means that the VM got its hardware, and then its operating system or an extension failed.
	BootstrapFailed bool
}

// ProvisioningState is the outcome of the last operation on a VM. It says nothing of whether the VM runs.
type ProvisioningState uint8

// The provisioning states. Updating also stands for any that is missing or unknown.
const (
	Updating ProvisioningState = iota
	Creating
	Succeeded
	Failed
	Deleting
)

// Power is a VM's power state.
type Power uint8

// The power states.
const (
	// PowerUnread means that we have no instance view, so the VM may well be running.
	PowerUnread Power = iota
	// PowerNone means that the instance view has no power state, as for a VM that never got hardware.
	PowerNone
	PowerOn
	PowerStopped
	PowerDeallocated
)
