package rebalance

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// A move takes work to one group, for as long as there is any that would cost less there. It feels its way: it buys
// one machine, then just enough to replace some nodes, and only once CA has removed one of those does it go at full pace.
type move struct {
	to string
	// rival, if set, is a group that promises more, and was short of capacity too.
	rival string
	// delivered means that the group has got a new Node, so Azure has such machines.
	delivered bool
	// seen are the Nodes that the group has had so far. hosts are those that the latest plan uses, and any newer ones.
	seen, hosts sets.Set[string]
	// nodes are the sources of the latest plan, in order.
	nodes []string
	// released are the sources that CA has been let drain at some time, and drained those of them that have gone.
	released, drained sets.Set[string]
	progressAt        time.Time
	// occupied means that a purchase keeps CA from growing the group's pool. occupiedUntil is the round that found it over,
	// or the latest round while it lasts.
	occupied      bool
	occupiedUntil time.Time
}

// opening is left between two purchases in a pool, for some loops of CA's in which it can grow any of the pool's sizes.
const opening = 30 * time.Second

func newMove(to *Group, rival string) *move {
	m := &move{
		to: to.ID, rival: rival, progressAt: time.Now(),
		seen: sets.New[string](), hosts: sets.New[string](), released: sets.New[string](), drained: sets.New[string](),
	}
	for _, member := range to.Members {
		m.seen.Insert(member.Node.Name)
	}
	return m
}

// notice takes in what has happened since the last round.
func (m *move) notice(groups []*Group) {
	waiting := sets.New[string]()
	for _, g := range groups {
		if g.ID == m.to && (m.occupied || g.View.BusyWithSpares) {
			m.occupied, m.occupiedUntil = g.View.BusyWithSpares, time.Now()
		}
		for _, member := range g.Members {
			name := member.Node.Name
			if g.ID == m.to && !m.seen.Has(name) {
				m.seen.Insert(name)
				m.hosts.Insert(name)
				m.deliver()
			}
			if m.released.Has(name) {
				waiting.Insert(name)
			}
		}
	}
	for node := range m.released.Difference(waiting).Difference(m.drained) {
		m.drained.Insert(node)
		m.progressAt = time.Now()
	}
}

func (m *move) deliver() {
	if !m.delivered {
		m.delivered, m.progressAt = true, time.Now()
	}
}

// yields reports whether the rival should have another trial. Shortages tend to end together, and work that has gone to
// the dearer of two spot groups would save too little by moving again.
func (m *move) yields() bool { return m.rival != "" && m.delivered && len(m.released) == 0 }

// proven reports whether CA has shown that it follows the move.
func (m *move) proven() bool { return len(m.drained) > 0 }

// follow adopts a plan, and returns what CA is to be told, and the sources that are released for the first time.
func (m *move) follow(p proposal) (c *course, fresh []*source) {
	m.nodes, m.hosts = nil, sets.New[string]()
	for _, s := range p.sources {
		m.nodes = append(m.nodes, s.Node.Name)
	}
	for _, h := range p.hosts {
		if len(h.moved) > 0 && h.state < coming {
			m.hosts.Insert(h.Node.Name)
		}
	}

	c = &course{to: m.to, draining: sets.New[string](), removable: sets.New(p.empty...)}
	for _, s := range p.sources {
		if s.Node.Draining || slices.Contains(p.ready, s) && p.allowance.allows(s.pods) {
			p.allowance.spend(s.pods)
			c.drain(s, m.nodes)
			if len(m.released) == 0 {
				m.progressAt = time.Now()
			}
			if !m.released.Has(s.Node.Name) {
				m.released.Insert(s.Node.Name)
				fresh = append(fresh, s)
			}
		}
	}
	// Keeping a host resets CA's scale-down timer. So trials keep none, or idle hosts would stay through a shortage.
	keepHosts := m.delivered || len(p.ready) > 0
	for _, member := range p.to.Members {
		if !keepHosts || !m.hosts.Has(member.Node.Name) {
			c.removable.Insert(member.Node.Name)
		}
	}
	return c, fresh
}

// drain also lets go of the group's nodes that CA means to remove anyway, as keeping them would restart their timers.
func (c *course) drain(s *source, planned []string) {
	c.removable.Insert(s.Node.Name)
	if c.draining.Has(s.group.ID) {
		return
	}
	c.draining.Insert(s.group.ID)
	for _, member := range s.group.Members {
		if member.Node.Unneeded && !slices.Contains(planned, member.Node.Name) {
			c.removable.Insert(member.Node.Name)
		}
	}
}

// toBuy is how many machines of the plan may be bought now.
func (m *move) toBuy(p proposal) int {
	switch {
	case p.to.View.Awaited, time.Since(m.occupiedUntil) < opening:
		return 0
	case !m.delivered:
		return max(min(p.toBuy(), 1-p.to.Coming), 0)
	}
	return p.toBuy()
}
