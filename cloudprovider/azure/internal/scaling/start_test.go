package scaling

import (
	"testing"
	"time"
)

// takenBeforeItsNode has an increase take machine 1, which is off, and only then hears that its Node is still Ready.
func takenBeforeItsNode(t *testing.T) *story {
	s := begin(t, Options{Overlaps: true, CanPark: true}, count(2, "a"), "0 1o")
	rules := groupRules
	rules.Parks, s.now.Watch = true, WatchCurrent
	return s.do(RulesSet{Rules: rules}).increase(1).watch("1", Node{Ready: true, Usable: true})
}

func (s *story) watch(name string, node Node) *story {
	node.Name = name
	return s.do(NodesWatched{vm(name).Key(): node})
}

// starts names the machines that the writer would start now.
func (s *story) starts() (names string) {
	if next := s.Next(s.now); next.Kind == Start {
		for _, m := range next.Machines {
			names += m.ID.Name
		}
	}
	return names
}

func TestStartOfAMachineWhoseNodeIsStillReady(t *testing.T) {
	run(t, []row{
		{"it waits", func(t *testing.T) string {
			s := takenBeforeItsNode(t)
			return s.view() + s.starts()
		}, "2: 0 1+"},
		{"it is sent once the Node shows the stop", func(t *testing.T) string {
			return takenBeforeItsNode(t).after(time.Minute).watch("1", Node{}).starts()
		}, "1"},
		{"it is needless if the list was stale", func(t *testing.T) string {
			s := takenBeforeItsNode(t).list("0 1")
			return s.view() + s.starts()
		}, "2: 0 1"},
	})
}
