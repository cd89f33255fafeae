package scaling

import "time"

// report logs a transition, and shows it to the group's Policy.
func (r *Resource) report(t Transition) {
	log, group := r.log, r.Slot(t.Slot).group.Load()
	if group != nil {
		log = r.fleet.log.WithValues("group", group.Id())
		defer group.Observe(t)
	}
	switch t.Kind {
	case TargetChanged:
		log.V(1).Info("Target size changed", "from", t.Count-t.Machines, "to", t.Count)
	case IncreaseWaits:
		log.Info("An increase must wait", "delta", t.Machines, "cause", t.Cause.Error())
	case IncreaseAccepted:
		log.Info("Azure accepted an increase", "delta", t.Machines, "count", t.Count)
	case IncreaseUnknown:
		log.Info("The outcome of an increase is unknown; reading will settle it", "cause", t.Cause.Error())
	case IncreaseSucceeded:
		log.V(2).Info("An increase has succeeded")
	case IncreaseFailed:
		log.Error(t.Cause, "Could not create machines", "machines", t.Machines, "class", t.Cause.Class)
	case VacanciesReclaimed:
		log.Info("Left places that are proven empty out of Azure's count", "places", t.Machines)
	case VacanciesRefilled:
		log.Info("Bought more machines than were asked for, since vacantCapacity is keep", "surplus", t.Machines)
	case RoomMade:
		log.Info("Bought more machines than were asked for, to leave room beside a stuck delete", "surplus", t.Machines)
	case MachineArrived:
		log.V(2).Info("A machine is running", "machine", t.Names[0], "after", t.Took.Round(time.Second))
	case DeleteWaits:
		log.V(1).Info("A delete must wait", "cause", t.Cause.Error())
	case DeleteAccepted:
		log.Info("Azure accepted a delete", "machines", t.Names)
	case DeleteUnknown:
		log.Info("The outcome of a delete is unknown; reading will settle it", "machines", t.Names, "cause", t.Cause.Error())
	case DeleteFailed: // Each of its machines is undone.
	case DeleteUndone:
		log.Error(t.Cause, "Keeping a machine that was to be deleted", "machine", t.Names[0])
	}
}
