// Command bench measures the provider against the Azure simulator, and prints the table of docs/performance.md.
//
// The simulator, the provider and the client are separate processes that talk over loopback.
// It needs Linux, because memory and CPU time come from /proc.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/internal/bench/workload"
)

// simulatorRole is the argument with which the benchmark starts itself as a child.
const simulatorRole = "simulator"

// settings are the command line.
type settings struct {
	provider, other  program
	autoscaler       string
	shape            workload.Shape
	duration, idle   time.Duration
	autoscalerLoops  int
	tcp, keepLogs    bool
	watch, alternate bool
}

// program is a provider's binary, with the words that go before the flags of serve.
type program struct {
	path string
	args []string
	// metered means that it serves metrics, as under the chart.
	metered bool
	// kubeconfig, if set, has it watch Nodes.
	kubeconfig string
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 1 && args[0] == simulatorRole {
		return serveSimulator()
	}
	s, err := parseSettings(args)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "bench-")
	if err != nil {
		return err
	}
	results, err := (&lab{settings: s, dir: dir}).measure(ctx)
	if err != nil {
		return fmt.Errorf("%w\nThe logs are in %s", err, dir)
	}
	results.print(os.Stdout, s)
	if s.keepLogs {
		log.Print("The logs are in ", dir)
		return nil
	}
	return os.RemoveAll(dir)
}

func parseSettings(args []string) (settings, error) {
	s := settings{provider: program{args: []string{"serve"}, metered: true}}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.StringVar(&s.provider.path, "provider", "", "`path` of the azure-autoscaler binary (required)")
	flags.StringVar(&s.other.path, "other", "", "`path` of a provider to compare with, which takes the flags of serve")
	otherArgs := flags.String("other-args", "", "`words` that go before those flags, such as serve")
	flags.BoolVar(&s.alternate, "alternate", false,
		"run both providers at once, their loops in turn, so that a drift in the machine's speed meets both; for an -other as quick as this one")
	flags.StringVar(&s.autoscaler, "ca", "", "`path` of a stock Cluster Autoscaler, whose loop is then timed too")
	flags.IntVar(&s.autoscalerLoops, "ca-loops", 6, "how many of its loops are timed against each server")
	flags.IntVar(&s.shape.Groups, "groups", workload.Largest.Groups, "scale sets")
	flags.IntVar(&s.shape.NodesPerGroup, "nodes", workload.Largest.NodesPerGroup, "nodes in each scale set")
	flags.DurationVar(&s.duration, "duration", 6*time.Minute, "length of the workload")
	flags.DurationVar(&s.idle, "idle", time.Minute, "length of the idle time after it, or 0 for none")
	short := flags.Bool("short", false, "the same as -duration=40s -idle=10s -ca-loops=2")
	flags.BoolVar(&s.tcp, "tcp", false, "use loopback TCP instead of unix sockets, for an -other that has none")
	flags.BoolVar(&s.watch, "watch", false, "have -provider watch real-sized Nodes during the workload; the API server then shares the cores")
	flags.BoolVar(&s.keepLogs, "keep-logs", false, "keep the logs of the child processes")
	_ = flags.Parse(args) // It exits on an error.

	s.other.args = strings.Fields(*otherArgs)
	s.other.metered = slices.Equal(s.other.args, s.provider.args) // Another build of this provider is scraped too.
	if *short {
		s.duration, s.idle, s.autoscalerLoops = 40*time.Second, 10*time.Second, 2
	}
	if flags.NArg() > 0 {
		return s, fmt.Errorf("unexpected argument %q: -h lists the flags", flags.Arg(0))
	}
	return s, s.validate()
}

func (s settings) validate() error {
	switch {
	case s.provider.path == "":
		return errors.New("give the provider's binary with -provider, or run `make bench`")
	case s.shape.Groups < 1 || s.shape.NodesPerGroup < 1 || s.shape.NodesPerGroup > workload.MaxSize:
		return fmt.Errorf("-groups must be at least 1, and -nodes from 1 to %d", workload.MaxSize)
	case s.duration < workload.ScanInterval || s.idle < 0 || s.autoscalerLoops < 1:
		return fmt.Errorf("-duration must be at least %s, -idle at least 0 and -ca-loops at least 1", workload.ScanInterval)
	}
	paths := []string{s.provider.path, s.other.path, s.autoscaler}
	if s.autoscaler != "" || s.watch {
		if os.Getenv(assetsVariable) == "" {
			return fmt.Errorf("-ca and -watch need %s to name the directory with etcd and kube-apiserver", assetsVariable)
		}
		paths = append(paths, asset("etcd"), asset("kube-apiserver"))
	}
	for _, path := range paths { // Now, and not after the first six minutes.
		if _, err := exec.LookPath(path); path != "" && err != nil {
			return err
		}
	}
	return nil
}
