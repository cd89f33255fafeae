package demo

import (
	"context"
	"errors"
	"net"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

// pipes is a listener without a network. gRPC's bufconn will not do: a read deadline that net/http has already
// cleared can still fire there, and drop the next request.
type pipes struct {
	accepted chan net.Conn
	open     context.Context
	close    func()
}

func inMemory(ctx context.Context) (port, error) {
	p := &pipes{accepted: make(chan net.Conn)}
	p.open, p.close = context.WithCancel(context.WithoutCancel(ctx))
	return port{p, "127.0.0.1:1", p.dial}, nil
}

func (p *pipes) dial(context.Context) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case p.accepted <- server:
		return client, nil
	case <-p.open.Done():
		return nil, net.ErrClosed
	}
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.accepted:
		return conn, nil
	case <-p.open.Done():
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error { p.close(); return nil }
func (*pipes) Addr() net.Addr { return &net.TCPAddr{} }

type performance struct {
	output string
	took   time.Duration
	err    error
}

// perform plays the demo in virtual time, still over HTTP and gRPC.
func perform(t *testing.T, options Options, meddle func(c *cloud, interrupt func()), afterTheLastRead ...func(*cloud)) (p performance) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(klog.NewContext(t.Context(), ktesting.NewLogger(t, ktesting.NewConfig(ktesting.Verbosity(0)))))
		defer interrupt()
		var output strings.Builder
		options.Out = &output
		c, started := newCloud(), time.Now()
		if meddle != nil {
			meddle(c, interrupt)
		}
		p.err = run(ctx, options, c, inMemory, func(c *cloud, a *autoscaler) []check {
			for _, change := range afterTheLastRead {
				change(c)
			}
			return verify(c, a)
		})
		p.output, p.took = output.String(), time.Since(started)
	})
	return p
}

func sized(columns, rows int) func() (int, int) { return func() (int, int) { return columns, rows } }

func wantInOrder(t *testing.T, output string, parts ...string) {
	t.Helper()
	rest := output
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("no %q, or not in order, in\n%s", part, output)
		}
	}
}

func TestTheStory(t *testing.T) {
	t.Setenv("ARM_RESOURCE_GROUP", "not-the-demos")
	t.Setenv("AZURE_CLIENT_SECRET", "not-the-demos")
	p := perform(t, Options{}, nil)
	// The rest of the time limit is room for a busy machine.
	if p.err != nil || p.took > 24*time.Second || strings.Contains(p.output, "\x1b") {
		t.Errorf("ended after %v with %v, want success within 24s in plain lines:\n%s", p.took, p.err, p.output)
	}
	wantInOrder(t, p.output, "Azure is simulated, and a script stands in for Cluster Autoscaler",
		"IncreaseSize(api, 3)", "IncreaseSize(batch-spot, 6)",
		"evicts 4", "down from 6 to 2", "4 failed, out of resources", "DeleteNodes(batch-spot, 4 failed)", "IncreaseSize(batch-amd, 4)",
		"DeleteNodes(api, 2 empty)", "buys 1 machine in batch-spot", "DeleteNodes(batch-amd, 1 drained)",
		"ends with 6 machines", "ok      Of 14 machines gone, 4 were evicted", "ok      In the end, all batch work runs on spot again")

	// After the trial machine, the steps of the move depend on when it sees the drained node's pods run again.
	bought := 0
	for _, match := range regexp.MustCompile(`buys (\d+) machines? in batch-spot`).FindAllStringSubmatch(p.output, -1) {
		n, _ := strconv.Atoi(match[1])
		bought += n
	}
	if bought != 4 {
		t.Errorf("the move bought %d machines, want 4:\n%s", bought, p.output)
	}
}

func TestTheScriptFollowsThePrices(t *testing.T) {
	p := perform(t, Options{}, func(c *cloud, _ func()) { c.SetPrice("Standard_E4s_v5", azuresim.Prices{Linux: 0.1}) })
	if p.err != nil || !strings.Contains(p.output, "IncreaseSize(batch-mem, 4)") || strings.Contains(p.output, "(batch-amd") {
		t.Errorf("got %v, want the work on batch-mem alone:\n%s", p.err, p.output)
	}
}

func TestAWrongEndStateFailsTheDemo(t *testing.T) {
	for want, change := range map[string]func(*cloud){
		"batch-mem has a count of 1 in Azure and a target of 0": func(c *cloud) { c.SetCapacity("batch-mem", 1) },
		"but the provider lists":                                func(c *cloud) { c.SetCapacity("api", 2) },
		"is gone unasked: removed by an outside actor": func(c *cloud) {
			c.DeleteMachine(c.Machines("api")[0].ProviderID)
			c.Settle()
		},
		"batch-amd still has 1 machine":      func(c *cloud) { c.SetCapacity("batch-amd", 1) },
		"but batch-mem is the next cheapest": func(c *cloud) { c.SetPrice("Standard_E4s_v5", azuresim.Prices{Linux: 0.1}) },
	} {
		t.Run(want, func(t *testing.T) {
			p := perform(t, Options{}, nil, change)
			if p.err == nil || !strings.Contains(p.err.Error(), want) || !strings.Contains(p.output, "FAILED") {
				t.Errorf("got %v after\n%s", p.err, p.output)
			}
		})
	}
}

func TestAStuckDemoEndsByItself(t *testing.T) {
	p := perform(t, Options{}, func(c *cloud, _ func()) {
		c.FailOperation(azuresim.OperationFault{Resource: "api", After: time.Hour})
	})
	if p.err == nil || !strings.Contains(p.err.Error(), "scene 1: it took more than") || p.took >= 30*time.Second {
		t.Errorf("ended after %v with %v", p.took, p.err)
	}
}

func TestAnInterruptRestoresTheTerminal(t *testing.T) {
	p := perform(t, Options{Size: sized(80, 24)}, func(_ *cloud, interrupt func()) { time.AfterFunc(time.Second, interrupt) })
	if !errors.Is(p.err, context.Canceled) || p.took != time.Second {
		t.Errorf("ended after %v with %v, want an end at the interrupt", p.took, p.err)
	}
	wantInOrder(t, p.output, enterScreen, "○ ○ ○", leaveScreen, "batch-spot")
}

func TestEveryFrameFitsTheTerminal(t *testing.T) {
	escape, colour := regexp.MustCompile(`\x1b\[[?0-9]*[a-zA-Z]`), regexp.MustCompile(`\x1b\[\d+m`)
	for _, tt := range []struct {
		columns, rows int
		colour        bool
	}{{200, 60, true}, {80, 24, true}, {80, 24, false}, {40, 20, true}, {2, 2, true}} {
		p := perform(t, Options{Size: sized(tt.columns, tt.rows), Colour: tt.colour}, nil)
		if p.err != nil || colour.MatchString(p.output) != tt.colour {
			t.Errorf("%+v: got %v, and colour is %t", tt, p.err, colour.MatchString(p.output))
		}
		live, _, _ := strings.Cut(p.output, leaveScreen)
		for frame := range strings.SplitSeq(live, home) {
			if strings.Count(frame, "\n") >= tt.rows {
				t.Fatalf("%+v: this frame scrolls:\n%s", tt, frame)
			}
		}
		for text := range strings.SplitSeq(escape.ReplaceAllString(p.output, ""), "\n") {
			if utf8.RuneCountInString(text) >= tt.columns {
				t.Fatalf("%+v: this line wraps: %q", tt, text)
			}
		}
	}
}

func TestAPortLeadsOnlyToItself(t *testing.T) {
	own, err := loopback()(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer own.Close()
	other, err := loopback()(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()

	if _, err := own.dialOnly(t.Context(), other.address); err == nil {
		t.Error("dialed another server")
	}
	conn, err := own.dialOnly(t.Context(), own.address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if !conn.RemoteAddr().(*net.TCPAddr).IP.IsLoopback() {
		t.Errorf("%v is not loopback", conn.RemoteAddr())
	}
}
