package azure

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/inspector"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/offerings"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/refresher"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// metrics computes the manager's gauges at each scrape, from memory alone. docs/metrics.md describes them.
type metrics struct {
	directory *directory
	refresher *refresher.Refresher

	all                            []*prometheus.Desc
	active, inventory, leftOut     *prometheus.Desc
	nodeWatch, unpriced            *prometheus.Desc
	info, dataAge, machinesAge     *prometheus.Desc
	target, least, most, machines  *prometheus.Desc
	vacant, hoursTotal, costTotal  *prometheus.Desc
	headroom, cost, lastFailedTime *prometheus.Desc
	events                         eventSeries
}

var watchStates = map[scaling.Watch]string{
	scaling.Unwatched: "off", scaling.WatchLoading: "loading", scaling.WatchCurrent: "current", scaling.WatchAway: "away",
}

func registerMetrics(registerer prometheus.Registerer, d *directory, r *refresher.Refresher) error {
	if registerer == nil {
		return nil
	}
	c := &metrics{directory: d, refresher: r}
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		desc := prometheus.NewDesc(metricPrefix+name, help, labels, nil)
		c.all = append(c.all, desc)
		return desc
	}
	c.active = describe("active", "1 while the Cluster Autoscaler is using this replica, and 0 on a standby.")
	c.inventory = describe("inventory_usable", "1 if what was read from Azure is young enough to scale on.")
	c.leftOut = describe("groups_left_out", "Node groups that are asked for and cannot be scaled.")
	c.nodeWatch = describe("node_watch", "1 for the state that the watch of Nodes is in: off, loading, current or away.", "state")
	c.unpriced = describe("groups_unpriced", "Node groups that have no price, although an expander or rebalancing goes by prices.")
	c.info = describe("group_info", "Always 1. The labels describe the group.", "group", "kind", "size", "priority")
	c.dataAge = describe("group_data_age_seconds", "Time since the last good read of the group.", "group")
	c.machinesAge = describe("group_machines_age_seconds", "Time since the group's machines were listed.", "group")
	c.target = describe("group_target_size", "The size that the Cluster Autoscaler is told.", "group")
	c.least = describe("group_min_size", "The least that the target size may be.", "group")
	c.most = describe("group_max_size", "The most that the target size may be.", "group")
	c.machines = describe("group_machines", "The group's machines, by state.", "group", "state")
	c.vacant = describe("group_vacant_places", "Places in Azure's count that have no machine.", "group")
	c.headroom = describe("group_quota_headroom_machines", "How many more machines fit the tightest quota.", "group")
	c.cost = describe("group_hourly_cost", "What the group's machines cost an hour.", "group")
	c.hoursTotal = describe("group_machine_hours_total", "Hours for which the group's machines have had hardware.", "group")
	c.costTotal = describe("group_cost_total", "What those hours have cost, as far as they had a price.", "group")
	c.lastFailedTime = describe("group_last_failure_timestamp_seconds", "When an increase or a delete last failed.", "group")
	c.events = eventSeries{
		failures:       describe("group_failures_total", "Increases that failed in whole or in part, by cause.", "group", "cause"),
		deleteFailures: describe("group_delete_failures_total", "Machines that Azure refused or failed to delete, by cause.", "group", "cause"),
		evictions:      describe("group_evictions_total", "Spot machines that went or stopped without our asking.", "group"),
		arrivals:       describe("group_machine_start_seconds", "Time from the request for a machine until it was seen running.", "group"),
	}
	return registerer.Register(c)
}

// Describe implements prometheus.Collector.
func (c *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.all {
		out <- desc
	}
}

// Collect implements prometheus.Collector. A standby leaves its gauges out: they are stale, and would count twice.
func (c *metrics) Collect(out chan<- prometheus.Metric) {
	view, active := c.directory.current(), c.refresher.Awake()
	for _, g := range view.groups {
		for _, series := range g.events.series(c.events, g.id) {
			out <- series
		}
		used := g.journal.Total(g.id)
		out <- counter(c.hoursTotal, used.MachineHours, g.id)
		out <- counter(c.costTotal, used.Cost, g.id)
	}
	out <- gauge(c.active, oneIf(active))
	if !active {
		return
	}
	out <- gauge(c.inventory, oneIf(c.refresher.CheckInventory() == nil))
	for state, name := range watchStates {
		out <- gauge(c.nodeWatch, oneIf(c.directory.cluster.Watch() == state), name)
	}
	leftOut, unpriced := len(view.leftOut), 0
	for _, g := range view.groups {
		if _, known := g.offerings.KnownPrice(g.source()); !known && (g.offerings.Compared || g.offerings.PricesAsked.Load()) {
			unpriced++
		}
		if g.state.Loaded() {
			c.collectGroup(out, g.nodeGroup)
		} else {
			leftOut++
		}
	}
	out <- gauge(c.leftOut, leftOut)
	out <- gauge(c.unpriced, unpriced)
}

func (c *metrics) collectGroup(out chan<- prometheus.Metric, g *nodeGroup) {
	census, view, source := g.slot.Census(), g.slot.View(), g.source()
	out <- gauge(c.info, 1, g.id, g.key.Kind, sizeName(source.Sizes), source.Priority())
	out <- gauge(c.dataAge, time.Since(g.readAt()).Seconds(), g.id)
	out <- gauge(c.machinesAge, time.Since(census.MachinesRead).Seconds(), g.id)
	out <- gauge(c.target, census.Target, g.id)
	out <- gauge(c.least, view.Min, g.id)
	out <- gauge(c.most, view.Max, g.id)
	for _, machines := range inspector.Machines(census).ByState() {
		out <- gauge(c.machines, machines.Count, g.id, machines.State)
	}
	out <- gauge(c.vacant, census.Vacant, g.id)
	if room, ok := g.offerings.Quota.Headroom(g.offerings.Demand(offerings.NoWait(), source)); ok {
		out <- gauge(c.headroom, room.Machines, g.id)
	}
	if cost, ok := g.offerings.KnownCost(source, census); ok {
		out <- gauge(c.cost, cost, g.id)
	}
	if census.LastFailure != nil {
		out <- gauge(c.lastFailedTime, float64(census.LastFailure.At.Unix()), g.id)
	}
}

// sizeName is the group's one size, or Azure's word for several.
func sizeName(sizes []string) string {
	switch len(sizes) {
	case 0:
		return ""
	case 1:
		return sizes[0]
	}
	return "Mix"
}
