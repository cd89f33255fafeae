package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/azureautoscaler/azure-autoscaler/internal/bench/workload"
)

// lab starts the processes of one run, and keeps their files in a directory.
type lab struct {
	settings
	dir     string
	sockets atomic.Int32
}

// results are all that a run has measured. What was not asked for is zero.
type results struct{ ours, other figures }

func (l *lab) measure(ctx context.Context) (r results, err error) {
	if err = l.measureProviders(ctx, &r); err == nil && l.autoscaler != "" {
		err = l.measureAutoscaler(ctx, &r)
	}
	return r, err
}

func (l *lab) measureProviders(ctx context.Context, r *results) error {
	trials, ctx := errgroup.WithContext(ctx)
	if !l.alternate {
		trials.SetLimit(1)
	}
	trials.Go(func() (err error) {
		log.Printf("Running the workload on %d nodes for %s", l.shape.Nodes(), l.duration)
		r.ours, err = l.measureProvider(ctx, l.provider, l.watch)
		return err
	})
	if l.other.path != "" {
		trials.Go(func() (err error) {
			if err = sleepUntil(ctx, time.Now().Add(workload.ScanInterval/2)); err != nil { // Its loops fall between ours.
				return err
			}
			log.Print("Running it on the other provider")
			if r.other, err = l.measureProvider(ctx, l.other, false); err != nil {
				return fmt.Errorf("the other provider: %w", err)
			}
			return nil
		})
	}
	return trials.Wait()
}

// server is a process that speaks externalgrpc, with a client for it.
type server struct {
	*process
	*client
	address string
	// metricsAddress is empty for a server without metrics.
	metricsAddress string
}

func (s *server) stop() {
	s.conn.Close()
	s.process.stop()
}

// startProvider returns once the provider has answered its first full loop.
func (l *lab) startProvider(ctx context.Context, p program, azure *simulator) (*server, error) {
	address, err := l.newAddress(ctx)
	if err != nil {
		return nil, err
	}
	args := append(slices.Clone(p.args), "--address="+address, "--cloud-config="+azure.cloudConfig)
	for _, spec := range l.shape.NodeSpecs() {
		args = append(args, "--nodes="+spec)
	}
	if p.kubeconfig != "" {
		args = append(args, "--kubeconfig="+p.kubeconfig)
	}
	var metricsAddress string
	if p.metered {
		if metricsAddress, err = freePort(ctx); err != nil {
			return nil, err
		}
		args = append(args, "--metrics-address="+metricsAddress)
	}
	s, err := l.startServer(ctx, address, azure.env, p.path, args...)
	if err == nil {
		s.metricsAddress = metricsAddress
	}
	return s, err
}

func (l *lab) startServer(ctx context.Context, address string, env []string, path string, args ...string) (*server, error) {
	client, err := newClient(address)
	if err != nil {
		return nil, err
	}
	s := &server{client: client, address: address, process: newProcess(ctx, env, path, args...)}
	if err := s.start(l.dir); err != nil {
		client.conn.Close()
		return nil, err
	}
	if err := s.while(ctx, func(ctx context.Context) error { return s.firstFullLoop(ctx, l.shape) }); err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

func (l *lab) newAddress(ctx context.Context) (string, error) {
	if l.tcp {
		return freePort(ctx)
	}
	return "unix://" + filepath.Join(l.dir, fmt.Sprint(l.sockets.Add(1), ".sock")), nil
}

// freePort returns a loopback address that was free a moment ago.
func freePort(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
}

func sleepUntil(ctx context.Context, t time.Time) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(time.Until(t)):
		return nil
	}
}
