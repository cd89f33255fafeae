package fleet

import (
	"context"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// Backend makes the calls to Azure for one resource.
type Backend interface {
	// Overlaps reports whether Azure takes a write while an earlier operation on the resource is running.
	Overlaps() bool
	// CouldOwn reports whether a VM's ID fits the resource. The VM need not exist.
	CouldOwn(vm armid.VM) bool
	// ReadCounts reads the resource. A count can be written only through the function that comes with a reading.
	ReadCounts(ctx context.Context) (scaling.Reading, GrowFunc, error)
	// ReadMachines lists all of the resource's machines.
	ReadMachines(ctx context.Context) ([]scaling.Machine, error)
	// Delete asks Azure to delete the machines. They are wanted gone at the time of the call, so it may send one
	// request at once. Before any later one it calls recheck, and gives up on an error.
	Delete(ctx context.Context, machines []scaling.Machine, recheck func() error) (Operation, error)
}

// Summarizer is a Backend whose second witness to its machines takes a call of its own.
type Summarizer interface {
	ReadSummary(ctx context.Context) (scaling.Summary, error)
}

// GrowFunc sends one request to write counts, on the condition that the resource is still as it was read.
type GrowFunc func(ctx context.Context, growth scaling.Growth) (Operation, error)

// Operation is a write that Azure has accepted.
type Operation interface {
	// Poll asks once. When done, err is the operation's failure; before that, it is the poll's own.
	Poll(ctx context.Context) (done bool, err error)
}
