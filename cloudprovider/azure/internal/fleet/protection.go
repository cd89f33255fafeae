package fleet

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/tasks"
)

const (
	// parallelProtectionReads keeps a large delete within the reads that Resource Manager refills each second.
	parallelProtectionReads = 8
	// The reads end protectionFreshFor after the first answer, or when none has come for protectionStall and for twice
	// as long as the last took. So no answer grows old. The machines that are left go with the next delete.
	protectionFreshFor = 30 * time.Second
	protectionStall    = 3 * time.Second
	// A list that takes over slowList gets confirmFor of second reads. Its pages can each wait for the request budget.
	slowList   = 5 * time.Second
	confirmFor = 3 * time.Second
)

// completeList makes up by single reads for what a list that began at the given time does not say of protection.
func (r *Resource) completeList(ctx context.Context, machines []scaling.Machine, began time.Time, purpose listPurpose) {
	if r.backend.ReadProtection == nil {
		return
	}
	if purpose == toDelete && time.Since(began) > slowList {
		r.confirmProtection(ctx, machines)
	}
	r.addProtection(ctx, machines)
}

// addProtection reads one by one what the list has left out, where it matters. A failure concerns only its machine.
func (r *Resource) addProtection(ctx context.Context, machines []scaling.Machine) {
	var due []*scaling.Machine
	r.update(func(tx *transaction) {
		for i := range machines {
			if tx.NeedsProtection(machines[i], tx.now) {
				due = append(due, &machines[i])
			}
		}
	})
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var first sync.Once
	stall := time.AfterFunc(callTimeout, stop)
	defer stall.Stop()
	inParallel(due, func(m *scaling.Machine) {
		asked := time.Now()
		switch protected, cause := r.readProtection(ctx, m); {
		case cause == nil:
			m.Protected, m.ProtectionUnread = protected, false
			first.Do(func() { time.AfterFunc(protectionFreshFor, stop) })
			stall.Reset(max(protectionStall, 2*time.Since(asked)))
		case !errors.Is(ctx.Err(), context.Canceled):
			m.ProtectionErr = cause
		}
	})
}

// confirmProtection reads again the machines that are queued for deletion, as a slow list's word on them is old.
// That word stands where a read fails or is late, since the rest of the list ages meanwhile.
func (r *Resource) confirmProtection(ctx context.Context, machines []scaling.Machine) {
	var due []*scaling.Machine
	r.update(func(tx *transaction) {
		for i, m := range machines {
			if !m.Protected && !m.ProtectionUnread && tx.QueuedForDelete(m.ID) {
				due = append(due, &machines[i])
			}
		}
	})
	ctx, stop := context.WithTimeout(ctx, confirmFor)
	defer stop()
	inParallel(due, func(m *scaling.Machine) {
		protected, cause := r.readProtection(ctx, m)
		m.Protected = protected && cause == nil
		m.ProtectionUnread = cause != nil && cause.Class == armerr.NotFound // Azure may refuse a batch for one that is gone.
	})
}

func (r *Resource) readProtection(ctx context.Context, m *scaling.Machine) (protected bool, _ *armerr.Error) {
	err := tasks.Contain(ctx, func() (err error) {
		protected, err = r.backend.ReadProtection(ctx, m.ID)
		return err
	})
	return protected, armerr.Of(err)
}

func inParallel(machines []*scaling.Machine, read func(*scaling.Machine)) {
	var reads errgroup.Group
	reads.SetLimit(parallelProtectionReads)
	for _, m := range machines {
		reads.Go(func() error { read(m); return nil })
	}
	_ = reads.Wait() // The machines have the errors.
}
