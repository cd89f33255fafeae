package procs

import (
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
)

func TestAllProcessorsStayInUseUntilTheLastWorkEnds(t *testing.T) {
	var switches []bool
	ctx := NewContext(t.Context(), &Governor{UseAll: func(all bool) { switches = append(switches, all) }})
	first, second := Busy(ctx), Busy(ctx)
	Busy(t.Context())()
	first()
	if want := []bool{true}; !slices.Equal(switches, want) {
		t.Errorf("with work left, the switches are %v, want %v", switches, want)
	}
	second()
	Busy(ctx)()
	if want := []bool{true, false, true, false}; !slices.Equal(switches, want) {
		t.Errorf("the switches are %v, want %v", switches, want)
	}
}

func TestTheRuntimeGetsItsProcessorsBack(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	runtime.SetDefaultGOMAXPROCS()
	all, ctx := runtime.GOMAXPROCS(0), NewContext(t.Context(), OfRuntime(false))
	Busy(ctx)()
	idle := runtime.GOMAXPROCS(0)
	defer Busy(ctx)()
	if busy := runtime.GOMAXPROCS(0); idle != 1 || busy != all {
		t.Errorf("%d processors when idle and %d when busy, want 1 and %d", idle, busy, all)
	}
}

func TestTheCollectorIsPacedOnlyIfAllowed(t *testing.T) {
	const users = 77
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	defer debug.SetGCPercent(debug.SetGCPercent(users))
	for paceGC, want := range map[bool][2]int{true: {BusyGCPercent, quietGCPercent}, false: {users, users}} {
		done := Busy(NewContext(t.Context(), OfRuntime(paceGC)))
		busy := debug.SetGCPercent(users)
		done()
		if got := [2]int{busy, debug.SetGCPercent(users)}; got != want {
			t.Errorf("with paceGC %t, GOGC is %v when busy and quiet, want %v", paceGC, got, want)
		}
	}
}
