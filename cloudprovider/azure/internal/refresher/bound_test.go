package refresher

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestManyReadsStartApartAndOnlySomeRunAtOnce(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		const sets, latency = 100, 900 * time.Millisecond
		for i := range sets {
			r.add(fmt.Sprint(i), AsScaleSet).state.(*fakeState).need.CountsRead = time.Now()
			r.latency[fmt.Sprint(i, " machines")] = latency
		}
		r.KeepAwake()
		start := time.Now()
		for _, step := range []struct {
			at      time.Duration
			started int
		}{{0, readBurst}, {3 * readGap, readBurst + 3}, {latency - readGap, maxParallelReads}, {3 * latency, sets}} {
			time.Sleep(time.Until(start.Add(step.at)))
			synctest.Wait()
			started := 0
			r.change(func() {
				for i := range sets {
					started += r.reads[fmt.Sprint(i, " machines")]
				}
			})
			if started != step.started {
				t.Errorf("after %s, %d reads have started, want %d", step.at, started, step.started)
			}
		}
	})
}

func TestKeepingAwakePromptsNoScan(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.add("web", AsScaleSet)
		r.run(10 * time.Second)
		r.change(func() { r.states[0].need.Machines = true; clear(r.reads) })
		r.KeepAwake()
		synctest.Wait()
		r.change(func() {
			if len(r.reads) > 0 {
				t.Errorf("before the next tick, the reads are %v", r.reads)
			}
		})
	})
}
