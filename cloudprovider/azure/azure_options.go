package azure

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/cluster"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/nodespec"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/resolver"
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
	// Kubernetes, if set, gives the provider a view of the cluster, which deallocate mode needs and which keeps stopped
	// machines from halting CA. It must be allowed to get, list, watch and update Nodes. A clientset has one:
	// CoreV1().RESTClient().
	Kubernetes rest.Interface
	// Autoscaler repeats those of CA's flags that the provider can do better for knowing.
	Autoscaler AutoscalerFlags
}

// AutoscalerFlags are flags of CA's that its protocol does not carry.
type AutoscalerFlags struct {
	// Expanders are the names in --expander. With cloudprovider.ExpanderName among them, prices and scores are read ahead.
	Expanders []string
	// StartupTaints and StartupTaintPrefixes keep a Node from counting as ready.
	StartupTaints, StartupTaintPrefixes []string
	// StatusTaints are left out when a Node is copied, as those are.
	StatusTaints []string
}

func (f AutoscalerFlags) readiness(config Config) cluster.Readiness {
	return cluster.Readiness{
		GPULabel: config.GPULabel, StartupTaints: f.StartupTaints, StartupTaintPrefixes: f.StartupTaintPrefixes, StatusTaints: f.StatusTaints,
	}
}

// Validate lists every problem of Nodes and AutoDiscovery, one a line. The settings need not be valid, so one start
// can show the problems of both.
func (o Options) Validate(config Config) error {
	if config.fileUnread && len(o.Nodes) > 0 { // The file may hold all that they need, so only their form is checked.
		_, specErr := nodespec.Parse(o.Nodes)
		_, discoveryErr := nodespec.ParseDiscovery(o.AutoDiscovery)
		return errors.Join(specErr, discoveryErr)
	}
	_, err := newSelection(config.withDefaults(), o)
	return err
}

func newSelection(config Config, options Options) (resolver.Selection, error) {
	specs, specErr := nodespec.Parse(options.Nodes)
	discovery, discoveryErr := nodespec.ParseDiscovery(options.AutoDiscovery)
	problems := []error{specErr, discoveryErr}
	if len(options.Nodes)+len(options.AutoDiscovery) == 0 {
		problems = append(problems, errors.New("no node groups; give --nodes=min:max:name or --node-group-auto-discovery=label:key=value"))
	}
	for _, spec := range specs {
		if err := checkSpec(config, spec); err != nil {
			problems = append(problems, fmt.Errorf("--nodes %q: %w", spec.ID, err))
		}
	}
	return resolver.Selection{Specs: specs, Discovery: discovery}, errors.Join(problems...)
}

func checkSpec(config Config, spec nodespec.Spec) error {
	subscription := cmp.Or(config.HostedSubscriptionID, config.SubscriptionID)
	switch {
	case spec.Size != "" && !config.namesCluster():
		return errors.New("a VMs pool needs both clusterName (CLUSTER_NAME) and clusterResourceGroup (ARM_CLUSTER_RESOURCE_GROUP)")
	case spec.Size != "" && !config.EnableVMsAgentPool:
		return errors.New("VMs pools are turned off; remove enableVMsAgentPool (AZURE_ENABLE_VMS_AGENT_POOLS), or set it to true")
	case config.VMType == standardVMType && spec.Size == "" && spec.ResourceGroup == "" && spec.Min < 1:
		return errors.New("with vmType standard the minimum must be at least 1, since an availability set cannot grow from zero")
	case spec.Subscription != "" && subscription != "" && !strings.EqualFold(spec.Subscription, subscription):
		return fmt.Errorf("the scale set must be in subscription %s, which the settings name", subscription)
	}
	return nil
}

// resourceGroups are those whose scale sets must be listed. The main one comes first.
func resourceGroups(config *Config, s resolver.Selection) []string {
	groups := []string{config.ResourceGroup}
	add := func(name string) {
		if name != "" && !slices.ContainsFunc(groups, func(g string) bool { return strings.EqualFold(g, name) }) {
			groups = append(groups, name)
		}
	}
	if s.Discovery.Enabled() {
		for _, name := range config.ExtraResourceGroups {
			add(name)
		}
	}
	for _, spec := range s.Specs {
		add(spec.ResourceGroup)
	}
	return groups
}

// needsAgentPools reports whether some group can only be a VMs pool.
func needsAgentPools(config *Config, s resolver.Selection) bool {
	return slices.ContainsFunc(s.Specs, func(spec nodespec.Spec) bool { return spec.Size != "" }) ||
		s.Discovery.Enabled() && config.DiscoverVMsPools && config.EnableVMsAgentPool && config.namesCluster()
}
