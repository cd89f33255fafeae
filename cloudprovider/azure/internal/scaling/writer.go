package scaling

import (
	"context"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/tasks"
)

// wakeWriter starts the resource's one writing goroutine if there is work for it. It needs the lock.
func (r *Resource) wakeWriter() {
	switch {
	case !r.state.hasWrites():
	case !r.writing:
		r.writing = r.fleet.Go(r.write)
	default:
		select {
		case r.wake <- struct{}{}:
		default:
		}
	}
}

func (r *Resource) write(ctx context.Context) {
	for more := true; more && ctx.Err() == nil; {
		if err := tasks.Contain(ctx, func() error { more = r.step(ctx); return nil }); err != nil {
			_ = tasks.Contain(ctx, func() error { // Contain has logged it, and the next step may do better.
				r.apply(writerCrashed{armerr.New(armerr.Other, "InternalError", err.Error())})
				return nil
			})
			pause(ctx, minRetry, nil)
		}
	}
}

// step makes one try at a write, and reports whether the writer is still needed.
func (r *Resource) step(ctx context.Context) bool {
	var next Action
	r.update(func(tx *transaction) {
		tx.apply(tick{})
		next = tx.Next(tx.now)
		tx.apply(next)
		r.writing, tx.byWriter = next.Kind != Stop, true
		select { // Whatever woke us is in the state by now.
		case <-r.wake:
		default:
		}
	})
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch next.Kind {
	case TryIncrease:
		r.tryIncrease(ctx)
	case TryDelete:
		r.tryDelete(ctx)
	case Idle:
		pause(ctx, minRetry, r.wake) // Pauses and expiries are whole seconds, so waking as often is exact enough.
	default:
	}
	return next.Kind != Stop
}

// tryIncrease reads what the plan asks for, and then makes at most one conditional write.
func (r *Resource) tryIncrease(ctx context.Context) {
	reading, grow, err := r.readCounts(ctx)
	evidence := Evidence{Reading: reading}
	for err == nil {
		var action Action
		r.update(func(tx *transaction) {
			tx.apply(tick{})
			evidence.Stray = r.fleet.index.stray(r.backend.CouldOwn, tx.now)
			action = tx.PlanIncrease(evidence, tx.now)
			tx.apply(action)
		})
		switch action.Kind {
		case ListMachines:
			err = r.ReadMachines(ctx)
		case ReadSummary:
			evidence.Summary, err = r.readSummary(ctx)
		case SetCount:
			operation, cause := send(ctx, func() (Operation, error) { return grow(ctx, action.write.growth) })
			r.apply(writeAnswered{action.increase, cause})
			r.follow(operation, func(end ending) Event { return increaseEnded{action.write, end} })
			return
		default:
			return
		}
	}
	r.apply(increaseHindered{armerr.Of(err)})
}

func (r *Resource) readSummary(ctx context.Context) (*Summary, error) {
	backend, ok := r.backend.(Summarizer)
	if !ok {
		return nil, armerr.New(armerr.Other, "NoSummary", "Azure has no second count of this resource's machines")
	}
	summary, err := backend.ReadSummary(ctx)
	return &summary, err
}

// tryDelete lists the machines afresh, and then makes one request for all that are queued.
func (r *Resource) tryDelete(ctx context.Context) {
	began := Now()
	if err := r.readBeforeDelete(ctx); err != nil {
		r.apply(deleteHindered{*armerr.Of(err)})
		return
	}
	var batch []*machine
	var machines []Machine
	r.update(func(tx *transaction) {
		tx.apply(deletesReread{began})
		action := tx.PlanDelete(tx.now)
		tx.apply(action)
		for _, m := range action.batch {
			batch, machines = append(batch, m), append(machines, m.Machine)
		}
	})
	if len(batch) == 0 {
		return
	}
	operation, cause := send(ctx, func() (Operation, error) {
		return r.backend.Delete(ctx, machines, func() error { return r.recheck(batch) })
	})
	r.apply(deleteAnswered{batch, cause})
	r.follow(operation, func(end ending) Event { return deleteEnded{batch, end} })
}

// readBeforeDelete fails if someone else's operation would make Azure refuse ours.
func (r *Resource) readBeforeDelete(ctx context.Context) error {
	var overlaps, guardsMinimum bool
	r.update(func(tx *transaction) { overlaps, guardsMinimum = tx.overlaps, tx.guardsMinimum() })
	if !overlaps || guardsMinimum {
		reading, _, err := r.readCounts(ctx)
		if err != nil {
			return err
		}
		if reading.Busy && !overlaps {
			return errBusy
		}
	}
	return r.ReadMachines(ctx)
}

// recheck fails if any of the batch must no longer be deleted. The next try goes without it.
func (r *Resource) recheck(batch []*machine) (err error) {
	r.update(func(tx *transaction) {
		for _, m := range batch {
			if cause := tx.whyNotDelete(m, tx.now); cause != nil {
				err = armerr.NotSent("NotSent", m.ID.Name+" is to be kept: "+cause.Message, time.Time{}, nil)
			}
		}
	})
	return err
}

// send makes a write. After a panic it may or may not have taken effect, as after a lost reply.
func send(ctx context.Context, write func() (Operation, error)) (operation Operation, _ *armerr.Error) {
	if err := tasks.Contain(ctx, func() (err error) { operation, err = write(); return err }); err != nil {
		return nil, armerr.Of(err)
	}
	return operation, nil
}
