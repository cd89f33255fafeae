package cli

import (
	"context"
	"encoding/json"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
	"github.com/azureautoscaler/azure-autoscaler/internal/inspect"
)

func wantLines(t *testing.T, got outcome, code int, patterns ...string) {
	t.Helper()
	if got.code != code {
		t.Errorf("exit %d, want %d: %+v", got.code, code, got)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(got.stdout + got.stderr) {
			t.Errorf("nothing matches %s in\n%s%s", pattern, got.stdout, got.stderr)
		}
	}
	if strings.Contains(got.stdout+got.stderr, "\x1b") {
		t.Errorf("an escape sequence went to a pipe: %+v", got)
	}
}

func TestStatusOfTheDemoIgnoresTheUsersSettings(t *testing.T) {
	got := execute(t, []string{"ARM_VM_TYPE=nonsense"}, "status", "--demo", "--prices", "--cloud-config=missing.json", "--nodes=bad")
	wantLines(t, got, 0,
		`^GROUP +KIND +SIZE +ZONES +PRIORITY +MIN +MAX +TARGET +MACHINES +VACANT +HEADROOM +COST/H +LAST ERROR$`,
		`^web +ScaleSet +D4s_v5 +1,2,3 +regular +3 +20 +8 +6 running, 2 creating +0 +\d+ +1\.536 +-$`,
		`^batch .* spot .* 4 running, 1 evicted`, `^cache .* 1 failed .* ZonalAllocationFailed$`, `^ingres: resource group`)
	header, rest, _ := strings.Cut(got.stdout, "\n")
	if strings.Index(header, "SIZE") != strings.Index(rest, " D4s_v5")+1 {
		t.Errorf("the columns are not aligned:\n%s", got.stdout)
	}
}

// simulatedEnvironment is the settings of a loopback simulator with the scale set web.
func simulatedEnvironment(t *testing.T) (*azuresim.Sim, []string) {
	t.Helper()
	sim := azuresim.New(azuresim.Options{})
	sim.AddScaleSet(azuresim.ScaleSet{Name: "web", Capacity: 2})
	server := httptest.NewServer(sim)
	t.Cleanup(server.Close)
	settings, err := json.Marshal(map[string]string{
		"subscriptionId": azuresim.SubscriptionID, "resourceGroup": azuresim.ResourceGroup, "useManagedIdentityExtension": "true",
		"resourceManagerEndpoint": server.URL, "instanceMetadataEndpoint": server.URL, "retailPricesEndpoint": server.URL,
	})
	if err != nil {
		t.Fatal(err)
	}
	return sim, []string{"--cloud-config=" + writeSettingsFile(t, string(settings))}
}

// vacatedPool is the command line and environment of a spot VMs pool of 5, of which 3 were evicted.
func vacatedPool(t *testing.T) (flags, env []string) {
	t.Helper()
	sim, settings := simulatedEnvironment(t)
	sim.AddVMsPool(azuresim.VMsPool{Name: "batch", Spot: true, Sizes: []azuresim.PoolSize{{Size: azuresim.DefaultSize, Count: 5}}})
	for _, machine := range sim.Machines("batch")[:3] {
		sim.Evict(machine.Name)
	}
	return append(settings, "--nodes=0:9:batch"),
		[]string{"CLUSTER_NAME=" + azuresim.ClusterName, "ARM_CLUSTER_RESOURCE_GROUP=" + azuresim.ClusterResourceGroup}
}

func TestStatusShowsVacantPlacesApartFromMachines(t *testing.T) {
	flags, env := vacatedPool(t)
	wantLines(t, execute(t, env, append([]string{"status"}, flags...)...), 0, `^batch .* 9 +2 +2 running +3 +\d+ +-$`)
	wantLines(t, execute(t, env, append([]string{"status", "-o", "json"}, flags...)...), 0, `"target": 2,`, `"vacantPlaces": 3,`)
}

func TestAPastedCommandLineWorks(t *testing.T) {
	sim, settings := simulatedEnvironment(t)
	pasted := append([]string{
		"./cluster-autoscaler", "--logtostderr", "--cloud_provider", "azure", "--balance-similar-node-groups", "--nodes", "1:5:web",
		"--expander=least-waste", "--max-nodes-total", "9", "-v=0",
	}, settings...)
	run := func(command ...string) outcome { return execute(t, nil, append(command, pasted...)...) }
	wantLines(t, run("status"), 0, `^web +ScaleSet .* 2 running`, `^Ignoring flags .* --expander`)
	wantLines(t, run("doctor"), 0, `^✓ sign-in +Signed in with managed identity`, `Errors: 0, warnings: 0, not checked: 0`)
	wantLines(t, run("template", "web"), 0, `^kind: Node$`)
	wantLines(t, execute(t, nil, "template", "web", settings[0]), 0, `^kind: Node$`)
	if writes := sim.RequestCount(azuresim.Writes); writes > 0 {
		t.Errorf("%d writes", writes)
	}
}

func TestSlipsOnTheCommandLineAreNamed(t *testing.T) {
	for line, want := range map[string]string{
		"status --demo --price":            `did you mean --prices\?`,
		"status --node=0:1:web":            `did you mean --nodes\?`,
		"status --demo -O json":            `unknown flag -O`,
		"status web":                       `takes only flags`,
		"status":                           `(?s)resourceGroup.*no node groups`,
		"doctor --demo --timeout=0":        `--timeout must be above 0`,
		"template --demo":                  `name a group`,
		"template --demo web pod.yaml":     `goes after --fits`,
		"template --demo gpus":             `did you mean "gpu"\?`,
		"template --demo gpu --fits=none":  `--fits: open none`,
		"template --demo gpu --fits=-":     `standard input: it holds no Pod`,
		"template --demo gpu --output=xml": `use yaml or json`,
	} {
		wantLines(t, execute(t, nil, strings.Fields(line)...), 1, want)
	}
}

func TestWatchPrintsEachChangeOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		var stdout, stderr strings.Builder
		code := Execute(ctx, Process{Args: strings.Fields("a status --demo --watch -o json"), Stdout: &stdout, Stderr: &stderr})
		var running []int
		for line := range strings.Lines(stdout.String()) {
			var status inspect.Status
			if err := json.Unmarshal([]byte(line), &status); err != nil {
				t.Fatal(err)
			}
			for _, g := range status.Groups {
				if g.Name == "web" {
					running = append(running, g.Machines.Running)
				}
			}
		}
		if code != 0 || len(running) != 2 || running[0] != 6 || running[1] != 8 {
			t.Errorf("exit %d with running machines %v, want 0 with [6 8]; %s", code, running, &stderr)
		}
	})
}

func TestAFrameFitsTheScreen(t *testing.T) {
	content := &page{}
	content.WriteString(strings.Repeat("row\n", 30))
	if got := screenful(content, 10); strings.Count(got, "\n") != 9 || !strings.Contains(got, "22 more lines") {
		t.Errorf("got %q", got)
	}
}
