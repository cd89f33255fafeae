package cli

import (
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/azureautoscaler/azure-autoscaler/internal/kube"
	"github.com/azureautoscaler/azure-autoscaler/internal/version"
)

// kubernetesQPS marks the Nodes of a thousand evicted machines in about 20 seconds.
const kubernetesQPS = 100

var errNoCluster = errors.New("there is no --kubeconfig, and this is not a pod")

// newKubernetes takes the credentials that Cluster Autoscaler would: the file's, or else the pod's. It makes no call.
// KUBECONFIG and ~/.kube/config are not read, as they may well be another cluster's.
func newKubernetes(p Process, kubeconfig string) (rest.Interface, error) {
	config, err := kubernetesConfig(p, kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS, config.Burst, config.UserAgent = kubernetesQPS, kubernetesQPS, "azure-autoscaler/"+version.String()
	config.WarningHandler = rest.NoWarnings{}
	client, err := kube.NewClient(*config)
	if err != nil {
		return nil, fmt.Errorf("the credentials for the cluster cannot be used: %w", err)
	}
	return client, nil
}

func kubernetesConfig(p Process, kubeconfig string) (config *rest.Config, err error) {
	switch {
	case kubeconfig != "":
		if config, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
			return nil, fmt.Errorf("--kubeconfig cannot be used: %w", err)
		}
	case p.Getenv("KUBERNETES_SERVICE_HOST") == "":
		return nil, errNoCluster
	default:
		if config, err = rest.InClusterConfig(); err != nil {
			return nil, fmt.Errorf("the pod's service account cannot be used; mount its token, or give --kubeconfig: %w", err)
		}
	}
	return config, nil
}
