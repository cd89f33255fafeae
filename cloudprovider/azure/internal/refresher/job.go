package refresher

import (
	"context"
	"time"

	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/backoff"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/tasks"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/throttle"
	"github.com/azureautoscaler/azure-autoscaler/internal/procs"
)

// readTimeout bounds one read, with its pages, its retries and its wait for the request budget.
const readTimeout = 3 * time.Minute

var readBackoff = backoff.Doubling(2*time.Second, 30*time.Second)

// job is one recurring read. Its fields are guarded by the refresher's mutex.
type job struct {
	// subject names it in logs and errors.
	subject string
	running bool
	// started is when the last successful run started.
	started time.Time
	// round is the last round in which it has run.
	round *round

	failure *ReadError
	retry   backoff.Retry
}

// ReadError is a failed background read.
type ReadError struct {
	Subject string
	Cause   *armerr.Error
}

func (e *ReadError) Error() string { return "reading " + e.Subject + ": " + e.Cause.Error() }
func (e *ReadError) Unwrap() error { return e.Cause }

// ready reports whether the job may start: it is not running, and not waiting after a failure.
func (j *job) ready() bool { return !j.running && j.retry.Due(time.Now()) }

// start runs a job that is ready, within a bound if there is one.
func (r *Refresher) start(j *job, bound *bound, read func(context.Context) error) {
	if !j.ready() {
		return
	}
	round := r.round.Load()
	first := j.round != round
	j.running, j.round = true, round
	if first {
		round.pending++
	}
	r.tasks.Go(func(ctx context.Context) {
		if bound != nil {
			if bound.enter(ctx) != nil {
				return
			}
			defer bound.leave()
		}
		started := time.Now()
		err := readInBackground(ctx, read)
		if ctx.Err() != nil {
			return
		}

		r.mu.Lock()
		defer r.mu.Unlock()
		r.finish(klog.FromContext(ctx), j, started, armerr.Of(err))
		// A list may bring new work; a single resource's read can only end the round.
		if first && round.finishOne() || bound == nil {
			r.poke()
		}
	})
}

func readInBackground(ctx context.Context, read func(context.Context) error) error {
	defer procs.Busy(ctx)()
	ctx, cancel := context.WithTimeout(throttle.Background(ctx), readTimeout)
	defer cancel()
	return tasks.Contain(ctx, func() error { return read(ctx) })
}

// finish records a job's result, and logs it if it differs from the last.
func (r *Refresher) finish(log klog.Logger, j *job, started time.Time, cause *armerr.Error) {
	previous := j.failure
	if j.running = false; cause == nil {
		j.started, j.failure, j.retry = started, nil, backoff.Retry{}
		if previous != nil {
			log.Info("Reading from Azure works again", "subject", j.subject)
		}
		return
	}
	j.retry.Fail(readBackoff, time.Now(), cause.RetryAt)
	j.failure = &ReadError{j.subject, cause}
	r.lastFailure = j.failure
	if previous == nil || previous.Cause.Class != cause.Class {
		log.Error(cause, "Cannot read from Azure; keeping the last good state and trying again", "subject", j.subject)
	}
}
