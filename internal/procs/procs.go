// Package procs runs the process on one processor while all that it does is answer CA.
//
// CA makes its calls one after another, and each passes through three of gRPC's goroutines. With a processor idle, Go
// wakes a thread at every hand-off, which costs more than the call. With one processor there is none to wake. But a large
// reply from Azure would then hold up CA's calls while it is decoded, so such work asks for all processors.
package procs

import (
	"context"
	"runtime"
	"runtime/debug"
	"sync"
)

// A Governor sets the number of processors.
type Governor struct {
	// UseAll switches to all processors, or to one.
	UseAll func(all bool)

	mu   sync.Mutex
	busy int
}

const (
	// BusyGCPercent is a third of Go's default. The heap's peak comes from replies of Azure's that are garbage a moment later.
	BusyGCPercent = 33
	// quietGCPercent spends a little memory on having fewer collections hold up CA's calls.
	quietGCPercent = 50
)

// OfRuntime governs this process, and with paceGC its garbage collector too. Only a main function should use it.
func OfRuntime(paceGC bool) *Governor {
	return &Governor{UseAll: func(all bool) {
		gcPercent := BusyGCPercent
		if all {
			runtime.SetDefaultGOMAXPROCS()
		} else {
			runtime.GOMAXPROCS(1)
			gcPercent = quietGCPercent
		}
		if paceGC {
			debug.SetGCPercent(gcPercent)
		}
	}}
}

type contextKey struct{}

// NewContext lets the work under ctx reach the governor, which may be nil. Nothing changes before the first such work has ended.
func NewContext(ctx context.Context, g *Governor) context.Context {
	return context.WithValue(ctx, contextKey{}, g)
}

// Busy keeps all processors in use until done is called. Without a Governor in ctx it does nothing.
func Busy(ctx context.Context) (done func()) {
	g, _ := ctx.Value(contextKey{}).(*Governor)
	if g == nil {
		return func() {}
	}
	g.add(1)
	return func() { g.add(-1) }
}

func (g *Governor) add(work int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	wasBusy := g.busy > 0
	if g.busy += work; wasBusy != (g.busy > 0) {
		g.UseAll(!wasBusy)
	}
}
