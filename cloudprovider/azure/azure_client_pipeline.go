package azure

import (
	"net/http"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/pipeline"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/throttle"
)

// clientParts are what the pipelines of all clients share.
type clientParts struct {
	transport                      http.RoundTripper
	userAgent, retry, subscription policy.Policy
	tokens                         pipeline.Tokens
	gate                           *throttle.Gate
	// home is Resource Manager's endpoint, which the links in a reply may name even if the call went to another.
	home string
}

// options adds the policies that every call needs: the user agent first, and last the one that keeps a write from being retried.
func (p clientParts) options(policies ...policy.Policy) policy.ClientOptions {
	return policy.ClientOptions{
		Transport: &http.Client{
			Transport: pipeline.Bounded{Next: p.transport, Limit: pipeline.LargeReply},
			// Following a redirect would send a write again, and perhaps the token over plain HTTP.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		PerCallPolicies: slices.Concat([]policy.Policy{p.userAgent}, policies, []policy.Policy{pipeline.SendOnce()}),
	}
}

// armOptions describes a client of Resource Manager. An empty apiVersion keeps the SDK's.
func (p clientParts) armOptions(endpoint, apiVersion string, trustLoopback bool) *arm.ClientOptions {
	policies := []policy.Policy{pipeline.StayAt(endpoint, p.home), p.subscription, pipeline.TrimVMLists(), pipeline.TakeItems()}
	if apiVersion != "" {
		policies = append(policies, pipeline.APIVersion(apiVersion))
	}
	// The gate comes last: each try costs a token, and nothing delays a call once it has passed.
	policies = append(policies, p.retry, pipeline.Authorize(p.tokens, trustLoopback), p.gate)
	options := &arm.ClientOptions{ClientOptions: p.options(policies...), DisableRPRegistration: true}
	options.Cloud.Services = map[cloud.ServiceName]cloud.ServiceConfiguration{
		cloud.ResourceManager: {Endpoint: endpoint, Audience: endpoint}, // The audience is required, and unused.
	}
	return options
}

// refusingOptions describes a client whose every call fails with cause, unsent.
func refusingOptions(cause error) *arm.ClientOptions {
	refuse := pipeline.Func(func(*policy.Request) (*http.Response, error) {
		return nil, armerr.New(armerr.Other, "InvalidSetting", cause.Error())
	})
	return &arm.ClientOptions{
		ClientOptions:         policy.ClientOptions{PerCallPolicies: []policy.Policy{refuse}},
		DisableRPRegistration: true,
	}
}

func retryPolicy(b Backoff) pipeline.Retry {
	if !b.Enabled {
		return pipeline.DefaultRetry()
	}
	return pipeline.Retry{Retries: b.Retries, Delay: b.Duration, Exponent: b.Exponent, Jitter: b.Jitter}
}

func userLimits(limits RateLimits) map[throttle.Kind]throttle.UserLimit {
	enabled := map[throttle.Kind]throttle.UserLimit{}
	for kind, l := range map[throttle.Kind]RateLimit{
		throttle.ScaleSets:       limits.ScaleSets,
		throttle.VMs:             limits.VMs,
		throttle.Deployments:     limits.Deployments,
		throttle.Disks:           limits.Disks,
		throttle.Interfaces:      limits.Interfaces,
		throttle.StorageAccounts: limits.StorageAccounts,
	} {
		if l.Enabled {
			enabled[kind] = throttle.UserLimit{
				Reads:  throttle.Rate{PerSecond: l.QPS, Burst: l.Bucket},
				Writes: throttle.Rate{PerSecond: l.QPSWrite, Burst: l.BucketWrite},
			}
		}
	}
	return enabled
}
