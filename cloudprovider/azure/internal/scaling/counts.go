package scaling

import "time"

// counts are a slot's figures.
//
// The target is built on the machines, not on Azure's capacity: the two are read apart, lag apart, and it is not
// documented when a delete leaves the capacity.
type counts struct {
	in [phases]int
	// reserving machines are hidden from CA, and take a place below the maximum all the same.
	reserving int

	// members need a place in Azure's count. The fields down to surplus count some of them.
	members int
	// unsent ones are to be deleted, but Azure has not been told; or, for the retried ones, not again.
	unsent, retried int
	// toPark counts the unsent ones that are to be parked instead, and toStart the starts that are queued.
	toPark, toStart int
	// switching ones have a park or a start that only a list can settle.
	switching int
	// dormant ones pass for running with CA, although they are off and their Nodes are unready.
	dormant int
	// unusable ones pass for running too, and have a Node that CA would count as unready.
	unusable int
	// broken ones are Failed, for whatever reason. Azure's count may or may not include them.
	broken int
	// poweredOn ones are those that a pool's status counts.
	poweredOn int
	// undelivered ones belong to the open scale-up, and may yet vanish.
	undelivered int
	// surplus ones are overprovisioned, and will vanish.
	surplus int

	// deletingInAzure machines have a delete that is, or may be, under way. A write of a count might undo the delete
	// of the revivable ones. The lingering ones are listed as if we had sent no delete, and for the unshown ones nothing explains that.
	deletingInAzure, revivable, lingering, unshown int
	// departed machines have gone too lately for the reading to be sure to show it.
	departed int

	// missing machines have been asked of Azure and are not listed yet; queued ones have been asked only of us.
	missing, queued int
	// Spare machines are coming until Azure has made them, and then booting.
	spareComing, spareBooting int
	target                    int
	// youngest is when the newest member was created, and booting when the newest without a usable Node was.
	youngest, booting time.Time
}

func (s *State) count(sl *slot) counts {
	var c counts
	for _, m := range s.machines {
		if m.slot == sl {
			c.add(m, s.reading.At)
			c.unshown += oneIf(s.heirHidesDelete(m))
		}
	}
	for _, q := range s.increases {
		if q.slot == sl && q.write == nil {
			c.queued += q.delta
		}
	}
	if up := sl.scaleUp; up != nil && (up.stage != scaleUpFailed || up.sending != nil) {
		c.missing = max(up.owed()-c.undelivered, 0)
	}
	if capacity, ok := s.capacity(sl); ok {
		c.surplus = c.overprovisioned(capacity, s.reading)
	}
	c.spareComing = max(c.spareComing-c.surplus, 0) + oneIf(sl.spare)*(c.missing+c.queued)
	c.target = c.reliable() + c.in[failed] + sl.adopted.places + len(sl.placeholders) - c.spareComing - c.spareBooting
	return c
}

// reliable is the part of the target that is neither failed nor places that another writer may fill.
func (c counts) reliable() int {
	return c.in[creating] + c.in[starting] + c.in[running] - c.surplus + c.missing + c.queued
}

// requested machines have been asked for, by anybody, and are not listed yet.
func (sl *slot) requested() int { return sl.counts.missing + sl.counts.queued + sl.adopted.places }

func (c *counts) add(m *machine, readAt Stamp) {
	c.in[m.phase()]++
	c.reserving += oneIf(m.reservesPlace())
	c.spareComing += oneIf(m.spare && m.isComing())
	c.spareBooting += oneIf(m.spare && m.phase() == running)
	switch {
	case m.member():
		c.addMember(m)
	case m.beingDeleted():
		c.deletingInAzure++
		c.revivable += oneIf(!m.outlivedWrite)
		c.lingering += oneIf(m.listed() && m.State != Deleting)
		c.unshown += oneIf(m.deleteUnshown())
	case m.listed() || readAt.since(m.missingSince) < readLag:
		c.departed++
	}
}

func (c *counts) addMember(m *machine) {
	c.members++
	c.unsent += oneIf(m.intent != nil)
	c.retried += oneIf(m.intent != nil && m.intent.tries > 0)
	c.toPark += oneIf(m.intent != nil && m.intent.parks)
	c.toStart += oneIf(m.start.pending() && m.start.stage == powerQueued)
	c.switching += oneIf(m.switching())
	c.dormant += oneIf(m.dormant() && m.phase() == running)
	c.unusable += oneIf(m.watched.Name != "" && !m.watched.Usable && m.phase() == running)
	c.broken += oneIf(m.State == Failed)
	c.poweredOn += oneIf(m.runs())
	c.undelivered += oneIf(m.undelivered && m.scaleUp == m.slot.scaleUp)
	if m.Created.After(c.youngest) && m.intent == nil {
		c.youngest = m.Created
	}
	if m.Created.After(c.booting) && m.phase() > failed && !m.watched.Usable {
		c.booting = m.Created
	}
}

func (c counts) overprovisioned(capacity int, r Reading) int {
	if !r.Overprovisions {
		return 0
	}
	return min(max(c.members-c.broken-capacity, 0), c.in[creating])
}

// capacity is Azure's count for the slot: as we last wrote it, until a reading has come that follows that write.
func (s *State) capacity(sl *slot) (int, bool) {
	capacity, ok := s.reading.Capacity[sl.key]
	if ok && s.write.follows(s.reading) {
		return s.write.growth.Counts[sl.key], true
	}
	return capacity, ok
}

// busy reports whether an operation may be running.
func (s *State) busy() bool {
	return s.reading.Busy || s.operations() > 0 || s.write.follows(s.reading)
}

// unfilled is the capacity that has no machine, even if it still includes every one that is leaving.
func (s *State) unfilled(sl *slot) int {
	capacity, _ := s.capacity(sl)
	c := sl.counts
	return max(capacity-c.members-c.missing-c.deletingInAzure-c.departed, 0)
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
