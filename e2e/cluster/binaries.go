package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/azureautoscaler/azure-autoscaler/internal/launcher"
)

// buildDir outlives each test, so that the provider is linked once.
var buildDir string

// Main runs the tests of a package that uses Binary. Call it from TestMain.
func Main(m *testing.M) {
	log.SetLogger(logr.Discard()) // Without one, envtest prints a stack trace that looks like a failure.
	var err error
	if buildDir, err = os.MkdirTemp("", "azure-autoscaler-e2e-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

var build = sync.OnceValues(func() (string, error) {
	if buildDir == "" {
		return "", errors.New("TestMain must call cluster.Main")
	}
	path := filepath.Join(buildDir, "azure-autoscaler")
	output, err := exec.CommandContext(context.Background(),
		"go", "build", "-tags=grpcnotrace", "-o", path, "github.com/azureautoscaler/azure-autoscaler/cmd/azure-autoscaler").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return path, nil
})

// Binary returns the path of azure-autoscaler: the one in AZURE_AUTOSCALER_BINARY, or else a build of this checkout.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("AZURE_AUTOSCALER_BINARY"); path != "" {
		return path
	}
	path, err := build()
	must(t, err)
	return path
}

// StockBinary returns the path of stock CA, or skips the test. Call it before starting anything slow.
func StockBinary(t testing.TB) string {
	t.Helper()
	name := os.Getenv(launcher.BinaryEnv)
	if name == "" {
		t.Skipf("needs the stock Cluster Autoscaler: set %s to its path (see e2e/README.md)", launcher.BinaryEnv)
	}
	path, err := exec.LookPath(name)
	must(t, err)
	return path
}
