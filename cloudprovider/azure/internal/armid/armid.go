// Package armid reads the IDs of virtual machines, which Azure and Kubernetes each spell in several ways.
package armid

import (
	"strings"
	"unicode"
	"unicode/utf8"
	"unique"
)

const (
	scheme = "azure://"
	// usualLength lets a provider ID be built on the stack.
	usualLength = 320
)

// VM names one virtual machine.
type VM struct {
	Subscription  string
	ResourceGroup string
	// ScaleSet is set only for a member of a Uniform scale set.
	ScaleSet string
	// Name is the instance ID in a Uniform scale set, and the VM's name anywhere else.
	Name string
}

// FromProviderID reads a Node's provider ID. It reports false for anything that is not an Azure VM.
func FromProviderID(providerID string) (VM, bool) {
	providerID = strings.TrimSpace(providerID)
	if len(providerID) < len(scheme) || !strings.EqualFold(providerID[:len(scheme)], scheme) {
		return VM{}, false
	}
	return FromResourceID(providerID[len(scheme):])
}

// FromResourceID reads the ARM ID of a VM or of a scale set's VM.
func FromResourceID(id string) (VM, bool) {
	var vm VM
	path := pathReader{rest: strings.Trim(id, "/")}
	var namespace string
	if !path.read("subscriptions", &vm.Subscription) || !path.read("resourceGroups", &vm.ResourceGroup) ||
		!path.read("providers", &namespace) || !strings.EqualFold(namespace, "Microsoft.Compute") {
		return VM{}, false
	}
	path.read("virtualMachineScaleSets", &vm.ScaleSet)
	if !path.read("virtualMachines", &vm.Name) || path.rest != "" {
		return VM{}, false
	}
	// A Flexible set's VM also has an ID under its set, with its name for an instance ID.
	if strings.Trim(vm.Name, "0123456789") != "" {
		vm.ScaleSet = ""
	}
	return vm, true
}

// Detached is for keeping: it lets go of the ID that it was read from, and shares what it has in common with others.
func (vm VM) Detached() VM {
	shared := func(s string) string { return unique.Make(s).Value() }
	return VM{shared(vm.Subscription), shared(vm.ResourceGroup), shared(vm.ScaleSet), strings.Clone(vm.Name)}
}

// Key is equal for all spellings of one VM.
func (vm VM) Key() string {
	return strings.ToLower(vm.Subscription + "/" + vm.ResourceGroup + "/" + vm.ScaleSet + "/" + vm.Name)
}

// ProviderID spells the ID as Azure's cloud controller manager does, with the resource group in lower case.
func (vm VM) ProviderID() string { return string(vm.appendProviderID(make([]byte, 0, usualLength))) }

// IsSpelled reports whether ProviderID returns just that, and allocates nothing.
func (vm VM) IsSpelled(providerID string) bool {
	return string(vm.appendProviderID(make([]byte, 0, usualLength))) == providerID
}

func (vm VM) appendProviderID(id []byte) []byte {
	id = append(append(id, scheme+"/subscriptions/"...), vm.Subscription...)
	id = append(id, "/resourceGroups/"...)
	for _, r := range vm.ResourceGroup {
		id = utf8.AppendRune(id, unicode.ToLower(r))
	}
	id = append(id, "/providers/Microsoft.Compute/"...)
	if vm.ScaleSet != "" {
		id = append(append(append(id, "virtualMachineScaleSets/"...), vm.ScaleSet...), '/')
	}
	return append(append(id, "virtualMachines/"...), vm.Name...)
}

// pathReader takes type/name pairs off an ARM path without allocating: CA looks up every node in every loop.
type pathReader struct{ rest string }

func (p *pathReader) read(kind string, name *string) bool {
	head, tail, _ := strings.Cut(p.rest, "/")
	value, rest, _ := strings.Cut(tail, "/")
	if !strings.EqualFold(head, kind) || strings.TrimSpace(value) == "" {
		return false
	}
	*name, p.rest = strings.TrimSpace(value), rest
	return true
}
