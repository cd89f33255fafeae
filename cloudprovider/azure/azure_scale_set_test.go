package azure

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"go.uber.org/mock/gomock"
	corev1 "k8s.io/api/core/v1"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/scaling"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

const (
	memberPrefix = "azure://" + mockedCompute + "/virtualMachineScaleSets/web/virtualMachines/"
	twoMembers   = `[{"instanceId": "4"}, {"instanceId": "7"}]`
)

// setJSON has parts of the model that a write must not send back.
func setJSON(capacity int, etag string) string {
	return fmt.Sprintf(`{"name": "web", "location": "westus2", "etag": %q, "tags": {"team": "ml"},
		"sku": {"name": "Standard_D2s_v3", "tier": "Standard", "capacity": %d},
		"identity": {"type": "UserAssigned", "userAssignedIdentities": {"/an/identity": {"clientId": "c"}}}}`, etag, capacity)
}

// startSet starts the manager on a Uniform set of two machines. Later lists show these others too.
func (m mocked) startSet(others ...string) {
	m.t.Helper()
	m.listSets("[" + setJSON(2, "listed") + "]")
	m.members.EXPECT().NewListPager(azuresim.ResourceGroup, web, gomock.Any()).Return(pagerOf[membersPage](m.t, twoMembers))
	pages := []string{twoMembers}
	for _, id := range others {
		pages = append(pages, `[{"instanceId": "`+id+`"}]`)
	}
	m.listMembers(web, pages...)
	m.listPools("[]")
	m.start("0:10:web")
}

func (m mocked) expectPatch(capacity int, ifMatch *string) *gomock.Call {
	return m.sets.EXPECT().BeginUpdate(gomock.Any(), azuresim.ResourceGroup, web, bodyIs(fmt.Sprintf(`{"sku": {"capacity": %d}}`, capacity)),
		&armcompute.VirtualMachineScaleSetsClientBeginUpdateOptions{IfMatch: ifMatch})
}

var patchAccepted = runningPoller[armcompute.VirtualMachineScaleSetsClientUpdateResponse]

// https://github.com/kubernetes/autoscaler/issues/1592
func TestScaleSetWritesOnlyTheCapacityOfAFreshRead(t *testing.T) {
	for etag, ifMatch := range map[string]*string{"fresh": new("fresh"), "": nil} { // Azure Stack has no ETags.
		withMocks(t, func(m mocked) {
			m.startSet("8")
			m.getSet(setJSON(3, etag))
			m.expectPatch(5, ifMatch).Return(patchAccepted())
			m.increase(web, 2)
			m.wantTarget(web, 5)
		})
	}
}

func TestScaleSetRecomputesItsGoalAfterALostRace(t *testing.T) {
	withMocks(t, func(m mocked) {
		m.members.EXPECT().NewListPager(azuresim.ResourceGroup, web, gomock.Any()).Return(pagerOf[membersPage](m.t, twoMembers))
		m.startSet("8", "9", "10", "11")
		first := decoded[armcompute.VirtualMachineScaleSetsClientGetResponse](m.t, setJSON(2, "first"))
		m.sets.EXPECT().Get(gomock.Any(), azuresim.ResourceGroup, web, nil).Return(first, nil)
		m.getSet(setJSON(6, "second"))
		gomock.InOrder(
			m.expectPatch(3, new("first")).Return(nil, &azcore.ResponseError{StatusCode: http.StatusPreconditionFailed, ErrorCode: "PreconditionFailed"}),
			m.expectPatch(7, new("second")).Return(patchAccepted()),
		)
		m.increase(web, 1)
		m.wantTarget(web, 7)
	})
}

func TestScaleSetWritesNothingOnAReplyWithoutItsCapacity(t *testing.T) {
	for _, reply := range []string{`{}`, `{"sku": {}, "etag": "e"}`, `{"sku": {"capacity": -1}, "etag": "e"}`} {
		withMocks(t, func(m mocked) {
			m.startSet()
			m.getSet(reply)
			m.increase(web, 1)
			m.run(3 * time.Minute)
			m.wantFailed(web, 1, cloudprovider.OtherErrorClass, "capacity")
		})
	}
}

func TestScaleSetNeverWritesACapacityBelowItsMachines(t *testing.T) {
	withMocks(t, func(m mocked) {
		m.listSets("[" + setJSON(0, "lagging") + "]")
		m.listMembers(web, twoMembers)
		m.listPools("[]")
		m.getSet(setJSON(0, "lagging"))
		m.start("0:10:web")
		m.expectPatch(2, new("lagging")).Return(patchAccepted()) // What that does not bring is ordered next.
		m.increase(web, 1)
		m.run(scaling.MaxLag + time.Minute)
	})
}

func TestScaleSetDeletesByInstanceID(t *testing.T) {
	withMocks(t, func(m mocked) {
		m.startSet()
		m.getSet(setJSON(2, "fresh"))
		m.sets.EXPECT().BeginDeleteInstances(gomock.Any(), azuresim.ResourceGroup, web, bodyIs(`{"instanceIds": ["7"]}`),
			&armcompute.VirtualMachineScaleSetsClientBeginDeleteInstancesOptions{},
		).Return(runningPoller[armcompute.VirtualMachineScaleSetsClientDeleteInstancesResponse]())
		m.must(m.group(web).ForceDeleteNodes(m.ctx, []*corev1.Node{nodeWithID(memberPrefix + "7"), nodeWithID(memberPrefix + "7")}))
		m.wantTarget(web, 1)
	})
}

// https://github.com/kubernetes/autoscaler/issues/6454
func TestFlexibleScaleSetDeletesByVMName(t *testing.T) {
	withMocks(t, func(m mocked) {
		const set = `{"name": "web", "sku": {"capacity": 1}, "properties": {"orchestrationMode": "Flexible", "virtualMachineProfile": {}}}`
		const vm = mockedCompute + "/virtualMachines/made-by-cluster-api"
		m.listSets("[" + set + "]")
		m.getSet(set)
		m.listMembers(web, "[]")
		m.listVMs(`[{"id": "` + vm + `"}]`)
		m.listPools("[]")
		m.start("0:10:web")
		unprotected := armcompute.VirtualMachineScaleSetVM{Properties: &armcompute.VirtualMachineScaleSetVMProperties{}}
		m.members.EXPECT().Get(gomock.Any(), azuresim.ResourceGroup, web, "made-by-cluster-api", nil).
			Return(armcompute.VirtualMachineScaleSetVMsClientGetResponse{VirtualMachineScaleSetVM: unprotected}, nil)
		m.sets.EXPECT().BeginDeleteInstances(gomock.Any(), azuresim.ResourceGroup, web, bodyIs(`{"instanceIds": ["made-by-cluster-api"]}`), gomock.Any()).
			Return(runningPoller[armcompute.VirtualMachineScaleSetsClientDeleteInstancesResponse]())
		node := nodeWithID("azure://" + vm)
		m.deleteNodes(m.groupOf(node), node)
	})
}

func TestScaleSetInstanceStates(t *testing.T) {
	for properties, want := range map[string]cloudprovider.InstanceState{
		`{"provisioningState": "Creating"}`:  cloudprovider.InstanceCreating,
		`{"provisioningState": "deleting"}`:  cloudprovider.InstanceDeleting,
		`{"provisioningState": "Succeeded"}`: cloudprovider.InstanceRunning,
		`{"provisioningState": "Updating"}`:  cloudprovider.InstanceRunning,
		`{"provisioningState": "Migrating"}`: cloudprovider.InstanceRunning,
		`{"provisioningState": "Failed"}`:    cloudprovider.InstanceRunning,
		`null`:                               cloudprovider.InstanceRunning,

		`{"provisioningState": "Failed", "instanceView": {"statuses": [null, {}], "extensions": [null, {"statuses": [null]}]}}`: cloudprovider.InstanceRunning,
		`{"protectionPolicy": {}, "instanceView": {"statuses": [{"code": "ProvisioningState/creating"}]}}`:                      cloudprovider.InstanceCreating,
	} {
		withMocks(t, func(m mocked) {
			m.config.EnableDetailedCSEMessage = true
			m.listSets("[" + setJSON(1, "e") + "]")
			m.getSet(setJSON(1, "e"))
			m.listMembers(web, `[null, {}, {"instanceId": "4", "properties": `+properties+`}]`)
			m.listPools("[]")
			m.start("0:10:web")
			m.run(3 * scanInterval)
			instance := cloudprovider.Instance{Id: memberPrefix + "4", Status: cloudprovider.InstanceStatus{State: want}}
			if got := m.instances(web); len(got) != 1 || got[0] != instance {
				t.Errorf("%s: got %+v, want %+v", properties, got, instance)
			}
		})
	}
}
