package scaling

import (
	"cmp"
	"fmt"
)

// proveListWhole looks for proof that the slot has no machine beyond those that we know of. Waiting proves nothing.
func (z *sizing) proveListWhole() *Action {
	adopted := z.slot.adopted
	switch node := cmp.Or(append(z.state.mayBeHidden(z.slot, z.now), z.Stray)...); {
	case z.Busy || z.slot.counts.deletingInAzure > 0:
		return z.unproven("an operation is still running")
	case adopted.rose && adopted.places > 0 && z.Failure == nil:
		return z.unproven("another writer has just had them filled")
	case node != "":
		return z.unproven(node + " is not listed, and may still exist")
	case z.hasStatus:
		return z.proveByStatus()
	}
	return z.proveBySummary()
}

func (z *sizing) proveByStatus() *Action {
	switch {
	case z.gap > 0 && !z.occupied() && z.state.anySlot(func(sl *slot) bool { return sl.counts.poweredOn > 0 }):
		return z.unproven("AKS does not say how many machines are running")
	case z.Failure != nil && (z.state.write == nil || z.gap > 0 && z.slot.counts.broken > 0) && !z.state.listIsPastLag():
		return z.unproven("an operation has just failed, and AKS does not count the VMs that it may have left")
	case z.gap > 0 && z.state.listedAt.since(z.state.writers.othersAt) <= MaxLag:
		// The status cannot prove it: if an old machine has stopped for each new one, it counts as many as before.
		return z.unproven("another writer has just changed the pool, and a list can lag by up to " + MaxLag.String())
	case z.excess == -z.evicted, z.state.listIsPastLag() && z.running <= z.known:
		return nil // The status comes with the ETag, so it is new enough. It may count machines that do not run.
	}
	return z.unproven(fmt.Sprintf("AKS counts %d running machines, and we know of %d", z.running, z.running-z.excess))
}

// proveBySummary needs a summary that is newer than the last write of the count, since it can lag just as the list can.
func (z *sizing) proveBySummary() *Action {
	w, pastLag, members := z.state.write, z.state.listIsPastLag(), z.slot.counts.members
	ownFailure := z.Failure != nil && w != nil && w.failedETag != "" && w.failedETag == z.ETag
	switch {
	case z.Summary == nil && (pastLag || ownFailure):
		return &Action{Kind: ReadSummary}
	case !pastLag && (!ownFailure || !z.Summary.FailedAt.After(w.sentAt)):
		return z.unproven("a list can lag by up to " + MaxLag.String())
	case z.Summary.Machines > members, z.Summary.Machines < members && (!z.Evicts || z.Summary.Machines == 0):
		return z.unproven(fmt.Sprintf("Azure counts %d machines, and lists %d", z.Summary.Machines, members))
	}
	return nil
}

func (z *sizing) unproven(why string) *Action {
	if z.gap == 0 {
		return wait(obstacle("ListUnproven", "the list of machines may not be whole: "+why))
	}
	return wait(obstacle("VacancyUnproven",
		fmt.Sprintf("%d places in Azure's count have no listed machine, and are not proven empty: %s", z.gap, why)))
}
