// Package scaling decides what to tell CA about an Azure resource that we scale, and what to write to it.
//
// A resource is a scale set, an agent pool or an availability set. It has a slot for each count that can be changed on
// its own: one for a scale set, one per size for an agent pool. A node group is a slot with a name and bounds.
//
// A [State] holds what Azure last said and what has been asked for since. It has no lock, clock, log or I/O:
//
//	Apply(event, now)               the way to change it             observe.go, increase.go, delete.go, action.go
//	View, Instances, Census         what CA and operators are told   view.go, counts.go
//	Next, and a Plan for each try   what to do now                   plan.go, size.go, proof.go
//
// Its parts are machines (machine.go), the intent to delete one (intent.go), and each slot's scale-up (scaleup.go).
// Machines that are off have node.go, park.go, start.go, turn.go and collect.go, and those of a move spare.go.
// Package fleet carries out the plans. docs/architecture.md draws the states.
package scaling
