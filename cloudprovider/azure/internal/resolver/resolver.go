// Package resolver matches --nodes and --node-group-auto-discovery against what Azure has. It makes no call, and knows
// no kind of group: each Kind finds its own.
package resolver

import (
	"fmt"
	"slices"
	"strings"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/nodespec"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/template"
)

// Selection is which groups the user wants.
type Selection struct {
	Specs     []nodespec.Spec
	Discovery nodespec.Discovery
}

// Key identifies an Azure resource. Its names are in lower case.
// One that the list of scale sets serves must have a resource group, and no other has one.
type Key struct{ Kind, ResourceGroup, Name string }

// A Candidate is something in Azure that could be a node group.
type Candidate struct {
	// ID is the name that auto-discovery gives the group, and Name what operators call its resource.
	ID, Name string
	Resource Key
	// Covers are the resources that hold its machines, like a pool's sets. They cannot be groups as well.
	Covers []Key
	// Slot is the count of the resource that the group stands for.
	Slot   string
	Source template.Source
	// KeepsEvicted means that an eviction deallocates the VM, which only a list of the machines shows.
	KeepsEvicted bool
	// CanPark means that its kind can deallocate and start machines by name.
	CanPark bool
	// PoolDeallocates means that it is the scale set of an AKS pool with the scale-down mode Deallocate.
	PoolDeallocates bool

	// Hold is why it is to be left at its size just now, if so.
	Hold string
	// Undiscoverable is why auto-discovery passes it over, whatever its tags.
	Undiscoverable string
	// Unusable is why it cannot be scaled, if so.
	Unusable *Reason
}

// A Kind finds the candidates of one kind of group.
type Kind interface {
	// Find reports false for a name that is not this kind's to answer.
	Find(spec nodespec.Spec) (Candidate, bool)
	// Candidates are those that auto-discovery looks at, in a fixed order.
	Candidates() []Candidate
	// Names are those that --nodes could have meant.
	Names() []string
}

// Reason is why a group cannot be scaled.
type Reason struct {
	Problems []nodespec.Problem
	// Absent means that Azure has no such resource, and Pending that it has not said yet.
	Absent, Pending bool
}

// Unusable is a Candidate with one problem.
func Unusable(what, fix string) Candidate {
	return Candidate{Unusable: &Reason{Problems: []nodespec.Problem{{What: what, Fix: fix}}}}
}

// Absent is a Candidate that does not exist.
func Absent(what string) Candidate {
	c := Unusable(what, "")
	c.Unusable.Absent = true
	return c
}

// Pending is a Candidate of which nothing can be said before Azure has answered.
func Pending() Candidate {
	c := Unusable("Azure has not listed it yet", "")
	c.Unusable.Pending = true
	return c
}

// Error has a line for each problem.
func (r *Reason) Error() string {
	lines := make([]string, len(r.Problems))
	for i, p := range r.Problems {
		lines[i] = p.Error()
	}
	if r.Absent {
		return lines[0] + "; the group joins when it exists"
	}
	return strings.Join(lines, "\n")
}

// Group is a candidate that the user wants, under the ID that CA is told.
type Group struct {
	Candidate
	Bounds nodespec.Bounds
}

// LeftOut is a group that the user wants, or seems to, and that cannot be scaled.
type LeftOut struct {
	ID     string
	Reason *Reason
	// Named means that --nodes asks for it.
	Named bool
}

// Result has the groups that a Selection matches, and those that it must leave out.
type Result struct {
	Groups  []Group
	LeftOut []LeftOut
}

type place struct {
	resource Key
	slot     string
}

func (c Candidate) places() []place {
	places := []place{{c.Resource, c.Slot}}
	for _, covered := range c.Covers {
		places = append(places, place{covered, c.Slot})
	}
	return places
}

// Resolve takes the groups of --nodes first, since they win over discovery. The first kind that answers for a name
// decides; unknown explains a name for which none does.
func (s Selection) Resolve(kinds []Kind, unknown func(nodespec.Spec) Candidate) (result Result) {
	taken := map[place]string{}
	for _, spec := range s.Specs {
		found := find(spec, kinds, unknown)
		for _, own := range found.places() {
			if other, ok := taken[own]; ok && found.Unusable == nil {
				found = Unusable(fmt.Sprintf("it is the same group as %q", other), "remove one from --nodes")
			}
		}
		if found.ID = spec.ID; found.Unusable != nil {
			result.LeftOut = append(result.LeftOut, LeftOut{spec.ID, found.Unusable, true})
			continue
		}
		for _, own := range found.places() {
			taken[own] = spec.ID
		}
		result.Groups = append(result.Groups, Group{found, nodespec.Bounds{Min: spec.Min, Max: spec.Max}})
	}
	for _, found := range s.candidates(kinds) {
		if _, named := taken[place{found.Resource, found.Slot}]; !named && found.Undiscoverable == "" {
			s.discover(found, &result)
		}
	}
	return result
}

func find(spec nodespec.Spec, kinds []Kind, unknown func(nodespec.Spec) Candidate) Candidate {
	for _, kind := range kinds {
		if found, ok := kind.Find(spec); ok {
			return found
		}
	}
	return unknown(spec)
}

func (s Selection) candidates(kinds []Kind) (all []Candidate) {
	if s.Discovery.Enabled() {
		for _, kind := range kinds {
			all = slices.Concat(all, kind.Candidates())
		}
	}
	return all
}

func (s Selection) discover(found Candidate, into *Result) {
	switch bounds, matched, problems := s.Discovery.Match(found.Source.Tags); {
	case !matched:
	case len(problems) > 0:
		into.LeftOut = append(into.LeftOut, LeftOut{ID: found.ID, Reason: &Reason{Problems: problems}})
	case found.Unusable != nil:
		into.LeftOut = append(into.LeftOut, LeftOut{ID: found.ID, Reason: found.Unusable})
	default:
		into.Groups = append(into.Groups, Group{found, bounds})
	}
}
