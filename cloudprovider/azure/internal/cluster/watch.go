package cluster

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/backoff"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/tasks"
	"github.com/azureautoscaler/azure-autoscaler/internal/kube"
)

// An informer would hold a whole list of untrimmed Nodes at once, and does not say when it is out of date.

const (
	callTimeout = 30 * time.Second
	// watchLife is when the API server is to end a watch. One that outlives it has lost its connection.
	watchLife = 5 * time.Minute
	// gathering is how long changes are collected, so that a burst of them costs each group one recount.
	gathering = 50 * time.Millisecond
)

var (
	watchBackoff = backoff.Doubling(time.Second, 30*time.Second)
	errWatchCut  = errors.New("the API server has closed the watch at once")
)

func (v *View) keepWatching(ctx context.Context, observer Observer) {
	log := klog.FromContext(ctx)
	for failures := 0; ; failures++ {
		began := time.Now()
		err := tasks.Contain(ctx, func() error { return v.listAndWatch(ctx, observer) })
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > watchBackoff.Max+callTimeout {
			failures = 0
		}
		if v.Watch() != scaling.WatchAway && !apierrors.IsResourceExpired(err) {
			log.Error(err, "Cannot watch Nodes; until that works, drained machines are deleted rather than parked, and no Node is marked")
		}
		v.setWatch(scaling.WatchAway)
		select {
		case <-ctx.Done():
			return
		case <-time.After(watchBackoff.Delay(failures)):
		}
	}
}

// listAndWatch ends only with an error.
func (v *View) listAndWatch(ctx context.Context, observer Observer) error {
	var changed []string
	listed := map[string]bool{}
	version, err := kube.EachNode(ctx, v.client, func(node *corev1.Node) {
		listed[node.Name], changed = true, append(changed, v.put(node)...)
	})
	if err != nil {
		v.announce(observer, changed)
		return err
	}
	for _, name := range v.names(func(e *entry) bool { return !listed[e.Name] }) {
		changed = append(changed, v.drop(name)...)
	}
	v.announce(observer, changed)
	for err == nil {
		version, err = v.watchFrom(ctx, version, observer)
	}
	return err
}

// watchFrom follows one watch to its end, and returns the version to go on from.
func (v *View) watchFrom(ctx context.Context, version string, observer Observer) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, watchLife+callTimeout)
	defer cancel()
	began := time.Now()
	w, err := kube.WatchNodes(ctx, v.client, version, watchLife)
	if err != nil {
		return "", err
	}
	defer w.Stop()
	v.becomeCurrent(ctx)
	var changed []string
	defer func() { v.announce(observer, changed) }()
	for due := (<-chan time.Time)(nil); ; {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-due:
			v.announce(observer, changed)
			changed, due = nil, nil
		case event, open := <-w.ResultChan():
			node, isNode := event.Object.(*corev1.Node)
			switch {
			case !open && time.Since(began) < time.Second:
				return "", errWatchCut
			case !open:
				return version, nil
			case !isNode:
				return "", apierrors.FromObject(event.Object)
			}
			version, changed = node.ResourceVersion, append(changed, v.take(event.Type, node)...)
			if due == nil {
				due = time.After(gathering)
			}
		}
	}
}

func (v *View) becomeCurrent(ctx context.Context) {
	if v.Watch() != scaling.WatchCurrent {
		v.setWatch(scaling.WatchCurrent)
		klog.FromContext(ctx).Info("Watching Nodes")
		v.reviewAll()
	}
}

func (v *View) take(kind watch.EventType, node *corev1.Node) (changed []string) {
	switch kind {
	case watch.Added, watch.Modified:
		return v.put(node)
	case watch.Deleted:
		return v.drop(node.Name)
	default:
		return nil
	}
}
