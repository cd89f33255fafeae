package rebalance

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/survey"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/tasks"
	"github.com/azureautoscaler/azure-autoscaler/internal/procs"
)

const (
	// roundsPerInterval is the pace during a move. With the default interval it is that of CA's loops.
	roundsPerInterval = 6
	// patience is how long a move waits for its first Node, for the rest, and for each drain.
	// It outlasts CA's default --scale-down-delay-after-add.
	patience     = 15 * time.Minute
	roundTimeout = time.Minute
)

// Provider is the rebalancer's way to the groups.
type Provider struct {
	// Groups returns those that take part, or says why they cannot be believed just now.
	Groups func() ([]*Group, error)
	// Released hears of each node that CA is let drain.
	Released func(group, node, why string)
}

// Rebalancer is safe for concurrent use.
type Rebalancer struct {
	settings Settings
	provider Provider
	steering *Steering
	setbacks setbacks

	// running guards the rest, and keeps a run that is ending from overlapping the next.
	running chan struct{}
	reader  reader
	move    *move
	// trialFailed means that the last move has ended for want of capacity.
	trialFailed bool
	failing     bool
}

// New returns a Rebalancer that does nothing until it is run.
func New(settings Settings, client rest.Interface, provider Provider, steering *Steering) *Rebalancer {
	return &Rebalancer{
		settings: settings, provider: provider, steering: steering, running: make(chan struct{}, 1),
		setbacks: setbacks{interval: settings.Interval, byGroup: map[string]*record{}},
		reader:   reader{Reader: survey.Reader{Client: client}, settings: settings, turns: turns{}},
	}
}

// Observe learns from what happens to a group.
func (r *Rebalancer) Observe(group string, view func() scaling.View, t scaling.Transition) {
	r.setbacks.observe(group, view, t)
}

// Run moves work until the context ends.
func (r *Rebalancer) Run(ctx context.Context) {
	r.running <- struct{}{}
	defer func() { <-r.running }()
	defer r.end(ctx, "Cluster Autoscaler has stopped")
	for {
		wait := r.settings.Interval
		if r.move != nil {
			wait = min(wait, time.Minute) / roundsPerInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		err := tasks.Contain(ctx, func() error { return r.round(ctx) })
		if err != nil && ctx.Err() == nil && !r.failing {
			klog.FromContext(ctx).Error(err, "Cannot look for work to move; trying again")
		}
		r.failing = err != nil
		if r.failing {
			r.end(ctx, err.Error())
		}
	}
}

func (r *Rebalancer) round(ctx context.Context) error {
	defer procs.Busy(ctx)()
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	groups, err := r.provider.Groups()
	if err != nil {
		return err
	}
	for _, g := range groups {
		r.setbacks.noteShortage(g.ID, g.View.FailedAt)
	}
	r.reader.turns.forgetAllBut(groups)
	if r.move != nil {
		r.move.notice(groups)
		if time.Since(r.move.progressAt) > patience {
			r.giveUp(ctx)
			return nil
		}
		if r.move.proven() {
			r.setbacks.noteDrain(r.move.to)
		}
		if r.move.yields() {
			r.setbacks.forgetShortage(r.move.rival)
			r.end(ctx, "capacity is back, so the cheaper "+r.move.rival+" is tried again first")
		}
	}
	best, err := r.search(ctx, groups)
	switch {
	case err != nil:
		return err
	case len(best.sources) > 0:
		r.advance(ctx, best)
	case r.move != nil:
		r.finish(ctx)
	}
	return nil
}

func (r *Rebalancer) giveUp(ctx context.Context) {
	why := "no node has been drained for " + patience.String()
	if kept := r.move.released.Difference(r.move.drained); len(kept) > 0 {
		why += "; check Cluster Autoscaler's --scale-down-enabled and --scale-down-delay-after-add"
		r.setbacks.noteStall(r.move.to)
		r.reader.turns.stall(kept)
	} else {
		r.setbacks.noteFutility(r.move.to)
	}
	r.end(ctx, why)
}

// finish ends a move that has nothing left to do.
func (r *Rebalancer) finish(ctx context.Context) {
	m := r.move
	switch standing := r.setbacks.of(m.to); {
	case standing.closed:
		r.end(ctx, "too many of the group's machines have been evicted")
	case standing.short:
		r.trialFailed = true
		r.end(ctx, "the group cannot grow just now")
	default:
		if m.delivered && len(m.released) == 0 {
			r.setbacks.noteFutility(m.to)
		}
		r.end(ctx, "no more work would cost enough less there")
	}
}

func (r *Rebalancer) end(ctx context.Context, why string) {
	if r.move != nil {
		klog.FromContext(ctx).Info("Ended a move", "to", r.move.to, "nodesDrained", len(r.move.drained), "reason", why)
	}
	r.move = nil
	r.steering.planned.Store(nil)
}

func (r *Rebalancer) advance(ctx context.Context, p proposal) {
	log := klog.FromContext(ctx).WithValues("to", p.to.ID)
	if r.move == nil {
		if len(p.ready) == 0 && (p.toBuy() == 0 || p.to.Coming > 0 || p.to.View.Awaited) { // The machines on their way may be for pods that are pending.
			return
		}
		r.move, r.trialFailed = newMove(p.to, p.rival), false
		log.Info("Moving work to a cheaper group", "firstNodes", len(p.sources), "hourlyBefore", fmt.Sprintf("%.4f", p.before), "hourlyAfter", fmt.Sprintf("%.4f", p.after))
	}
	course, fresh := r.move.follow(p)
	r.steering.planned.Store(course)
	for _, s := range fresh {
		r.provider.Released(s.group.ID, s.Node.Name, "its pods cost less in "+p.to.ID+", which has room for them")
	}
	if machines := r.move.toBuy(p); machines > 0 {
		if err := p.to.Buy(ctx, machines); err != nil {
			log.Error(err, "Cannot buy the machines for a move", "machines", machines)
			r.setbacks.noteShortage(p.to.ID, time.Now())
		}
	}
}
