package scaling

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armid"
)

var (
	noCapacity   = armerr.New(armerr.Allocation, "AllocationFailed", "")
	noReply      = armerr.New(armerr.Unanswered, "NoReply", "")
	throttled    = armerr.New(armerr.Throttled, "TooManyRequests", "")
	changed      = armerr.New(armerr.Changed, "PreconditionFailed", "")
	preempted    = armerr.New(armerr.Preempted, "OperationPreempted", "")
	badExtension = armerr.FromCode("VMExtensionProvisioningError", "")
	forbidden    = armerr.New(armerr.Denied, "AuthorizationFailed", "")
)

// A story applies events to a State whose one slot has the key "", on a clock of its own.
type story struct {
	t *testing.T
	*State
	now Moment
	// born has the creation time of each machine. Those of the first list are a day old.
	born map[string]time.Time
	// listed is the last list.
	listed string
	// sent is the last write, and call the last of CA's calls.
	sent        Action
	call        *Call
	transitions []Transition
}

var groupRules = Rules{Name: "web", Max: 50, ReportFailed: true}

// begin starts from a reading and a list, in the notation of story.list.
func begin(t *testing.T, options Options, reading Reading, machines string) *story {
	s := &story{t: t, State: NewState(options), born: map[string]time.Time{}}
	s.now.Time = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	s.do(RulesSet{Rules: groupRules}).read(reading).list(machines)
	return s
}

// set is a scale set with that many running machines, and pool a spot VMs pool.
func set(t *testing.T, machines int) *story {
	return begin(t, Options{Overlaps: true}, count(machines, "a"), upTo(machines))
}

func pool(t *testing.T, machines int) *story {
	return begin(t, Options{}, poolCount(machines, machines, "a"), upTo(machines))
}

func upTo(machines int) string {
	names := make([]string, machines)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return strings.Join(names, " ")
}

func count(capacity int, etag string) Reading {
	return Reading{Capacity: map[string]int{"": capacity}, ETag: etag}
}

func poolCount(capacity, running int, etag string) Reading {
	r := count(capacity, etag)
	r.Running, r.Evicts = map[string]int{"": running}, true
	return r
}

func busy(r Reading) Reading {
	r.Busy = true
	return r
}

func held(r Reading) Reading {
	r.Hold = "AKS is upgrading the pool"
	return r
}

func spot(r Reading) Reading {
	r.Evicts = true
	return r
}

func overprovisioning(r Reading) Reading {
	r.Overprovisions = true
	return r
}

func afterFailure(r Reading) Reading {
	r.Failure = noCapacity
	return r
}

func (s *story) stamp() Stamp {
	s.now.Order++
	return s.now.Stamp
}

func (s *story) do(event Event) *story {
	s.stamp()
	s.transitions = append(s.transitions, s.Apply(event, s.now).Transitions...)
	return s
}

// after lets time pass, with CA looping every 10 seconds.
func (s *story) after(d time.Duration) *story {
	s.now.Time, s.now.Loop = s.now.Time.Add(d), s.now.Loop+int(d/(10*time.Second))
	return s.do(Tick{})
}

func (s *story) read(r Reading) *story {
	r.At = s.stamp()
	return s.do(CountsRead{r})
}

func vm(name string) armid.VM {
	return armid.VM{Subscription: "s", ResourceGroup: "g", ScaleSet: "web", Name: name}
}

// list takes names with marks: + being created, - being deleted, ! failed without hardware, z a deallocated spot VM,
// o a deallocated regular one, r a running one, p protected, ? protection not in the list, # protection unreadable,
// x on with a failed extension, and ' the second machine with that name.
func (s *story) list(names string) *story {
	var machines []Machine
	s.listed = names
	for word := range strings.FieldsSeq(names) {
		vmID := strings.TrimRight(word, "+-!zorp?#x")
		if _, known := s.born[vmID]; !known && s.Loaded() {
			s.born[vmID] = s.now.Time
		} else if !known {
			s.born[vmID] = s.now.Time.Add(-24 * time.Hour)
		}
		m := Machine{ID: vm(strings.TrimRight(vmID, "'")), VMID: vmID, Created: s.born[vmID], Spot: true, State: Succeeded, Power: PowerOn}
		switch word[len(vmID):] {
		case "+":
			m.State, m.Power = Creating, PowerNone
		case "-":
			m.State = Deleting
		case "!":
			m.State, m.Power, m.Failure = Failed, PowerNone, noCapacity
		case "z":
			m.Power = PowerDeallocated
		case "o":
			m.Power, m.Spot = PowerDeallocated, false
		case "r":
			m.Spot = false
		case "p":
			m.Protected = true
		case "?":
			m.ProtectionUnread = true
		case "#":
			m.ProtectionUnread, m.ProtectionErr = true, forbidden
		case "x":
			m.State, m.Failure, m.BootstrapFailed = Failed, badExtension, true
		}
		machines = append(machines, m)
	}
	return s.do(MachinesListed{s.stamp(), machines})
}

func (s *story) see(name string) *story {
	return s.do(NodeSeen{vm(name).Key(), Sighting{ProviderID: vm(name).ProviderID(), At: s.now.Time, Loop: s.now.Loop}})
}

// increase returns to CA at once, as if the write were queued.
func (s *story) increase(delta int) *story {
	s.call = &Call{}
	return s.do(IncreaseRequested{Delta: delta, Admission: Admission{Machines: delta}, Call: s.call}).do(CallReturned{Call: s.call})
}

func (s *story) buySpare(delta int) *story {
	s.call = &Call{}
	return s.do(IncreaseRequested{Delta: delta, Spare: true, Admission: Admission{Machines: delta}, Call: s.call}).do(CallReturned{Call: s.call})
}

func (s *story) remove(reason Reason, names ...string) *story {
	request := DeleteRequested{Call: &Call{}, CouldOwn: func(armid.VM) bool { return false }}
	for _, name := range names {
		request.Victims = append(request.Victims, Victim{vm(name).ProviderID(), reason})
	}
	s.call = request.Call
	return s.do(request).do(CallReturned{Call: s.call})
}

// unchanged stands for the same list as before.
const unchanged = "="

// try makes one try at the increase, as the writer does, and says what was decided.
func (s *story) try(e Evidence, machines string) string {
	e.At = s.stamp()
	e.Began = e.At
	if machines == unchanged {
		machines = s.listed
	}
	s.do(CountsRead{e.Reading})
	action := s.PlanIncrease(e, s.now)
	if action.Kind == ListMachines {
		action = s.list(machines).PlanIncrease(e, s.now)
	}
	s.do(action)
	switch action.Kind {
	case SetCount:
		s.sent = action
		var counts []string
		for _, key := range slices.Sorted(maps.Keys(action.Growth().Counts)) {
			counts = append(counts, key+strconv.Itoa(action.Growth().Counts[key]))
		}
		return "write " + strings.Join(counts, " ")
	case Wait:
		return "wait: " + action.Reason.Code
	case Refuse:
		return fmt.Sprintf("refuse %d: %s", action.Refused, action.Reason.Code)
	case ReadSummary:
		return "read the summary"
	case StopAsking:
		return "stop asking"
	default:
		return "nothing"
	}
}

// write is a try that must end in a write.
func (s *story) write(r Reading, machines string) *story {
	s.t.Helper()
	if got := s.try(Evidence{Reading: r}, machines); !strings.HasPrefix(got, "write") {
		s.t.Fatalf("the plan is %q, want a write", got)
	}
	return s
}

// tryDelete makes one try at the queued deletes, and names the machines that it sends.
func (s *story) tryDelete(r Reading, machines string) string {
	r.At = s.stamp()
	s.sent = s.do(CountsRead{r}).list(machines).do(DeletesReread{r}).PlanDelete(r)
	s.do(s.sent)
	var names []string
	for _, m := range s.sent.Machines {
		names = append(names, m.ID.Name)
	}
	return strings.Join(names, " ")
}

func (s *story) sendDelete(r Reading, machines string, names ...string) *story {
	s.remove(Drained, names...).tryDelete(r, machines)
	return s
}

func (s *story) answer(cause *armerr.Error) *story { return s.do(Answered{s.sent, cause}) }

func (s *story) end(cause *armerr.Error) *story {
	return s.do(OperationEnded{Action: s.sent, Cause: cause, Listed: true})
}

// view is the target and the instances, marked as in list. A placeholder is a lone !.
func (s *story) view() string {
	words := []string{strconv.Itoa(s.View("").Target) + ":"}
	for _, instance := range s.Instances("") {
		name := instance.Id[strings.LastIndex(instance.Id, "/")+1:]
		if _, placeholder := PlaceholderGroup(instance.Id); placeholder {
			name = ""
		}
		switch {
		case instance.Status.ErrorInfo != nil:
			name += "!"
		case instance.Status.State == cloudprovider.InstanceCreating:
			name += "+"
		case instance.Status.State == cloudprovider.InstanceDeleting:
			name += "-"
		}
		words = append(words, name)
	}
	return strings.Join(words, " ")
}

// A row is a story and how it must end.
type row struct {
	name string
	tell func(t *testing.T) string
	want string
}

func run(t *testing.T, rows []row) {
	t.Helper()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			if got := r.tell(t); got != r.want {
				t.Errorf("got %q, want %q", got, r.want)
			}
		})
	}
}
