package scaling

import (
	"context"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/tasks"
)

// follow polls an operation in the background, if there is one, and applies the event of its end.
func (r *Resource) follow(operation Operation, ended func(ending) Event) {
	if operation == nil {
		return
	}
	r.fleet.Go(func(ctx context.Context) {
		cause := armerr.Of(tasks.Contain(ctx, func() error { return pollToEnd(ctx, operation) }))
		if ctx.Err() == nil {
			r.apply(ended(ending{cause, r.listAfterOperation(ctx)}))
		}
	})
}

// listAfterOperation reads what an operation left behind, which decides what CA is told. It reports whether that came
// in time. A slow list carries on, and if it fails, the next resync will do.
func (r *Resource) listAfterOperation(ctx context.Context) bool {
	listed := make(chan bool, 1)
	r.fleet.Go(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		listed <- r.ReadMachines(ctx) == nil
	})
	select {
	case ok := <-listed:
		return ok
	case <-time.After(finalReadWait):
	case <-ctx.Done():
	}
	return false
}

// pollToEnd returns the operation's failure, which is Unanswered if we could not follow it to its end.
func pollToEnd(ctx context.Context, operation Operation) error {
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	var retryAt time.Time
	answered := time.Now()
	for delay := firstPoll; pause(ctx, max(delay, time.Until(retryAt)), nil); delay = min(2*delay, maxPoll) {
		done, err := operation.Poll(ctx)
		switch cause := armerr.Of(err); {
		case done:
			return err
		case cause == nil:
			answered = time.Now()
		case !cause.Class.Transient() || time.Since(answered) > pollTrouble:
			return armerr.New(armerr.Unanswered, "OperationLost", "its status cannot be read: "+cause.Error())
		default:
			retryAt = cause.RetryAt
		}
	}
	return armerr.New(armerr.Unanswered, "OperationTimedOut", "it has not ended after "+operationTimeout.String())
}

// pause waits for the delay or a signal, and reports whether the context is still alive.
func pause(ctx context.Context, delay time.Duration, signal <-chan struct{}) bool {
	timer := time.NewTimer(delay)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-signal:
	}
	return ctx.Err() == nil
}
