// Package robustness is a model-based test of the whole provider, and has no other code.
//
// Each history drives the real manager and SDK clients against the simulator, in virtual time, through a seeded
// sequence of CA's calls, other writers, faults and restarts. A referee that sees Azure's true state checks every
// write as it leaves, and every answer that CA gets. README.md says how to run, replay and soak it.
package robustness
