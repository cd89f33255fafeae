package azure

import (
	"context"
	"iter"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/prices"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/quota"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/sizes"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/unavailable"
)

// market is what Azure has on offer, and at what price. All groups share it.
type market struct {
	sizes       *sizes.Catalog
	quota       *quota.Tracker
	prices      *prices.Book
	unavailable unavailable.Memory
}

// marketRead names one of the market's background reads.
type marketRead struct {
	subject marketSubject
	region  string
}

type marketSubject uint8

const (
	sizesSubject marketSubject = iota
	quotaSubject
	pricesSubject
)

func newMarket(config Config, client *azClient, wake func()) (*market, error) {
	var listSizes sizes.Lister
	if config.EnableDynamicInstanceList {
		listSizes = client.listSizes
	}
	endpoint := config.RetailPricesEndpoint
	if cloud := strings.ToLower(config.Cloud); endpoint == "" && (cloud == "" || cloud == "azurepubliccloud" || cloud == "azurecloud") {
		endpoint = prices.PublicEndpoint // The other clouds have no such API.
	}
	book, err := prices.NewBook(prices.Options{Pipeline: client.prices, Endpoint: endpoint, File: config.PriceFile, Wake: wake})
	return &market{sizes: sizes.NewCatalog(listSizes), quota: quota.NewTracker(client.listUsage), prices: book}, err
}

// due yields the reads that are due, each with the function that makes it.
func (m *market) due(regions map[string]bool) iter.Seq2[marketRead, func(context.Context, string)] {
	return func(yield func(marketRead, func(context.Context, string)) bool) {
		for region := range regions {
			if m.sizes.Due(region) && !yield(marketRead{sizesSubject, region}, m.sizes.Load) ||
				m.quota.Due(region) && !yield(marketRead{quotaSubject, region}, m.quota.Load) {
				return
			}
		}
		for _, region := range m.prices.Due() {
			if !yield(marketRead{pricesSubject, region}, m.prices.Load) {
				return
			}
		}
	}
}

func (c *azClient) listSizes(ctx context.Context, region string) (found []sizes.Size, err error) {
	filter := "location eq '" + strings.ReplaceAll(region, "'", "''") + "'"
	err = eachItem(ctx, c.skus.NewListPager(&armcompute.ResourceSKUsClientListOptions{Filter: &filter}),
		func(page armcompute.ResourceSKUsClientListResponse) []*armcompute.ResourceSKU { return page.Value },
		func(sku *armcompute.ResourceSKU) {
			if size, ok := sizes.FromSKU(sku, region); ok {
				found = append(found, size)
			}
		})
	return found, err
}

func (c *azClient) listUsage(ctx context.Context, region string) (found []quota.Usage, err error) {
	err = eachItem(ctx, c.usage.NewListPager(region, nil),
		func(page armcompute.UsageClientListResponse) []*armcompute.Usage { return page.Value },
		func(row *armcompute.Usage) {
			if usage, ok := quota.FromSDK(row); ok {
				found = append(found, usage)
			}
		})
	return found, err
}

// groupPolicy keeps a group from asking for what the market is known not to have.
type groupPolicy struct{ group *nodeGroup }

func (p groupPolicy) Admit(ctx context.Context, machines int) scaling.Admission {
	g := p.group
	grant := quota.Grant{Refusal: g.manager.market.unavailable.Check(g.offer(), g.id)}
	if grant.Refusal == nil {
		grant = g.manager.market.quota.Reserve(ctx, g.demand(ctx), machines)
	}
	return scaling.Admission{Machines: grant.Machines, Refusal: grant.Refusal, Release: grant.Release, Spent: grant.Spent}
}

// Observe keeps the metrics and the memory of shortages.
func (p groupPolicy) Observe(t scaling.Transition) {
	g, m := p.group, p.group.manager
	switch t.Kind {
	case scaling.IncreaseSucceeded:
		m.market.unavailable.Succeeded(g.offer())
	case scaling.MachineArrived:
		m.events.arrived(g, t.Took)
	case scaling.IncreaseFailed:
		m.events.failed(g, t.Cause.Class)
		if t.Machines > 0 { // Else what failed was another size of the same pool.
			m.market.unavailable.Failed(g.offer(), g.id, t.Cause)
		}
		if t.Cause.Class == armerr.Quota {
			m.market.quota.Doubt(g.definition.Load().Region)
		}
	case scaling.DeleteFailed:
		for range t.Machines {
			m.events.deleteFailed(g, t.Cause.Class)
		}
	default:
	}
}

// offer is the zero Offer, which is never remembered, for a group that does not share the region's hardware.
func (g *nodeGroup) offer() unavailable.Offer {
	d := g.definition.Load()
	if d.OwnHardware {
		return unavailable.Offer{}
	}
	return unavailable.Offer{Region: d.Region, Sizes: d.Sizes, Zones: d.Zones, Spot: d.Spot || d.SpotMix}
}

// demand is the least quota that one more machine is sure to take. The zero Demand always fits.
func (g *nodeGroup) demand(ctx context.Context) quota.Demand {
	d := g.definition.Load()
	machines, err := g.sizes(ctx)
	if err != nil || d.SpotMix {
		return quota.Demand{}
	}
	demand := quota.Demand{Region: d.Region, Family: machines[0].Family, Cores: machines[0].QuotaCores, Spot: d.Spot}
	for _, size := range machines[1:] {
		demand.Cores = min(demand.Cores, size.QuotaCores)
		if size.Family != demand.Family {
			demand.Family = ""
		}
	}
	return demand
}

// noWait is a context that has ended, with which a look-up answers from memory.
func noWait() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}
