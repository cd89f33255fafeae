package azure

import (
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/signin"
)

func signInSettings(cfg Config, cloud azureCloud, transport http.RoundTripper, userAgent policy.Policy,
) (signin.Settings, error) {
	s := signin.Settings{
		TenantID:          cfg.TenantID,
		ClientID:          cfg.ClientID,
		WorkloadIdentity:  cfg.UseWorkloadIdentity || cfg.FederatedTokenFile != "",
		TokenFile:         cfg.FederatedTokenFile,
		ManagedIdentity:   cfg.UseManagedIdentity,
		IdentityID:        cfg.UserAssignedIdentityID,
		Secret:            string(cfg.ClientSecret),
		CertPath:          cfg.ClientCertPath,
		CertPassword:      string(cfg.ClientCertPassword),
		CLI:               strings.EqualFold(cfg.AuthMethod, "cli"),
		OnlyAuthority:     cfg.AuthorityHost != "",
		Transport:         sharedTransport(transport),
		MetadataTransport: withoutProxy(transport),
		UserAgent:         userAgent,
	}
	if cloud.adfs {
		s.TenantID = "adfs"
	}
	var err error
	if s.Authority, err = parseEndpoint("AZURE_AUTHORITY_HOST", cloud.authority); err != nil {
		return s, err
	}
	if cfg.InstanceMetadataEndpoint != "" {
		s.Metadata, err = parseEndpoint("instanceMetadataEndpoint", cfg.InstanceMetadataEndpoint)
	}
	return s, err
}

// sharedTransport defaults to one that obeys the proxy variables and finds dead HTTP/2 connections by pinging.
func sharedTransport(given http.RoundTripper) http.RoundTripper {
	if given != nil {
		return given
	}
	return defaultTransport
}

var defaultTransport = &http.Transport{
	Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 30 * time.Second}).DialContext, TLSHandshakeTimeout: 10 * time.Second,
	MaxIdleConnsPerHost: 100, IdleConnTimeout: 90 * time.Second,
	ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second, PingTimeout: 10 * time.Second},
}

// withoutProxy is for the metadata service: through a proxy, it would answer for the proxy's machine.
func withoutProxy(given http.RoundTripper) http.RoundTripper {
	if given == nil {
		return &http.Transport{DisableKeepAlives: true} // It is called a few times a day.
	}
	if standard, ok := given.(*http.Transport); ok && standard.Proxy != nil {
		direct := standard.Clone()
		direct.Proxy, direct.DisableKeepAlives = nil, true
		return direct
	}
	return given
}
