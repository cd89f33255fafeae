package azure

import (
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/containerservice/armcontainerservice/v9"
	"go.uber.org/mock/gomock"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

const (
	poolGroup    = web + "/" + webSize
	poolVMPrefix = "azure://" + mockedCompute + "/virtualMachines/"
	oneManual    = `{"manual": [{"size": "Standard_D2s_v3", "count": 1}]}`
)

// poolJSON has parts of the model that a write need not send back.
func poolJSON(mode, scale string) string {
	return `{"name": "web", "properties": {"type": "VirtualMachines", "mode": "` + mode + `", "eTag": "fresh", "maxPods": 30,
		"virtualMachineNodesStatus": [{"size": "Standard_D2s_v3", "count": 1}, {"size": "Standard_D4s_v3", "count": 1}],
		"orchestratorVersion": "1.36", "virtualMachinesProfile": {"scale": ` + scale + `}}}`
}

// startPool starts the manager on a pool that has one machine of webSize, and one of siblingSize.
func (m mocked) startPool(pool string) {
	m.t.Helper()
	m.listSets("[]")
	m.listPools("[" + pool + "]")
	m.listVMs(`[{"name": "aks-web-1-vms0", "tags": {"poolName": "web"}, "properties": {"hardwareProfile": {"vmSize": "Standard_D2s_v3"}}},
		{"name": "aks-web-1-vms1", "tags": {"poolName": "web"}, "properties": {"hardwareProfile": {"vmSize": "Standard_D4s_v3"}}}]`)
	m.vms.EXPECT().NewListAllPager(gomock.Any()).AnyTimes().DoAndReturn(
		func(*armcompute.VirtualMachinesClientListAllOptions) *runtime.Pager[armcompute.VirtualMachinesClientListAllResponse] {
			return pagerOf[armcompute.VirtualMachinesClientListAllResponse](m.t, "[]")
		})
	m.start("0:10:" + poolGroup)
}

func TestVMsPoolWritesOnlyItsScaleProfile(t *testing.T) {
	for name, test := range map[string]struct{ mode, scale, want string }{
		"one size": {"User", oneManual, `{"properties": {"type": "VirtualMachines",
			"virtualMachinesProfile": {"scale": {"manual": [{"size": "Standard_D2s_v3", "count": 3}]}}}}`},
		"system pool": {"System", oneManual, `{"properties": {"type": "VirtualMachines", "mode": "System",
			"virtualMachinesProfile": {"scale": {"manual": [{"size": "Standard_D2s_v3", "count": 3}]}}}}`},
		"two sizes": {
			"User", `{"manual": [{"size": "Standard_D4s_v3", "count": 1}, {"size": "standard_d2s_v3", "count": 1}]}`,
			`{"properties": {"type": "VirtualMachines", "virtualMachinesProfile": {"scale":
				{"manual": [{"size": "Standard_D4s_v3", "count": 1}, {"size": "standard_d2s_v3", "count": 3}]}}}}`,
		},
		"autoscale": {"User", `{"autoscale": [null, {"size": "Standard_D2s_v3", "minCount": 0, "maxCount": 10}]}`, `{}`},
	} {
		t.Run(name, func(t *testing.T) {
			withMocks(t, func(m mocked) {
				m.getPool(poolJSON(test.mode, test.scale))
				m.startPool(poolJSON(test.mode, test.scale))
				m.pools.EXPECT().BeginCreateOrUpdate(gomock.Any(), azuresim.ClusterResourceGroup, azuresim.ClusterName, web, bodyIs(test.want),
					&armcontainerservice.AgentPoolsClientBeginCreateOrUpdateOptions{IfMatch: new("fresh")},
				).Return(runningPoller[armcontainerservice.AgentPoolsClientCreateOrUpdateResponse]())
				m.increase(poolGroup, 2)
				m.wantTarget(poolGroup, 3)
			})
		})
	}
}

// A mock cannot see headers, so this test is on the simulator.
func TestVMsPoolNamesItsCountInHeadersWhereAKSWantsThat(t *testing.T) {
	kinds := append(kindsNamed("autoscale pool"), vmsPoolOf("hosted system pool", web, azuresim.VMsPool{Mode: hostedSystemMode}))
	forKinds(t, kinds, plainWorld, func(s subject) {
		s.begin(1, 0, 10)
		s.increase(s.id, 2)
		if header := s.sim.Requests(azuresim.Writes)[0].Header; header.Get("Target-Count") != "3" || header.Get("SKU") != webSize {
			s.t.Errorf("the headers are %v, want Target-Count 3 and SKU %s", header, webSize)
		}
	})
}

func TestVMsPoolWritesNothingOnAReplyWithoutItsSize(t *testing.T) {
	for _, reply := range []string{
		`{}`, `{"properties": {"virtualMachinesProfile": {}}}`, poolJSON("User", `{"manual": [null, {}]}`),
		poolJSON("User", `{"manual": [{"size": "Standard_D4s_v3", "count": 1}]}`),
	} {
		withMocks(t, func(m mocked) {
			m.getPool(reply)
			m.startPool(poolJSON("User", oneManual))
			if err := m.group(poolGroup).IncreaseSize(m.ctx, 1); err == nil {
				m.run(3 * time.Minute)
				m.wantFailed(poolGroup, 1, cloudprovider.OtherErrorClass, "size")
			}
		})
	}
}

// A count that is left out must not be written back as 0, which would destroy that size's machines.
func TestVMsPoolKeepsTheMachinesOfASizeWithoutACount(t *testing.T) {
	withMocks(t, func(m mocked) {
		pool := poolJSON("User", `{"manual": [{"size": "Standard_D2s_v3"}, {"size": "Standard_D4s_v3", "count": 0}]}`)
		pool = strings.Replace(pool, `, {"size": "Standard_D4s_v3", "count": 1}`, "", 1) // From the status.
		m.getPool(pool)
		m.listSets("[]")
		m.listPools("[" + pool + "]")
		m.listVMs(`[{"name": "aks-web-1-vms0", "tags": {"poolName": "web"}, "properties": {"hardwareProfile": {"vmSize": "Standard_D2s_v3"}}}]`)
		m.start("0:10:web/Standard_D4s_v3")
		m.pools.EXPECT().BeginCreateOrUpdate(gomock.Any(), gomock.Any(), gomock.Any(), web, bodyIs(`{"properties": {"type": "VirtualMachines",
			"virtualMachinesProfile": {"scale": {"manual": [{"size": "Standard_D2s_v3", "count": 1}, {"size": "Standard_D4s_v3", "count": 1}]}}}}`),
			gomock.Any()).Return(runningPoller[armcontainerservice.AgentPoolsClientCreateOrUpdateResponse]())
		m.increase("web/Standard_D4s_v3", 1)
		m.run(time.Minute)
	})
}

func TestVMsPoolDeletesByMachineName(t *testing.T) {
	withMocks(t, func(m mocked) {
		m.getPool(poolJSON("User", oneManual))
		m.startPool(poolJSON("User", oneManual))
		m.pools.EXPECT().BeginDeleteMachines(gomock.Any(), azuresim.ClusterResourceGroup, azuresim.ClusterName, web,
			bodyIs(`{"machineNames": ["aks-web-1-vms0"]}`), nil,
		).Return(runningPoller[armcontainerservice.AgentPoolsClientDeleteMachinesResponse]())
		m.deleteNodes(poolGroup, nodeWithID(poolVMPrefix+"AKS-WEB-1-VMS0"))
		m.wantTarget(poolGroup, 0)
	})
}
