// Package tasks owns the provider's goroutines, and keeps a panic in one from ending the others.
package tasks

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"

	"k8s.io/klog/v2"
)

// Group is a set of goroutines that end together.
type Group struct {
	ctx  context.Context
	stop context.CancelFunc
	// starting orders Go and Close, since a WaitGroup must not grow from zero while it is waited for.
	starting   sync.RWMutex
	goroutines sync.WaitGroup
}

// NewGroup returns a Group whose work logs to ctx and ends with it, or with Close.
func NewGroup(ctx context.Context) *Group {
	g := &Group{}
	g.ctx, g.stop = context.WithCancel(ctx)
	return g
}

// Go runs work in a goroutine that Close stops and waits for. A panic ends only that goroutine.
// After Close it runs nothing and reports false.
func (g *Group) Go(work func(ctx context.Context)) bool {
	g.starting.RLock()
	defer g.starting.RUnlock()
	if g.ctx.Err() != nil {
		return false
	}
	g.goroutines.Go(func() {
		_ = Contain(g.ctx, func() error { // Contain has logged it, and there is no caller to tell.
			work(g.ctx)
			return nil
		})
	})
	return true
}

// Done is closed when the work has been told to stop.
func (g *Group) Done() <-chan struct{} { return g.ctx.Done() }

// Err is nil until Done is closed.
func (g *Group) Err() error { return g.ctx.Err() }

// Close stops all work and waits for it.
func (g *Group) Close() {
	g.starting.Lock()
	g.stop()
	g.starting.Unlock()
	g.goroutines.Wait()
}

// Contain turns a panic in work into a logged error, so that one odd reply cannot stop all scaling.
func Contain(ctx context.Context, work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
			klog.FromContext(ctx).Error(err, "Recovered from a panic; please report it", "stack", string(debug.Stack()))
		}
	}()
	return work()
}
