package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/resources/armdeployments"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/availset"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/pipeline"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/signin"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/throttle"
	"github.com/azureautoscaler/azure-autoscaler/internal/version"
)

// The SDK wants a module name and a semantic version for clients that it did not generate.
const (
	clientModule        = "azure-autoscaler"
	clientModuleVersion = "v1.0.0"
)

// clientOptions are the parts that an embedding program may supply. All are optional.
type clientOptions struct {
	transport  http.RoundTripper
	credential azcore.TokenCredential
	metrics    prometheus.Registerer
	tap        func(http.RoundTripper) http.RoundTripper
}

// azClient is the one way to Azure. A call that fails before it is sent returns an *armerr.Error, never of class
// Unanswered.
type azClient struct {
	scaleSets   scaleSetsClient
	scaleSetVMs scaleSetVMsClient
	vms         vmsClient
	skus        skusClient
	usage       usageClient
	deployments deploymentsClient
	// These two are nil when the settings name no cluster, or turn agent pools off.
	agentPools agentPoolsClient
	machines   machinesClient
	// arm makes the few calls that have no SDK client here.
	arm *arm.Client
	// prices reaches the retail prices API, and sends no token.
	prices runtime.Pipeline
	// blobs deletes unmanaged disks.
	blobs *availset.Blobs

	credential azcore.TokenCredential
	// credentialName tells an operator which identity was chosen.
	credentialName string
	// tokenScope is what credential is asked for.
	tokenScope string
	// tokens signs in as the clients do, with errors of one line.
	tokens *signin.Tokens

	// subscription is that of the compute calls. When it is empty, findSubscription knows.
	subscription     string
	findSubscription func(context.Context) (string, error)

	warnUnconditional sync.Once
}

// newAzClient builds every client. It makes no network call, so it fails only for bad settings.
func newAzClient(cfg Config, opts clientOptions) (*azClient, error) {
	cloud, err := resolveCloud(cfg)
	if err != nil {
		return nil, err
	}
	product := "cluster-autoscaler" + cfg.UserAgentSuffix + "/" + version.String()
	userAgent := pipeline.UserAgent(strings.TrimSpace(product + " " + cfg.UserAgent))
	identity, err := signInSettings(cfg, cloud, opts.transport, userAgent)
	if err != nil {
		return nil, err
	}
	c := &azClient{
		credential:       opts.credential,
		credentialName:   "the program's own credential",
		tokenScope:       cloud.audience + "/.default",
		subscription:     cmp.Or(cfg.HostedSubscriptionID, cfg.SubscriptionID),
		findSubscription: signin.Subscription(identity),
	}
	if c.credential == nil {
		if c.credential, c.credentialName, err = signin.NewCredential(identity); err != nil {
			return nil, err
		}
	}
	c.tokens = signin.NewTokens(c.credential, c.credentialName, c.tokenScope)

	shared := clientParts{
		transport:    identity.Transport,
		home:         cloud.resourceManager,
		userAgent:    userAgent,
		retry:        retryPolicy(cfg.Backoff),
		subscription: pipeline.Subscription(c.findSubscription),
		tokens:       c.tokens,
		gate:         throttle.New(userLimits(cfg.RateLimits)),
	}
	if opts.tap != nil {
		shared.transport = opts.tap(shared.transport)
	}
	if err := errors.Join(c.connect(cfg, cloud, shared), c.connectAgentPools(cfg, cloud, shared)); err != nil {
		return nil, err
	}
	if opts.metrics != nil {
		if err := opts.metrics.Register(shared.gate); err != nil {
			return nil, fmt.Errorf("registering the metrics of Azure calls: %w", err)
		}
	}
	return c, nil
}

// connect builds every client but that of agent pools. They get no credential, because a policy of ours adds the token.
func (c *azClient) connect(cfg Config, cloud azureCloud, shared clientParts) error {
	setting, endpoint := "resourceManagerEndpoint", cloud.resourceManager
	if cfg.HostedResourceProxyURL != "" {
		setting, endpoint = "hostedResourceProxyURL", cfg.HostedResourceProxyURL
	}
	if _, err := parseEndpoint(setting, endpoint); err != nil {
		return err
	}
	at := func(apiVersion string) *arm.ClientOptions { return shared.armOptions(endpoint, apiVersion, true) }
	subscription := cmp.Or(c.subscription, pipeline.PendingSubscription)
	var errs [7]error
	c.scaleSets, errs[0] = armcompute.NewVirtualMachineScaleSetsClient(subscription, nil, at(cloud.scaleSetAPI))
	c.scaleSetVMs, errs[1] = armcompute.NewVirtualMachineScaleSetVMsClient(subscription, nil, at(cloud.scaleSetAPI))
	c.vms, errs[2] = armcompute.NewVirtualMachinesClient(subscription, nil, at(cloud.vmAPI))
	c.usage, errs[3] = armcompute.NewUsageClient(subscription, nil, at(cloud.vmAPI))
	c.skus, errs[4] = armcompute.NewResourceSKUsClient(subscription, nil, at(""))
	c.deployments, errs[5] = armdeployments.NewDeploymentsClient(subscription, nil, at(cloud.deploymentAPI))
	c.arm, errs[6] = arm.NewClient(clientModule, clientModuleVersion, nil, at(""))

	options := shared.options(shared.retry)
	tokenless := runtime.NewPipeline(clientModule, clientModuleVersion, runtime.PipelineOptions{}, &options)
	c.prices = tokenless
	c.blobs = &availset.Blobs{
		ARM: c.arm, Pipeline: tokenless, Subscription: subscription, ResourceGroup: cfg.ResourceGroup,
		Suffix: cloud.storageSuffix,
	}
	return errors.Join(errs[:]...)
}

// connectAgentPools leaves a bad address to fail the calls of this client, so that scale sets carry on.
func (c *azClient) connectAgentPools(cfg Config, cloud azureCloud, shared clientParts) (err error) {
	if !cfg.EnableVMsAgentPool || !cfg.namesCluster() {
		return nil
	}
	endpoint := cmp.Or(cfg.ARMBaseURLForAPClient, cloud.resourceManager)
	apiVersion := cmp.Or(cfg.AgentPoolAPIVersion, stableAgentPoolAPI)
	options := shared.armOptions(endpoint, apiVersion, cfg.ARMBaseURLForAPClient == "")
	if _, err := parseEndpoint("armBaseURLForAPClient", endpoint); err != nil {
		options = refusingOptions(err)
	}
	subscription := cmp.Or(cfg.SubscriptionID, pipeline.PendingSubscription)
	if c.agentPools, err = armcontainerservice.NewAgentPoolsClient(subscription, nil, options); err == nil {
		c.machines, err = armcontainerservice.NewMachinesClient(subscription, nil, options)
	}
	return err
}

// subscriptionID returns the subscription of the compute calls.
func (c *azClient) subscriptionID(ctx context.Context) (string, error) {
	if c.subscription != "" {
		return c.subscription, nil
	}
	return c.findSubscription(ctx)
}

// ifMatch is the condition of a write. Azure Stack's API versions have no ETags to make one from.
func (c *azClient) ifMatch(ctx context.Context, etag string) *string {
	if etag != "" {
		return &etag
	}
	c.warnUnconditional.Do(func() {
		klog.FromContext(ctx).Info("Azure sent no ETag, so a count that someone else writes between our read and our write can be lost")
	})
	return nil
}
