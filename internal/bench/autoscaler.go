package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/internal/bench/workload"
)

const (
	// warmUpLoops are not timed. They fill CA's caches.
	warmUpLoops = 2
	// maxLoopGap is well above the slowest loop that is worth measuring.
	maxLoopGap = 5 * time.Minute
	// scrapePeriod is shorter than a loop, and rare enough to cost CA next to nothing.
	scrapePeriod = 3 * time.Second
	// alternatingInterval leaves time to freeze a CA between its loops.
	alternatingInterval = 2 * workload.ScanInterval
)

// measureAutoscaler times a stock CA against each server in turn. They share one API server and one simulator,
// in which nothing changes.
func (l *lab) measureAutoscaler(ctx context.Context, r *results) (err error) {
	azure, err := l.startSimulator(ctx)
	if err != nil {
		return err
	}
	defer azure.stop()
	cluster, err := l.startCluster(ctx, azure, readyStatus)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.stop()) }()
	ca, ours := autoscaler{lab: l, azure: azure, kubeconfig: cluster.kubeconfig}, l.provider
	ours.kubeconfig = cluster.kubeconfig // As under run and the chart.

	entrants := []*entrant{{program: ours, meanLoop: &r.ours.autoscalerLoop}}
	if l.other.path != "" {
		entrants = append(entrants, &entrant{program: l.other, meanLoop: &r.other.autoscalerLoop})
	}
	if l.alternate {
		return ca.time(ctx, entrants...)
	}
	for _, e := range entrants {
		if err := ca.time(ctx, e); err != nil {
			return err
		}
	}
	return nil
}

// autoscaler runs the stock CA.
type autoscaler struct {
	*lab
	azure      *simulator
	kubeconfig string
}

// An entrant is a provider with a CA of its own.
type entrant struct {
	program
	meanLoop *time.Duration

	ca *process
	// address has CA's metrics, which were first after the warm-up and last after the latest loop.
	address     string
	first, last metrics
}

// time has each entrant's CA make one loop after another's.
func (a autoscaler) time(ctx context.Context, entrants ...*entrant) error {
	for _, e := range entrants {
		log.Print("Timing Cluster Autoscaler with ", e.path)
		provider, err := a.startProvider(ctx, e.program, a.azure)
		if err != nil {
			return err
		}
		defer provider.stop()
		if err := a.start(ctx, e, provider); err != nil {
			return err
		}
		defer e.ca.stop()
		if err := a.runUntil(ctx, e, warmUpLoops); err != nil {
			return err
		}
		e.first = e.last
	}
	for loop := range a.autoscalerLoops {
		for _, e := range entrants {
			if err := a.runUntil(ctx, e, e.first[loopCount]+float64(loop+1)); err != nil {
				return err
			}
		}
	}
	for _, e := range entrants {
		if err := checkLoops(e.first, e.last, a.shape.Nodes()); err != nil {
			return fmt.Errorf("timing Cluster Autoscaler: %w", err)
		}
		*e.meanLoop = meanLoop(e.first, e.last)
	}
	return nil
}

func (a autoscaler) start(ctx context.Context, e *entrant, provider *server) (portErr error) {
	e.address, portErr = freePort(ctx)
	config := filepath.Join(a.dir, "externalgrpc.yaml")
	text := fmt.Appendf(nil, "address: %q\ngrpc_timeout: %s\n", provider.address, callTimeout)
	if err := errors.Join(portErr, os.WriteFile(config, text, 0o600)); err != nil {
		return err
	}
	args := []string{
		"--cloud-provider=externalgrpc", "--cloud-config=" + config, "--kubeconfig=" + a.kubeconfig, "--address=" + e.address, "--leader-elect=false",
	}
	if a.alternate {
		args = append(args, "--scan-interval="+alternatingInterval.String())
	}
	e.ca = newProcess(ctx, a.azure.env, a.autoscaler, args...)
	return e.ca.start(a.dir)
}

// runUntil lets CA run until it has made so many loops. If CAs alternate, it is then frozen in its pause.
func (a autoscaler) runUntil(ctx context.Context, e *entrant, loops float64) error {
	before := e.last
	e.ca.thaw()
	err := e.ca.while(ctx, func(ctx context.Context) (err error) {
		e.last, err = awaitLoops(ctx, e.address, loops)
		return err
	})
	switch {
	case err != nil:
		return fmt.Errorf("timing Cluster Autoscaler: %w", err)
	case !a.alternate:
	case before != nil && meanLoop(before, e.last)+scrapePeriod > alternatingInterval:
		return fmt.Errorf("a loop with %s was too long to freeze CA before its next; leave out -alternate", e.path)
	default:
		e.ca.freeze()
	}
	return nil
}

func meanLoop(before, after metrics) time.Duration {
	return time.Duration((after[loopSeconds] - before[loopSeconds]) / (after[loopCount] - before[loopCount]) * float64(time.Second))
}

// metrics are CA's, by their series as it prints them.
type metrics map[string]float64

const (
	loopSeconds    = `cluster_autoscaler_function_duration_seconds_sum{function="main"}`
	loopCount      = `cluster_autoscaler_function_duration_seconds_count{function="main"}`
	scaleDownCount = `cluster_autoscaler_function_duration_seconds_count{function="findUnneeded"}`
	readyNodes     = `cluster_autoscaler_nodes_count{state="ready"}`
	strayNodes     = `cluster_autoscaler_nodes_count{state="unregistered"}`
)

// checkLoops refuses loops that were quick because CA gave up early, or because it saw another cluster.
func checkLoops(before, after metrics, nodes int) error {
	if after[readyNodes] != float64(nodes) || after[strayNodes] != 0 {
		return fmt.Errorf("it counts %v ready and %v unregistered nodes, not %d and 0", after[readyNodes], after[strayNodes], nodes)
	}
	// A scrape can come in the middle of a loop.
	loops, whole := after[loopCount]-before[loopCount], after[scaleDownCount]-before[scaleDownCount]
	if whole < max(loops-1, 1) {
		return fmt.Errorf("only %v of its %v loops got as far as scale-down", whole, loops)
	}
	return nil
}

func awaitLoops(ctx context.Context, address string, count float64) (metrics, error) {
	var seen float64
	for progress := time.Now(); ; {
		m, err := scrape(ctx, address) // It fails while CA is starting.
		switch {
		case m[loopCount] >= count:
			return m, nil
		case m[loopCount] > seen:
			seen, progress = m[loopCount], time.Now()
		case time.Since(progress) > maxLoopGap:
			return nil, errors.Join(fmt.Errorf("no loop has ended in %s", maxLoopGap), err)
		}
		if err := sleepUntil(ctx, time.Now().Add(scrapePeriod)); err != nil {
			return nil, err
		}
	}
}

func scrape(ctx context.Context, address string) (metrics, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	m := metrics{}
	for line := range strings.Lines(string(body)) {
		series, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			m[series] = value
		}
	}
	return m, nil
}
