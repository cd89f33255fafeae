package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/internal/externalgrpc"
	"github.com/azureautoscaler/azure-autoscaler/internal/version"
)

type serveOptions struct {
	provider       providerFlags
	address        string
	tls            externalgrpc.TLSFiles
	metricsAddress string
	watchNodes     bool
	kubeconfig     string
	expanderDir    string
	verbosity      int
}

func newServeCommand(p Process) *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the provider to a Cluster Autoscaler that you start yourself",
		Long: `Serve the provider, as a sidecar or a service, to a Cluster Autoscaler that runs with
--cloud-provider=externalgrpc. Azure is not called until Cluster Autoscaler calls.

Whoever can connect can delete nodes, so any address but loopback or a unix socket needs mutual TLS.`,
		Example: `  # As a sidecar; Cluster Autoscaler's --cloud-config holds "address: 127.0.0.1:8086"
  azure-autoscaler serve --cloud-config azure.json --nodes 0:10:web --nodes 0:4:gpu

  # As a service, with metrics and probes
  azure-autoscaler serve --address :8086 --cert tls.crt --key-cert tls.key --ca-cert ca.crt \
    --node-group-auto-discovery label:cluster-autoscaler-name=prod --metrics-address :8087`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return o.serve(withLogger(cmd.Context(), p, o.verbosity), p)
		},
	}
	o.provider.addTo(cmd)
	addVerbosityFlag(cmd, &o.verbosity)
	flags := cmd.Flags()
	flags.StringVar(&o.address, "address", "127.0.0.1:8086", "where to listen: `host:port`, unix:///path or unix-abstract:name")
	flags.StringVar(&o.tls.Cert, "cert", "", "PEM `file` with the server's certificate")
	flags.StringVar(&o.tls.Key, "key-cert", "", "PEM `file` with the server's private key")
	flags.StringVar(&o.tls.CA, "ca-cert", "", "PEM `file` with the authorities that sign clients' certificates")
	flags.StringVar(&o.metricsAddress, "metrics-address", "", "serve metrics, probes, status and history on this `host:port`")
	flags.BoolVar(&o.watchNodes, "watch-nodes", false,
		"watch and mark Nodes, with the pod's service account: for deallocate mode, and so that stopped machines do not halt scaling")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "--watch-nodes with the credentials in this `file`")
	flags.StringVar(&o.expanderDir, "expander-dir", "", "serve the expander on the socket "+externalgrpc.ExpanderSocket+
		" in this `directory`, with the certificate "+externalgrpc.ExpanderCert+" that it keeps there")
	addTaintFlags(cmd, &o.provider.autoscaler)
	return cmd
}

func (o serveOptions) serve(ctx context.Context, p Process) error {
	// First, so that a probe never passes before the port is open.
	listener, listenErr := externalgrpc.Listen(ctx, o.address, o.tls)
	if listenErr == nil {
		defer listener.Close()
	}
	expander, identity, expanderErr := o.listenAsExpander(ctx)
	if expander != nil {
		defer expander.Close()
		o.provider.autoscaler.Expanders = []string{cloudprovider.ExpanderName}
	}
	cluster, clusterErr := o.cluster(p)
	s, err := startService(ctx, p, o.provider, metricsFlag{"--metrics-address", o.metricsAddress}, cluster)
	if err == nil {
		defer s.close()
	}
	if err := cannotStart(err, listenErr, expanderErr, clusterErr); err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Serving the provider",
		"address", listener.Addr().String(), "mutualTLS", o.tls.Cert != "", "version", version.String())
	servers, ctx := errgroup.WithContext(ctx)
	servers.Go(func() error { return s.serve(ctx, listener) })
	if expander != nil {
		servers.Go(func() error { return externalgrpc.ServeExpander(ctx, expander, identity, s.manager) })
	}
	return servers.Wait()
}

// listenAsExpander returns no listener without --expander-dir.
func (o serveOptions) listenAsExpander(ctx context.Context) (listener net.Listener, identity externalgrpc.Identity, err error) {
	if o.expanderDir == "" {
		return nil, identity, nil
	}
	dir, err := filepath.Abs(o.expanderDir)
	if err == nil {
		identity, err = externalgrpc.KeepIdentity(dir)
	}
	if err == nil {
		listener, err = externalgrpc.Listen(ctx, "unix://"+filepath.Join(dir, externalgrpc.ExpanderSocket), externalgrpc.TLSFiles{})
	}
	if err != nil {
		return nil, identity, fmt.Errorf("--expander-dir needs a directory to write to, which Cluster Autoscaler can read: %w", err)
	}
	return listener, identity, nil
}

func (o serveOptions) cluster(p Process) (rest.Interface, error) {
	if !o.watchNodes && o.kubeconfig == "" {
		return nil, nil
	}
	client, err := newKubernetes(p, o.kubeconfig)
	if errors.Is(err, errNoCluster) {
		err = fmt.Errorf("--watch-nodes needs credentials, but %w", err)
	}
	return client, err
}
