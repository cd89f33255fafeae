package rebalance

import (
	"cmp"
	"context"
	"slices"
)

const (
	// finalists is how many groups a first plan is made for, each of which takes reads of its Nodes.
	finalists = 5
	// foresight is how many nodes those plans cover. With few, the size that happens to fit them best would win.
	foresight = 30
	// rivalLead is how much more a group must promise to be worth another trial, which puts the saving off by some minutes.
	rivalLead = 1.03
)

// A proposal is a plan for one group.
type proposal struct {
	plan
	to        *Group
	allowance allowance
	empty     []string
	// prospect is what a move that begins with this plan is foreseen to save.
	prospect float64
	// rival is a group that promises more, if both have been short and it is only this one's turn.
	rival string
}

// search returns the next plan of the move, or without one the first plan for the group where most is to be saved.
func (r *Rebalancer) search(ctx context.Context, groups []*Group) (best proposal, _ error) {
	cheap, dear := r.pair(groups)
	var inMove []string
	if r.move != nil {
		inMove = r.move.nodes
	}
	candidates := r.reader.candidates(dear, inMove)
	if len(candidates) == 0 {
		return best, nil
	}
	destinations, err := r.readDestinations(ctx, cheap) // First, so that a pod which moves meanwhile is not counted twice.
	if err != nil {
		return best, err
	}
	found, err := r.reader.readSources(ctx, candidates, inMove)
	if err != nil || len(found.sources) == 0 {
		return best, err
	}
	r.match(ctx, found, destinations, inMove)
	for _, d := range destinations {
		if !r.setbacks.of(d.ID).short {
			d.room = d.roomFor(d.suited...)
		}
	}
	if r.move == nil {
		return r.choose(ctx, found, destinations)
	}
	d, pick := destinations[0], first
	if r.move.proven() {
		pick = last
	}
	next := pick(d.plans(found.cluster, r.settings.MinSaving, r.settings.MaxNodes))
	return proposal{plan: next, to: d.Group, allowance: found.allowance, empty: found.empty}, nil
}

// choose finds the group where most is to be saved. Those that have lately had no capacity take turns with each other
// and with the rest, or the most promising would get every trial.
func (r *Rebalancer) choose(ctx context.Context, found finding, destinations []*destination) (proposal, error) {
	var fresh, again []*destination
	for _, d := range destinations {
		switch {
		case len(d.suited) == 0 || d.room+len(d.Members) == 0:
		case d.room > 0 && !d.shortAt.IsZero():
			again = append(again, d)
		default:
			fresh = append(fresh, d)
		}
	}
	slices.SortStableFunc(fresh, func(a, b *destination) int {
		return cmp.Or(cmp.Compare(min(b.room, 1), min(a.room, 1)), cmp.Compare(b.promise, a.promise))
	})
	slices.SortStableFunc(again, func(a, b *destination) int { return a.shortAt.Compare(b.shortAt) })

	var best proposal
	for _, d := range fresh[:min(len(fresh), finalists)] {
		p, err := r.propose(ctx, found, d)
		if err != nil {
			return best, err
		}
		best = better(best, p)
	}
	if r.trialFailed && len(best.sources) > 0 {
		return best, nil
	}
	for _, d := range again[:min(len(again), finalists)] {
		if p, err := r.propose(ctx, found, d); err != nil || len(p.sources) > 0 {
			p.rival = rivalOf(d, destinations)
			return better(best, p), err
		}
	}
	return best, nil
}

func rivalOf(d *destination, destinations []*destination) (rival string) {
	most := d.promise * rivalLead
	for _, other := range destinations {
		if !other.shortAt.IsZero() && other.promise > most && other.roomFor(other.suited...) > 0 {
			rival, most = other.ID, other.promise
		}
	}
	return rival
}

// propose makes the first plan of a move, which has no sources if that would save too little.
func (r *Rebalancer) propose(ctx context.Context, found finding, d *destination) (_ proposal, err error) {
	if d.hosts, err = r.reader.readHosts(ctx, d.Group, nil); err != nil {
		return proposal{}, err
	}
	start := first(d.plans(found.cluster, r.settings.MinSaving, r.settings.MaxNodes))
	if len(start.sources) == 0 {
		return proposal{}, nil
	}
	whole := last(d.plans(found.cluster, r.settings.MinSaving, max(r.settings.MaxNodes, foresight)))
	return proposal{plan: start, to: d.Group, allowance: found.allowance, prospect: whole.saving}, nil
}

func better(a, b proposal) proposal {
	if b.prospect > a.prospect {
		return b
	}
	return a
}

// pair returns the groups that work might move to, and those that it might come from.
func (r *Rebalancer) pair(groups []*Group) (cheap, dear []*Group) {
	for _, to := range groups {
		if r.setbacks.of(to.ID).closed || r.move != nil && r.move.to != to.ID || to.Template == nil {
			continue
		}
		for _, from := range groups {
			if from != to && from.canShrink() && (r.move != nil || to.mayUndercut(from, 1-r.settings.MinSaving)) {
				cheap, dear = appendNew(cheap, to), appendNew(dear, from)
			}
		}
	}
	return cheap, dear
}

func appendNew(groups []*Group, g *Group) []*Group {
	if slices.Contains(groups, g) {
		return groups
	}
	return append(groups, g)
}

// readDestinations reads hosts only during a move.
func (r *Rebalancer) readDestinations(ctx context.Context, cheap []*Group) (destinations []*destination, err error) {
	for _, g := range cheap {
		d := &destination{Group: g, shortAt: r.setbacks.of(g.ID).shortAt}
		if d.pattern, err = r.reader.readPattern(ctx, g); err == nil && r.move != nil {
			d.hosts, err = r.reader.readHosts(ctx, g, r.move.hosts)
		}
		if err != nil {
			return nil, err
		}
		destinations = append(destinations, d)
	}
	return destinations, nil
}

// match gives each destination the sources that suit it. One that suits none with room goes to the back of the line.
func (r *Rebalancer) match(ctx context.Context, found finding, destinations []*destination, inMove []string) {
	for _, s := range found.sources {
		why, hopeful := "no cheaper group has room", false
		for _, d := range destinations {
			if d.Group == s.group {
				continue
			}
			if refusal := d.refuses(found.cluster, s, r.settings.MinSaving); refusal != "" && !slices.Contains(inMove, s.Node.Name) {
				why = refusal
				continue
			}
			d.suited, d.promise = append(d.suited, s), d.promise+s.group.Supply.Price-d.leastCost(s)
			hopeful = hopeful || d.roomFor(s) > 0
		}
		if hopeful {
			r.reader.turns.restore(s.Node.Name)
		} else {
			r.reader.passOver(ctx, s, why)
		}
	}
}

// roomFor is how many machines may be bought to replace the sources. A quota or a subnet that they draw on too must hold
// both until the drains. The move then takes only half of its room, and leaves the rest to CA.
func (d *destination) roomFor(sources ...*source) int {
	ahead := d.Coming
	for _, h := range d.hosts {
		if h.state == idle {
			ahead++
		}
	}
	room := d.Supply.Room
	for limit, free := range d.Supply.Rooms {
		if slices.ContainsFunc(sources, func(s *source) bool { _, shared := s.group.Supply.Rooms[limit]; return shared }) {
			room = min(room, max(free-ahead, 0)/2)
		}
	}
	return max(min(d.View.Max-d.View.Target-d.View.Spare, room+d.Supply.Parked), 0)
}
