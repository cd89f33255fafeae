// Package cli holds the commands of azure-autoscaler, each in a file of its own.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/internal/procs"
)

// Process is all that a command may know of the process it runs in.
type Process struct {
	// Args starts with the program's name, as os.Args does.
	Args []string
	// Environ holds KEY=value entries, as os.Environ does.
	Environ        []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Provider is where to look for a running provider if no flag says. Empty means nowhere.
	Provider string
	// Governor may change the number of processors while the provider is served. Nil leaves it alone.
	Governor *procs.Governor
	// OutliveTerminal makes a hang-up end the context in place of the process, and a closed pipe neither. It may be nil.
	OutliveTerminal func(context.Context) (context.Context, context.CancelFunc)
}

// Getenv returns a variable's value, or "". Of repeated entries the last counts, as it would in a child process.
func (p Process) Getenv(name string) string {
	for _, entry := range slices.Backward(p.Environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// Main runs the command line of this process and returns its exit code. SIGINT or SIGTERM cancels the command's
// context; a second one is no longer caught.
func Main() int {
	klog.SetLoggerWithOptions(newLogger(os.Stderr, 0), klog.ContextualLogger(true)) // For code without a context.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	p := Process{Args: os.Args, Environ: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Provider: chartAddress}
	p.OutliveTerminal = outliveTerminal
	if p.Getenv("GOMAXPROCS") == "" {
		p.Governor = procs.OfRuntime(p.Getenv("GOGC") == "")
	}
	return Execute(ctx, p)
}

func outliveTerminal(ctx context.Context) (context.Context, context.CancelFunc) {
	signal.Ignore(syscall.SIGPIPE)
	if signal.Ignored(syscall.SIGHUP) { // As under nohup.
		return context.WithCancel(ctx)
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}

// exitCode is the error of a command that has said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// exitInterrupted is what a shell reports for a program that Ctrl-C ended.
const exitInterrupted exitCode = 130

// Execute runs a command line and returns its exit code. It is the one place that prints errors.
func Execute(ctx context.Context, p Process) int {
	root := newRootCommand(p)
	root.SetArgs(commandLine(p.Args))
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	fmt.Fprintln(p.Stderr, "Error:", printableLines(strings.TrimSpace(err.Error())))
	return 1
}

// commandLine drops the program's name. Under the name cluster-autoscaler the program is `run`, so that its image
// can stand in for the official one.
func commandLine(args []string) []string {
	if strings.TrimSuffix(filepath.Base(args[0]), ".exe") == "cluster-autoscaler" {
		return append([]string{"run"}, args[1:]...)
	}
	return args[1:]
}

func newRootCommand(p Process) *cobra.Command {
	root := &cobra.Command{
		Use: "azure-autoscaler [--version]", DisableFlagsInUseLine: true,
		Short: "The Azure cloud provider of the Kubernetes Cluster Autoscaler",
		Long: `azure-autoscaler lets a stock Cluster Autoscaler scale Azure scale sets, AKS VMs pools and
availability sets. Its settings come from azure.json, from the environment, or from both.`,
		Example: `  # Watch it work against a built-in Azure simulator, with nothing to set up
  azure-autoscaler demo

  # Check the settings and see where each comes from
  azure-autoscaler config --cloud-config azure.json

  # Run Cluster Autoscaler with the flags that you use today
  azure-autoscaler run --cloud-provider=azure --cloud-config=azure.json --nodes=0:10:web`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(p.Stdin)
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	// Cobra's own flag takes -v, which is the log level throughout Kubernetes. It also needs text/template, and with
	// that in the program the linker must keep every exported method.
	wantsVersion := root.Flags().Bool("version", false, "print the version")
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		if !*wantsVersion {
			return cmd.Help()
		}
		_, err := fmt.Fprint(p.Stdout, versionLine())
		return err
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%s; see '%s --help'", printable(err.Error()), cmd.CommandPath())
	})
	root.AddCommand(
		newConfigCommand(p),
		newDemoCommand(p),
		newRunCommand(p),
		newServeCommand(p),
		newDoctorCommand(p),
		newExplainCommand(p),
		newHistoryCommand(p),
		newSelfTestCommand(p),
		newStatusCommand(p),
		newTemplateCommand(p),
		newVersionCommand(p),
	)
	return root
}
