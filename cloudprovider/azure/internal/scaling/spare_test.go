package scaling

import "testing"

func TestSpareMachines(t *testing.T) {
	bought := func(t *testing.T) *story { return set(t, 2).buySpare(1).write(count(2, "a"), unchanged).answer(nil) }
	both := func(t *testing.T) *story {
		return set(t, 2).increase(1).buySpare(1).write(count(2, "a"), unchanged).answer(nil)
	}
	claim := SparesClaimed{Count: 1}
	run(t, []row{
		{"queued", func(t *testing.T) string { return set(t, 2).buySpare(1).view() }, "2: 0 1"},
		{"being created", func(t *testing.T) string { return bought(t).list("0 1 2+").view() }, "2: 0 1 2+"},
		{"running", func(t *testing.T) string { return bought(t).list("0 1 2").view() }, "3: 0 1 2"},
		{"with a Node before Azure has finished", func(t *testing.T) string { return bought(t).list("0 1 2+").see("2").view() }, "3: 0 1 2+"},
		{"failed without a VM", func(t *testing.T) string { return bought(t).end(noCapacity).view() }, "2: 0 1"},
		{"failed with one", func(t *testing.T) string { return bought(t).list("0 1 2!").end(noCapacity).view() }, "2: 0 1 2-"},
		{"claimed", func(t *testing.T) string { return bought(t).do(claim).view() }, "3: 0 1"},
		{"claimed, and failed", func(t *testing.T) string { return bought(t).do(claim).end(noCapacity).view() }, "3: 0 1 !"},
		{"the first to run is CA's", func(t *testing.T) string { return both(t).list("0 1 2 3+").view() }, "3: 0 1 2 3+"},
		{"CA hears of its own failure", func(t *testing.T) string { return both(t).end(noCapacity).view() }, "3: 0 1 !"},
		{"an increase after one has come", func(t *testing.T) string { return bought(t).list("0 1 2").end(nil).increase(1).view() }, "4: 0 1 2"},
		{"they count against the maximum", func(t *testing.T) string { return set(t, 49).buySpare(1).buySpare(1).call.Err.Error() },
			errAboveMax(50, 1, 50).Error()},
	})
}
