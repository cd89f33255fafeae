package inspector

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/doctor"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/parking"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/refresher"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/resolver"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/template"
)

// Snapshot is what a provider knew at one moment.
type Snapshot struct {
	Groups  []Group
	LeftOut []resolver.LeftOut
	// Kinds find what else there is in Azure.
	Kinds []resolver.Kind
	// Listed has the resource groups whose scale sets have been listed, in lower case.
	Listed sets.Set[string]
	// AgentPools are by lower-case name, and nil until they have been listed.
	AgentPools map[string]AgentPool

	// FailedLists are those of scale sets and agent pools whose latest try failed.
	FailedLists   []*refresher.ReadError
	AgentPoolsErr *refresher.ReadError
	// Inventory is why CA could not act on all this, or nil.
	Inventory error
}

// Group is a node group that exists.
type Group struct {
	ID       string
	Resource resolver.Key
	Source   *template.Source
	// Loaded means that its machines have been listed, without which View and Census say nothing.
	Loaded  bool
	View    scaling.View
	Census  scaling.Census
	ReadAt  time.Time
	ReadErr *refresher.ReadError
	Mode    parking.Mode

	// Members are the machines of its whole resource, of which it has one Slot.
	Members  []scaling.Member
	Slot     string
	CouldOwn func(armid.VM) bool

	// Template builds the Node of its next machine. NoTemplate, if set, says why its kind has none.
	// It completes the sentence "node group NAME ...".
	Template   func(context.Context) (*corev1.Node, error)
	NoTemplate string
	// IfEmpty, if set, says why its kind cannot do without a machine.
	IfEmpty doctor.Advice
	// Needs lists the role actions that it takes.
	Needs func(doctor.Scopes) []doctor.Need
	// CheckDelete, if set, tries the reads that only a delete makes.
	CheckDelete func(context.Context) error
	// ScaleSet is nil for another kind.
	ScaleSet *ScaleSet
}

// ScaleSet is what only a scale set has.
type ScaleSet struct {
	ID             string
	Overprovisions bool
	// ThroughAKS means that it is scaled by way of its agent pool.
	ThroughAKS bool
}

// AgentPool says whether AKS may be scaling a pool too.
type AgentPool struct {
	AKSAutoscales bool
	// Deallocates means the scale-down mode Deallocate.
	Deallocates bool
	// AutoscaledSizes have bounds in place of a count.
	AutoscaledSizes []string
}

func (s Snapshot) group(id string) (Group, bool) {
	if i := slices.IndexFunc(s.Groups, func(g Group) bool { return strings.EqualFold(g.ID, id) }); i >= 0 {
		return s.Groups[i], true
	}
	return Group{}, false
}

// listWarnings has a sentence for each list that is failing.
func (s Snapshot) listWarnings() (warnings []string) {
	for _, failure := range s.FailedLists {
		warnings = append(warnings, "Failed "+failure.Error())
	}
	return warnings
}

// whyUnread is the failure behind an inventory that cannot be used.
func (s Snapshot) whyUnread() error {
	if failure, ok := errors.AsType[*refresher.ReadError](s.Inventory); ok {
		return failure
	}
	return errTooSlow
}
