package fleet

import (
	"context"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/tasks"
)

const (
	// operationTimeout is when we stop polling an operation and go by reads alone.
	operationTimeout = 30 * time.Minute
	// pollTrouble is how long polls may fail before we do so early. Meanwhile a pool takes no other write.
	pollTrouble = time.Minute
	// reportLimit is how soon after an operation's end CA is to hear of a failure. That takes a poll and a list of
	// the machines, so polls are as far apart as those two leave room for, whatever their Retry-After says.
	reportLimit = 10 * time.Second
	// minPollGap allows for Azure sustaining one poll in 4 s. The first comes this soon, to catch a quick refusal.
	minPollGap = 6 * time.Second
	// listSlack is how much longer than the last one that list is expected to take at most.
	listSlack = 500 * time.Millisecond
	// listPatience is the longest wait for a list by a step that can do without it.
	listPatience = 3 * time.Second
	// ownETagRetry puts a fourth read just inside the 30 s in which a change of a pool counts as ours.
	ownETagRetry = 9 * time.Second
)

// follow polls an operation in the background, and applies the event of its end.
func (r *Resource) follow(action scaling.Action, operation Operation) {
	r.fleet.Go(func(ctx context.Context) {
		var running time.Time
		cause := armerr.Of(tasks.Contain(ctx, func() (err error) { running, err = r.pollToEnd(ctx, operation); return err }))
		if ctx.Err() == nil {
			listed := r.listWithin(ctx, r.finalListWait())
			r.apply(scaling.OperationEnded{Action: action, Cause: cause, Listed: listed, Overdue: max(time.Since(running)-reportLimit, 0)})
			r.readOwnETag(ctx)
		}
	})
}

// readOwnETag reads until the end of our operation shows. If it never does, the next change counts as another writer's.
func (r *Resource) readOwnETag(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for r.awaitsOwnETag() {
		_ = r.ReadCounts(ctx)
		if !pause(ctx, ownETagRetry, nil) {
			return
		}
	}
}

func (r *Resource) awaitsOwnETag() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state.AwaitsOwnETag(time.Now())
}

// listWithin reads the machines, and reports whether they came in time. A slow list carries on.
func (r *Resource) listWithin(ctx context.Context, wait time.Duration) bool {
	listed := make(chan bool, 1)
	r.fleet.Go(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		listed <- r.ReadMachines(ctx) == nil
	})
	select {
	case ok := <-listed:
		return ok
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return false
}

// listAllowance is the part of reportLimit that is set aside for a list.
func (r *Resource) listAllowance() time.Duration {
	return min(time.Duration(r.listTook.Load())+listSlack, listPatience)
}

// finalListWait keeps to the allowance only while machines are missing, as their failure can be reported without a list.
func (r *Resource) finalListWait() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.state.MissesMachines() {
		return r.listAllowance()
	}
	return listPatience
}

// pollToEnd returns when the operation was last seen running, and its failure. That is Unanswered if we could not
// follow it to its end.
func (r *Resource) pollToEnd(ctx context.Context, operation Operation) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	var retryAt time.Time
	answered, delay := time.Now(), minPollGap
	for r.awaitPoll(ctx, delay) && pause(ctx, time.Until(retryAt), nil) {
		asked := time.Now()
		done, err := operation.Poll(ctx)
		// The operation may have ended just after we asked, and the next poll will take as long as this one.
		delay = max(reportLimit-2*time.Since(asked)-r.listAllowance(), minPollGap)
		switch cause := armerr.Of(err); {
		case done:
			return answered, err
		case cause == nil:
			answered = time.Now()
		case !cause.Class.Transient() || time.Since(answered) > pollTrouble:
			return answered, armerr.New(armerr.Unanswered, OperationLost, "its status cannot be read: "+cause.Error())
		default:
			retryAt = cause.RetryAt
		}
	}
	return answered, armerr.New(armerr.Unanswered, "OperationTimedOut", "it has not ended after "+operationTimeout.String())
}

// awaitPoll waits for the delay, or for a read that makes a poll worth while.
func (r *Resource) awaitPoll(ctx context.Context, delay time.Duration) bool {
	r.mu.Lock()
	atRest := r.atRest
	r.mu.Unlock()
	return pause(ctx, delay, atRest)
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

// OperationLost is the code for an operation whose status cannot be read.
const OperationLost = "OperationLost"
