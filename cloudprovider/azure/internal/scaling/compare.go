package scaling

import (
	"maps"
	"strings"
	"time"
)

// A comparison sets one slot of a reading against the machines that we know of. Either side may be the one that lags.
type comparison struct {
	hasCapacity, hasStatus bool
	// known machines are listed or on their way, and gap is the capacity beyond them. Without a capacity there is no gap.
	capacity, known, gap int
	// running is a pool's own count of its running machines, and excess is that less ours. A busy pool has no excess.
	running, excess int
	// evicted machines are still listed, although a spot pool's status has lost them.
	evicted int
	// lost machines are still listed, although the reading has lost them and they have not failed.
	lost int
}

func (sl *slot) compare(r Reading) (v comparison) {
	c := sl.counts
	v.known = c.members + c.missing
	if v.capacity, v.hasCapacity = r.Capacity[sl.key]; v.hasCapacity {
		v.known -= c.overprovisioned(v.capacity, r)
	} else {
		v.capacity = v.known
	}
	v.gap = v.capacity - v.known
	if v.running, v.hasStatus = r.Running[sl.key]; v.hasStatus && !r.Busy {
		v.excess = v.running - c.poweredOn - c.missing
	}
	if r.Evicts {
		v.evicted = max(-v.excess, 0)
	}
	v.lost = max(-v.gap-c.broken, v.evicted)
	return v
}

// showsWrite reports whether the change from the last reading to this one may come from a write of a count, or from
// the end of one. A delete counts, as it could hide a write. An eviction moves the ETag too, and is ruled out only
// between readings that are too close for a whole operation to have passed unseen.
func (s *State) showsWrite(r Reading) bool {
	rose, fell := false, false
	for key, capacity := range r.Capacity {
		rose, fell = rose || capacity > s.reading.Capacity[key], fell || capacity < s.reading.Capacity[key]
	}
	moved := r.ETag != "" && s.etag != "" && r.ETag != s.etag
	eviction := r.Evicts && fell && r.At.since(s.reading.At.Time) < readLag
	return rose || s.reading.At.isZero() || r.Busy != s.reading.Busy || moved && !eviction
}

func total(counts map[string]int) (sum int) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

// listIsPastLag reports whether the list is too new for any lag to hide a machine of the last write.
func (s *State) listIsPastLag() bool { return s.listedAt.since(s.quietSince) > MaxLag }

// mayBeHidden names the machines that have dropped out of the list, but may exist all the same. Only a running spot
// machine can have been evicted. A stale list omits only the newest machines, so it explains no absence of an older one.
func (s *State) mayBeHidden(sl *slot, now Moment) (ids []string) {
	for _, m := range s.machines {
		if m.slot != sl || m.listed() || m.deleteExplainsAbsence() || s.byKey[m.key] != m || now.since(m.missingSince) > MaxLag {
			continue
		}
		tooNew := m.Created.IsZero() || m.Created.After(sl.counts.youngest) && m.missingSince.Sub(m.Created) < MaxLag+tooSoonToHaveWorked
		if m.State == Failed || m.State == Updating || m.stopped() || (tooNew || !m.Spot) && m.node.Current(now) {
			ids = append(ids, m.providerID())
		}
	}
	return ids
}

// deleteExplainsAbsence is false for a failed VM whose delete got no verdict, as a pool's status does not count it either.
func (m *machine) deleteExplainsAbsence() bool {
	return !m.deletingSince.IsZero() && (m.intent == nil || m.intent.stage != deleteVerifying || m.State != Failed)
}

// vanishedSince counts the slot's machines that have dropped out of the list without a delete.
func (s *State) vanishedSince(sl *slot, t time.Time) (count int) {
	for _, m := range s.machines {
		count += oneIf(m.slot == sl && !m.missingSince.Before(t) && m.deletingSince.IsZero())
	}
	return count
}

// unlisted counts the VMs that were deployed lately, and are neither listed nor known to have been deleted since.
func (s *State) unlisted(deployed map[string]time.Time) int {
	left := maps.Clone(deployed)
	for _, m := range s.machines {
		if name := strings.ToLower(m.ID.Name); m.member() || m.deletingSince.After(left[name]) {
			delete(left, name)
		}
	}
	return len(left)
}

// mostMachines is how many machines a slot may have if no count tells.
func (s *State) mostMachines(sl *slot, r Reading, now Moment) int {
	most := s.unlisted(r.Deployed) + len(s.mayBeHidden(sl, now))
	for _, m := range s.machines {
		most += oneIf(m.State != Deleting && (m.listed() || m.leaving() && m.node.Current(now)))
	}
	return most
}
