package scaling

import (
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/backoff"
)

const (
	// readLag is how far a read usually trails a write at worst. It times what CA is told, which a later read can correct.
	readLag = 30 * time.Second
	// MaxLag is how far a read may trail. It times what cannot be corrected: the counts and deletes that we send.
	MaxLag = 5 * time.Minute

	// deleteExpiry ends a queued delete before CA, after 5 minutes, treats the node as a live one again.
	deleteExpiry = 4 * time.Minute
	// evictingListPatience ends a delete's wait for a list to catch up, which under steady evictions it never does.
	evictingListPatience = deleteExpiry - time.Minute
	// maxDeleteTries stops a delete that other writers preempt again and again.
	maxDeleteTries = 3
	// mergeWindow is how long deletes gather behind a running one on a resource that could overlap them.
	mergeWindow = time.Minute
	// stuckDelete is the age at which a delete no longer holds up an increase. It is just under increaseExpiry.
	stuckDelete = 9 * time.Minute
	// churnLimit is how long one delete after another, by another writer, may hold up an increase.
	churnLimit = 4 * time.Minute
	// protectionLife is how long a VM counts as protected on one read of it alone.
	protectionLife = 2 * time.Minute
	// deleteAgain spaces out the attempts to delete an evicted VM or a failed creation, or to start a VM that Azure would not.
	deleteAgain = 10 * time.Minute

	// markPatience is how long a machine waits for its Node to be marked, before it is deleted rather than parked.
	markPatience = 30 * time.Second
	// turnLimit is how long starts and other writes wait for each other. It leaves a delete time before deleteExpiry.
	turnLimit = 2 * time.Minute
	// passOverFailedStart outlasts CA's longest backoff of 30 minutes, so that its next increase takes another machine.
	passOverFailedStart = 45 * time.Minute
	// bootPatience is how long a machine that was started may take to bring its Node back, within CA's 15 minutes.
	bootPatience = 10 * time.Minute

	// increaseExpiry outlasts an ordinary AKS operation, yet reports the failure before CA's 15 minute timeout.
	increaseExpiry = 10 * time.Minute
	// troubleExpiry is how long an increase rides out throttling or an outage before CA should try another group.
	troubleExpiry = 2 * time.Minute
	// maxRebought is how many evicted machines an increase may buy again rather than wait for a list that never settles.
	maxRebought = 3
	// maxQueuedIncreases bounds the queue. CA asks once a loop, and requests that wait are merged.
	maxQueuedIncreases = 64

	// firstList follows a write, to show the machines that it has ordered.
	firstList = 2 * time.Second
	// firstResync is the shortest delay between the reads of a resource that is changing. Azure sustains one list of
	// a set's VMs in 6 s, after a burst of 30.
	firstResync = 4 * time.Second
	// busyResync caps that delay while someone else's operation is running.
	busyResync = time.Minute
	// ownResync is the delay while ours is, and all its machines are listed: its end prompts a read in any case.
	ownResync = 2 * time.Minute
	// strayResync spaces out the reads that unknown Nodes set off.
	strayResync = 10 * time.Second

	// placeholderExpiry drops a placeholder that CA has not claimed. Its list of instances can be 2 minutes old.
	placeholderExpiry = 10 * time.Minute
	// forgetAfter is how long a machine is remembered once gone, so that a stale list cannot pass it off as new.
	forgetAfter = 15 * time.Minute
	// NodeMemory is how long a look-up proves that a machine has a Node. CA looks up every Node in every loop.
	NodeMemory = 5 * time.Minute

	// bootTime is CA's default --max-node-startup-time.
	bootTime = 15 * time.Minute
	// spareExpiry leaves a spare machine without a usable Node to CA, which by then has stopped counting on it.
	spareExpiry = bootTime + 5*time.Minute
	// NewMachineAge is the age up to which a machine that we did not see being created may count as new.
	NewMachineAge = 30 * time.Minute
	// tooSoonToHaveWorked is less than a VM needs to boot, join, be evicted and then fail to start again.
	tooSoonToHaveWorked = 2 * time.Minute
	// clockSkew is how far Azure's timestamps may be from our clock.
	clockSkew = 5 * time.Minute
)

var (
	writeBackoff  = backoff.Doubling(time.Second, 16*time.Second)
	resyncBackoff = backoff.Doubling(firstResync, 5*time.Minute)
)
