package cli

import (
	"github.com/spf13/cobra"

	"github.com/azureautoscaler/azure-autoscaler/internal/demo"
)

func newDemoCommand(p Process) *cobra.Command {
	var verbosity int
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch the provider scale a simulated cluster",
		Long: `Watch the real provider scale a cluster on the built-in Azure simulator. A script stands in for
Cluster Autoscaler and makes its calls over gRPC. The end state is checked against the simulator.

It takes less than 30 seconds, ignores your Azure settings, and talks only to its own loopback servers.`,
		Example: `  azure-autoscaler demo

  # Plain lines, with the provider's logs
  azure-autoscaler demo -v 2`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := withoutLogs(cmd.Context())
			options := demo.Options{Out: p.Stdout, Size: terminalSize(p), Colour: p.Getenv("NO_COLOR") == ""}
			if cmd.Flags().Changed("v") {
				ctx, options.Size = withLogger(ctx, p, verbosity), nil // A live table would draw over the logs.
			}
			err := demo.Run(ctx, options)
			if err != nil && ctx.Err() != nil {
				return exitInterrupted
			}
			return err
		},
	}
	addVerbosityFlag(cmd, &verbosity)
	return cmd
}
