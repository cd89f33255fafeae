package doctor

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/parking"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/internal/inspect"
)

func (f Facts) groups() (findings []inspect.Finding) {
	severity := inspect.Warning
	if f.Incomplete {
		severity = inspect.Error
	}
	for _, err := range f.ListErrs {
		findings = append(findings, finding(severity, "Failed "+strings.TrimSuffix(err.Error(), ".")+".", remedy(err))...)
	}
	for _, missing := range f.Missing {
		for _, p := range missing.Problems {
			fix := cmp.Or(p.Fix, "correct the name in --nodes, or create the group")
			if missing.Nearest != "" {
				fix = fmt.Sprintf("did you mean %q? Correct the name in --nodes", missing.Nearest)
			}
			findings = append(findings, about(missing.Name, finding(inspect.Error, sentence(p.What), sentence(fix)))...)
		}
	}
	for _, g := range f.Groups {
		findings = append(findings, about(g.Name, g.existence(f.Cluster != nil))...)
	}
	if len(findings) == 0 && len(f.Groups) == 0 {
		return finding(inspect.Error, "Auto-discovery finds no group that can be scaled.",
			"Give the scale sets the tags in --node-group-auto-discovery, and check resourceGroup. Case matters.")
	}
	return findings
}

func (g Group) existence(watched bool) []inspect.Finding {
	switch {
	case g.ReadErr != nil:
		return finding(inspect.Error, "Cannot read the group: "+sentence(g.ReadErr.Error()), remedy(g.ReadErr))
	case g.DeleteErr != nil:
		return finding(inspect.Error, "A VM's scale-in protection cannot be read, so no drained node would be deleted: "+
			sentence(g.DeleteErr.Error()), remedy(g.DeleteErr))
	case g.IfEmpty != Advice{} && g.Target == 0:
		return finding(inspect.Error, g.IfEmpty.Problem, g.IfEmpty.Fix)
	case g.Counts == nil:
		return nil
	}
	return g.standstill(watched)
}

// standstill leaves the unready limit to the check of the cluster's health, if there is one.
func (g Group) standstill(watched bool) (findings []inspect.Finding) {
	if g.Held != "" {
		findings = finding(inspect.Warning, "It is held at its size, since "+g.Held+".", "")
	}
	machines := g.Counts.Machines
	if off := machines.Stopped + machines.Evicted; !watched && off > scaling.UnreadyAllowed(0) {
		findings = append(findings, finding(inspect.Warning, fmt.Sprintf("%d of its VMs are stopped or evicted. If their Nodes remain and over "+
			"45%% of the cluster's are unready, the autoscaler stops all scaling, unless the provider watches Nodes.", off),
			"Give doctor --kubeconfig to find out. run watches Nodes by default, and serve with --watch-nodes.")...)
	}
	if machines.Stopped > 0 && g.Target >= g.Max && g.Held == "" {
		findings = append(findings, finding(inspect.Warning,
			fmt.Sprintf("It cannot grow, as it is at its maximum with %s.", count(machines.Stopped, "stopped VM")),
			"Start or delete the stopped VMs, or raise the maximum.")...)
	}
	if machines.Parked > 0 && g.Target >= g.Max && g.Held == "" && watched {
		findings = append(findings, finding(inspect.Warning,
			fmt.Sprintf("It cannot grow, though it has %s. One that is protected, or whose Node is cordoned or has scale-down-disabled, "+
				"is not started and counts against the maximum.", count(machines.Parked, "parked VM")),
			"Release or delete those, or raise the maximum.")...)
	}
	return findings
}

func (g Group) scaleDown() []inspect.Finding {
	switch obstacle := g.Mode.Obstacle; {
	case obstacle.What == "":
		return nil
	case obstacle == parking.Unwatched:
		return finding(inspect.Warning, "Deallocate mode works only if the provider watches Nodes, and without that the group's machines are deleted.",
			sentence(obstacle.Fix))
	default:
		return finding(inspect.Warning, "Its machines are deleted, not parked: "+obstacle.What+".", sentence(obstacle.Fix))
	}
}

func (f Facts) discoverySummary() string {
	if !f.Discovers {
		return "Not in use."
	}
	return "No group was skipped."
}

func (f Facts) discovery() (findings []inspect.Finding) {
	if f.Discovers && f.Incomplete {
		findings = unchecked("Not every group could be listed.", "Fix what is reported under groups first.")
	}
	for _, skipped := range f.Skipped {
		for _, p := range skipped.Problems {
			findings = append(findings, about(skipped.Name, finding(inspect.Error,
				"It has the tags, but is skipped: "+p.What+".", sentence(p.Fix)))...)
		}
	}
	for _, near := range f.NearMisses {
		findings = append(findings, about(near.Name, finding(inspect.Warning, "It is skipped: "+near.Reason+".",
			"If this cluster should scale it, make its tags match --node-group-auto-discovery exactly."))...)
	}
	return findings
}

func (g Group) tags() (findings []inspect.Finding) {
	for _, p := range g.TagProblems {
		findings = append(findings, finding(inspect.Warning, "The tag "+p.Tag+" is ignored: "+p.Reason+".", sentence(p.Fix))...)
	}
	return findings
}

func (g Group) zones() []inspect.Finding {
	if len(g.Zones) < 2 {
		return nil
	}
	return finding(inspect.Warning,
		"It spans the zones "+strings.Join(g.Zones, ", ")+" and Azure picks the zone of each new machine, "+
			"so it cannot serve a pod that is tied to one zone, such as by a disk.",
		"For such pods, use one group for each zone, with --balance-similar-node-groups.")
}

func (g Group) overprovisioning() []inspect.Finding {
	if !g.Overprovisions {
		return nil
	}
	return finding(inspect.Warning,
		"Azure creates spare machines at each increase and removes them undrained, even if they have joined the cluster.",
		"Turn it off: "+az("vmss update", "--resource-group", g.ResourceGroup, "--name", g.Source.Name, "--set", "overprovision=false"))
}
