package cli

import (
	"context"
	"net"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure"
	"github.com/azureautoscaler/azure-autoscaler/internal/externalgrpc"
	"github.com/azureautoscaler/azure-autoscaler/internal/launcher"
	"github.com/azureautoscaler/azure-autoscaler/internal/version"
)

func newRunCommand(p Process) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [Cluster Autoscaler's flags]",
		Short: "Run a stock Cluster Autoscaler with this provider",
		Long: `Run a stock Cluster Autoscaler with this provider, from the command line that you use with the in-tree
one. The flags below configure the provider; every other flag goes to Cluster Autoscaler as it is.
Signals are passed on, and the exit code is Cluster Autoscaler's. Linux only.

` + launcher.BinaryEnv + ` is the path of the stock binary (default ` + launcher.DefaultBinary + `).
Under the name ` + launcher.ProgramName + ` this program is "run", and --help lists Cluster Autoscaler's flags.`,
		Example: `  export ` + launcher.BinaryEnv + `=/usr/local/bin/cluster-autoscaler
  azure-autoscaler run --cloud-provider=azure --cloud-config=azure.json --nodes=0:10:web

  # Settings from ARM_* variables, groups by their tags, and the provider's metrics
  azure-autoscaler run --node-group-auto-discovery=label:cluster-autoscaler-name=prod \
    --provider-metrics-address=:8087 --expander=azure --v=2`,
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			command, err := launcher.Scan(p.Args[0], args)
			switch {
			case err != nil:
				return err
			case command.Help:
				return cmd.Help()
			case !command.Azure:
				return command.Exec()
			}
			return launch(withLogger(cmd.Context(), p, command.Verbosity), p, command)
		},
	}
	// Declared for help and completion. The launcher reads them.
	new(providerFlags).addTo(cmd)
	addVerbosityFlag(cmd, new(int))
	cmd.Flags().String("cloud-provider", "azure", "any other `name` runs Cluster Autoscaler alone")
	cmd.Flags().String("provider-metrics-address", "", "serve the provider's metrics, probes, status and history on this `host:port`")
	cmd.Flags().Bool("provider-watch-nodes", true, "let the provider watch and mark Nodes; only the form --provider-watch-nodes=false turns it off")
	cmd.Flags().String("expander", "", "Cluster Autoscaler's `names`, and azure for the least cost, as in priority,azure")
	cmd.Flags().String("kubeconfig", "", "the `file` with the credentials of both Cluster Autoscaler and the provider (default: the pod's)")
	return cmd
}

func launch(ctx context.Context, p Process, command launcher.Command) error {
	flags := providerFlags{command.CloudConfig, command.Nodes, command.AutoDiscovery, azure.AutoscalerFlags{
		Expanders: command.Expanders, StartupTaints: command.StartupTaints, StartupTaintPrefixes: command.StartupTaintPrefixes,
	}}
	identity, identityErr := externalgrpc.NewIdentity()
	s, err := startService(ctx, p, flags, metricsFlag{"--provider-metrics-address", command.MetricsAddress}, clusterOf(ctx, p, command))
	if err == nil {
		defer s.close()
	}
	if err := cannotStart(err, identityErr, launcher.Check()); err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Starting the provider", "version", version.String())
	code, err := command.Run(ctx, func(whileCARuns context.Context, listener net.Listener) error {
		// A Cluster Autoscaler that lost its lease has a successor already, so writes stop before calls drain.
		defer context.AfterFunc(whileCARuns, s.manager.Close)()
		return s.serve(whileCARuns, listener)
	}, launcher.Expander{CertPEM: identity.CertPEM, Serve: func(whileCARuns context.Context, listener net.Listener) error {
		return externalgrpc.ServeExpander(whileCARuns, listener, identity, s.manager)
	}})
	if err != nil || code == 0 {
		return err
	}
	return exitCode(code)
}

// clusterOf goes on without a view rather than fail, as Cluster Autoscaler may have credentials of another kind.
func clusterOf(ctx context.Context, p Process, command launcher.Command) rest.Interface {
	if command.Unwatched {
		return nil
	}
	client, err := newKubernetes(p, command.Kubeconfig)
	if err != nil {
		klog.FromContext(ctx).Info("Not watching Nodes", "cause", err.Error())
	}
	return client
}
