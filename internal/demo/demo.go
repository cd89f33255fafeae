// Package demo shows the real provider at work on the Azure simulator, with a script in Cluster Autoscaler's place.
//
// story.go sets the scenes, autoscaler.go reacts to them knowing only what the provider tells it over gRPC, and
// verify.go holds the outcome against the simulator. Nothing here reads the environment.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

const (
	// loopPeriod stands in for CA's 10 seconds.
	loopPeriod = 200 * time.Millisecond
	// timeLimit ends a demo that is stuck, within the 30 seconds that its help promises.
	timeLimit = 29 * time.Second
)

// Options say where and how the demo is shown.
type Options struct {
	Out io.Writer
	// Size returns the terminal's columns and rows. Without it, the demo prints plain lines.
	Size func() (columns, rows int)
	// Colour applies to a terminal.
	Colour bool
}

// Run plays the demo on loopback servers of its own. The provider logs to ctx.
// It returns an error if ctx ends first, or if the simulator does not bear out what the provider said.
func Run(ctx context.Context, options Options) error {
	return run(ctx, options, newCloud(), loopback(), verify)
}

func run(ctx context.Context, options Options, cloud *cloud, network network, verify func(*cloud, *autoscaler) []check) error {
	// Not a deadline, which gRPC can report before the context has its cause.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer time.AfterFunc(timeLimit, func() { cancel(fmt.Errorf("it took more than %v", timeLimit)) }).Stop()
	stage, err := newStage(ctx, cloud, network)
	if err != nil {
		return fmt.Errorf("set up the demo: %w", err)
	}
	defer stage.close()

	s := &story{cloud: cloud, started: time.Now()}
	s.autoscaler = newAutoscaler(stage.client, cloud.cluster, s.note)
	display := newDisplay(options)
	if err = s.play(ctx, display); err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		err = fmt.Errorf("the demo stopped in scene %d: %w", s.scene+1, err)
	} else {
		s.checks = verify(cloud, s.autoscaler)
		err = failures(s.checks)
	}
	return errors.Join(err, display.close(s.frame()))
}
