// Package chronicle words the core's transitions as journal entries, and posts entries as Kubernetes Events.
package chronicle

import (
	"fmt"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/internal/journal"
)

type wording struct {
	kind  journal.Kind
	cause string
}

// wordings are those that need nothing but the error, if there is one.
var wordings = map[scaling.TransitionKind]wording{
	scaling.IncreaseUnknown: {journal.Failure, "the outcome of an increase is unknown"},
	scaling.IncreaseFailed:  {journal.Failure, "machines could not be made"},
	scaling.DeleteUndone:    {journal.Failure, "the delete was given up"},
	scaling.ParkUnknown:     {journal.Failure, "the outcome of a park is unknown"},
	scaling.ParkRefused:     {journal.Failure, "the park was refused, so the machine is deleted"},
	scaling.StartAccepted:   {journal.Start, "a parked machine serves an increase"},
	scaling.StartRefused:    {journal.Failure, "the start was refused, so another machine is bought"},
	scaling.MachineEvicted:  {journal.Eviction, "Azure has taken the spot machine back, unless another writer has"},
	scaling.MachineRemoved:  {journal.Outside, "another writer has deleted the machine"},
	scaling.MachineStopped:  {journal.Outside, "another writer has stopped the machine"},
	scaling.MachineStarted:  {journal.Outside, "another writer has started the machine"},
	scaling.MachineRelisted: {journal.Outside, "Azure lists the machine again, so the entry on its loss was wrong"},
	scaling.MachineAdded:    {journal.Outside, "another writer, or this one before a restart, has added the machine"},
}

// Entry reports false for a transition that is none.
func Entry(group string, t scaling.Transition) (journal.Entry, bool) {
	w, ok := wordings[t.Kind]
	switch t.Kind {
	case scaling.IncreaseAccepted:
		asker := "Cluster Autoscaler"
		if t.Spare {
			asker = "the rebalancer"
		}
		w, ok = wording{journal.Increase, fmt.Sprintf("%s asked, and the count is now %d", asker, t.Count)}, true
	case scaling.MachineArrived:
		w, ok = wording{journal.Arrival, fmt.Sprintf("the machine runs, %.0f s after the increase", t.Took.Seconds())}, true
	case scaling.DeleteAccepted:
		w, ok = wording{journal.Delete, t.Reason.String()}, true
	case scaling.DeleteUnknown:
		w, ok = wording{journal.Failure, "the outcome of a delete is unknown (" + t.Reason.String() + ")"}, true
	case scaling.ParkAccepted:
		w, ok = wording{journal.Park, t.Reason.String()}, true
	default:
	}
	e := journal.Entry{Kind: w.kind, Group: group, Machines: t.Machines, Nodes: t.Names, Cause: w.cause}
	switch {
	case t.Cause != nil:
		e.Cause, e.Code, e.RequestID = e.Cause+": "+t.Cause.Code+": "+t.Cause.Message, t.Cause.Code, t.Cause.RequestID
	case e.Kind != journal.Outside && e.Kind != journal.Eviction:
		e.RequestID = t.RequestID
	}
	return e, ok
}
