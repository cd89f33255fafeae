package scaling

import (
	"testing"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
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
	sendingDelete := func(t *testing.T) *story {
		return begin(t, Options{}, poolCount(7, 5, "a"), upTo(5)).after(pastMaxLag).sendDelete(poolCount(7, 5, "a"), upTo(5), "4")
	}
	afterOurDelete := func(t *testing.T) *story {
		return sendingDelete(t).answer(nil).after(time.Minute).end(nil).read(poolCount(6, 4, "b")).list(upTo(4))
	}
	afterRefusal := func(cause *armerr.Error) func(t *testing.T) string {
		return func(t *testing.T) string {
			s := refill(quiet(t).increase(1).write(poolCount(6, 4, "a"), upTo(4)).answer(cause).after(time.Second))
			if len(s.increases) == 0 {
				s.increase(1)
			}
			return try(s)
		}
	}
	run(t, []row{
		{"in a quiet pool", func(t *testing.T) string { return try(refill(quiet(t)).increase(1)) }, "wait: VacancyUnproven"},
		{"when it has won a race with our write", afterRefusal(changed), "wait: VacancyUnproven"},
		{"when our write was throttled", afterRefusal(throttled), "wait: VacancyUnproven"},
		{"or met a quota", afterRefusal(armerr.New(armerr.Quota, "QuotaExceeded", "")), "wait: VacancyUnproven"},
		{"when it has won a race with our delete", func(t *testing.T) string {
			s := sendingDelete(t)
			s.answer(armerr.New(armerr.Busy, "OperationNotAllowed", "")).after(time.Second)
			s.read(busy(poolCount(7, 5, "refilling"))).after(time.Minute).read(poolCount(7, 5, "b"))
			s.tryDelete(poolCount(7, 5, "b"), upTo(5))
			s.answer(nil).after(30 * time.Second).end(nil).read(poolCount(6, 4, "refilled")).list(upTo(4)).after(40 * time.Second)
			return try(s.increase(1))
		}, "wait: VacancyUnproven"},
		{"when our operation was never seen to end", func(t *testing.T) string {
			s := sendingDelete(t).answer(nil)
			s.after(time.Minute).read(busy(poolCount(6, 4, "b"))).end(nil).list(upTo(4)).after(2 * time.Minute)
			return try(refill(s).increase(1))
		}, "wait: VacancyUnproven"},
		{"but our own is no reason to wait", func(t *testing.T) string {
			return afterOurDelete(t).after(time.Minute).increase(1).try(by(poolCount(6, 4, "b")), upTo(4))
		}, "write 5"},
		{"nor if a reading of it overtakes Azure's reply", func(t *testing.T) string {
			s := sendingDelete(t)
			s.after(time.Second).read(busy(poolCount(6, 5, "b"))).answer(nil).after(time.Minute).end(nil).read(poolCount(6, 4, "c")).list(upTo(4))
			return s.after(time.Minute).increase(1).try(by(poolCount(6, 4, "c")), upTo(4))
		}, "write 5"},
		{"nor if a list that lags goes back behind it", func(t *testing.T) string {
			s := afterOurDelete(t).after(10 * time.Second).read(poolCount(7, 5, "a")).after(time.Minute).read(poolCount(6, 4, "b"))
			return s.increase(1).try(by(poolCount(6, 4, "b")), upTo(4))
		}, "write 5"},
		{"nor if a stale list shows it still running", func(t *testing.T) string {
			s := sendingDelete(t).answer(nil).after(10 * time.Second).read(busy(poolCount(6, 5, "b")))
			s.after(30 * time.Second).end(nil).read(poolCount(6, 4, "c")).list(upTo(4)).after(5 * time.Second).read(busy(poolCount(6, 5, "b")))
			return s.after(time.Minute).increase(1).try(by(poolCount(6, 4, "c")), upTo(4))
		}, "write 5"},
		{"nor if a list without an ETag shows it ended", func(t *testing.T) string {
			s := sendingDelete(t).answer(nil).after(4 * time.Second).read(busy(poolCount(6, 5, "b")))
			s.after(40 * time.Second).read(poolCount(6, 4, "")).after(40 * time.Second).end(nil).read(poolCount(6, 4, "c")).list(upTo(4))
			return s.after(time.Minute).increase(1).try(by(poolCount(6, 4, "c")), upTo(4))
		}, "write 5"},
		{"when it shows before our write is refused", func(t *testing.T) string {
			s := quiet(t).increase(1).write(poolCount(6, 4, "a"), upTo(4)).after(time.Second).read(poolCount(6, 4, "refilled"))
			return try(s.answer(changed).after(time.Minute))
		}, "wait: VacancyUnproven"},
		{"when it begins and ends before our delete is accepted", func(t *testing.T) string {
			s := sendingDelete(t)
			s.after(time.Second).read(busy(poolCount(7, 5, "refilling"))).after(20 * time.Second).read(poolCount(7, 5, "b"))
			s.answer(nil).after(30 * time.Second).end(nil).read(poolCount(6, 4, "refilled")).list(upTo(4)).after(40 * time.Second)
			return try(s.increase(1))
		}, "wait: VacancyUnproven"},
		{"when a very stale list has made our delete look like an eviction", func(t *testing.T) string {
			s := sendingDelete(t).answer(nil)
			s.after(10 * time.Second).read(poolCount(7, 5, "a")).after(20 * time.Second).end(nil).read(poolCount(6, 4, "b")).list(upTo(4))
			s.after(40 * time.Second).read(poolCount(7, 5, "a"))
			return try(s.after(time.Minute).read(poolCount(6, 4, "refilled")).increase(1))
		}, "wait: VacancyUnproven"},
		{"or a stale list after a refused write", func(t *testing.T) string {
			s := afterOurDelete(t).after(time.Second).increase(1).write(poolCount(6, 4, "b"), upTo(4)).answer(throttled)
			return try(s.after(5 * time.Second).read(poolCount(7, 5, "a")).after(time.Minute).read(poolCount(6, 4, "refilled")))
		}, "wait: VacancyUnproven"},
		{"when an eviction has followed our delete", func(t *testing.T) string {
			s := afterOurDelete(t).after(10 * time.Second).read(poolCount(6, 3, "c")).list(upTo(3))
			return s.after(time.Minute).read(poolCount(6, 3, "refilled")).increase(1).try(by(poolCount(6, 3, "refilled")), upTo(3))
		}, "wait: VacancyUnproven"},
		{"when our operation has ended long before its poll says so", func(t *testing.T) string {
			s := sendingDelete(t).answer(nil).after(10 * time.Second).read(busy(poolCount(6, 5, "b")))
			s.after(time.Minute).read(poolCount(6, 4, "c")).list(upTo(4)).after(time.Minute).read(poolCount(6, 4, "refilled"))
			return try(s.end(nil).increase(1))
		}, "wait: VacancyUnproven"},
		{"when the pool is busy again just after ours was seen to end", func(t *testing.T) string {
			s := afterOurDelete(t).after(20 * time.Second).read(busy(poolCount(6, 4, "refilling"))).after(time.Minute)
			return s.increase(1).try(by(poolCount(6, 3, "refilled")), upTo(4))
		}, "wait: VacancyUnproven"},
		{"when it has raised the count and failed, and an eviction follows", func(t *testing.T) string {
			s := begin(t, Options{}, poolCount(3, 3, "a"), upTo(3)).increase(1).write(poolCount(3, 3, "a"), upTo(3)).answer(nil)
			s.after(time.Minute).list(upTo(4)).end(nil).read(poolCount(4, 4, "b")).after(time.Hour).read(poolCount(4, 4, "b"))
			failed := afterFailure(poolCount(8, 3, "c"))
			return s.after(time.Minute).read(failed).increase(1).try(by(failed), upTo(4))
		}, "wait: VacancyUnproven"},
		{"a minute after our operation", func(t *testing.T) string {
			return try(refill(afterOurDelete(t).after(time.Minute)).increase(1))
		}, "wait: VacancyUnproven"},
		{"when our own delete has never been read, and could pass for an eviction", func(t *testing.T) string {
			s := sendingDelete(t).answer(nil)
			s.after(time.Minute).end(nil).list(upTo(4)).after(time.Hour).read(poolCount(6, 4, ""))
			return try(s.increase(1))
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
