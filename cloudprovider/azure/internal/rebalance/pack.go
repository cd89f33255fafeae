package rebalance

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fit"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// A source is a node that might be replaced, with the pods that would need another place.
type source struct {
	scaling.Member
	group *Group
	pods  []*corev1.Pod
	// labelled is its Node, which is read only if a pod prefers some Nodes to others.
	labelled *corev1.Node
}

type hostState uint8

const (
	busy hostState = iota
	// idle hosts are ready, and have no work.
	idle
	coming
	unbought
)

// A host is a node of the cheaper group, with the pods that the plan moves there.
type host struct {
	fit.Host
	state hostState
	moved []*corev1.Pod
}

// A destination is a cheaper group, as far as it has been read.
type destination struct {
	*Group
	// pattern is what its next Node will be like.
	pattern fit.Group
	hosts   []host
	// suited are the sources whose pods could run there for less, and promise is the most that this could save.
	suited  []*source
	promise float64
	// room is how many machines may be bought.
	room int
	// shortAt is when it last had no capacity, if that was lately.
	shortAt time.Time
}

// A plan replaces some nodes. The zero plan has none.
type plan struct {
	sources []*source
	// ready are the sources whose pods all have a place on Nodes that are ready.
	ready []*source
	hosts []host
	// before is the hourly bill of the sources, and after that of the room for their pods.
	before, after float64
	// saving is the difference, less what is put aside for a poor placement score.
	saving float64

	cluster fit.Cluster
}

func (p plan) count(state hostState, used bool) (hosts int) {
	for _, h := range p.hosts {
		if h.state == state && (len(h.moved) > 0) == used {
			hosts++
		}
	}
	return hosts
}

func (p plan) toBuy() int { return p.count(unbought, true) }

// plans takes up to so many of the suited sources in order. It yields the plan so far after each batch of them that saves
// the least share.
func (d destination) plans(c *fit.Cluster, minSaving float64, most int) iter.Seq[plan] {
	return func(yield func(plan) bool) {
		p, accepted, taken := plan{hosts: slices.Clone(d.hosts), cluster: *c}, plan{}, map[*Group]int{}
		for range min(d.Coming, most*maxHostsPerNode) {
			p.hosts = append(p.hosts, host{Host: c.NewHost(d.pattern, len(p.hosts)), state: coming})
		}
		for _, s := range d.suited {
			if len(p.sources) == most {
				return
			}
			next, why := d.with(p, s)
			if why != "" || !s.Node.Draining && taken[s.group] >= s.group.surplus() {
				continue
			}
			p = next
			if !s.Node.Draining {
				taken[s.group]++
			}
			if p.saving-accepted.saving < minSaving*(p.before-accepted.before) {
				continue
			}
			accepted = p
			if !yield(p) {
				return
			}
		}
	}
}

func first(plans iter.Seq[plan]) plan {
	for p := range plans {
		return p
	}
	return plan{}
}

func last(plans iter.Seq[plan]) (p plan) {
	for next := range plans {
		p = next
	}
	return p
}

// with adds a source to a copy of the plan, or says why it cannot.
func (d destination) with(p plan, s *source) (_ plan, why string) {
	p.hosts, p.sources = slices.Clone(p.hosts), append(slices.Clip(p.sources), s)
	p.cluster.Lift(s.pods...)
	empty, waits := fit.HostOf(d.pattern, nil), false
	for _, pod := range slices.SortedStableFunc(slices.Values(s.pods), func(a, b *corev1.Pod) int {
		return cmp.Compare(empty.Share([]*corev1.Pod{b}), empty.Share([]*corev1.Pod{a}))
	}) {
		h, why := d.hostFor(&p, pod)
		if why != "" {
			return p, fmt.Sprintf("%s/%s cannot run in %s: %s", pod.Namespace, pod.Name, d.ID, why)
		}
		p.cluster.Place(&h.Host, pod)
		h.moved, waits = append(slices.Clip(h.moved), pod), waits || h.state >= coming
	}
	if !waits {
		p.ready = append(slices.Clip(p.ready), s)
	}
	p.before, p.after = p.before+s.group.Supply.Price, d.bill(p)
	p.saving = p.before - p.after*d.Supply.Risk()
	return p, ""
}

func (d destination) hostFor(p *plan, pod *corev1.Pod) (_ *host, why string) {
	for i := range p.hosts {
		if len(p.cluster.Check(p.hosts[i].Host, pod)) == 0 {
			return &p.hosts[i], ""
		}
	}
	if p.count(idle, false) > 0 { // So a group whose Nodes are not as we expect is not bought up to its maximum.
		return nil, "it does not fit a Node that stands idle there"
	}
	if p.toBuy() >= d.room {
		return nil, "the group cannot grow just now"
	}
	fresh := host{Host: p.cluster.NewHost(d.pattern, len(p.hosts)), state: unbought}
	if obstacles := p.cluster.Check(fresh.Host, pod); len(obstacles) > 0 {
		return nil, obstacles[0].Problem
	}
	p.hosts = append(p.hosts, fresh)
	return &p.hosts[len(p.hosts)-1], ""
}

// bill counts a machine in full unless it has other work.
// Parked ones cost the same, or those that a move leaves parked would attract a move back.
func (d destination) bill(p plan) float64 {
	machines := p.toBuy()
	if !d.Source.OwnHardware { // Dedicated hardware is paid for anyway, so there an idle machine is free.
		machines += p.count(idle, true) + p.count(coming, true)
	}
	total, _ := d.Supply.Bill(machines)
	each, _ := d.Supply.Bill(1)
	for _, h := range p.hosts {
		if h.state == busy {
			total += each * h.Share(h.moved)
		}
	}
	return total
}

// leastCost is that of a source's pods if they left no room unused.
func (d destination) leastCost(s *source) float64 {
	each, _ := d.Supply.Bill(1)
	return each * d.Supply.Risk() * fit.HostOf(d.pattern, nil).Share(s.pods)
}

// refuses says why a source is of no use even in the best case, or returns "". Azure picks the zone, so the pods must suit each.
func (d destination) refuses(c *fit.Cluster, s *source, minSaving float64) (why string) {
	if d.leastCost(s) > (1-minSaving)*s.group.Supply.Price {
		return "its pods would not cost enough less in " + d.ID
	}
	for _, zonal := range d.pattern.InEachZone() {
		if i := slices.IndexFunc(s.pods, func(pod *corev1.Pod) bool { return wouldRatherStay(pod, s.labelled, zonal.Node) }); i >= 0 {
			return fmt.Sprintf("%s/%s prefers not to run in %s", s.pods[i].Namespace, s.pods[i].Name, d.ID)
		}
		unbounded := destination{Group: d.Group, pattern: zonal, room: maxHostsPerNode}
		if _, why := unbounded.with(plan{cluster: *c}, s); why != "" {
			return why
		}
	}
	return ""
}

// maxHostsPerNode is the most machines that one node is replaced by.
const maxHostsPerNode = 16
