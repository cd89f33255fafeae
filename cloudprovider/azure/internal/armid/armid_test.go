package armid

import (
	"strings"
	"testing"
)

const (
	compute = "azure:///subscriptions/s1/resourceGroups/rg/providers/Microsoft.Compute/"
	uniform = compute + "virtualMachineScaleSets/Web/virtualMachines/3"
	flex    = compute + "virtualMachines/web_1a2b3c4d"
)

func TestEverySpellingHasOneKey(t *testing.T) {
	spellings := map[string][]string{
		uniform: {strings.ToUpper(uniform), strings.ToLower(uniform), uniform + "/", strings.Replace(uniform, "///", "//", 1)},
		flex:    {strings.Replace(flex, "/rg/", "/RG/", 1), compute + "virtualMachineScaleSets/web/virtualMachines/web_1a2b3c4d"},
	}
	for canonical, others := range spellings {
		want, ok := FromProviderID(canonical)
		if !ok || want.ProviderID() != canonical {
			t.Fatalf("%s reads back as %q, %v", canonical, want.ProviderID(), ok)
		}
		for _, other := range others {
			if got, ok := FromProviderID(other); !ok || got.Key() != want.Key() {
				t.Errorf("%s has key %q, want %q", other, got.Key(), want.Key())
			}
		}
	}
}

func TestForeignIDsAreNoVM(t *testing.T) {
	for _, id := range []string{
		"", "azure://", "azure:///not/an/id", "rke2://worker1", "aws:///us-east-1a/i-0123",
		compute + "virtualMachineScaleSets/web", compute + "virtualMachines/", compute + "disks/d",
		uniform + "/extensions/cse", strings.Replace(flex, "Microsoft.Compute", "Microsoft.HybridCompute", 1),
	} {
		if vm, ok := FromProviderID(id); ok {
			t.Errorf("%q was read as %+v", id, vm)
		}
	}
}

func FuzzProviderIDRoundTrip(f *testing.F) {
	for _, seed := range []string{uniform, flex, "azure://", strings.ToUpper(uniform)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, id string) {
		vm, ok := FromProviderID(id)
		if !ok {
			return
		}
		if !vm.IsSpelled(vm.ProviderID()) || vm.IsSpelled(id) != (id == vm.ProviderID()) || vm.Detached() != vm {
			t.Fatalf("%q is spelled %q, and detached it is %v", id, vm.ProviderID(), vm.Detached())
		}
		if again, ok := FromProviderID(vm.ProviderID()); !ok || again.Key() != vm.Key() {
			t.Fatalf("%q has key %q, but its provider ID %q has %q", id, vm.Key(), vm.ProviderID(), again.Key())
		}
	})
}
