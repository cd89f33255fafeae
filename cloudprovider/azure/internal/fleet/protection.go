package fleet

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/tasks"
)

const (
	// parallelProtectionReads keeps a large delete within the reads that Resource Manager refills each second.
	parallelProtectionReads = 8
	// protectionFreshFor is how long an answer clears a machine for a delete, while the other reads wait for a rate limit.
	protectionFreshFor = 20 * time.Second
)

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
	var reads errgroup.Group
	reads.SetLimit(parallelProtectionReads)
	readAt := make([]time.Time, len(due))
	for i, m := range due {
		reads.Go(func() error {
			cause := armerr.Of(tasks.Contain(ctx, func() (err error) {
				m.Protected, err = r.backend.ReadProtection(ctx, m.ID)
				return err
			}))
			m.ProtectionUnread, m.ProtectionErr, readAt[i] = cause != nil, cause, time.Now()
			return nil
		})
	}
	_ = reads.Wait() // The machines have the errors.
	for i, m := range due {
		m.ProtectionUnread = m.ProtectionUnread || !m.Protected && time.Since(readAt[i]) > protectionFreshFor
	}
}
