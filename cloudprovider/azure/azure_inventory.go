package azure

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
)

const (
	// minInventoryLife is how long the last good state stands through an outage, whatever the cache settings.
	// Writes read afresh in any case. Past it Refresh fails, which CA's liveness probe comes to notice.
	minInventoryLife = 10 * time.Minute
	// maxRound is the longest that calls wait for an inventory. It fits into the launcher's 60 s for a call.
	maxRound = 20 * time.Second
	// stragglerGrace is how long groups that are ready wait for reads that have stopped coming in.
	stragglerGrace = 2 * time.Second
)

// A round is the first try at every read after the refresher starts. Calls that have no inventory wait for its end.
// Its fields, but for the channels, are guarded by the refresher's mutex.
type round struct {
	started, progress time.Time
	pending           int
	// done is closed when calls may go ahead, and complete when there is no straggler left to wait for.
	done, complete chan struct{}
	over, whole    bool
}

func newRound() *round {
	return &round{started: time.Now(), done: make(chan struct{}), complete: make(chan struct{})}
}

// finishOne reports whether the read that has ended was the last one pending.
func (r *round) finishOne() bool {
	r.pending--
	r.progress = time.Now()
	return r.pending == 0
}

// review follows a scan, which has started whatever the finished reads made due.
func (r *round) review(running bool, view *directoryView) {
	if r.whole {
		return
	}
	if r.whole = !running || r.pending == 0 || time.Since(r.started) >= maxRound; r.whole {
		close(r.complete)
	}
	if r.over {
		return
	}
	someReady := func() bool {
		return slices.ContainsFunc(view.groups, func(g *nodeGroup) bool {
			return g.resource.state.Loaded() && !g.readAt().Before(r.started)
		})
	}
	stalled := !r.progress.IsZero() && time.Since(r.progress) >= stragglerGrace && someReady()
	if r.over = r.whole || stalled; r.over {
		close(r.done)
	}
}

// awaitFirstInventory lets a read go ahead on any inventory, however old. CA makes some before its first Refresh.
func (r *refresher) awaitFirstInventory(ctx context.Context) error {
	if r.hadInventory.Load() {
		return nil
	}
	return r.awaitInventory(ctx)
}

// awaitInventory keeps the refresher awake, and fails if there is no inventory young enough to act on.
func (r *refresher) awaitInventory(ctx context.Context) error {
	round := r.keepAwake()
	if r.hadInventory.Load() && r.checkInventory() == nil {
		return nil
	}
	ctx, cancel := withTimeToAnswer(ctx)
	defer cancel()
	select {
	case <-round.done:
	case <-ctx.Done():
		return fmt.Errorf("%w: still reading from Azure", cloudprovider.ErrNotReady)
	case <-r.manager.fleet.Done():
		return fmt.Errorf("%w: the provider has been closed", cloudprovider.ErrNotReady)
	}
	if err := r.checkInventory(); err != nil {
		return err
	}
	r.hadInventory.Store(true)
	return nil
}

// awaitOwner waits for the first round if the VM may belong to a group that is still being read, and reports whether
// it did. At its start CA clears its old taints, once, and only from the nodes that have a group.
func (r *refresher) awaitOwner(ctx context.Context, vm armid.VM) bool {
	r.mu.Lock()
	round, whole := r.round, r.round.whole
	r.mu.Unlock()
	if whole {
		return false
	}
	for _, res := range r.manager.directory.current().resources {
		if !res.state.Loaded() && res.backend.CouldOwn(vm) {
			ctx, cancel := withTimeToAnswer(ctx)
			defer cancel()
			select {
			case <-round.complete:
			case <-ctx.Done():
			case <-r.manager.fleet.Done():
			}
			return true
		}
	}
	return false
}

// withTimeToAnswer ends a wait early enough for the caller to hear the answer.
func withTimeToAnswer(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithTimeout(ctx, time.Until(deadline)*9/10)
	}
	return ctx, func() {}
}

// checkInventory is content with one group that can be scaled, or with knowing that there is none.
func (r *refresher) checkInventory() error {
	m := r.manager
	life := max(minInventoryLife, 2*m.config.VMSSCacheTTL)
	groups := m.directory.current().groups
	var newest time.Time
	for _, g := range groups {
		if g.resource.state.Loaded() {
			if newest = latest(newest, g.readAt()); time.Since(newest) < life {
				return nil
			}
		}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	fresh := func(j job) bool { return time.Since(j.started) < life }
	allListed := !slices.ContainsFunc(r.scaleSetLists, func(j job) bool { return !fresh(j) })
	if len(groups) == 0 && allListed && (fresh(r.poolList) || !m.directory.wanted.needsAgentPools(m.config)) {
		r.knownEmpty = time.Now()
	}
	if newest.IsZero() && time.Since(r.knownEmpty) < life && allListed { // A first group may be on its way in.
		return nil
	}
	err := cloudprovider.ErrNotReady
	if !newest.IsZero() {
		err = fmt.Errorf("%w: the last good read was %s ago, and the limit is %s", err, time.Since(newest).Round(time.Second), life)
	}
	if r.lastFailure == nil {
		return fmt.Errorf("%w: still reading from Azure", err)
	}
	return fmt.Errorf("%w: %w", err, r.lastFailure)
}
