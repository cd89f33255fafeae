package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// stopGrace is the time between SIGTERM and SIGKILL.
const stopGrace = 10 * time.Second

// process is a child whose output goes to a log file.
type process struct {
	cmd     *exec.Cmd
	cancel  context.CancelFunc
	started time.Time
	exited  chan struct{}
}

// newProcess prepares a child that inherits no variable, so that no credential or endpoint of the user's reaches it.
func newProcess(ctx context.Context, env []string, path string, args ...string) *process {
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append([]string{}, env...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, stopGrace
	return &process{cmd: cmd, cancel: cancel, exited: make(chan struct{})}
}

func (p *process) start(logDir string) error {
	log, err := os.CreateTemp(logDir, filepath.Base(p.cmd.Path)+"-*.log")
	if err != nil {
		return err
	}
	defer log.Close()
	if p.cmd.Stderr = log; p.cmd.Stdout == nil {
		p.cmd.Stdout = log
	}
	p.started = time.Now()
	if err := p.cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = p.cmd.Wait() // ProcessState has the outcome.
		close(p.exited)
	}()
	return nil
}

// A signal fails only for a process that has ended, which while reports.
func (p *process) freeze() { _ = p.cmd.Process.Signal(syscall.SIGSTOP) }
func (p *process) thaw()   { _ = p.cmd.Process.Signal(syscall.SIGCONT) }

func (p *process) stop() {
	p.thaw()
	p.cancel()
	<-p.exited
}

// while runs work, and ends it if the process exits.
func (p *process) while(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- work(ctx) }()
	select {
	case err := <-done:
		return err
	case <-p.exited:
		cancel()
		<-done
		return fmt.Errorf("%s ended early: %s", p.cmd.Path, p.cmd.ProcessState)
	}
}

// usage is what a process has used up to a moment.
type usage struct {
	at  time.Time
	cpu time.Duration
	// peakBytes is the most memory that has been resident, the mapped binary included.
	peakBytes uint64
}

func (p *process) usage() (usage, error) {
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return usage{}, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return usage{}, err
	}
	status, err := proc.NewStatus()
	return usage{at: time.Now(), cpu: time.Duration(stat.CPUTime() * float64(time.Second)), peakBytes: status.VmHWM}, err
}

// coresSince is the mean share of one core that was used.
func (u usage) coresSince(earlier usage) float64 {
	return (u.cpu - earlier.cpu).Seconds() / u.at.Sub(earlier.at).Seconds()
}
