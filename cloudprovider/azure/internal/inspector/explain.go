package inspector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/explain"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/offerings"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/survey"
	"github.com/azureautoscaler/azure-autoscaler/internal/inspect"
	"github.com/azureautoscaler/azure-autoscaler/internal/kube"
)

var _ inspect.Explainer = (*Inspector)(nil)

// Explain implements inspect.Explainer. It gathers the facts, and package explain judges them.
func (in *Inspector) Explain(ctx context.Context, q inspect.Question) (answer inspect.Explanation, err error) {
	if in.Access.Kubernetes == nil {
		return answer, errors.New("explain reads the cluster; give --kubeconfig, or run it in the autoscaler's pod")
	}
	reader := survey.Reader{Client: in.Access.Kubernetes}
	pods, err := podsInQuestion(ctx, reader, q)
	answer.Causes = []inspect.Cause{}
	if err != nil || len(pods) == 0 {
		return answer, err
	}
	facts := explain.Facts{Now: time.Now()}
	if facts.Cluster, err = reader.Surroundings(ctx, pods); err != nil {
		return answer, err
	}
	if facts.Status, err = in.ReadAutoscalerStatus(ctx); facts.Status == nil {
		answer.Warnings = append(answer.Warnings, "The autoscaler's health and backoffs are unknown: "+cmp.Or(err, errNoStatus).Error())
	}
	forAzure, cancel := withMostOf(ctx)
	defer cancel()
	in.awaitGroups(forAzure)
	for _, subject := range []offerings.Subject{offerings.Sizes, offerings.Quota, offerings.Subnets} {
		in.awaitOfferings(forAzure, subject)
	}
	snapshot := in.Snapshot()
	if in.View.Watch() != scaling.WatchCurrent {
		answer.Warnings = append(answer.Warnings, "Nodes cannot be watched, so each group is judged by its template.")
	}
	if snapshot.Inventory != nil && len(snapshot.Groups) == 0 {
		return answer, snapshot.whyUnread()
	}
	if facts.Groups, err = in.groupsToExplain(ctx, reader, snapshot, q.Live, pods); err != nil {
		return answer, err
	}
	answer.Causes, answer.Warnings = facts.Causes(pods), append(answer.Warnings, snapshot.listWarnings()...)
	for _, left := range snapshot.LeftOut {
		answer.Warnings = append(answer.Warnings, "The group "+left.ID+" is left out: "+left.Reason.Error())
	}
	return answer, nil
}

var errNoStatus = errors.New("the cluster has no status ConfigMap of it; does it run?")

func podsInQuestion(ctx context.Context, reader survey.Reader, q inspect.Question) ([]*corev1.Pod, error) {
	if q.Pod == "" {
		return reader.PodsOn(ctx, "")
	}
	found, err := reader.PodsNamed(ctx, q.Namespace, q.Pod)
	if pending := slices.DeleteFunc(slices.Clone(found), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" }); len(pending) > 0 {
		found = pending
	}
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, fmt.Errorf("there is no pod %q in %s; without a name, explain covers all that are pending", q.Pod, cmp.Or(q.Namespace, "any namespace"))
	case len(found) > 1:
		return nil, fmt.Errorf("%d namespaces have a pod %q; name one, as in %s/%s", len(found), q.Pod, found[0].Namespace, q.Pod)
	}
	return []*corev1.Pod{&found[0]}, nil
}

func (in *Inspector) groupsToExplain(ctx context.Context, reader survey.Reader, snapshot Snapshot, live []inspect.Group, pods []*corev1.Pod) ([]explain.Group, error) {
	claimsDevices := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return len(pod.Spec.ResourceClaims) > 0 })
	groups := make([]explain.Group, len(snapshot.Groups))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(maxParallelReads)
	for i, g := range snapshot.Groups {
		group := &groups[i]
		group.Group, group.Source = in.describe(offerings.NoWait(), g), g.Source
		if at := slices.IndexFunc(live, func(theirs inspect.Group) bool { return strings.EqualFold(theirs.Name, g.ID) }); at >= 0 {
			group.Group = live[at]
		}
		predicted, _ := g.Template(offerings.NoWait()) // Package explain says so if it has neither.
		group.Template = in.Readiness.Pattern(predicted)
		reads.Go(func() error { return in.readRealNode(ctx, reader, g, group, claimsDevices) })
	}
	return groups, reads.Wait()
}

// readRealNode takes the oldest, as CA copies only a Node that has been ready for a while.
func (in *Inspector) readRealNode(ctx context.Context, reader survey.Reader, g Group, into *explain.Group, withDevices bool) (err error) {
	ready := slices.DeleteFunc(slices.Clone(g.Members), func(m scaling.Member) bool {
		return m.Slot != g.Slot || !m.Running || !m.Node.Usable || m.Node.Cordoned || m.Node.Draining
	})
	if len(ready) == 0 {
		return nil
	}
	name := slices.MinFunc(ready, func(a, b scaling.Member) int { return a.Created.Compare(b.Created) }).Node.Name
	node, err := kube.GetNode(ctx, reader.Client, name)
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot read the Node %s: %w", name, err)
	}
	into.Real = in.Readiness.Pattern(node)
	if withDevices {
		into.HasDevices, _ = reader.HasDevices(ctx, name) // An API server without the kind has none.
	}
	into.RealPods, err = reader.PodsOn(ctx, name)
	return err
}
