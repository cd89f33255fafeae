package fleet

import (
	"context"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// Backend makes the calls to Azure for one resource. It holds functions, so that a kind need not export its methods.
type Backend struct {
	// Overlaps means that Azure takes a write while an earlier operation on the resource is running.
	Overlaps bool
	// CouldOwn reports whether a VM's ID fits the resource. The VM need not exist.
	CouldOwn func(vm armid.VM) bool
	// ReadCounts reads the resource. A count can be written only through the function that comes with a reading.
	ReadCounts func(ctx context.Context) (scaling.Reading, GrowFunc, error)
	// ReadMachines lists all of the resource's machines. Before a write, counts is the reading that they are to
	// explain, and otherwise the zero Reading.
	ReadMachines func(ctx context.Context, counts scaling.Reading) ([]scaling.Machine, error)
	// ReadProtection reads one machine's scale-in protection. It is for lists that leave that unread, or are slow.
	ReadProtection func(ctx context.Context, vm armid.VM) (protected bool, err error)
	// ReadSummary counts the machines in another way than by their list. It is nil if the reading does that.
	ReadSummary func(ctx context.Context) (scaling.Summary, error)
	// Delete asks Azure to delete the machines. They are wanted gone at the time of the call, so it may send one
	// request at once. Before any later one it calls recheck, and gives up on an error.
	Delete func(ctx context.Context, machines []scaling.Machine, recheck func() error) (Operation, error)
	// Park deallocates the machines, and Start starts them, with one request. Both are nil if the kind cannot.
	Park, Start func(ctx context.Context, machines []scaling.Machine) (Operation, error)
}

// GrowFunc sends one request to write counts, on the condition that the resource is still as it was read. If it must
// make other calls first, it calls recheck after them, and gives up on an error.
type GrowFunc func(ctx context.Context, growth scaling.Growth, recheck func() error) (Operation, error)

// Operation is a write that Azure has accepted.
type Operation interface {
	// Poll asks once. When done, err is the operation's failure; before that, it is the poll's own.
	Poll(ctx context.Context) (done bool, err error)
}
