package scaling

import (
	"cmp"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
)

// machine is all that we know of one VM. Its presence, health and intent change apart, and together give its phase.
type machine struct {
	Machine
	key  string
	slot *slot
	// missingSince is zero while the machine is listed.
	missingSince time.Time
	// These are when a list last had the power state, and the protection policy. Others carry them over.
	powerRead      Stamp
	protectionRead time.Time
	// node is the last look-up by its real Node. It keeps the provider ID only if the Node spells it otherwise than we do.
	node Sighting
	// watched is its Node as the cluster shows it. nodeChanged is when that was first seen, or last fell silent or came back.
	watched     Node
	nodeChanged time.Time

	health health
	// reportFrom is the loop of CA that ends suspect.
	reportFrom int
	// scaleUp is the one that was open when the machine appeared. It still counts the machine while undelivered.
	scaleUp     *scaleUp
	undelivered bool
	// lost means that a failure of that scale-up, which can have several, has counted it.
	lost bool
	// spare means that it was bought or started for a move, and that CA is not to count on it yet.
	spare bool

	// intent is nil for a machine that is to be kept.
	intent *intent
	// retryAt is when a delete that was undone may be tried again.
	retryAt time.Time
	azureDelete

	park  *powerChange
	start *start
	// passOverUntil is set while no increase may take it, since Azure would not or could not start it.
	passOverUntil time.Time
	// outOfReach means that we could not take the mark off its Node.
	outOfReach bool
	// offSince is when it was evicted or parked, and bootingSince when it was started again, by anybody.
	offSince, bootingSince time.Time
	// offSeen is when we first knew it to be off, in CA's loop offLoop.
	offSeen Stamp
	offLoop int
	// suspected means that somebody has cordoned its Node, other than CA for a drain.
	suspected bool
	// cordonInDoubt means that its Node was cordoned and being drained when we first saw it.
	cordonInDoubt bool
	// lastPhase is the one that it had after the last event.
	lastPhase phase
	// mournedAt is when it was reported as lost for dropping out of the list.
	mournedAt time.Time
	// overdue means that its Node is no longer waited for.
	overdue bool
}

// Sighting is a look-up by a real Node.
type Sighting struct {
	ProviderID string
	At         time.Time
	Loop       int
	// ByName means that the Node has the machine's host name and not its provider ID, so CA cannot match the two.
	ByName bool
	// Pinned is as in a Node.
	Pinned bool
}

// Current reports whether the Node still exists. CA looks up every Node in every loop.
func (n Sighting) Current(now Moment) bool {
	return now.since(n.At) < NodeMemory && n.Loop >= now.Loop-1
}

// health says whether a machine's creation has worked.
type health uint8

const (
	provisioning health = iota
	// joined follows any sign that the machine has served. Once its Node has been seen, that is final.
	joined
	// suspect looks like a failed creation, but may have run unseen. CA first gets a whole loop to look up its Nodes.
	suspect
	createFailed
	// deleteBlocked is a failed creation that could not be deleted. It is hidden until retryAt: while CA sees one,
	// it tries to repair the group's size in every loop, and skips the rest of that loop.
	deleteBlocked
)

// phase is the one state that the target, CA and operators count a machine under.
type phase uint8

const (
	gone phase = iota
	deleting
	// CA does not see the next five. One that is out of the target must be out of sight too, or its counts never agree.
	evicted
	parked
	stopped
	protected
	blocked
	failed
	creating
	// starting is listed as being created, and its Node is in no group yet: CA would count it as unready, or drain it.
	starting
	running
	phases
)

func (m *machine) phase() phase {
	switch {
	case !m.listed():
		return gone
	case m.leaving():
		return deleting
	}
	return m.phaseIfKept()
}

func (m *machine) phaseIfKept() phase {
	switch {
	case m.start.pending():
		return starting
	case m.isParked():
		return parked
	case m.isEvicted():
		return evicted
	case m.Protected:
		return protected
	case m.health == deleteBlocked:
		return blocked
	case m.health == createFailed && (m.slot.rules.ReportFailed || m.spare):
		return failed
	case m.State == Creating:
		return creating
	case !m.watched.Mark.Soft() || m.overdue:
		return running
	case m.dormant() && m.start == nil:
		return stopped
	}
	return starting
}

// isEvicted allows for a VM that shows as stopped while it is created.
func (m *machine) isEvicted() bool {
	return m.Spot && m.stopped() && m.State != Creating && !m.neverWorked()
}

// providerID is in the Node's own spelling.
func (m *machine) providerID() string {
	if m.node.ProviderID != "" {
		return m.node.ProviderID
	}
	return m.ID.ProviderID()
}

// nodeName is what its Node is, or would be, called.
func (m *machine) nodeName() string { return cmp.Or(m.watched.Name, m.HostName, m.ID.Name) }

func (m *machine) names() Names            { return Names{m.key, m.HostName} }
func (m *machine) listed() bool            { return m.missingSince.IsZero() }
func (m *machine) leaving() bool           { return m.intent != nil || m.State == Deleting }
func (m *machine) visible() bool           { return m.listed() && m.phaseIfKept() >= failed }
func (m *machine) stopped() bool           { return m.Power == PowerDeallocated || m.Power == PowerStopped }
func (m *machine) neverWorked() bool       { return m.health >= suspect }
func (m *machine) pinned() bool            { return m.watched.Pinned || m.watched.Name == "" && m.node.Pinned }
func (m *machine) hasNode(now Moment) bool { return now.since(m.node.At) < NodeMemory }

// claimed reports whether somebody has shown a purpose of their own for the machine, so that it is not ours to park or start.
func (m *machine) claimed() bool { return m.Protected || m.pinned() || m.suspected }

// member reports whether the machine needs a place in Azure's count: it exists, and Azure has not been told to delete it.
func (m *machine) member() bool {
	return m.listed() && m.State != Deleting && (m.intent == nil || m.intent.stage <= parkSent)
}

func (m *machine) hasLeft() bool { return !m.member() }

// runs reports whether a pool's status counts the machine, as far as we can tell.
func (m *machine) runs() bool {
	return m.Power == PowerOn || m.Power == PowerUnread && m.State != Failed && m.State != Creating
}

// is reports whether a listed machine is this one, and not another that was given its ID.
func (m *machine) is(listed Machine) bool {
	switch {
	case m.VMID != "" && listed.VMID != "":
		return m.VMID == listed.VMID
	case !m.Created.IsZero() && !listed.Created.IsZero():
		return m.Created.Equal(listed.Created)
	}
	return listed.State != Creating || (m.listed() && m.State != Deleting) || m.State == Creating
}

// update takes in a new listing of the machine.
func (m *machine) update(listed Machine, at Stamp) {
	listed.ID, listed.HostName = m.ID, m.HostName // Keep one copy of its strings.
	listed.VMID = cmp.Or(m.VMID, listed.VMID)
	if listed.Created.IsZero() {
		listed.Created = m.Created
	}
	if listed.State == Updating && m.State == Creating {
		listed.State = Creating // Extensions are installed under this state.
	}
	if listed.Power != PowerUnread && !at.before(m.powerRead) {
		m.powerRead = at
	} else if listed.State == m.State {
		listed.Power, listed.Failure, listed.FailedAt, listed.BootstrapFailed = m.Power, m.Failure, m.FailedAt, m.BootstrapFailed || listed.BootstrapFailed
	}
	if listed.ProtectionUnread {
		listed.Protected = m.Protected
	} else {
		m.protectionRead = at.Time
	}
	m.Machine, m.missingSince = listed, time.Time{}
}

func (m *machine) showsWork() bool {
	return !m.BootstrapFailed && (m.State == Succeeded || m.State == Failed && m.Power == PowerOn)
}

// diagnose decides whether the machine is a failed creation. CA deletes those without draining them,
// so without proof it is not reported as one.
func (m *machine) diagnose(now Moment) {
	switch {
	case m.health == joined && m.failedAfterAll():
		m.health, m.reportFrom = suspect, now.Loop+2
	case m.health == joined:
	case m.State != Failed:
		m.health = provisioning
	case m.health == suspect && now.Loop >= m.reportFrom, m.health == deleteBlocked && !now.Time.Before(m.retryAt):
		m.health = createFailed
	case m.health <= suspect && m.failedWithScaleUp(now) && !m.hasNode(now) && m.cannotHaveRun():
		m.health = createFailed
	case m.health != provisioning:
	case m.failedWithScaleUp(now), m.failedAtBirth(now):
		m.health, m.reportFrom = suspect, now.Loop+2
	}
}

// failedAfterAll is for a VM that showed as Succeeded before its extensions had run, and has failed our scale-up.
func (m *machine) failedAfterAll() bool {
	return m.BootstrapFailed && m.node.At.IsZero() && m.scaleUp != nil && m.scaleUp.cause.InGuest()
}

// mayBeFailedCreation reports whether the machine is one, or our operation's end may yet show that.
func (m *machine) mayBeFailedCreation() bool {
	return m.neverWorked() || m.health == provisioning && m.scaleUp != nil && m.scaleUp.stage < scaleUpUnknown
}

// cannotHaveRun is for a machine that has failed with its scale-up. After a failed extension, a Node may yet join.
func (m *machine) cannotHaveRun() bool {
	inGuest := m.BootstrapFailed || m.Power == PowerUnread && m.scaleUp.cause.InGuest()
	return !inGuest && (m.Power != PowerDeallocated || m.scaleUp.stage == scaleUpFailed)
}

func (m *machine) failedWithScaleUp(now Moment) bool {
	up := m.scaleUp
	switch {
	case up == nil:
		return false
	case m.BootstrapFailed:
		return true
	case up.stage == scaleUpSucceeded, up != m.slot.scaleUp && now.since(up.endedAt) > 2*readLag:
		return false
	case m.Power == PowerDeallocated && up.stage < scaleUpUnknown:
		return false // It may have run for a moment, and then the operation succeeds.
	case m.Power == PowerUnread:
		return up.stage == scaleUpFailed && (up.cause.Class.OutOfResources() || up.cause.InGuest())
	}
	return m.Power != PowerOn
}

// failedAtBirth goes by Azure's word alone, which is all there is after a restart.
func (m *machine) failedAtBirth(now Moment) bool {
	if m.Created.IsZero() || now.since(m.Created) > NewMachineAge {
		return false
	}
	if m.BootstrapFailed || m.Power == PowerDeallocated && m.slot.rules.Parks { // The latter would pass for parked.
		return true
	}
	if m.Failure == nil || !m.Failure.Class.OutOfResources() {
		return false
	}
	failedAtOnce := !m.FailedAt.IsZero() && m.FailedAt.Sub(m.Created) < tooSoonToHaveWorked
	return m.Power == PowerNone || m.Power == PowerDeallocated && failedAtOnce
}

// cause is the best account of why a creation failed. The operation's has the request ID.
func (m *machine) cause() *armerr.Error {
	var ofOperation *armerr.Error
	if m.scaleUp != nil {
		ofOperation = m.scaleUp.cause
	}
	if ofOperation != nil && ofOperation.Class.OutOfResources() && !m.BootstrapFailed {
		return ofOperation
	}
	return cmp.Or(m.Failure, ofOperation, armerr.FromCode("", "Azure could not create the VM and gave no reason"))
}
