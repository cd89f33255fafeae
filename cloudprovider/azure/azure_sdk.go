package azure

import (
	"context"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fleet"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/throttle"
)

// maxPages ends a list whose next links never do. It is 100,000 items at Azure's smallest page size.
const maxPages = 2000

// eachItem visits the items of a list page by page, so that only one page is in memory.
func eachItem[Page, Item any](ctx context.Context, pager *runtime.Pager[Page], items func(Page) []*Item, visit func(*Item)) error {
	for pages := 0; pager.More(); pages++ {
		if pages == maxPages {
			return armerr.New(armerr.Other, "EndlessList", "Azure's list has no last page")
		}
		if pages == 1 { // A list that gave up halfway would spend each new token of a short budget on its first page.
			ctx = throttle.Patient(ctx)
		}
		page, err := pager.NextPage(ctx)
		if err != nil {
			return armerr.Of(err)
		}
		for _, item := range items(page) {
			if item != nil {
				visit(item)
			}
		}
	}
	return nil
}

// operation is an SDK poller as a fleet.Operation.
type operation[T any] struct{ poller *runtime.Poller[T] }

// started wraps the results of one of the SDK's Begin methods.
func started[T any](poller *runtime.Poller[T], err error) (fleet.Operation, error) {
	if err != nil {
		return nil, armerr.Of(err)
	}
	return operation[T]{poller}, nil
}

func (o operation[T]) Poll(ctx context.Context) (bool, error) { return armerr.Poll(ctx, o.poller) }

// atRest reads a resource's provisioning state. Any state but the three terminal ones means a running operation.
func atRest(state string) bool {
	return state == "" || strings.EqualFold(state, "Succeeded") || strings.EqualFold(state, "Canceled") || hasFailed(state)
}

func hasFailed(state string) bool { return strings.EqualFold(state, "Failed") }
