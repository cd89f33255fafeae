package doctor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/azureautoscaler/azure-autoscaler/internal/inspect"
)

// StatusConfigMap is the default of CA's --status-config-map-name.
const StatusConfigMap = "cluster-autoscaler-status"

// AutoscalerStatus is the part of CA's status ConfigMap that we use.
type AutoscalerStatus struct {
	Time        string `json:"time"`
	ClusterWide struct {
		Health struct {
			Status string `json:"status"`
		} `json:"health"`
	} `json:"clusterWide"`
	NodeGroups []StatusGroup `json:"nodeGroups"`
}

// StatusGroup is one group as CA sees it.
type StatusGroup struct {
	Name   string `json:"name"`
	Health struct {
		Status string `json:"status"`
		Target int    `json:"cloudProviderTarget"`
		Min    int    `json:"minSize"`
		Max    int    `json:"maxSize"`
	} `json:"health"`
	ScaleUp struct {
		Status  string `json:"status"`
		Backoff struct {
			Code    string `json:"errorCode"`
			Message string `json:"errorMessage"`
		} `json:"backoffInfo"`
	} `json:"scaleUp"`
}

// Group finds one by its ID, or by the name of its scale set.
func (s *AutoscalerStatus) Group(names ...string) (StatusGroup, bool) {
	for _, g := range s.NodeGroups {
		if slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, g.Name) }) {
			return g, true
		}
	}
	return StatusGroup{}, false
}

// ParseStatus reads the ConfigMap's status.
func ParseStatus(text string) (*AutoscalerStatus, error) {
	var status AutoscalerStatus
	if err := yaml.Unmarshal([]byte(text), &status); err != nil || status.Time == "" {
		return nil, errors.New("it is not in the YAML form that the autoscaler writes from 1.30")
	}
	return &status, nil
}

func (f Facts) againstStatus() (findings []inspect.Finding) {
	switch c := f.Cluster; {
	case c.StatusErr != nil:
		return unreadableInCluster("ConfigMap "+StatusConfigMap, c.StatusErr, "list ConfigMaps")
	case c.Status == nil:
		return finding(inspect.Advice, "The cluster has no ConfigMap "+StatusConfigMap+", so there is no autoscaler to compare with.", "")
	}
	theirs := slices.Clone(f.Cluster.Status.NodeGroups)
	for _, g := range f.Groups {
		i := slices.IndexFunc(theirs, func(t StatusGroup) bool { return strings.EqualFold(t.Name, g.Name) || g.isScaleSet(t.Name) })
		if i < 0 {
			findings = append(findings, about(g.Name, finding(inspect.Warning, "The autoscaler that runs today does not have this group.",
				"If it is not to be scaled, take it out of --nodes or auto-discovery."))...)
			continue
		}
		findings, theirs = append(findings, about(g.Name, g.against(theirs[i], f.Cluster.Status.Time))...), slices.Delete(theirs, i, i+1)
	}
	for _, t := range theirs {
		findings = append(findings, about(t.Name, finding(inspect.Warning, "The autoscaler that runs today has this group, and these flags do not.",
			"Copy its --nodes and --node-group-auto-discovery."))...)
	}
	return findings
}

// isScaleSet reports whether the group is the scale set of that name, under whatever ID.
func (g Group) isScaleSet(name string) bool {
	return g.OfScaleSet && strings.EqualFold(g.Source.Name, name)
}

func (g Group) against(theirs StatusGroup, at string) []inspect.Finding {
	t := theirs.Health
	if g.Counts == nil || g.Min == t.Min && g.Max == t.Max && g.Target == t.Target {
		return nil
	}
	fix := "Copy its bounds."
	if m := g.Counts.Machines; m.Evicted+m.Protected+m.Parked+m.Stopped+g.Vacant > 0 || g.Held != "" {
		fix = "We leave out machines that are evicted, protected, parked or stopped, and places without a machine; status shows them."
	} else if g.Min == t.Min && g.Max == t.Max {
		fix = "If the group is being scaled just now, try again."
	}
	return finding(inspect.Warning, fmt.Sprintf("We have size %d within %d:%d, and the autoscaler that runs today had %d within %d:%d at %s.",
		g.Target, g.Min, g.Max, t.Target, t.Min, t.Max, at), fix)
}
