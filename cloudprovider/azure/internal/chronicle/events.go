package chronicle

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/internal/journal"
	"github.com/azureautoscaler/azure-autoscaler/internal/kube"
)

const (
	// eventsPerSecond leaves most of the client's rate to the marks on Nodes.
	eventsPerSecond = 20
	postTimeout     = 10 * time.Second
	component       = "azure-autoscaler"
)

var reasons = map[journal.Kind]string{
	journal.Arrival: "MachineCreated", journal.Failure: "AzureCallFailed", journal.Eviction: "MachineEvicted", journal.Delete: "MachineDeleted",
	journal.Park: "MachineParked", journal.Start: "MachineStarted", journal.Move: "WorkMoving", journal.Outside: "MachineChanged",
}

// PostEvents gives each Node that an entry names an Event, until the context ends. One that fails is not tried again.
func PostEvents(ctx context.Context, client rest.Interface, queue *journal.Queue) {
	limiter, logFailure := rate.NewLimiter(eventsPerSecond, eventsPerSecond), rate.Sometimes{Interval: time.Hour}
	for {
		select {
		case <-ctx.Done():
			return
		case <-queue.Ready:
		}
		entries := queue.Peek()
		for _, e := range entries {
			for _, node := range e.Nodes {
				if limiter.Wait(ctx) != nil {
					return
				}
				if err := post(ctx, client, e, node); err != nil && ctx.Err() == nil {
					logFailure.Do(func() {
						klog.FromContext(ctx).Error(err, "Cannot post an Event; the history command still has it", "node", node)
					})
				}
			}
		}
		queue.Done(len(entries))
	}
}

func post(ctx context.Context, client rest.Interface, e journal.Entry, node string) error {
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: component + "-"},
		// Like the kubelet we give the name for the UID, which kubectl describe also looks for.
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node, UID: types.UID(node)},
		Type:           corev1.EventTypeNormal, Reason: reasons[e.Kind], Message: fmt.Sprintf("Node group %s: %s", e.Group, e.Cause),
		Source: corev1.EventSource{Component: component}, Count: 1, FirstTimestamp: metav1.NewTime(e.Time), LastTimestamp: metav1.NewTime(e.Time),
	}
	if e.RequestID != "" {
		event.Message += " (request ID " + e.RequestID + ")"
	}
	if e.Kind == journal.Failure || e.Kind == journal.Eviction {
		event.Type = corev1.EventTypeWarning
	}
	return kube.CreateEvent(ctx, client, event)
}
