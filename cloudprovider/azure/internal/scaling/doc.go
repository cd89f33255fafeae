// Package scaling decides what to write to each Azure resource that we scale, and is the only code that writes to one.
//
// A resource is a scale set, an agent pool or an availability set. It has a slot for each count that can be changed on
// its own: one for a scale set, one per size for an agent pool. A node group is a slot with a name and bounds.
//
// [State] holds what Azure last said and what has been asked for since. It has no lock, clock, log or I/O:
//
//	Apply(event, now)            the only way to change it            state.go, observe.go, increase.go, delete.go
//	View, Instances, Census      what CA and operators are told       view.go, counts.go
//	Next, PlanIncrease, ...      what to do now                       plan.go, size.go
//
// Its parts are machines (machine.go), the intent to delete one (intent.go), and each slot's scale-up (scaleup.go).
// [Resource] puts a lock around a State, and its writer carries out the plans through a [Backend].
// docs/architecture.md draws the states.
package scaling
