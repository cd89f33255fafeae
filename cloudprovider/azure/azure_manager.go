package azure

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fleet"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/template"
)

// Options select the node groups, and let a program supply parts of its own.
type Options struct {
	// Nodes holds the values of --nodes: min:max:name.
	Nodes []string
	// AutoDiscovery holds the values of --node-group-auto-discovery: label:key=value,...
	AutoDiscovery []string

	// Transport, if set, carries every HTTP request, those for tokens and prices too.
	Transport http.RoundTripper
	// Credential, if set, replaces the one that the Config describes.
	Credential azcore.TokenCredential
	// Metrics, if set, gets the provider's metrics.
	Metrics prometheus.Registerer
}

// AzureManager is the provider. It hands out a ScaleSet, a VMsPool or an AvailabilitySet for each node group.
type AzureManager struct { //nolint:revive // The name that users of CA's in-tree provider know.
	config    Config
	client    *azClient
	fleet     *fleet.Fleet
	cache     *azureCache
	market    *market
	directory *directory
	refresher *refresher
	events    *eventMetrics
}

var _ cloudprovider.CloudProvider = (*AzureManager)(nil)

// NewAzureManager checks the settings and options, and reports every problem in them. It does not call Azure:
// the first use does, so a standby replica stays silent. The manager logs to ctx and works until ctx ends or Close.
func NewAzureManager(ctx context.Context, config Config, options Options) (*AzureManager, error) {
	config = config.withDefaults()
	wanted, selectionErr := newSelection(config, options)
	if err := errors.Join(config.Validate(), selectionErr); err != nil {
		return nil, err
	}
	client, err := newAzClient(config, clientOptions{options.Transport, options.Credential, options.Metrics})
	if err != nil {
		return nil, err
	}
	m, err := newManager(ctx, config, wanted, client)
	if err != nil {
		return nil, err
	}
	if err := m.registerMetrics(options.Metrics); err != nil {
		m.Close()
		return nil, fmt.Errorf("registering the metrics of node groups: %w", err)
	}
	return m, nil
}

func newManager(ctx context.Context, config Config, wanted selection, client *azClient) (*AzureManager, error) {
	m := &AzureManager{config: config, client: client, cache: newAzureCache(config, client)}
	var err error
	if m.market, err = newMarket(config, client, func() { m.refresher.keepAwake() }); err != nil {
		return nil, err
	}
	m.fleet = fleet.NewFleet(ctx)
	m.directory = newDirectory(ctx, m, wanted)
	m.refresher = newRefresher(m, wanted.resourceGroups(config))
	return m, nil
}

// Close stops all background work and waits for it. Writes that Azure has accepted carry on there.
func (m *AzureManager) Close() { m.fleet.Close() }

// Name returns "azure".
func (*AzureManager) Name() string { return "azure" }

// GPULabel returns the label that AKS puts on nodes with GPUs.
func (*AzureManager) GPULabel() string { return template.GPULabel }

// GetAvailableGPUTypes returns the same types as the in-tree provider, so that CA's metrics keep their labels.
func (*AzureManager) GetAvailableGPUTypes() map[string]struct{} {
	return map[string]struct{}{
		"nvidia-tesla-a100": {}, "nvidia-tesla-k80": {}, "nvidia-tesla-p100": {}, "nvidia-tesla-v100": {},
	}
}

// Pricing returns the price model. Prices are fetched only once it is used.
func (m *AzureManager) Pricing() (cloudprovider.PricingModel, error) { return priceModel{m}, nil }

// Refresh keeps the background reading alive. It waits for Azure only while there is no usable inventory.
func (m *AzureManager) Refresh(ctx context.Context) error {
	m.fleet.Beat()
	return m.refresher.awaitInventory(ctx)
}

// Ready says why the manager has no inventory to act on, or returns nil. It never calls Azure or waits.
// A manager that CA is not using, as on a standby replica, is ready.
func (m *AzureManager) Ready() error {
	if !m.refresher.awake() {
		return nil
	}
	return m.refresher.checkInventory()
}

// Cleanup drops the writes that are still queued, and stops reading until the next Refresh.
func (m *AzureManager) Cleanup(context.Context) error {
	m.fleet.Shutdown()
	m.refresher.rest()
	return nil
}

// NodeGroups lists the groups that exist and have been read.
func (m *AzureManager) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	if err := m.refresher.awaitFirstInventory(ctx); err != nil {
		return nil, err
	}
	all := m.directory.current().groups
	groups := make([]cloudprovider.NodeGroup, 0, len(all))
	for _, g := range all {
		if g.resource.state.Loaded() {
			groups = append(groups, g.public)
		}
	}
	return groups, nil
}

// NodeGroup returns the group with this ID, in any case.
func (m *AzureManager) NodeGroup(ctx context.Context, id string) (cloudprovider.NodeGroup, error) {
	if err := m.refresher.awaitFirstInventory(ctx); err != nil {
		return nil, err
	}
	view := m.directory.current()
	g := view.byID[strings.ToLower(id)]
	switch {
	case g != nil && g.resource.state.Loaded():
		return g.public, nil
	case g != nil:
		return nil, fmt.Errorf("node group %q: %w: its machines have not been listed yet", id, cloudprovider.ErrNotReady)
	}
	for _, left := range view.leftOut {
		if strings.EqualFold(left.id, id) {
			return nil, fmt.Errorf("node group %q: %w", id, left.reason)
		}
	}
	return nil, fmt.Errorf("node group %q is not in --nodes, and auto-discovery has not found it", id)
}

// NodeGroupForNode returns the node's group, or nil for a node that CA must leave alone.
func (m *AzureManager) NodeGroupForNode(ctx context.Context, node *corev1.Node) (cloudprovider.NodeGroup, error) {
	if id, ok := scaling.PlaceholderGroup(node.Spec.ProviderID); ok {
		view := m.directory.current()
		if g := view.byID[strings.ToLower(id)]; g != nil && g.retired().IsZero() && g.resource.state.Loaded() {
			return g.public, nil
		}
	}
	location, err := m.locate(ctx, node)
	return location.Group, err
}

// HasInstance reports whether the node's machine exists and is not being deleted.
func (m *AzureManager) HasInstance(ctx context.Context, node *corev1.Node) (bool, error) {
	location, err := m.locate(ctx, node)
	if err == nil && !location.Known {
		err = cloudprovider.ErrNotImplemented // Not wrapped, as CA compares with ==.
	}
	return location.Alive, err
}

func (m *AzureManager) locate(ctx context.Context, node *corev1.Node) (fleet.Location, error) {
	vm, ok := armid.FromProviderID(node.Spec.ProviderID)
	if !ok {
		return fleet.Location{}, nil
	}
	if err := m.refresher.awaitFirstInventory(ctx); err != nil {
		return fleet.Location{}, err
	}
	realProviderID := node.Spec.ProviderID
	if reasonToDelete(node) != scaling.Drained {
		realProviderID = ""
	}
	location := m.fleet.Locate(vm, realProviderID)
	if !location.Known && m.refresher.awaitOwner(ctx, vm) {
		location = m.fleet.Locate(vm, realProviderID)
	}
	if location.FirstMiss {
		for _, r := range m.directory.current().resources {
			if r.backend.CouldOwn(vm) {
				r.state.Missed()
			}
		}
	}
	return location, nil
}
