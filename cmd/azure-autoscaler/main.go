// Command azure-autoscaler is the Azure cloud provider of the Kubernetes Cluster Autoscaler.
package main

import (
	"os"
	"runtime/debug"

	"github.com/azureautoscaler/azure-autoscaler/internal/cli"
)

// gcPercent is a third of Go's default. The heap is small and quick to collect, and its peak comes from replies of
// Azure's that are garbage a moment later. It is set here, because under `run` the child would inherit a variable.
const gcPercent = 33

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	os.Exit(cli.Main())
}
