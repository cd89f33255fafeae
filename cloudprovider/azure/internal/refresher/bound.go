package refresher

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

const (
	maxParallelReads = 36
	// After a burst, reads start readGap apart, which is about what it takes to decode one. Reads that start
	// together end together, and their replies would all be in memory at once.
	readBurst = 8
	readGap   = 7 * time.Millisecond
)

// A bound limits how many reads run at a time, and how fast they start.
type bound struct {
	running *semaphore.Weighted
	pace    *rate.Limiter
}

func newBound() *bound {
	return &bound{semaphore.NewWeighted(maxParallelReads), rate.NewLimiter(rate.Every(readGap), readBurst)}
}

func (b *bound) enter(ctx context.Context) error {
	if err := b.pace.Wait(ctx); err != nil {
		return err
	}
	return b.running.Acquire(ctx, 1)
}

func (b *bound) leave() { b.running.Release(1) }
