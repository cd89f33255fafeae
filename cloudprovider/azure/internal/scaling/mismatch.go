package scaling

import (
	"maps"
	"strings"
	"time"
)

// A mismatch is how a reading differs from the machines that we know of. Either of them may be the one that lags.
type mismatch struct {
	// gap is the capacity less the machines that are listed or on their way.
	gap int
	// excess is a pool's own count of its running machines less ours. It means nothing while the pool is busy.
	excess int
	// overdue means that machines are listed as being created, although no operation is running.
	overdue, busy bool
}

func (sl *slot) mismatchWith(r Reading) mismatch {
	c, d := sl.counts, mismatch{busy: r.Busy, overdue: !r.Busy && sl.counts.in[creating] > 0}
	if capacity, ok := r.Capacity[sl.key]; ok {
		d.gap = capacity - (c.members - c.overprovisioned(capacity, r) + c.missing)
	}
	if running, ok := r.Running[sl.key]; ok && !r.Busy {
		d.excess = running - (c.running + c.missing)
	}
	return d
}

func (d mismatch) none() bool { return d.gap == 0 && d.excess == 0 && !d.overdue }

// A lastingMismatch is one that every list has shown since a time, with no count written meanwhile.
// Once it has outlasted MaxLag, lag no longer explains it.
type lastingMismatch struct {
	mismatch
	since    time.Time
	etag     string
	capacity int
}

// holds allows for evictions, which may move the ETag but then lower the count and leave the gap as it is.
func (d lastingMismatch) holds(sl *slot, r Reading) bool {
	unwritten := r.ETag == d.etag || r.ETag == "" || r.Capacity[sl.key] < d.capacity
	return !d.since.IsZero() && unwritten && d.mismatch == sl.mismatchWith(r)
}

// trackMismatch follows each list.
func (s *State) trackMismatch(sl *slot, now Moment) {
	r, d := s.reading, &sl.mismatch
	switch current := sl.mismatchWith(r); {
	case current.none() || s.write.follows(r):
		*d = lastingMismatch{}
	case !d.holds(sl, r):
		*d = lastingMismatch{current, now.Time, r.ETag, r.Capacity[sl.key]}
	case r.ETag != "":
		d.etag, d.capacity = r.ETag, r.Capacity[sl.key]
	}
}

// needsList reports whether a count could go wrong by a list that is older than the reading.
func (s *State) needsList(r Reading) bool {
	othersOperation := r.Busy && s.operations == 0
	return othersOperation || r.Failure != nil || len(r.Capacity) == 0 || s.anySlot(func(sl *slot) bool {
		return !sl.mismatchWith(r).none() || !sl.mismatch.since.IsZero() || sl.counts.deleting+sl.counts.broken > 0
	})
}

// mayBeHidden names the machines that have dropped out of the list, but may exist all the same.
// Only a running spot machine can have been evicted, and only a young one be too new for a stale list.
func (s *State) mayBeHidden(sl *slot, now Moment) (ids []string) {
	for _, m := range s.machines {
		if m.slot != sl || m.listed() || !m.deletingSince.IsZero() || s.byKey[m.key] != m || now.since(m.missingSince) > MaxLag {
			continue
		}
		young := m.Created.IsZero() || m.missingSince.Sub(m.Created) < MaxLag+tooSoonToHaveWorked
		if m.State == Failed || m.State == Updating || m.stopped() || (young || !m.Spot) && m.node.Current(now) {
			ids = append(ids, m.node.ProviderID)
		}
	}
	return ids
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
