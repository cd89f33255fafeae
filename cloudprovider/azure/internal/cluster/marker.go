package cluster

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/backoff"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/tasks"
	"github.com/azureautoscaler/azure-autoscaler/internal/kube"
)

const (
	// sweepPeriod is for the marks that no event announces, such as those of Nodes whose VMs we have never listed.
	sweepPeriod    = 15 * time.Second
	parallelWrites = 8
)

var markBackoff = backoff.Doubling(time.Second, time.Minute)

// marker brings Nodes to the marks that they should have. It queues only names, and decides at the time of writing.
type marker struct {
	view *View
	wake chan struct{}

	mu      sync.Mutex
	pending map[string]*attempts
}

// attempts are those at one Node. asked means that it has been added again since the last one began.
type attempts struct {
	backoff.Retry
	asked, logged bool
}

func (m *marker) add(names []string) {
	if len(names) == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range names {
		if m.pending[name] == nil {
			m.pending[name] = &attempts{}
		}
		m.pending[name].asked = true
	}
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

func (m *marker) run(ctx context.Context, observer Observer) {
	sweep := time.NewTicker(sweepPeriod)
	defer sweep.Stop()
	for retry := (<-chan time.Time)(nil); ; {
		select {
		case <-ctx.Done():
			return
		case <-sweep.C:
			m.view.judgeHealth()
			m.view.reviewAll()
		case <-m.wake:
		case <-retry:
		}
		due, waiting := m.takeDue()
		var writes errgroup.Group
		writes.SetLimit(parallelWrites)
		for _, name := range due {
			writes.Go(func() error {
				m.conclude(ctx, name, tasks.Contain(ctx, func() error { return m.mark(ctx, name, observer) }))
				return nil
			})
		}
		_ = writes.Wait() // conclude has had the errors.
		if retry = nil; waiting {
			retry = time.After(markBackoff.First)
		}
	}
}

// takeDue has nothing while the Nodes cannot be believed. When they can again, all are reviewed.
func (m *marker) takeDue() (due []string, waiting bool) {
	if m.view.Watch() != scaling.WatchCurrent {
		return nil, false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, a := range m.pending {
		if a.Due(time.Now()) {
			a.asked, due = false, append(due, name)
		}
	}
	return due, len(m.pending) > 0
}

func (m *marker) conclude(ctx context.Context, name string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch a := m.pending[name]; {
	case err == nil || apierrors.IsNotFound(err):
		if !a.asked {
			delete(m.pending, name)
		}
	case apierrors.IsConflict(err) || ctx.Err() != nil: // The next round tries again.
	default:
		a.Fail(markBackoff, time.Now(), time.Time{})
		if !a.logged {
			a.logged = true
			klog.FromContext(ctx).Error(err, "Cannot change a Node's mark; trying again", "node", name)
		}
	}
}

// mark writes only over the Node that the decision was made for. If that has changed, the watch will bring it again.
func (m *marker) mark(ctx context.Context, name string, observer Observer) error {
	known, ok := m.view.entry(name)
	if !ok || known.Carries(observer.MarkFor(known.key, known.Node)) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	node, err := kube.GetNode(ctx, m.view.client, name)
	if err != nil {
		return err
	}
	wanted := observer.MarkFor(known.key, known.Node) // The read may have been slow.
	if m.view.entryOf(node) != known || known.Carries(wanted) {
		return nil
	}
	setMark(node, wanted, time.Now())
	if err := kube.UpdateNode(ctx, m.view.client, node); err != nil {
		return err
	}
	if wanted == scaling.Unmarked {
		klog.FromContext(ctx).Info("Removed our mark from a Node", "node", name, "was", string(known.Mark))
	} else {
		klog.FromContext(ctx).Info("Marked a Node, so that it does not count as unready", "node", name, "mark", string(wanted))
	}
	return nil
}
