package azure

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const metricPrefix = "azure_autoscaler_"

// metrics computes the manager's gauges at each scrape, from memory alone. docs/metrics.md describes them.
type metrics struct {
	manager *AzureManager
	events  eventMetrics

	all                            []*prometheus.Desc
	active, inventory, leftOut     *prometheus.Desc
	info, dataAge, machinesAge     *prometheus.Desc
	target, least, most, machines  *prometheus.Desc
	vacant                         *prometheus.Desc
	headroom, cost, lastFailedTime *prometheus.Desc
}

// registerMetrics must come before the manager's first use. Without a registerer, no events are counted.
func (m *AzureManager) registerMetrics(registerer prometheus.Registerer) error {
	if registerer == nil {
		return nil
	}
	c := &metrics{manager: m}
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		desc := prometheus.NewDesc(metricPrefix+name, help, labels, nil)
		c.all = append(c.all, desc)
		return desc
	}
	c.active = describe("active", "1 while the Cluster Autoscaler is using this replica, and 0 on a standby.")
	c.inventory = describe("inventory_usable", "1 if what was read from Azure is young enough to scale on.")
	c.leftOut = describe("groups_left_out", "Node groups that are asked for and cannot be scaled.")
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
	c.lastFailedTime = describe("group_last_failure_timestamp_seconds", "When an increase or a delete last failed.", "group")
	m.events = &c.events
	return registerer.Register(c)
}

// Describe implements prometheus.Collector.
func (c *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range c.all {
		out <- desc
	}
	c.events.describe(out)
}

// Collect implements prometheus.Collector. A standby leaves its gauges out: they are stale, and would count twice.
func (c *metrics) Collect(out chan<- prometheus.Metric) {
	m := c.manager
	view, active := m.directory.current(), m.refresher.awake()
	c.events.collect(out, view.groups)
	out <- gauge(c.active, oneIf(active))
	if !active {
		return
	}
	out <- gauge(c.inventory, oneIf(m.refresher.checkInventory() == nil))
	leftOut := len(view.leftOut)
	for _, g := range view.groups {
		if g.resource.state.Loaded() {
			c.collectGroup(out, g)
		} else {
			leftOut++
		}
	}
	out <- gauge(c.leftOut, leftOut)
}

func (c *metrics) collectGroup(out chan<- prometheus.Metric, g *nodeGroup) {
	census, d := g.slot.Census(), g.definition.Load()
	view := g.slot.View()
	out <- gauge(c.info, 1, g.id, string(g.resource.key.kind), d.sizeName(), d.priority())
	out <- gauge(c.dataAge, time.Since(g.readAt()).Seconds(), g.id)
	out <- gauge(c.machinesAge, time.Since(census.MachinesRead).Seconds(), g.id)
	out <- gauge(c.target, census.Target, g.id)
	out <- gauge(c.least, view.Min, g.id)
	out <- gauge(c.most, view.Max, g.id)
	for _, machines := range machinesOf(census).ByState() {
		out <- gauge(c.machines, machines.Count, g.id, machines.State)
	}
	out <- gauge(c.vacant, census.Vacant, g.id)
	if room, ok := g.manager.market.quota.Headroom(g.demand(noWait())); ok {
		out <- gauge(c.headroom, room.Machines, g.id)
	}
	if cost, ok := g.knownCost(census); ok {
		out <- gauge(c.cost, cost, g.id)
	}
	if census.LastFailure != nil {
		out <- gauge(c.lastFailedTime, float64(census.LastFailure.At.Unix()), g.id)
	}
}

func gauge[N int | float64](desc *prometheus.Desc, value N, labels ...string) prometheus.Metric {
	metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	if err != nil {
		return prometheus.NewInvalidMetric(desc, err)
	}
	return metric
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
