package robustness

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
	"github.com/azureautoscaler/azure-autoscaler/internal/kubesim"
)

// The longest that each kind of call may take. Every other read must take no time at all.
const (
	writeLimit     = 3 * time.Second
	atomicLimit    = 30 * time.Second
	inventoryLimit = 21 * time.Second
)

// node is a Node object.
type node struct {
	*corev1.Node
	// lookedUp means that this run of the provider has been asked about it.
	lookedUp bool
	// orphaned is when its machine was first missed. The object lingers for a while after that.
	orphaned time.Time
}

// syncNodes plays the kubelets and the cloud controller manager.
func (w *world) syncNodes() {
	exists := map[string]bool{}
	for _, m := range w.sim.AllMachines() {
		key := strings.ToLower(m.ProviderID)
		exists[key] = m.EverRan
		if m.Working() && w.nodes[key] == nil {
			w.nodes[key] = &node{Node: &corev1.Node{Spec: corev1.NodeSpec{ProviderID: w.spell(m.ProviderID)}}}
		}
	}
	for key, n := range w.nodes {
		switch {
		case exists[key]:
			n.orphaned = time.Time{}
		case n.orphaned.IsZero():
			n.orphaned = time.Now()
		case time.Since(n.orphaned) > 25*time.Second:
			delete(w.nodes, key)
		}
	}
}

// spell gives a provider ID as this history's Nodes have it.
func (w *world) spell(id string) string {
	if w.seed%3 == 0 {
		return strings.Replace(id, azuresim.ResourceGroup, strings.ToUpper(azuresim.ResourceGroup), 1)
	}
	return id
}

// timed makes a call, and checks how long it took.
func (w *world) timed(name string, limit time.Duration, call func() error) error {
	start := time.Now()
	err := call()
	if took := time.Since(start); took > limit {
		w.violate("%s took %s, and its limit is %s", name, took, limit)
	}
	return err
}

// loop is one of CA's loops, less its decisions, which are steps of their own.
func (w *world) loop() {
	if w.firstLoop.IsZero() {
		w.firstLoop = time.Now()
	}
	limit := time.Duration(0)
	mayLackInventory := !w.hadInventory || time.Since(w.lastOutage) < time.Minute
	if mayLackInventory {
		limit = inventoryLimit
	}
	err := w.timed("Refresh", limit, func() error { return w.manager.Refresh(w.ctx) })
	w.lastLoop = time.Now()
	if err != nil {
		if !mayLackInventory || !errors.Is(err, cloudprovider.ErrNotReady) {
			w.violate("Refresh failed: %v", err)
		}
		if !w.hadInventory {
			return
		}
	}
	w.hadInventory = true
	w.syncNodes()
	// In CA's first loops, a look-up may wait for a group that is still being read.
	_ = w.timed("a loop's reads", max(time.Until(w.firstLoop.Add(inventoryLimit)), 0), func() error {
		for _, n := range w.nodes {
			if _, err := w.manager.NodeGroupForNode(w.ctx, n.Node); err != nil {
				w.violate("NodeGroupForNode failed: %v", err)
			}
			n.lookedUp = true
			if m, _ := w.sim.Machine(n.Spec.ProviderID); m.Working() {
				w.seenWorking[m.VMID] = true
			}
		}
		for _, g := range w.groups {
			w.checkAnswers(g)
		}
		return nil
	})
}

// handle returns the group if the provider lists it.
func (w *world) handle(g *group) cloudprovider.NodeGroup {
	if !w.hadInventory {
		return nil
	}
	groups, err := w.manager.NodeGroups(w.ctx)
	if err != nil {
		w.violate("NodeGroups failed: %v", err)
	}
	if i := slices.IndexFunc(groups, func(h cloudprovider.NodeGroup) bool { return h.Id() == g.id }); i >= 0 {
		return groups[i]
	}
	return nil
}

// view is what CA is told of a group.
func (w *world) view(handle cloudprovider.NodeGroup) (int, []cloudprovider.Instance) {
	synctest.Wait() // No reply may land between the two calls.
	target, sizeErr := handle.TargetSize(w.ctx)
	instances, listErr := handle.Nodes(w.ctx)
	if err := errors.Join(sizeErr, listErr); err != nil {
		w.violate("reading %s failed: %v", handle.Id(), err)
	}
	return target, instances
}

// callContext is CA's default timeout, or now and then a caller who hangs up.
func (w *world) callContext() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(w.ctx, 5*time.Second)
	if w.rng.IntN(8) == 0 {
		time.AfterFunc(pick(w.rng, time.Millisecond, 150*time.Millisecond, time.Second), cancel)
	}
	return ctx, cancel
}

func increase(w *world, name string, g *group) bool {
	handle := w.handle(g)
	if handle == nil {
		return false
	}
	delta, call, limit := 1+w.rng.IntN(3), handle.IncreaseSize, writeLimit
	if name == "atomic increase" {
		call, limit = handle.AtomicIncreaseSize, atomicLimit
	}
	w.checkAnswers(g)
	target, _ := w.view(handle)
	most := handle.MaxSize()
	ctx, cancel := w.callContext()
	defer cancel()
	w.account(g, func(l *ledger) { l.ask(delta) })
	err := w.timed(name, limit, func() error { return call(ctx, delta) })
	w.note("increase %s from %d by %d: %v", g.id, target, delta, err)
	if err == nil && target+delta > most {
		w.violate("%s of size %d grew by %d, above its maximum of %d", g.id, target, delta, most)
	}
	if err != nil {
		w.account(g, func(l *ledger) { l.refuse(delta, err) })
	}
	w.checkAnswers(g)
	return err == nil
}

func decrease(w *world, _ string, g *group) bool {
	handle := w.handle(g)
	if handle == nil {
		return false
	}
	w.checkAnswers(g)
	before, instances := w.view(handle)
	delta := 1 + w.rng.IntN(3)
	err := w.timed("DecreaseTargetSize", 0, func() error { return handle.DecreaseTargetSize(w.ctx, -delta) })
	after, left := w.view(handle)
	// An overprovisioning set has more machines than its target while they are being created.
	had, has := before-staying(instances), after-staying(left)
	// What the decrease leaves may be met at once by a parked machine, which CA is then shown.
	taken := staying(slices.DeleteFunc(slices.Clone(left), func(i cloudprovider.Instance) bool {
		return slices.ContainsFunc(instances, func(shown cloudprovider.Instance) bool { return shown.Id == i.Id })
	}))
	has += taken
	if err != nil || has != max(had-delta, 0) && (!g.overprovisions || has < had-delta || has > max(had-delta, 0)) {
		w.violate("a decrease of %s by %d took the machines that it lacks from %d to %d: %v", g.id, delta, had, has, err)
	}
	w.note("decrease %s from %d to %d", g.id, before, after)
	// Placeholders go first, and the provider was let off those when they were shown.
	withdrawnStarts := staying(instances) - staying(left) + taken
	placeholders := len(slices.DeleteFunc(instances, func(i cloudprovider.Instance) bool { return !isPlaceholder(i) }))
	w.account(g, func(l *ledger) { l.release(max(had-has-placeholders, 0) + withdrawnStarts) })
	w.checkAnswers(g)
	return after < before
}

func staying(instances []cloudprovider.Instance) (machines int) {
	for _, i := range instances {
		if i.Status.State != cloudprovider.InstanceDeleting && !isPlaceholder(i) {
			machines++
		}
	}
	return machines
}

// scaleDown deletes up to three drained nodes, in one call or in parallel ones.
func scaleDown(w *world, name string, g *group) bool {
	handle := w.handle(g)
	if handle == nil {
		return false
	}
	target, instances := w.view(handle)
	least := handle.MinSize()
	var victims []*corev1.Node
	for _, i := range w.rng.Perm(len(instances)) {
		if n := w.nodes[strings.ToLower(instances[i].Id)]; n != nil && instances[i].Status.State == cloudprovider.InstanceRunning {
			victims = append(victims, n.Node)
		}
	}
	victims = victims[:min(len(victims), 1+w.rng.IntN(3))]
	remove, perCall := handle.DeleteNodes, pick(w.rng, 1, 1, 3)
	if name == "forced delete" {
		remove, least = handle.ForceDeleteNodes, 0
	}

	var calls sync.WaitGroup
	deleted := make(chan int, len(victims))
	for batch := range slices.Chunk(victims, perCall) {
		ctx, cancel := w.callContext()
		calls.Go(func() {
			defer cancel()
			if w.deleteNodes(ctx, g, remove, batch) == nil {
				deleted <- len(batch)
			}
		})
	}
	calls.Wait()
	close(deleted)
	left := target
	for count := range deleted {
		left -= count
	}
	if left < target && left < least {
		w.violate("%s shrank from %d to %d, below its minimum of %d", g.id, target, left, least)
	}
	return left < target
}

// removeFailed deletes what the provider reports as failed creations.
func removeFailed(w *world, _ string, g *group) bool {
	return w.removeWithoutDraining(g, cloudprovider.FakeNodeCreateError, func(i cloudprovider.Instance) bool {
		return i.Status.ErrorInfo != nil
	})
}

// removeUnregistered also names machines that do have a Node, as CA would after a mix-up of IDs.
func removeUnregistered(w *world, _ string, g *group) bool {
	return w.removeWithoutDraining(g, cloudprovider.FakeNodeUnregistered, func(i cloudprovider.Instance) bool {
		return i.Status.ErrorInfo == nil && w.rng.IntN(3) == 0
	})
}

func (w *world) removeWithoutDraining(g *group, reason string, chosen func(cloudprovider.Instance) bool) bool {
	handle := w.handle(g)
	if handle == nil {
		return false
	}
	w.checkAnswers(g)
	_, instances := w.view(handle)
	var victims []*corev1.Node
	for _, instance := range instances {
		if chosen(instance) {
			victims = append(victims, &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{cloudprovider.FakeNodeReasonAnnotation: reason}},
				Spec:       corev1.NodeSpec{ProviderID: instance.Id},
			})
		}
	}
	return len(victims) > 0 && w.deleteNodes(w.ctx, g, handle.DeleteNodes, victims) == nil
}

func (w *world) deleteNodes(ctx context.Context, g *group, remove func(context.Context, []*corev1.Node) error, nodes []*corev1.Node) error {
	licences := w.license(g, nodes)
	w.eachRealNode(nodes, (*kubesim.Cluster).Drain)
	err := w.timed("DeleteNodes", writeLimit, func() error { return remove(ctx, nodes) })
	var names []string
	for _, n := range nodes {
		names = append(names, lastSegment(n.Spec.ProviderID)+" "+n.Annotations[cloudprovider.FakeNodeReasonAnnotation])
	}
	w.note("delete %q from %s: %v", names, g.id, err)
	w.settleLicences(licences, err)
	if err != nil {
		w.eachRealNode(nodes, (*kubesim.Cluster).Undrain)
	}
	return err
}

// restartAll kills both processes at whatever they are doing. Nothing runs after Close that could reach Azure.
func restartAll(w *world, _ string, _ *group) bool {
	w.manager.Close()
	w.forgetRequests()
	for _, g := range w.groups {
		w.account(g, (*ledger).disown)
	}
	w.hadInventory = false
	for _, n := range w.nodes {
		n.lookedUp = false
	}
	w.wait(pick(w.rng, 0, 2*time.Second, 15*time.Second))
	w.startProvider()
	w.loop()
	w.clearTaints()
	return true
}

// crashMidWrite restarts while a write is on the wire.
func crashMidWrite(w *world, name string, g *group) bool {
	var calls sync.WaitGroup
	handle := w.handle(g)
	if handle == nil {
		return false
	}
	slow := w.sim.Inject(azuresim.Fault{Calls: azuresim.Writes, Times: 1, ReplyLatency: 2 * time.Second})
	defer slow.Clear()
	w.account(g, func(l *ledger) { l.ask(1) })
	calls.Go(func() { _ = handle.IncreaseSize(w.ctx, 1) })
	time.Sleep(time.Second)
	restartAll(w, name, g)
	calls.Wait()
	return slow.Fired() > 0
}

// restartAutoscaler restarts CA beside a provider that lives on, and that hears of it.
func restartAutoscaler(w *world, _ string, _ *group) bool {
	if err := w.manager.Cleanup(w.ctx); err != nil {
		w.violate("Cleanup failed: %v", err)
	}
	w.forgetRequests()
	w.wait(pick(w.rng, 0, 15*time.Second))
	w.loop()
	w.clearTaints()
	return true
}

// loseAutoscaler has CA vanish without a word. Its successor comes later than any silence that the provider allows.
func loseAutoscaler(w *world, _ string, _ *group) bool {
	if time.Since(w.lastSilence) < 3*time.Minute {
		return false // Two such gaps in a row would look like a long --scan-interval.
	}
	w.wait(70 * time.Second)
	w.forgetRequests()
	w.lastSilence = time.Now()
	w.loop()
	w.clearTaints()
	return true
}

func isPlaceholder(i cloudprovider.Instance) bool {
	return !strings.Contains(strings.ToLower(i.Id), "/virtualmachines/")
}

func lastSegment(id string) string { return id[strings.LastIndex(id, "/")+1:] }
