package scaling

import (
	"maps"
	"strings"
	"time"
)

// This file sets the list of machines against Azure's other accounts of them. Any of them may be the one that lags.

// gap is a reading's capacity less the machines that are listed or on their way.
func (sl *slot) gap(r Reading) int {
	capacity, ok := r.Capacity[sl.key]
	if !ok {
		return 0
	}
	return capacity - (sl.counts.members - sl.counts.overprovisioned(capacity, r) + sl.counts.missing)
}

// excess is a pool's own count of its running machines less ours. It means nothing while the pool is busy.
func (sl *slot) excess(r Reading) int {
	running, ok := r.Running[sl.key]
	if !ok || r.Busy {
		return 0
	}
	return running - (sl.counts.running + sl.counts.missing)
}

// evictions is how many listed machines a spot pool's status shows to have gone.
func (sl *slot) evictions(r Reading) int {
	if !r.Evicts {
		return 0
	}
	return max(-sl.excess(r), 0)
}

// showsWrite reports whether the change from the last reading to this one may come from a write of a count, or from
// the end of one. Evictions also move the ETag, but cannot fill a place. A delete counts, as it could hide a write.
func (s *State) showsWrite(r Reading) bool {
	rose, fell := false, false
	for key, capacity := range r.Capacity {
		rose, fell = rose || capacity > s.reading.Capacity[key], fell || capacity < s.reading.Capacity[key]
	}
	moved := r.ETag != "" && s.etag != "" && r.ETag != s.etag
	return rose || s.reading.At.isZero() || r.Busy != s.reading.Busy || moved && (!r.Evicts || !fell)
}

// listOutlastsWrites reports whether the list is too new for any lag to hide a machine of the last write.
func (s *State) listOutlastsWrites() bool { return s.listedAt.since(s.quietSince) > MaxLag }

// needsList reports whether a count could go wrong by a list that is older than the reading.
func (s *State) needsList(r Reading) bool {
	othersOperation := r.Busy && s.operations == 0
	return othersOperation || r.Failure != nil || len(r.Capacity) == 0 || s.anySlot(func(sl *slot) bool {
		c := sl.counts
		return sl.gap(r) != 0 || sl.excess(r) != 0 || sl.hadGap || c.deleting+c.broken > 0 || !r.Busy && c.in[creating] > 0
	})
}

// mayBeHidden names the machines that have dropped out of the list, but may exist all the same. Only a running spot
// machine can have been evicted. A stale list lacks only young machines, and then all that are younger still.
func (s *State) mayBeHidden(sl *slot, now Moment) (ids []string) {
	for _, m := range s.machines {
		if m.slot != sl || m.listed() || !m.deletingSince.IsZero() || s.byKey[m.key] != m || now.since(m.missingSince) > MaxLag {
			continue
		}
		tooNew := m.Created.IsZero() || m.Created.After(sl.counts.youngest) && m.missingSince.Sub(m.Created) < MaxLag+tooSoonToHaveWorked
		if m.State == Failed || m.State == Updating || m.stopped() || (tooNew || !m.Spot) && m.node.Current(now) {
			ids = append(ids, m.node.ProviderID)
		}
	}
	return ids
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
