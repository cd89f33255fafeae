package azure

import (
	"context"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/selftest"
	"github.com/azureautoscaler/azure-autoscaler/internal/inspect"
)

// OpenSelfTest serves this module's command selftest. The group takes the place of those in the options. What it
// returns outlives ctx, so that it can clean up, until it is closed.
func OpenSelfTest(ctx context.Context, config Config, options Options, group string) (inspect.SelfTest, error) {
	config.Rebalance, config.JournalFile = false, ""
	config.DeleteEvictedSpotVMs, config.KeepEvictedSpotVMs = false, true // Any that the group has are not ours.
	recorder := &selftest.Recorder{}
	// Without a view of the cluster, the manager marks no Node and parks no machine.
	own := Options{Nodes: []string{"0:1:" + group}, Transport: options.Transport, Credential: options.Credential}
	if config.withDefaults().VMType == standardVMType { // That type only adds availability sets, which selftest cannot use.
		config.VMType = ""
	}
	m, err := openManager(context.WithoutCancel(ctx), config, own, purpose{tap: recorder.Tap})
	if err != nil {
		return nil, err
	}
	return &selftest.Test{
		Provider: m, Inspector: m.inspector(options, m.refresher.KeepAwake), Recorder: recorder, Find: m.onlyGroup, History: Live(m).History,
	}, nil
}

func (m *AzureManager) onlyGroup() (selftest.Subject, bool) {
	groups := m.directory.current().groups
	if len(groups) != 1 || !groups[0].state.Loaded() {
		return selftest.Subject{}, false
	}
	g := groups[0]
	return selftest.Subject{NodeGroup: g.public, Source: g.source(), Slot: g.slot, Resource: g.state, Backend: g.public.backend()}, true
}
