package refresher

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

// State is the part of a fleet.Resource that the refresher uses.
type State interface {
	Tick() scaling.Need
	ReadCounts(ctx context.Context) error
	ReadMachines(ctx context.Context) error
	Loaded() bool
	ReadAt(listPeriod time.Duration) time.Time
}

// Listing says which lists serve a resource.
type Listing uint8

// The listings.
const (
	// AsScaleSet has its count in its resource group's list of scale sets, and a list of machines of its own.
	AsScaleSet Listing = iota
	// AsScaleSetPool is the same, but its counts also need the list of agent pools. AKS allows too few calls for the
	// pools to be watched one by one.
	AsScaleSetPool
	// AsAgentPool has its counts in the list of agent pools, and its machines in the list of the pools' VMs.
	AsAgentPool
	// AsVMs has nothing but its machines in that list.
	AsVMs
)

func (l Listing) ownsMachines() bool { return l == AsScaleSet || l == AsScaleSetPool }

// Resource is a scale set or pool that is kept fresh.
type Resource struct {
	state   State
	listing Listing
	// resourceGroup is a scale set's, in lower case.
	resourceGroup string
	// jitter is its share of the settings' MachinesJitter.
	jitter             float64
	spot, keepsEvicted atomic.Bool

	// These are guarded by the refresher's mutex.
	countsAsked time.Time
	reading     job
}

// NewResource returns a resource that is due to be read. AsScaleSet and AsScaleSetPool need a resource group, in lower case.
func NewResource(name, resourceGroup string, listing Listing, state State) *Resource {
	return &Resource{state: state, listing: listing, resourceGroup: resourceGroup, jitter: rand.Float64(), reading: job{subject: name}}
}

// SetSpot says whether to look for evictions, and whether only a list of the machines shows one.
func (r *Resource) SetSpot(spot, keepsEvicted bool) {
	r.spot.Store(spot)
	r.keepsEvicted.Store(spot && keepsEvicted)
}
