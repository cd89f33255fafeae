package azure

import (
	"context"
	"net/http"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/internal/azuresim"
)

// wantLeftovers checks which NICs and disks have outlived their VMs.
func (s subject) wantLeftovers(want ...string) {
	s.t.Helper()
	var got []string
	for _, id := range s.sim.Leftovers() {
		got = append(got, path.Base(id))
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("left behind: %q, want %q", got, want)
	}
}

// withoutDeleteOptions refuses the update as an API version from before 2021 does.
func (s subject) withoutDeleteOptions() {
	s.sim.Inject(azuresim.Fault{Calls: azuresim.PatchVM, Status: http.StatusBadRequest, Code: "BadRequest"})
}

func TestAvailabilitySetDeleteRidesOutAFaultAtEachStep(t *testing.T) {
	const partDeletes = azuresim.DeleteNIC | azuresim.DeleteDisk
	var cases []availabilitySetCase
	for _, call := range []azuresim.Call{
		azuresim.GetVM, azuresim.PatchVM, azuresim.DeleteVM, azuresim.GetOperation, azuresim.DeleteNIC, azuresim.DeleteDisk,
	} {
		for name, fault := range map[string]azuresim.Fault{
			"500": {Status: http.StatusInternalServerError}, "429": {RetryAfter: 5 * time.Second},
			"409": {Status: http.StatusConflict, Code: "Conflict"}, "dropped": {Disconnect: true},
			"reply lost": {LoseReply: true}, "slow": {Latency: 15 * time.Second},
		} {
			for mode, explicit := range map[string]bool{"cascading": false, "explicit": true} {
				if explicit && call == azuresim.PatchVM || !explicit && call&partDeletes != 0 {
					continue
				}
				cases = append(cases, availabilitySetCase{mode + "/" + call.String() + "/" + name, func(s subject) {
					s.begin(4, 1, 9)
					doomed := s.nodes()[:2]
					s.sim.AttachDisk(doomed[0].Name, "pvc-1", "Detach")
					if explicit {
						s.withoutDeleteOptions()
					}
					fault := fault
					fault.Calls, fault.Times = call, 1
					injection := s.sim.Inject(fault)
					s.deleteNodes(s.id, doomed...)
					s.wantSettled(2)
					s.wantDeleted(doomed...)
					s.wantLeftovers("pvc-1")
					if injection.Fired() != 1 {
						s.t.Error("the step was never reached")
					}
				}})
			}
		}
	}
	runOnAvailabilitySet(t, plainWorld, cases)
}

func TestAvailabilitySetDelete(t *testing.T) {
	runOnAvailabilitySet(t, allWorlds(), []availabilitySetCase{
		{"leaks nothing when the process dies", func(s subject) {
			s.begin(3, 1, 9)
			s.deleteNodes(s.id, s.nodes()[:2]...)
			s.start()
			s.wantSettled(1)
			s.wantLeftovers()
			s.wantRequests(azuresim.DeleteNIC|azuresim.DeleteDisk, 0)
		}},
		{"is not sent after CA has gone", func(s subject) {
			s.begin(3, 1, 9)
			s.sim.Inject(azuresim.Fault{Calls: azuresim.PatchVM, Latency: 20 * time.Second})
			s.deleteNodes(s.id, s.nodes()[0])
			s.must(s.manager.Cleanup(s.ctx))
			s.wantSettled(3)
			s.wantRequests(azuresim.DeleteVM, 0)
		}},
		{"is not sent after its caller has given up", func(s subject) {
			s.begin(3, 1, 9)
			ctx, giveUp := context.WithCancel(s.ctx)
			defer giveUp()
			s.sim.Inject(azuresim.Fault{Calls: azuresim.PatchVM, Before: giveUp, ReplyLatency: 100 * time.Millisecond})
			s.wantErrorWith(s.web().DeleteNodes(ctx, s.nodes()[:2]), "canceled")
			s.wantSettled(3)
			s.wantRequests(azuresim.DeleteVM, 0)
		}},
		{"deletes nothing after an error", func(s subject) {
			s.begin(3, 1, 9)
			s.sim.Inject(azuresim.Fault{Calls: azuresim.GetVM, Resource: webPrefix + "1", Status: http.StatusForbidden, Times: 1})
			s.wantErrorWith(s.web().DeleteNodes(s.ctx, s.nodes()[:2]), "reading VM")
			s.sim.Inject(azuresim.Fault{Calls: azuresim.DeleteVM, Status: http.StatusConflict, Code: "ScopeLocked", Times: 2})
			s.wantErrorWith(s.web().DeleteNodes(s.ctx, s.nodes()[:2]), "ScopeLocked")
			s.wantSettled(3)
		}},
		{"puts back only the VM that Azure refused", func(s subject) {
			s.begin(3, 1, 9)
			doomed := s.nodes()[:2]
			s.sim.Inject(azuresim.Fault{Calls: azuresim.DeleteVM, Resource: doomed[0].Name, Status: http.StatusForbidden, Times: 1})
			s.deleteNodes(s.id, doomed...)
			s.wantSettled(2)
			s.wantDeleted(doomed[1])
			s.wantLeftovers()
		}},
		{"keeps the parts of a VM whose delete fails", func(s subject) {
			s.begin(3, 1, 9)
			s.withoutDeleteOptions()
			s.sim.FailOperation(azuresim.OperationFault{Calls: azuresim.Deletes, Times: 1})
			s.deleteNodes(s.id, s.nodes()[0])
			s.run(settleTime)
			s.wantTarget(s.id, 3)
			s.wantRequests(azuresim.DeleteNIC|azuresim.DeleteDisk, 0)
			s.deleteNodes(s.id, s.nodes()[0])
			s.wantSettled(2)
			s.wantLeftovers()
		}},
		{"is tried again if the VM is too new for a read to find it", func(s subject) {
			s.begin(3, 1, 9)
			s.increase(s.id, 1)
			s.loop(90 * time.Second)
			s.sim.Inject(azuresim.Fault{Calls: azuresim.GetVM, Stale: 100 * time.Second})
			doomed := s.nodes()[3]
			s.deleteNodes(s.id, doomed)
			s.wantSettled(3)
			s.wantDeleted(doomed)
		}},
		{"takes 404 for done", func(s subject) {
			s.begin(3, 1, 9)
			s.withoutDeleteOptions()
			doomed := s.nodes()[0]
			s.sim.Inject(azuresim.Fault{Calls: azuresim.DeleteVM, Status: http.StatusNotFound, Before: func() {
				s.sim.DeleteMachine(doomed.Name)
			}})
			s.deleteNodes(s.id, doomed)
			s.wantSettled(2)
			s.wantLeftovers()
		}},
		{"keeps a volume that is attached during the update", func(s subject) {
			s.begin(3, 1, 9)
			doomed := s.nodes()[0]
			s.sim.Inject(azuresim.Fault{Calls: azuresim.PatchVM, Times: 1, Before: func() {
				s.sim.AttachDisk(doomed.Name, "pvc-late", "Detach")
			}})
			s.deleteNodes(s.id, doomed)
			s.wantSettled(2)
			s.wantLeftovers("pvc-late")
		}},
		{"keeps a volume that was marked to go with its VM", func(s subject) {
			s.begin(3, 1, 9)
			nodes := s.nodes()
			s.sim.AttachDisk(nodes[0].Name, "pvc-0", "Delete")
			s.sim.AttachDisk(nodes[1].Name, "pvc-1", "Delete")
			s.deleteNodes(s.id, nodes[0])
			s.wantSettled(2)
			s.withoutDeleteOptions()
			s.wantErrorWith(s.web().DeleteNodes(s.ctx, nodes[1:2]), "pvc-1")
			s.wantSettled(2)
			s.wantLeftovers("pvc-0")
		}},
		{"keeps to the limits on NICs and disks", func(s subject) {
			slow := RateLimit{Enabled: true, QPS: 1, Bucket: 5, QPSWrite: 0.05, BucketWrite: 1}
			s.config.RateLimits.Disks, s.config.RateLimits.Interfaces = slow, slow
			s.begin(3, 1, 9)
			s.withoutDeleteOptions()
			s.deleteNodes(s.id, s.nodes()[:2]...)
			s.wantSettled(1)
			s.wantLeftovers()
			for call, want := range map[azuresim.Call]int{azuresim.DeleteNIC: 2, azuresim.DeleteDisk: 4} {
				s.wantRequests(call, want)
				for sent := s.sim.Requests(call); len(sent) > 1; sent = sent[1:] {
					if gap := sent[1].Time.Sub(sent[0].Time); gap < 19*time.Second {
						s.t.Errorf("two of %s were %s apart, and the limit is one in 20 s", call, gap)
					}
				}
			}
		}},
	})
}
