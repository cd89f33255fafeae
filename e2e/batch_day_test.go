package e2e

import (
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/azureautoscaler/azure-autoscaler/e2e/cluster"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

const (
	spotPool = "spotpool"
	spotSet  = "spotset"
)

var spotGroups = []string{spotPool, spotSet}

// Azure fills every place in a count that is written, so each vacant place that is left in one buys a machine too many.
func TestABatchDayBuysWhatCAAskedFor(t *testing.T) {
	c := startScenario(t, cluster.Options{Azure: azuresim.Options{Behaviour: azuresim.Behaviour{FailedAllocationLeavesNoVMs: true}}})
	c.AddVMsPool(azuresim.VMsPool{Name: spotPool, Spot: true})
	c.AddScaleSet(azuresim.ScaleSet{Name: spotSet, Spot: true, Pool: &azuresim.AgentPool{Name: spotSet}})
	day := &batchDay{Cluster: c, t: t}
	day.start()
	day.run("burst", 8)

	// Evictions lower a scale set's count, so only the shortage leaves vacant places in both groups.
	day.evict(5)
	day.wantVacant(5, spotPool)
	day.run("retry", 1)
	unmet := day.submitInVain("starved", 6)
	day.wantVacant(6, spotGroups...)
	day.run("late", 2)

	day.evict(3)
	day.wantVacant(3, spotPool)
	day.restart()
	day.run("last", 1)
	day.drain("burst", "retry", "late", "last")

	asked, ordered, abandoned := day.asked(), day.changes(azuresim.Ordered), day.changes(azuresim.Abandoned)
	for _, group := range spotGroups {
		made := ordered[group] - abandoned[group]
		t.Logf("%s: CA asked for %d machines, %d of them in the shortage; Azure was asked for %d, and made %d",
			group, asked[group], unmet[group], ordered[group], made)
		if want := asked[group] - unmet[group]; made != want || ordered[group] != asked[group] {
			t.Errorf("%s: want %d asked of Azure, and %d made", group, asked[group], want)
		}
	}
	for _, d := range c.Azure.Destroyed(azuresim.CountLowered) {
		t.Errorf("a count of ours destroyed %s", d.Name)
	}
}

// A batchDay does the same to both spot groups.
type batchDay struct {
	*cluster.Cluster
	t  *testing.T
	ca *cluster.Autoscaler
	// earlierLog is that of the autoscalers before ca.
	earlierLog string
}

func (d *batchDay) start() {
	d.ca = d.Run(cluster.Quick("--nodes=0:20:"+spotPool, "--nodes=0:20:"+spotSet,
		"--initial-node-group-backoff-duration=10s", "--max-node-group-backoff-duration=10s")...)
}

func (d *batchDay) restart() {
	succeed(d.t, d.ca.Signal(syscall.SIGTERM))
	d.ca.ExitCode()
	d.earlierLog += d.ca.Log()
	d.start()
}

// submit creates a job that needs so many machines in each group.
func (d *batchDay) submit(job string, machines int) {
	for _, group := range spotGroups {
		pod := spotPod(job)
		pod.Spec.NodeSelector = podOnPool(job, group).Spec.NodeSelector
		d.CreatePods(machines, pod)
	}
}

func (d *batchDay) run(job string, machines int) {
	d.submit(job, machines)
	waitForPods(d.Cluster, d.ca, job, machines*len(spotGroups))
	d.ca.WaitForLoops(2)
}

// submitInVain submits a job while Azure has no spot capacity, and withdraws it before the capacity is back.
// It returns what CA asked for meanwhile.
func (d *batchDay) submitInVain(job string, machines int) byGroup {
	before := d.asked()
	shortage := d.Azure.Exhaust(azuresim.Shortage{Priority: azuresim.Spot})
	defer shortage.Clear()
	d.submit(job, machines)
	d.ca.WaitFor("CA to back off both groups", func() bool {
		return !slices.ContainsFunc(spotGroups, func(g string) bool { return d.ca.Logged("Disabling scale-up for node group "+g) == 0 })
	})
	d.DeletePods(job)
	d.ca.WaitForLoops(2)

	unmet := d.asked()
	for group := range unmet {
		unmet[group] -= before[group]
	}
	d.ca.WaitFor("the last attempts to fail", func() bool {
		abandoned := d.changes(azuresim.Abandoned)
		return !slices.ContainsFunc(spotGroups, func(g string) bool { return abandoned[g] < unmet[g] })
	})
	return unmet
}

// evict takes so many busy machines from each group. Their pods go with them.
func (d *batchDay) evict(machines int) {
	left := len(d.Azure.AllMachines()) - machines*len(spotGroups)
	for _, group := range spotGroups {
		for _, machine := range d.Azure.Machines(group)[:machines] {
			if !d.Azure.Evict(machine.ProviderID) {
				d.t.Fatalf("%s is not running", machine.Name)
			}
		}
	}
	d.ca.WaitFor("the evicted Nodes to go", func() bool { return len(d.Nodes()) <= left })
	d.ca.WaitForLoops(2)
}

// wantVacant keeps the day from passing for want of anything to get wrong.
func (d *batchDay) wantVacant(least int, groups ...string) {
	d.t.Helper()
	for _, group := range groups {
		if vacant := d.Azure.Capacity(group) - len(d.Azure.Machines(group)); vacant < least {
			d.t.Errorf("%s has %d vacant places, want at least %d", group, vacant, least)
		}
	}
}

func (d *batchDay) drain(jobs ...string) {
	for _, job := range jobs {
		d.DeletePods(job)
	}
	d.ca.WaitFor("all machines and Nodes to go", func() bool { return len(d.Azure.AllMachines())+len(d.Nodes()) == 0 })
	d.ca.WaitForLoops(3)
	wantMachines(d.t, d.Cluster, byGroup{})
	for _, group := range spotGroups {
		if count := d.Azure.Capacity(group); count != 0 {
			d.t.Errorf("%s ends with a count of %d", group, count)
		}
	}
}

// scaleUpPlan is the line that CA logs before it calls the provider.
var scaleUpPlan = regexp.MustCompile(`Final scale-up plan: \[\{(\S+) (\d+)->(\d+) `)

// asked sums CA's increases.
func (d *batchDay) asked() byGroup {
	asked := byGroup{}
	for _, plan := range scaleUpPlan.FindAllStringSubmatch(d.earlierLog+d.ca.Log(), -1) {
		from, _ := strconv.Atoi(plan[2]) // Only digits match.
		to, _ := strconv.Atoi(plan[3])
		asked[plan[1]] += to - from
	}
	return asked
}

// changes counts the changes of one kind to the machines that the provider ordered.
func (d *batchDay) changes(kind azuresim.ChangeKind) byGroup {
	counts, ours := byGroup{}, map[string]bool{}
	for _, change := range d.Azure.Changes(0) {
		if change.Kind == azuresim.Ordered && change.ByClient {
			ours[change.VMID] = true
		}
		if change.Kind == kind && ours[change.VMID] {
			counts[change.Group]++
		}
	}
	return counts
}
