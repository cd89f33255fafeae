// Command azure-autoscaler is the Azure cloud provider of the Kubernetes Cluster Autoscaler.
package main

import (
	"os"
	"runtime/debug"

	"github.com/azureautoscaler/azure-autoscaler/internal/cli"
	"github.com/azureautoscaler/azure-autoscaler/internal/procs"
)

func main() {
	if os.Getenv("GOGC") == "" { // Under `run`, CA would inherit a variable that we set.
		debug.SetGCPercent(procs.BusyGCPercent)
	}
	os.Exit(cli.Main())
}
