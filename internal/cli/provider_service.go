package cli

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure"
	"github.com/azureautoscaler/azure-autoscaler/internal/externalgrpc"
	"github.com/azureautoscaler/azure-autoscaler/internal/procs"
)

// service is what serve and run have in common: the manager, with its metrics and probes.
type service struct {
	manager    *azure.AzureManager
	metrics    prometheus.Registerer
	stopHealth func()
}

// metricsFlag is the address for metrics and probes, under the name that the command gives it. Empty means off.
type metricsFlag struct{ name, address string }

// startService reports every problem at once. The service outlives ctx, as calls go on after a signal.
// The cluster may be nil.
func startService(ctx context.Context, p Process, flags providerFlags, metrics metricsFlag, cluster rest.Interface) (*service, error) {
	ctx = procs.NewContext(context.WithoutCancel(ctx), p.Governor)
	if metrics.address == "" {
		manager, err := flags.newManager(ctx, p, azure.Options{Kubernetes: cluster})
		if err != nil {
			return nil, err
		}
		return &service{manager: manager, stopHealth: func() {}}, nil
	}

	registry := newRegistry()
	manager, err := flags.newManager(ctx, p, azure.Options{Metrics: registry, Kubernetes: cluster})
	listener, listenErr := new(net.ListenConfig).Listen(ctx, "tcp", metrics.address)
	switch {
	case listenErr != nil:
		if err == nil {
			manager.Close()
		}
		return nil, errors.Join(err, fmt.Errorf("%s needs a free host:port or :port: %w", metrics.name, listenErr))
	case err != nil:
		listener.Close()
		return nil, err
	}
	mux := healthHandler(registry, manager.Ready)
	serveLive(mux, azure.Live(manager))
	return &service{manager, registry, serveHealth(ctx, listener, mux)}, nil
}

// serve answers Cluster Autoscaler until ctx ends.
func (s *service) serve(ctx context.Context, listener net.Listener) error {
	return externalgrpc.Serve(ctx, listener, s.manager, s.metrics)
}

func (s *service) close() {
	s.manager.Close()
	s.stopHealth()
}
