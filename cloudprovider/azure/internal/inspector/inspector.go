// Package inspector gathers what the commands doctor, status and template report. It works from snapshots of a
// provider, and never writes to Azure.
package inspector

import (
	"context"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"k8s.io/client-go/rest"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/cluster"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/doctor"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/offerings"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/refresher"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/resolver"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/signin"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/tasks"
)

// poll is how often an Inspector looks whether the reads are done. A person does not notice it.
const poll = 20 * time.Millisecond

var errTooSlow = armerr.New(armerr.Unanswered, "NoReply", "Azure has not answered in time")

// Inspector implements inspect.Inspector.
type Inspector struct {
	Setup
	Access    Access
	Offerings *offerings.Offerings
	Refresher *refresher.Refresher
	// KeepAwake stands in for CA's calls, unless there is a CA.
	KeepAwake func()
	// View is nil if the cluster is not watched.
	View *cluster.View
	// Tasks are the provider's goroutines.
	Tasks *tasks.Group
	// Snapshot copies what the provider knows. Interest is that of its groups.
	Snapshot func() Snapshot
	Interest func() offerings.Interest
}

// Setup is what the flags and settings say.
type Setup struct {
	Selection resolver.Selection
	// Subscription is that of the settings, and may be empty.
	Subscription string
	// ResourceGroups have the scale sets, and the first is the main one. ListedAs is the name under which one is read.
	ResourceGroups []string
	ListedAs       func(resourceGroup string) string

	Cluster, ClusterResourceGroup string
	// NeedsAgentPools means that some group can only be a VMs pool.
	ReadsAgentPools, DiscoversVMsPools, NeedsAgentPools bool
	LiveSizes, KeepsVacancies                           bool
	Readiness                                           cluster.Readiness
	Choosing                                            doctor.Choosing
}

// Access is for the reads that only doctor makes.
type Access struct {
	// Credential names the identity.
	Credential string
	Tokens     *signin.Tokens
	// Subscription finds that of the scale sets and VMs.
	Subscription func(context.Context) (string, error)
	ARM          *arm.Client
	// Kubernetes may be nil.
	Kubernetes rest.Interface
}

// Close stops the provider.
func (in *Inspector) Close() { in.Tasks.Close() }

// awaitGroups waits for the first try at every group and at the Nodes, where CA would go ahead without the slow ones.
func (in *Inspector) awaitGroups(ctx context.Context) {
	in.await(ctx, func() bool { return in.Refresher.TriedAll() && in.View.Watch() != scaling.WatchLoading })
}

// awaitOfferings waits for the loads of a subject that are due or under way.
func (in *Inspector) awaitOfferings(ctx context.Context, subject offerings.Subject) {
	in.await(ctx, func() bool { return !in.Offerings.Pending(subject, in.Interest()) })
}

// withMostOf is for a wait that must leave time for further reads, even if Azure hangs.
func withMostOf(ctx context.Context) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithTimeout(ctx, time.Until(deadline)*3/4)
	}
	return context.WithCancel(ctx)
}

func (in *Inspector) await(ctx context.Context, done func() bool) {
	for in.KeepAwake(); !done(); in.KeepAwake() {
		select {
		case <-ctx.Done():
			return
		case <-in.Tasks.Done():
			return
		case <-time.After(poll):
		}
	}
}
