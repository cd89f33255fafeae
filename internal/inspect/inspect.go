// Package inspect holds what the provider tells an operator. The JSON form of its types is the output of -o json.
package inspect

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Inspector is a provider that cannot write to Azure. Each method waits for Azure until ctx ends, and then makes
// do with what it has.
type Inspector interface {
	// Status describes the groups. Called every few seconds, it follows them.
	Status(ctx context.Context, withPrices bool) (Status, error)
	// Diagnose runs every check.
	Diagnose(ctx context.Context) []Check
	// Template describes the Node that a group's next machine would register.
	Template(ctx context.Context, group string) (Template, error)
	// Fit says whether a pending pod would make the group grow.
	Fit(ctx context.Context, group string, pod *corev1.PodSpec) (Fit, error)
	// Close stops all reading.
	Close()
}

// Status is the state of all groups.
type Status struct {
	Groups []Group `json:"groups"`
	// Provider is the address of the running provider whose view this is. It is empty if Azure was read afresh.
	Provider string `json:"provider,omitempty"`
	// Warnings say which figures are missing, and why.
	Warnings []string `json:"warnings,omitempty"`
}

// Group is one node group. One that cannot be scaled has no Counts, and LastError says why.
type Group struct {
	Name     string   `json:"name"`
	Kind     string   `json:"kind,omitempty"`
	Sizes    []string `json:"sizes,omitempty"`
	Region   string   `json:"region,omitempty"`
	Zones    []string `json:"zones,omitempty"`
	Priority string   `json:"priority,omitempty"`
	*Counts
	Quota *Quota `json:"quota,omitempty"`
	// Subnet is its fullest. Shortage is the code with which Azure has just refused such machines.
	Subnet     *Subnet  `json:"subnet,omitempty"`
	Shortage   string   `json:"shortage,omitempty"`
	HourlyCost *float64 `json:"hourlyCost,omitempty"`
	LastError  *Failure `json:"lastError,omitempty"`
}

// Counts are a group's bounds and sizes, as the Cluster Autoscaler is told them.
type Counts struct {
	Min      int      `json:"min"`
	Max      int      `json:"max"`
	Target   int      `json:"target"`
	Machines Machines `json:"machines"`
	// Vacant counts the places in Azure's count that have no machine. They are not in Target.
	Vacant int       `json:"vacantPlaces"`
	ReadAt time.Time `json:"readAt"`
	// Held is why both bounds are the target just now, if so.
	Held string `json:"held,omitempty"`
}

// Machines counts each machine in exactly one state.
type Machines struct {
	Running   int `json:"running"`
	Requested int `json:"requested"`
	Creating  int `json:"creating"`
	Failed    int `json:"failed"`
	Deleting  int `json:"deleting"`
	Evicted   int `json:"evicted"`
	Protected int `json:"protected"`
	Stopped   int `json:"stopped"`
	Parked    int `json:"parked"`
	Starting  int `json:"starting"`
}

// StateCount is the number of machines in one state.
type StateCount struct {
	State string
	Count int
}

// ByState lists every state, the usual one first.
func (m Machines) ByState() []StateCount {
	return []StateCount{
		{"running", m.Running}, {"requested", m.Requested}, {"creating", m.Creating}, {"failed", m.Failed},
		{"deleting", m.Deleting}, {"evicted", m.Evicted}, {"protected", m.Protected}, {"stopped", m.Stopped},
		{"parked", m.Parked}, {"starting", m.Starting},
	}
}

// Quota is the tightest of the vCPU quotas that a group draws on.
type Quota struct {
	Name string `json:"name"`
	// Headroom is how many more machines fit. Used and Limit are in vCPUs.
	Headroom int `json:"headroomMachines"`
	Used     int `json:"usedVCPUs"`
	Limit    int `json:"limitVCPUs"`
}

// Subnet is one that a group's machines take addresses from.
type Subnet struct {
	Name string `json:"name"`
	// Headroom is how many more machines fit.
	Headroom int `json:"headroomMachines"`
}

// Failure is something that went wrong with a group.
type Failure struct {
	// Code is a word or two for a table, and Message the whole line.
	Code    string    `json:"code"`
	Message string    `json:"message"`
	At      time.Time `json:"at,omitzero"`
}

// Template is the Node that the Cluster Autoscaler assumes for a group without one.
type Template struct {
	Node *corev1.Node
	// Warnings name the tags that were skipped, and whatever else makes the Node less sure.
	Warnings []string
}

// Fit is what stands between one pod and one group. The pod fits if there are no Obstacles.
type Fit struct {
	Obstacles []Obstacle `json:"obstacles"`
	// Unchecked names the pod's demands that could not be judged. With any, nobody can tell whether it fits.
	Unchecked []string `json:"unchecked,omitempty"`
	// Notes name what else could keep the pod off the node.
	Notes []string `json:"notes,omitempty"`
}

// Obstacle is one reason why a pod would not make a group grow.
type Obstacle struct {
	// Kind is "label", "taint", "resource", "port", "volume", "device", "affinity", "pod", "cluster" or "group".
	Kind    string `json:"kind"`
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
	// Tag is the tag that the fix adds or removes, as name=value or name. It is empty if no tag would help.
	Tag string `json:"tag,omitempty"`
}
