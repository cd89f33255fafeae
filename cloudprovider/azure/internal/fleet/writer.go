package fleet

import (
	"context"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/tasks"
)

const (
	// callTimeout bounds one step of the writer: its reads, with their retries, and the write.
	callTimeout = 2 * time.Minute
	// freshFor is how long a reading is worth a write. Behind a slow list, an eviction may well have moved the ETag.
	freshFor = 2 * time.Second
	// idleWait is exact enough, since pauses and expiries are whole seconds.
	idleWait = time.Second
)

// wakeWriter starts the resource's one writing goroutine if there is work for it. It needs the lock.
func (r *Resource) wakeWriter() {
	switch {
	case !r.state.HasWrites():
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
				r.apply(scaling.WriterCrashed{Cause: armerr.New(armerr.Other, "InternalError", err.Error())})
				return nil
			})
			pause(ctx, idleWait, nil)
		}
	}
}

// step makes one try at a write, and reports whether the writer is still needed.
func (r *Resource) step(ctx context.Context) bool {
	var next scaling.Action
	r.update(func(tx *transaction) {
		tx.apply(scaling.Tick{})
		next = tx.Next(tx.now)
		tx.apply(next)
		r.writing, tx.byWriter = next.Kind != scaling.Stop, true
		select { // Whatever woke us is in the state by now.
		case <-r.wake:
		default:
		}
	})
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	switch next.Kind {
	case scaling.TryIncrease:
		r.tryIncrease(ctx)
	case scaling.TryDelete:
		r.tryDelete(ctx)
	case scaling.TryStart:
		r.tryStart(ctx)
	case scaling.Start:
		r.start(ctx, next)
	case scaling.Idle:
		pause(ctx, idleWait, r.wake)
	default:
	}
	return next.Kind != scaling.Stop
}

// tryIncrease reads what the plan asks for, and then makes at most one conditional write.
func (r *Resource) tryIncrease(ctx context.Context) {
	defer r.fleet.busy()()
	reading, grow, err := r.readCounts(ctx)
	evidence := scaling.Evidence{Reading: reading, Began: reading.At}
	for err == nil {
		var action scaling.Action
		r.update(func(tx *transaction) {
			tx.apply(scaling.Tick{})
			evidence.Stray = r.fleet.index.stray(r.backend.CouldOwn, tx.now)
			action = tx.PlanIncrease(evidence, tx.now)
			tx.apply(action)
		})
		switch action.Kind {
		case scaling.ListMachines:
			if err = r.readMachines(ctx, evidence.Reading, toCount); err == nil && time.Since(evidence.At.Time) > freshFor {
				evidence.Reading, grow, err = r.readCounts(ctx)
			}
		case scaling.ReadSummary:
			evidence.Summary, err = r.readSummary(ctx)
		case scaling.SetCount:
			r.send(ctx, action, func(ctx context.Context) (Operation, error) { return grow(ctx, action.Growth(), r.recheck(action)) })
			return
		default:
			return
		}
	}
	r.apply(scaling.Hindered{Try: scaling.TryIncrease, Cause: armerr.Of(err)})
}

func (r *Resource) readSummary(ctx context.Context) (*scaling.Summary, error) {
	if r.backend.ReadSummary == nil {
		return nil, armerr.New(armerr.Other, "NoSummary", "Azure has no second count of this resource's machines")
	}
	summary, err := r.backend.ReadSummary(ctx)
	return &summary, err
}

// tryDelete reads the resource and its machines afresh, and then makes one request for the deletes or parks that are queued.
func (r *Resource) tryDelete(ctx context.Context) {
	defer r.fleet.busy()()
	reading, _, err := r.readCounts(ctx)
	if err == nil && reading.Busy && !r.backend.Overlaps {
		err = scaling.ErrBusy
	}
	if err == nil {
		err = r.readMachines(ctx, reading, toDelete)
	}
	if err != nil {
		r.apply(scaling.Hindered{Try: scaling.TryDelete, Cause: armerr.Of(err)})
		return
	}
	var action scaling.Action
	r.update(func(tx *transaction) {
		tx.apply(scaling.DeletesReread{Reading: reading})
		action = tx.PlanDelete(reading)
		tx.apply(action)
	})
	switch action.Kind {
	case scaling.Delete:
		r.send(ctx, action, func(ctx context.Context) (Operation, error) {
			return r.backend.Delete(ctx, action.Machines, r.recheck(action))
		})
	case scaling.Park:
		r.send(ctx, action, func(ctx context.Context) (Operation, error) { return r.backend.Park(ctx, action.Machines) })
	default:
	}
}

// tryStart lists the machines first, as somebody may have protected or deleted a parked one since the last list.
// It goes on without that list: a needless start does less harm than a late one.
func (r *Resource) tryStart(ctx context.Context) {
	r.listWithin(ctx, listPatience)
	var action scaling.Action
	r.update(func(tx *transaction) {
		action = tx.PlanStart()
		tx.apply(action)
	})
	if action.Kind == scaling.Start {
		r.start(ctx, action)
	}
}

func (r *Resource) start(ctx context.Context, action scaling.Action) {
	r.send(ctx, action, func(ctx context.Context) (Operation, error) { return r.backend.Start(ctx, action.Machines) })
}

func (r *Resource) recheck(action scaling.Action) func() error {
	return func() (err error) {
		r.update(func(tx *transaction) { err = tx.Recheck(action, tx.now) })
		return err
	}
}

// send makes a write, and follows its operation. After a panic it may have taken effect, as after a lost reply.
func (r *Resource) send(ctx context.Context, action scaling.Action, write func(ctx context.Context) (Operation, error)) {
	var operation Operation
	ctx, receipt := armerr.WithReceipt(ctx)
	cause := armerr.Of(tasks.Contain(ctx, func() (err error) { operation, err = write(ctx); return err }))
	if cause == nil {
		defer r.follow(action, operation)
	}
	r.update(func(tx *transaction) {
		tx.apply(scaling.Answered{Action: action, Cause: cause})
		for i := range tx.effects[0].Transitions {
			tx.effects[0].Transitions[i].RequestID = receipt.RequestID()
		}
	})
}
