package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
	"github.com/azureautoscaler/azure-autoscaler/internal/inspect"
	"github.com/azureautoscaler/azure-autoscaler/internal/launcher"
)

// defaultTimeout allows for Azure's list of VM sizes, which is known to take half a minute.
const defaultTimeout = 45 * time.Second

// shortFlag matches a flag of one letter. CA has none but -v, so an unknown one is a slip and not part of a pasted line.
var shortFlag = regexp.MustCompile(`^-([a-zA-Z])`)

// inspectFlags are the flags that the operator's commands share.
type inspectFlags struct {
	providerFlags
	demo      bool
	format    string
	timeout   time.Duration
	verbosity int
	// kubeconfig is nil for a command that does not look at the cluster.
	kubeconfig *string
	// needsCluster gives --demo one.
	needsCluster bool
}

// addTo also makes the command accept Cluster Autoscaler's own flags, so that its command line can be pasted.
func (f *inspectFlags) addTo(cmd *cobra.Command, p Process, formats ...string) {
	f.providerFlags.addTo(cmd)
	addOutputFlag(cmd, &f.format, formats...)
	addVerbosityFlag(cmd, &f.verbosity)
	cmd.Flags().BoolVar(&f.demo, "demo", false, "use a built-in simulated cluster, in place of your settings and groups")
	cmd.Flags().DurationVar(&f.timeout, "timeout", defaultTimeout, "the longest to wait for Azure")
	cmd.FParseErrWhitelist.UnknownFlags = true
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		cmd.SetContext(withoutLogs(cmd.Context()))
		if cmd.Flags().Changed("v") {
			cmd.SetContext(withLogger(cmd.Context(), p, f.verbosity))
		}
	}
}

func (f *inspectFlags) addClusterTo(cmd *cobra.Command) {
	f.kubeconfig = cmd.Flags().String("kubeconfig", "", "also look at the cluster, with the credentials in this `file` (default: the pod's, in one)")
	addTaintFlags(cmd, &f.autoscaler)
}

// cluster does without rather than fail, since a pasted command line may name a file that only the pod has.
func (f *inspectFlags) cluster(p Process) rest.Interface {
	if f.kubeconfig == nil {
		return nil
	}
	client, err := newKubernetes(p, *f.kubeconfig)
	if err != nil && !errors.Is(err, errNoCluster) {
		warn(p, []string{"Not looking at the cluster: " + err.Error()})
	}
	return client
}

// knownGroups are the names that the command line already has, so that Tab never waits for Azure.
func (f *inspectFlags) knownGroups() (names []string) {
	if f.demo {
		return sandboxGroups
	}
	for _, spec := range f.nodes {
		if parts := strings.SplitN(spec, ":", 3); len(parts) == 3 && !slices.Contains(names, parts[2]) {
			names = append(names, parts[2])
		}
	}
	return names
}

func (f *inspectFlags) completeGroup(_ *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		names = f.knownGroups()
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// operands checks the command line, and returns its arguments less the program of a pasted one.
func (f *inspectFlags) operands(cmd *cobra.Command, p Process, args []string) ([]string, error) {
	if f.timeout <= 0 {
		return nil, errors.New("--timeout must be above 0, such as 30s")
	}
	var own, ignored []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { own = append(own, flag.Name) })
	for _, word := range p.Args {
		if short := shortFlag.FindStringSubmatch(word); short != nil && cmd.Flags().ShorthandLookup(short[1]) == nil {
			return nil, fmt.Errorf("unknown flag %s; see '%s --help'", word, cmd.CommandPath())
		}
		name, _, _ := strings.Cut(word, "=")
		name, isFlag := strings.CutPrefix(name, "--")
		if !isFlag || name == "" || cmd.Flags().Lookup(name) != nil {
			continue
		}
		if nearest := inspect.Nearest(name, own); nearest != "" {
			return nil, fmt.Errorf("unknown flag --%s; did you mean --%s?", name, nearest)
		}
		if !slices.Contains(ignored, "--"+name) {
			ignored = append(ignored, "--"+name)
		}
	}
	if len(ignored) > 0 {
		fmt.Fprintf(p.Stderr, "Ignoring flags that %s does not use: %s\n", cmd.Name(), printable(strings.Join(ignored, " ")))
	}
	return slices.DeleteFunc(args, func(arg string) bool { return filepath.Base(arg) == launcher.ProgramName }), nil
}

// noOperands is operands for a command that takes none.
func (f *inspectFlags) noOperands(cmd *cobra.Command, p Process, args []string) error {
	args, err := f.operands(cmd, p, args)
	if err == nil && len(args) > 0 {
		err = fmt.Errorf("%s takes only flags, not %q; name groups with --nodes and settings with --cloud-config", cmd.Name(), args[0])
	}
	return err
}

// settings lists every problem of the settings, and then also of the flags, one a line.
func (f *inspectFlags) settings(ctx context.Context, p Process) (azure.Config, azure.Options, error) {
	if f.demo {
		s := newSandbox(azuresim.Options{})
		if f.needsCluster {
			s.addCluster(ctx)
		}
		return s.config, s.options, nil
	}
	options := azure.Options{Nodes: f.nodes, AutoDiscovery: f.autoDiscovery, Autoscaler: f.autoscaler, Kubernetes: f.cluster(p)}
	config, err := azure.LoadConfig(ctx, f.cloudConfig, p.Getenv)
	if err != nil {
		err = errors.Join(err, options.Validate(config))
	}
	return config, options, err
}

// open does not call Azure.
func (f *inspectFlags) open(cmd *cobra.Command, p Process) (inspect.Inspector, error) {
	config, options, err := f.settings(cmd.Context(), p)
	if err != nil {
		return nil, err
	}
	return azure.Inspect(cmd.Context(), config, options)
}

// liveStatus returns no client if no provider answers, and says so if one was expected. That is an error only if
// --provider names it and there are no groups to read afresh.
func (f *inspectFlags) liveStatus(cmd *cobra.Command, p Process, live liveFlags, withPrices bool) (_ *liveClient, status inspect.Status, _ error) {
	namesGroups := len(f.nodes)+len(f.autoDiscovery) > 0
	client, err := live.client(p, namesGroups)
	if client == nil || f.demo {
		return nil, status, err
	}
	err = f.wait(cmd, p, "Asking the running provider", func(ctx context.Context) (err error) {
		status, err = client.Status(ctx, withPrices)
		return err
	})
	switch {
	case err == nil:
		return client, status, nil
	case cmd.Context().Err() != nil || live.given != "" && !namesGroups:
		return nil, status, err
	}
	warn(p, []string{"Reading Azure afresh, which shows no failure that has passed: " + err.Error()})
	return nil, inspect.Status{}, nil
}

// wait runs work within --timeout, and shows meanwhile that it is under way.
func (f *inspectFlags) wait(cmd *cobra.Command, p Process, doing string, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
	defer cancel()
	// Logs would tear a line that is redrawn.
	stop := showProgress(p.Stderr, doing, terminalWidth(p, p.Stderr) > 0 && !cmd.Flags().Changed("v"))
	err := work(ctx)
	stop()
	if cmd.Context().Err() != nil {
		return exitInterrupted
	}
	return err
}

func warn(p Process, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(p.Stderr, "Warning:", printable(warning))
	}
}
