package fleet

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyLongLoopsMakeALongSilenceUsual(t *testing.T) {
	for name, test := range map[string]struct{ restarts, wantLapsed bool }{"two slow loops": {false, false}, "a restart and a slow loop": {true, true}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var h Heartbeat
				h.Beat()
				if time.Sleep(time.Second); test.restarts {
					h.Shutdown()
				}
				for range 2 {
					time.Sleep(25 * time.Second)
					h.Beat()
				}
				asked := time.Now()
				time.Sleep(time.Minute)
				if lapsed := h.now().Lapsed.After(asked); lapsed != test.wantLapsed {
					t.Errorf("after a minute of silence, CA counts as gone: %t", lapsed)
				}
			})
		})
	}
}
