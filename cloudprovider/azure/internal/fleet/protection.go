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
	// protectionRound is ample for parallelProtectionReads reads.
	protectionRound = 5 * time.Second
)

// outdateProtection takes back what a slow list says of the machines that a write is about to name, so that they are
// read one by one. Where that would take as long as the list did, its word is the fresher.
func (r *Resource) outdateProtection(machines []scaling.Machine, listTook time.Duration) {
	affordable := int(listTook/protectionRound) * parallelProtectionReads
	if r.backend.ReadProtection == nil || affordable == 0 {
		return
	}
	var named []*scaling.Machine
	r.update(func(tx *transaction) {
		for i, m := range machines {
			if m.ProtectionUnread = true; !m.Protected && tx.NeedsProtection(m, tx.now) {
				named = append(named, &machines[i])
			}
		}
	})
	if len(named) <= affordable {
		for _, m := range named {
			m.ProtectionUnread = true
		}
	}
}

// addProtection reads one by one what the list has left out, where it matters. A failure concerns only its machine.
func (r *Resource) addProtection(ctx context.Context, machines []scaling.Machine) {
	if r.backend.ReadProtection == nil {
		return
	}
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
	var reads errgroup.Group
	reads.SetLimit(parallelProtectionReads)
	for _, m := range due {
		reads.Go(func() error {
			var protected bool
			asked := time.Now()
			cause := armerr.Of(tasks.Contain(ctx, func() (err error) {
				protected, err = r.backend.ReadProtection(ctx, m.ID)
				return err
			}))
			switch {
			case cause == nil:
				m.Protected, m.ProtectionUnread = protected, false
				first.Do(func() { time.AfterFunc(protectionFreshFor, stop) })
				stall.Reset(max(protectionStall, 2*time.Since(asked)))
			case !errors.Is(ctx.Err(), context.Canceled):
				m.ProtectionErr = cause
			}
			return nil
		})
	}
	_ = reads.Wait() // The machines have the errors.
}
