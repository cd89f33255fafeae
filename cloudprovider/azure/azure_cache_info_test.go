package azure

import (
	"encoding/json"
	"testing"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/fleet"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
)

func TestListedScaleSetIsDecodedAgainOnlyIfItHasChanged(t *testing.T) {
	const tagged = `{"name": "web", "sku": {"capacity": 2}, "tags": {"a": "b"}}`
	describe := func(item string, known map[string]*scaleSetInfo) (*scaleSetInfo, scaling.Stamp) {
		at := fleet.Now()
		info, err := scaleSetDescriber(known, "sub", "nodes", at)(json.RawMessage(item))
		if err != nil {
			t.Fatal(err)
		}
		return info, at
	}
	first, firstAt := describe(tagged, nil)
	first.computerNamePrefix = "kept"
	known := map[string]*scaleSetInfo{"web": first}

	if same, at := describe(tagged, known); same.computerNamePrefix != "kept" || same.counts.At != at || first.counts.At != firstAt {
		t.Errorf("an unchanged set is %+v, and the last snapshot has %+v", same, first)
	}
	if grown, at := describe(`{"name": "web", "sku": {"capacity": 3}}`, known); grown.counts.Capacity[onlySlot] != 3 || grown.counts.At != at {
		t.Errorf("a changed set is %+v", grown)
	}
	bare, _ := describe(`{"name": "web"}`, nil)
	if again, _ := describe(`{"name": "web"}`, map[string]*scaleSetInfo{"web": bare}); again.counts.At != (scaling.Stamp{}) {
		t.Errorf("a set without a capacity has the counts %+v", again.counts)
	}
}
