package scaling

import (
	"testing"
	"time"
)

// The pool counts 6 and runs 4. Another writer refills a place, an old machine fails, and the list shows neither.
func TestAnotherWritersChangeIsNotTakenForOurs(t *testing.T) {
	refill := func(s *story) *story {
		for range 3 {
			s.read(busy(poolCount(6, 4, "refilling"))).after(time.Minute)
		}
		return s.read(poolCount(6, 4, "refilled"))
	}
	try := func(s *story) string { return s.try(by(poolCount(6, 4, "refilled")), upTo(4)) }
	quiet := func(t *testing.T) *story {
		return begin(t, Options{}, poolCount(6, 4, "a"), upTo(4)).after(pastMaxLag).read(poolCount(6, 4, "a"))
	}
	afterOurDelete := func(t *testing.T) *story {
		s := begin(t, Options{}, poolCount(7, 5, "a"), upTo(5)).sendDelete(poolCount(7, 5, "a"), upTo(5), "4").answer(nil)
		return s.after(time.Minute).end(nil).read(poolCount(6, 4, "b")).list(upTo(4))
	}
	run(t, []row{
		{"in a quiet pool", func(t *testing.T) string { return try(refill(quiet(t)).increase(1)) }, "wait: VacancyUnproven"},
		{"when it has won a race with our write", func(t *testing.T) string {
			return try(refill(quiet(t).increase(1).write(poolCount(6, 4, "a"), upTo(4)).answer(changed).after(time.Second)))
		}, "wait: VacancyUnproven"},
		{"a minute after our operation", func(t *testing.T) string {
			return try(refill(afterOurDelete(t).after(time.Minute)).increase(1))
		}, "wait: VacancyUnproven"},
		{"an hour after it, with no ETag read between", func(t *testing.T) string {
			s := afterOurDelete(t)
			for range 60 {
				s.after(time.Minute).read(poolCount(6, 4, ""))
			}
			return try(s.increase(1))
		}, "wait: VacancyUnproven"},
	})
}
