package azure

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armval"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fleet"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/nodespec"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/pipeline"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/resolver"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// azureCache discovers what there is to scale: scale sets and VMs pools together, whatever vmType says.
// It keeps what the last lists said of them. Package fleet keeps what has happened since.
type azureCache struct {
	config *Config
	client *azClient
	// named are the plain names in --nodes, with vmType standard only. There an unlisted name is taken for an
	// availability set, so findUnlisted checks each one first.
	named []string

	// updating orders the swaps of snapshot. Readers take no lock.
	updating sync.Mutex
	snapshot atomic.Pointer[snapshot]

	// viewsFailing keeps a lasting failure from being logged at every call.
	viewsFailing atomic.Bool
}

// snapshot is never changed once it is stored. All its keys are in lower case.
type snapshot struct {
	// scaleSets are by resource group, then by name. A resource group that is absent has not been listed.
	scaleSets map[string]map[string]*scaleSetInfo
	// agentPools are of every type, and nil until listed. vmsPools names those of type VirtualMachines.
	agentPools map[string]*agentPoolInfo
	vmsPools   sets.Set[string]
	// These are set once the list of the main resource group, or of the agent pools, has succeeded or failed for a
	// lasting reason. Without an agent pool client there is nothing to wait for.
	scaleSetsAnswered, agentPoolsAnswered bool
	// vmRegion is where the node resource group's VMs are. An agent pool does not tell its own region.
	vmRegion string
	// undecodable has the scale sets and agent pools that the last lists named, and whose description we cannot read.
	undecodable map[resolver.Key]error
}

func newAzureCache(config *Config, client *azClient, specs []nodespec.Spec) *azureCache {
	c := &azureCache{config: config, client: client}
	for _, spec := range specs {
		if config.VMType == standardVMType && spec.Size == "" && spec.ResourceGroup == "" {
			c.named = append(c.named, strings.ToLower(spec.Name))
		}
	}
	c.snapshot.Store(&snapshot{scaleSets: map[string]map[string]*scaleSetInfo{}, agentPoolsAnswered: client.agentPools == nil})
	return c
}

func (c *azureCache) update(change func(*snapshot)) {
	c.updating.Lock()
	defer c.updating.Unlock()
	next := *c.snapshot.Load()
	change(&next)
	c.snapshot.Store(&next)
}

// listScaleSets reads one resource group's scale sets into the snapshot.
func (c *azureCache) listScaleSets(ctx context.Context, resourceGroup string) (err error) {
	at, main := fleet.Now(), strings.EqualFold(resourceGroup, c.config.ResourceGroup)
	if main {
		defer c.update(func(s *snapshot) { s.scaleSetsAnswered = s.scaleSetsAnswered || isAnswer(err) })
	}
	subscription, err := c.client.subscriptionID(ctx)
	if err != nil {
		return err
	}
	found := map[string]*scaleSetInfo{}
	keepInfo := func(info *scaleSetInfo) {
		if info.source.Name != "" {
			found[strings.ToLower(info.source.Name)] = info
		}
	}
	keep := func(set *armcompute.VirtualMachineScaleSet) {
		keepInfo(newScaleSetInfo(set, subscription, resourceGroup, at))
	}
	get := func(name string) (*armcompute.VirtualMachineScaleSet, error) {
		got, err := c.client.scaleSets.Get(ctx, resourceGroup, name, nil)
		return &got.VirtualMachineScaleSet, err
	}
	key := strings.ToLower(resourceGroup)
	known := c.snapshot.Load().scaleSets[key]
	describe := scaleSetDescriber(known, subscription, resourceGroup, at)
	err = c.listEach(ctx, resolver.Key{Kind: scaleSetKind, ResourceGroup: key},
		func(ctx context.Context) error {
			return c.client.eachScaleSet(ctx, c.config.listedAs(resourceGroup), keep)
		},
		func(item json.RawMessage) error {
			info, err := describe(item)
			if err == nil {
				keepInfo(info)
			}
			return err
		})
	if groupDeleted := armerr.Is(err, armerr.NotFound) && len(known) > 0; err != nil && !groupDeleted {
		return err
	}

	if err = nil; main && !c.snapshot.Load().scaleSetsAnswered {
		err = findUnlisted(c.named, found, get, keep)
	}
	keepUnlessGone(known, found, func(set *scaleSetInfo) error {
		_, err := get(set.source.Name)
		return err
	})
	c.update(func(s *snapshot) {
		s.scaleSets = maps.Clone(s.scaleSets)
		s.scaleSets[key] = found
	})
	return err
}

// listAgentPools reads the cluster's agent pools into the snapshot.
func (c *azureCache) listAgentPools(ctx context.Context) (err error) {
	defer c.update(func(s *snapshot) { s.agentPoolsAnswered = s.agentPoolsAnswered || isAnswer(err) })
	at, found, known := fleet.Now(), map[string]*agentPoolInfo{}, c.snapshot.Load().agentPools
	keep := func(pool *armcontainerservice.AgentPool) {
		// A reply that leaves out a pool's count or sizes does not end its groups.
		if info := newAgentPoolInfo(pool, at); info.counts.At == at || armval.Of(known[info.name]).counts.At == (scaling.Stamp{}) {
			found[info.name] = info
		}
	}
	get := func(name string) (*armcontainerservice.AgentPool, error) {
		got, err := c.client.agentPools.Get(ctx, c.config.ClusterResourceGroup, c.config.ClusterName, name, nil)
		return &got.AgentPool, err
	}
	err = c.listEach(ctx, resolver.Key{Kind: anyAgentPool},
		func(ctx context.Context) error {
			return c.client.eachAgentPool(ctx, c.config.ClusterResourceGroup, c.config.ClusterName, keep)
		},
		func(item json.RawMessage) error {
			var pool *armcontainerservice.AgentPool
			err := json.Unmarshal(item, &pool)
			if err == nil && pool != nil {
				keep(pool)
			}
			return err
		})
	if err != nil {
		return err
	}

	if !c.snapshot.Load().agentPoolsAnswered {
		err = findUnlisted(c.named, found, get, keep)
	}
	keepUnlessGone(known, found, func(pool *agentPoolInfo) error {
		_, err := get(pool.name)
		return err
	})
	vmsPools := sets.New[string]()
	for name, pool := range found {
		if pool.vms {
			vmsPools.Insert(name)
		}
	}
	c.update(func(s *snapshot) { s.agentPools, s.vmsPools = found, vmsPools })
	return err
}

// anyAgentPool stands for the kind of a pool whose type cannot be read.
const anyAgentPool = "AgentPool"

// listEach runs a list and decodes its items one by one, so that one which is not valid costs only itself. If that
// was read before, it keeps its last description. The list is named by a key without a name.
func (c *azureCache) listEach(ctx context.Context, listed resolver.Key, list func(context.Context) error, decode func(json.RawMessage) error) error {
	before, lost := c.snapshot.Load().undecodable, map[resolver.Key]error{}
	err := list(pipeline.WithRawItems(ctx, func(item json.RawMessage) {
		err := decode(item)
		if err == nil {
			return
		}
		var named struct{ Name string }
		_ = json.Unmarshal(item, &named) // Without a name, the error still says what was lost.
		key := resolver.Key{Kind: listed.Kind, ResourceGroup: listed.ResourceGroup, Name: strings.ToLower(named.Name)}
		if lost[key] = armerr.New(armerr.Other, "Undecodable", err.Error()); before[key] == nil {
			klog.FromContext(ctx).Error(lost[key], "Cannot decode one item of a list; the others stand", "name", named.Name)
		}
	}))
	if err == nil {
		c.update(func(s *snapshot) {
			for key, cause := range s.undecodable {
				if key.Kind != listed.Kind || key.ResourceGroup != listed.ResourceGroup {
					lost[key] = cause
				}
			}
			s.undecodable = lost
		})
	}
	return err
}

func isAnswer(err error) bool { return err == nil || !armerr.Of(err).Class.Transient() }

// findUnlisted reads by name what a first list has left out. A list can be wrongly empty, and a scale set or pool would
// then pass for an availability set without VMs. After an error the list still stands, but such names wait.
func findUnlisted[Info, Item any](names []string, found map[string]*Info, get func(string) (*Item, error), keep func(*Item)) error {
	for _, name := range names {
		if found[name] != nil {
			continue
		}
		if item, err := get(name); err == nil {
			keep(item)
		} else if !isAnswer(err) {
			return armerr.Of(err)
		}
	}
	return nil
}

// maxGoneChecks bounds the calls that one wrongly empty list can cost. The next list checks the rest.
const maxGoneChecks = 10

// keepUnlessGone carries over what a list has left out, unless a read of it answers 404. A list can lag or be empty,
// and CA forgets a group's pending scale-up and its timers as soon as we drop it.
func keepUnlessGone[Info any](known, found map[string]*Info, get func(*Info) error) {
	checks := 0
	for name, info := range known {
		if found[name] != nil {
			continue
		}
		if checks++; checks > maxGoneChecks || !armerr.Is(get(info), armerr.NotFound) {
			found[name] = info
		}
	}
}

// setsOfPool are the scale sets that AKS has made for an agent pool, the largest first.
func (s *snapshot) setsOfPool(config *Config, pool string) (found []*scaleSetInfo) {
	for _, set := range s.scaleSets[strings.ToLower(config.ResourceGroup)] {
		if set.source.AKS && strings.EqualFold(set.source.PoolName, pool) {
			found = append(found, set)
		}
	}
	slices.SortFunc(found, func(a, b *scaleSetInfo) int {
		return cmp.Or(b.counts.Capacity[onlySlot]-a.counts.Capacity[onlySlot], strings.Compare(a.source.Name, b.source.Name))
	})
	return found
}

// poolRegion is the region of the cluster's agent pools, which AKS does not report. It is taken from their VMs,
// else from the settings, else from the scale sets in the same resource group.
func (s *snapshot) poolRegion(config *Config) string {
	var ofAKS, ofAny string
	for _, set := range s.scaleSets[strings.ToLower(config.ResourceGroup)] {
		if ofAny = max(ofAny, set.source.Region); set.source.AKS {
			ofAKS = max(ofAKS, set.source.Region)
		}
	}
	return cmp.Or(s.vmRegion, config.Location, ofAKS, ofAny)
}
