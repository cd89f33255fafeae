package azure

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/cluster"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fleet"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/refresher"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/resolver"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/internal/kube"
)

// AzureManager is the provider. It hands out a ScaleSet, ScaleSetPool, VMsPool or AvailabilitySet for each node group.
type AzureManager struct { //nolint:revive // The name that users of CA's in-tree provider know.
	fleet     *fleet.Fleet
	directory *directory
	refresher *refresher.Refresher
	gpuLabel  string
	// closeJournal flushes the journal.
	closeJournal func()
}

var _ cloudprovider.CloudProvider = (*AzureManager)(nil)

// NewAzureManager checks the settings and options, and reports every problem in them. It does not call Azure:
// the first use does, so a standby replica stays silent. The manager logs to ctx and works until ctx ends or Close.
func NewAzureManager(ctx context.Context, config Config, options Options) (*AzureManager, error) {
	return openManager(ctx, config, options, purpose{})
}

// purpose is what sets the manager of an operator's command apart.
type purpose struct {
	readOnly bool
	// tap, if set, wraps the transport of all calls but those for tokens.
	tap func(http.RoundTripper) http.RoundTripper
}

func openManager(ctx context.Context, config Config, options Options, purpose purpose) (*AzureManager, error) {
	config = config.withDefaults()
	wanted, selectionErr := newSelection(config, options)
	if err := errors.Join(config.Validate(), selectionErr); err != nil {
		return nil, err
	}
	if err := kube.Check(options.Kubernetes); err != nil {
		return nil, fmt.Errorf("Options.Kubernetes cannot be used: %w", err)
	}
	client, err := newAzClient(config, clientOptions{options.Transport, options.Credential, options.Metrics, purpose.tap})
	if err != nil {
		return nil, err
	}
	m, err := newManager(ctx, config, wanted, access{client, options.Kubernetes, options.Autoscaler, purpose.readOnly})
	if err != nil {
		return nil, err
	}
	if err := registerMetrics(options.Metrics, m.directory, m.refresher); err != nil {
		m.Close()
		return nil, fmt.Errorf("registering the metrics of node groups: %w", err)
	}
	return m, nil
}

// access is how a manager reaches Azure and the cluster.
type access struct {
	azure      *azClient
	kubernetes rest.Interface
	autoscaler AutoscalerFlags
	readOnly   bool
}

func newManager(ctx context.Context, config Config, wanted resolver.Selection, access access) (*AzureManager, error) {
	m, client := &AzureManager{gpuLabel: config.GPULabel}, access.azure
	offered, err := newOfferings(config, client, func() { m.refresher.KeepAwake() })
	if err != nil {
		return nil, err
	}
	offered.Compared = config.Rebalance || slices.Contains(access.autoscaler.Expanders, cloudprovider.ExpanderName)
	offered.Priced = offered.Compared || config.JournalFile != "" && !access.readOnly
	shared := &services{
		config: &config, client: client, cache: newAzureCache(&config, client, wanted.Specs), offerings: offered, log: klog.FromContext(ctx),
		readOnly: access.readOnly,
	}
	schedule := refresher.Settings{
		ResourceGroups: resourceGroups(&config, wanted), NeedsAgentPools: needsAgentPools(&config, wanted),
		ListPeriod: config.VMSSCacheTTL, SpotPeriod: config.GetVMSSSizeRefreshPeriod,
		MachinesPeriod: config.VMSSVMsCacheTTL, MachinesJitter: config.VMSSVMsCacheJitter,
	}
	if client.agentPools != nil {
		schedule.Cluster = config.ClusterName
	}
	readiness := access.autoscaler.readiness(config)
	if access.kubernetes != nil {
		shared.cluster = cluster.New(access.kubernetes, cluster.Settings{Readiness: readiness, ReadOnly: access.readOnly})
	}
	m.fleet = fleet.NewFleet(ctx, shared.cluster)
	var flush func()
	shared.journal, flush = openJournal(shared, access.kubernetes, m.fleet.Group)
	m.closeJournal, schedule.WhileAwake = sync.OnceFunc(flush), m.whileAwake
	m.directory = newDirectory(shared, m.fleet, wanted)
	m.refresher = refresher.New(m.fleet.Group, m.directory, schedule)
	shared.rebalancer = newRebalancer(m.directory, access.kubernetes, readiness, func() bool { return m.refresher.CheckInventory() == nil })
	return m, nil
}

// whileAwake runs the leader's work until the context ends: the Node watch, rebalancing and metering.
func (m *AzureManager) whileAwake(ctx context.Context) {
	if view := m.directory.cluster; view != nil {
		m.fleet.Go(func(context.Context) { view.Run(ctx, m.fleet) })
	}
	if r := m.directory.rebalancer; r != nil {
		m.fleet.Go(func(context.Context) { r.Run(ctx) })
	}
	keepMetering(ctx, m.directory)
}

// Close stops all background work and waits for it. Writes that Azure has accepted carry on there.
func (m *AzureManager) Close() {
	m.fleet.Close()
	m.closeJournal()
}

// Name returns "azure".
func (*AzureManager) Name() string { return "azure" }

// GPULabel returns the label that marks nodes with GPUs: AKS's, unless the settings name another.
func (m *AzureManager) GPULabel() string { return m.gpuLabel }

// GetAvailableGPUTypes returns the same types as the in-tree provider, so that CA's metrics keep their labels.
func (*AzureManager) GetAvailableGPUTypes() map[string]struct{} {
	return map[string]struct{}{
		"nvidia-tesla-a100": {}, "nvidia-tesla-k80": {}, "nvidia-tesla-p100": {}, "nvidia-tesla-v100": {},
	}
}

// Pricing returns the price model. Prices are fetched only once it is used.
func (m *AzureManager) Pricing() (cloudprovider.PricingModel, error) {
	return priceModel{m.directory, m.refresher}, nil
}

// Refresh keeps the background reading alive. It waits for Azure only while there is no usable inventory.
func (m *AzureManager) Refresh(ctx context.Context) error {
	m.fleet.Beat()
	m.directory.steering.Latch()
	return m.refresher.AwaitInventory(ctx)
}

// Ready says why the manager has no inventory to act on, or returns nil. It never calls Azure or waits.
// A manager that CA is not using, as on a standby replica, is ready.
func (m *AzureManager) Ready() error {
	if !m.refresher.Awake() {
		return nil
	}
	return m.refresher.CheckInventory()
}

// Cleanup drops the writes that are still queued, and stops reading until the next Refresh.
func (m *AzureManager) Cleanup(context.Context) error {
	m.fleet.Shutdown()
	m.refresher.Rest()
	return nil
}

// NodeGroups lists the groups that exist and have been read.
func (m *AzureManager) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	if err := m.refresher.AwaitFirstInventory(ctx); err != nil {
		return nil, err
	}
	all := m.directory.current().groups
	groups := make([]cloudprovider.NodeGroup, 0, len(all))
	for _, g := range all {
		if g.state.Loaded() {
			groups = append(groups, g.public)
		}
	}
	return groups, nil
}

// NodeGroup returns the group with this ID, in any case.
func (m *AzureManager) NodeGroup(ctx context.Context, id string) (cloudprovider.NodeGroup, error) {
	if err := m.refresher.AwaitFirstInventory(ctx); err != nil {
		return nil, err
	}
	view := m.directory.current()
	name, hidden := strings.CutSuffix(strings.ToLower(id), standInSuffix)
	g := view.byID[name]
	switch {
	case g != nil && hidden:
		return standIn{g.public}, nil
	case g != nil && g.state.Loaded():
		return g.public, nil
	case g != nil:
		return nil, fmt.Errorf("node group %q: %w: its machines have not been listed yet", id, cloudprovider.ErrNotReady)
	}
	for _, left := range view.leftOut {
		if strings.EqualFold(left.ID, id) {
			return nil, fmt.Errorf("node group %q: %w", id, left.Reason)
		}
	}
	return nil, fmt.Errorf("node group %q is not in --nodes, and auto-discovery has not found it", id)
}

// NodeGroupForNode returns the node's group, or nil for a node that CA must leave alone.
func (m *AzureManager) NodeGroupForNode(ctx context.Context, node *corev1.Node) (cloudprovider.NodeGroup, error) {
	if id, ok := scaling.PlaceholderGroup(node.Spec.ProviderID); ok {
		view := m.directory.current()
		if g := view.byID[strings.ToLower(id)]; g != nil && g.retired().IsZero() && g.state.Loaded() {
			return g.public, nil
		}
	}
	location, err := m.locate(ctx, node)
	// Until the view has loaded, a marked Node may be one that we are parking, and whose taint CA would clear.
	unsure := node.Annotations[cloudprovider.MarkAnnotation] != "" && m.directory.cluster.Watch() == scaling.WatchLoading
	switch {
	case location.Group == nil:
		return nil, err
	case location.Visible && !unsure:
		if m.directory.steering.Keeps(location.Group.Id(), node.Name) {
			return keptGroup{location.Group}, err
		}
		return location.Group, err
	case needsStandIn(location, m.gpuLabel):
		return standIn{location.Group}, err
	}
	return nil, err
}

// HasInstance reports whether the node's machine exists and is not being deleted.
func (m *AzureManager) HasInstance(ctx context.Context, node *corev1.Node) (bool, error) {
	location, err := m.locate(ctx, node)
	if err == nil && !location.Known {
		err = cloudprovider.ErrNotImplemented // Not wrapped, as CA compares with ==.
	}
	return location.Alive, err
}

func (m *AzureManager) locate(ctx context.Context, node *corev1.Node) (location fleet.Location, err error) {
	isReal := reasonToDelete(node) == scaling.Drained
	if vm, ok := armid.FromProviderID(node.Spec.ProviderID); ok {
		var asker fleet.Asker
		if isReal {
			asker = fleet.Asker{ProviderID: node.Spec.ProviderID, Pinned: cluster.IsPinned(node)}
		}
		location, err = m.locateVM(ctx, vm, asker)
	}
	if isReal && !location.Known {
		m.fleet.SeeByName(node.Name, node.Spec.ProviderID)
	}
	return location, err
}

func (m *AzureManager) locateVM(ctx context.Context, vm armid.VM, asker fleet.Asker) (fleet.Location, error) {
	if err := m.refresher.AwaitFirstInventory(ctx); err != nil {
		return fleet.Location{}, err
	}
	location := m.fleet.Locate(vm, asker)
	if !location.Known && m.awaitOwner(ctx, vm) {
		location = m.fleet.Locate(vm, asker)
	}
	if location.FirstMiss {
		for _, r := range m.directory.current().resources {
			if r.state.CouldOwn(vm) {
				r.state.Missed()
			}
		}
	}
	return location, nil
}

// awaitOwner waits for the first reads if the VM may belong to a group that is still being read, and reports whether
// it did. At its start CA clears its old taints, once, and only from the nodes that have a group.
func (m *AzureManager) awaitOwner(ctx context.Context, vm armid.VM) bool {
	if !m.refresher.HasStragglers() {
		return false
	}
	for _, r := range m.directory.current().resources {
		if !r.state.Loaded() && r.state.CouldOwn(vm) {
			m.refresher.AwaitStragglers(ctx)
			return true
		}
	}
	return false
}
