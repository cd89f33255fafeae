package scaling

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/armerr"
	"github.com/azureautoscaler/azure-autoscaler/cloudprovider/azure/internal/backoff"
)

// An intent is the wish to be rid of one machine. It ends with the machine gone, or is undone.
type intent struct {
	stage     deleteStage
	reason    Reason
	keepsMin  bool
	requested Stamp
	call      *Call
	// parks means that the machine is to be deallocated instead. Its intent ends when Azure has accepted that.
	parks bool

	tries int
	// triedAt is the reading before the last try. If that try worked, a write since may have reused the ID.
	triedAt Stamp
	// preemptedAt is when such a write has shown that the machine still had its ID.
	preemptedAt time.Time
	// endedAt is when the stage became deleteVerifying or deleteDone.
	endedAt time.Time
	// givenUp is why the delete is not to be sent, or not again.
	givenUp *armerr.Error
}

type deleteStage uint8

const (
	deleteQueued deleteStage = iota
	// parkSent covers the request alone.
	parkSent
	// deleteSent covers the request and the operation that follows.
	deleteSent
	// deleteVerifying waits for a list to show the machine gone, or still there.
	deleteVerifying
	// deleteDone is never sent again: a list that still shows the machine is stale, and its ID may have passed on.
	deleteDone
)

// reprieve is a reason why a machine is not deleted after all.
func reprieve(code, why string) *armerr.Error { return armerr.New(armerr.Other, code, why) }

var (
	errDeleteWithdrawn = reprieve("DeleteWithdrawn", "the call to delete it failed")
	errDeleteExpired   = reprieve("DeleteExpired", "it waited too long for Azure")
	errCallerGone      = reprieve("CallerGone", "the autoscaler has stopped or restarted, and may have put the node back to work")
	errDeleteUnproven  = reprieve("DeleteUnproven", "the VM outlived the request to delete it")
	errIDInDoubt       = reprieve("IDInDoubt", "the VM may have gone already, and a write since then may have given its ID to a new one")
	errIDInherited     = reprieve("IDInherited", "the VM had taken over the ID of one that was to be deleted, and the request named that ID")
	errPowerUnread     = reprieve("PowerUnread", "its power state cannot be read, so it may have been started again")
	errDeleteNeedless  = reprieve("DeleteNeedless", "the machine has recovered")
)

// beingDeleted reports whether a delete of the machine is, or may be, under way in Azure.
func (m *machine) beingDeleted() bool {
	if m.intent != nil && m.intent.stage > parkSent {
		return m.intent.stage == deleteSent || m.intent.stage == deleteVerifying && m.listed()
	}
	return m.listed() && m.State == Deleting
}

// deleteUnshown is for a machine that is being deleted, and is listed as if it were not. A preempted delete explains that.
func (m *machine) deleteUnshown() bool {
	return m.listed() && m.State != Deleting && !m.intent.preemptedAt.After(m.deletingSince)
}

// heir is the next VM with the machine's ID, if it already had the ID when our delete was sent.
func (s *State) heir(m *machine) *machine {
	if m.intent == nil || m.intent.tries == 0 {
		return nil
	}
	next := s.byKey[m.key]
	if next == nil || next.intent != nil || next.scaleUp != nil || next.Created.IsZero() || !next.Created.Before(m.deletingSince) {
		return nil
	}
	return next
}

// heirHidesDelete is deleteUnshown for a delete that is still running, and has hit the machine's heir.
func (s *State) heirHidesDelete(m *machine) bool {
	heir := s.heir(m)
	return heir != nil && m.intent.stage == deleteSent && heir.member()
}

// passDeleteOn gives the heir the outcome of our delete, or the doubt about it. Nobody wants that VM gone, so nothing is sent again.
func (s *State) passDeleteOn(m *machine, now Moment) {
	d, heir := m.intent, s.heir(m)
	if heir == nil || d.stage == deleteSent || now.since(d.endedAt) > MaxLag {
		return
	}
	heir.intent = &intent{stage: deleteDone, reason: d.reason, tries: d.tries, endedAt: d.endedAt, givenUp: errIDInherited}
	heir.deletingSince = m.deletingSince
	if d.stage != deleteDone {
		heir.intent.stage = deleteVerifying
		s.emitFor([]*machine{heir}, DeleteUnknown, errIDInherited)
	}
}

// stuck takes a sign that the delete still runs. A mere doubt lasts no longer than a lag, and so is worth the wait.
func (m *machine) stuck(now Moment) bool {
	running := m.beingDeleted() && (m.State == Deleting || m.intent != nil && m.intent.stage == deleteSent)
	return running && !m.deletingSince.IsZero() && now.since(m.deletingSince) >= stuckDelete
}

// An azureDelete is what we know of Azure's delete of a machine, whoever has asked for it.
type azureDelete struct {
	// deletingSince is when Azure was told. From shownSince on, no list has shown the machine in another state.
	deletingSince, shownSince time.Time
	// overwrittenBy is our last write of a count since then. outlivedWrite means that some write has not undone the delete.
	overwrittenBy *countWrite
	outlivedWrite bool
}

// trackDelete follows each list, whose newest machine was created at the given time.
func (s *State) trackDelete(m *machine, newest time.Time, now Moment) {
	switch {
	case !m.listed():
	case m.State == Deleting:
		m.deletingSince, m.shownSince = cmp.Or(m.deletingSince, now.Time), cmp.Or(m.shownSince, now.Time)
		m.outlivedWrite = m.outlivedWrite || s.showsOutlived(m, newest)
	case m.intent == nil:
		m.azureDelete = azureDelete{}
	case m.overwrittenBy != nil && !newest.After(m.overwrittenBy.newestBefore): // The list may be from before both.
		m.azureDelete = azureDelete{deletingSince: m.deletingSince, overwrittenBy: m.overwrittenBy}
	default: // Ours may have been undone, and the next delete that shows be another.
		m.azureDelete = azureDelete{deletingSince: m.deletingSince}
	}
}

// showsOutlived is for a machine that is still being deleted. A write that had undone that would have made fewer machines
// than it ordered. Of another writer's, or one that has failed, we know only that a machine was created well after.
func (s *State) showsOutlived(m *machine, newest time.Time) bool {
	if w := m.overwrittenBy; w != nil && w.failedAt.IsZero() {
		c := m.slot.counts // Overprovisioned machines would make up the number until they go.
		return s.appeared >= w.wholeAt && (!w.basis.Overprovisions || c.members-c.in[creating] >= total(w.growth.Counts))
	}
	return newest.Sub(m.shownSince) > readLag
}

// reviewIntent moves the machine's delete on by what the last list showed, and undoes one that must not be sent.
func (s *State) reviewIntent(m *machine, now Moment) {
	switch d := m.intent; {
	case d == nil, d.stage == parkSent, d.stage == deleteSent:
	case !m.listed() || m.State == Deleting:
		if d.stage == deleteQueued { // Someone else got there first, or the list has left it out.
			d.stage, d.endedAt = deleteVerifying, now.Time
		}
		if !m.listed() && (d.tries > 0 || d.requested.before(s.writtenAt)) {
			d.givenUp = errDeleteUnproven // If it is listed again, a new VM may have its ID.
		}
	case d.stage == deleteDone:
		if s.listedAt.since(d.endedAt) > MaxLag {
			s.undoDelete(m, errDeleteUnproven, now)
		}
	case d.stage == deleteQueued || s.listedAt.since(d.endedAt) >= readLag:
		d.stage = deleteQueued
		if cause := s.whyNotDelete(m, now); cause != nil {
			s.giveUpDelete(m, cause, now)
		}
	}
}

// giveUpDelete keeps the machine out of its group while an earlier try may have worked, and a stale list hide that.
func (s *State) giveUpDelete(m *machine, cause *armerr.Error, now Moment) {
	if d := m.intent; d.tries == 0 || s.listedAt.since(d.endedAt) > MaxLag {
		s.undoDelete(m, cause, now)
	} else {
		d.stage, d.givenUp = deleteVerifying, cause
	}
}

// whyNotDelete is checked at every change up to the moment of sending, for the first try and for each later one.
func (s *State) whyNotDelete(m *machine, now Moment) *armerr.Error {
	switch d := m.intent; {
	case !s.manages(m.slot):
		return errNotManaged
	case d.givenUp != nil:
		return d.givenUp
	case m.slot.hold != "":
		return m.slot.errHeld()
	case now.callerGone(d.requested), d.parks && m.watched.Torn:
		return errCallerGone
	case now.since(d.requested.Time) > deleteExpiry:
		return errDeleteExpired
	case d.tries >= maxDeleteTries, d.tries > 0 && m.VMID == "": // Without a VMID, it may be a new VM with the old ID.
		return errDeleteUnproven
	case m.recovered(now):
		return errDeleteNeedless
	default:
		return m.objection(d.reason, now)
	}
}

func (m *machine) recovered(now Moment) bool {
	switch m.intent.reason {
	case CreateError:
		return !m.neverWorked()
	case collected:
		return m.Power != PowerDeallocated || m.live(now) || m.keptByNode()
	case neverReturned:
		return !m.neverReturned(now)
	default:
		return false
	}
}

// undoDelete puts the machine back in its group. A caller who is still waiting hears why, and since it will put
// all its nodes back to work, the rest of its call is undone too.
func (s *State) undoDelete(m *machine, cause *armerr.Error, now Moment) {
	d := m.intent
	m.intent, m.retryAt = nil, now.Time.Add(deleteAgain)
	if d.reason == CreateError && m.neverWorked() && cause != errCallerGone && cause != errDeleteWithdrawn {
		m.health = deleteBlocked
	}
	s.emitFor([]*machine{m}, DeleteUndone, cause)
	s.answer(d.call, cause, now)
}

// withdrawDeletes also takes back what an earlier call has queued for the real Nodes that this one names.
func (s *State) withdrawDeletes(c *Call, now Moment) {
	for _, m := range s.machines {
		if m.intent != nil && (m.intent.call == c || slices.Contains(c.drained, m.key)) {
			m.intent.givenUp = errDeleteWithdrawn
			s.reviewIntent(m, now)
		}
	}
}

func (s *State) queuedDeletes() (batch []*machine) {
	for _, m := range s.machines {
		if m.intent != nil && m.member() {
			batch = append(batch, m)
		}
	}
	return batch
}

func (s *State) deleteAnswered(batch []*machine, cause *armerr.Error, now Moment) {
	switch {
	case cause == nil:
		s.emitFor(batch, DeleteAccepted, nil)
		s.markTried(batch, now)
		s.deletes++
		s.deleteRetry, s.lastDelete = backoff.Retry{}, now.Time
	case inconclusive(cause):
		s.markTried(batch, now) // An error would make CA reuse nodes that Azure may be deleting.
		s.concludeDelete(batch, cause, now)
		s.deleteRetry.Fail(writeBackoff, now.Time, cause.RetryAt)
	default:
		s.deleteRefused(batch, cause, now)
	}
}

// deleteRefused follows a try that is sure to have deleted nothing. An earlier one still may have.
func (s *State) deleteRefused(batch []*machine, cause *armerr.Error, now Moment) {
	if !cause.Class.Transient() {
		s.failDelete(batch, cause, now)
		return
	}
	for _, m := range batch {
		m.intent.stage = deleteQueued
	}
	s.emitFor(batch, DeleteWaits, cause)
	s.deleteRetry.Fail(writeBackoff, now.Time, cause.RetryAt)
}

func (s *State) markTried(batch []*machine, now Moment) {
	for _, m := range batch {
		m.intent.tries++
		m.azureDelete = azureDelete{deletingSince: now.Time}
		s.answer(m.intent.call, nil, now)
	}
}

func (s *State) deleteEnded(e OperationEnded, now Moment) {
	s.deletes--
	s.concludeDelete(e.Action.batch, e.Cause, now)
	for _, m := range e.Action.batch {
		if e.Cause != nil && e.Cause.Class == armerr.Preempted {
			m.intent.stage, m.intent.preemptedAt = deleteQueued, now.Time.Add(-e.Overdue) // Unless the list shows that it goes on.
			if up := m.slot.scaleUp; up != nil && s.Overlaps && s.write != nil && !s.write.sentAt.Before(m.deletingSince) {
				up.displaced++
			}
		}
	}
}

// concludeDelete undoes a delete that has failed for certain, and leaves a doubtful one to be verified by reading.
func (s *State) concludeDelete(batch []*machine, cause *armerr.Error, now Moment) {
	for _, m := range batch {
		m.intent.stage, m.intent.endedAt = deleteVerifying, now.Time
		if cause == nil {
			m.intent.stage = deleteDone
		}
	}
	switch {
	case cause == nil:
	case inconclusive(cause) || cause.Class.Transient():
		s.resync.soon(firstResync, now)
		s.emitFor(batch, DeleteUnknown, cause)
	default:
		for _, m := range batch {
			m.intent.tries-- // This one has not worked, but an earlier one may have.
		}
		s.failDelete(batch, cause, now)
	}
	for _, m := range batch {
		s.passDeleteOn(m, now)
	}
}

func (s *State) failDelete(batch []*machine, cause *armerr.Error, now Moment) {
	s.resync.soon(firstResync, now)
	s.emitFor(batch, DeleteFailed, cause)
	for _, m := range batch {
		m.intent.stage = deleteSent // Keeps the first undo from marking the others as withdrawn, which would hide the cause.
	}
	for _, m := range batch {
		m.slot.lastFailure = &Failure{Cause: cause, At: now.Time}
		s.giveUpDelete(m, cause, now)
	}
}

// inconclusive reports whether some of a batch may be gone. Azure may refuse a whole batch for one machine that is.
func inconclusive(cause *armerr.Error) bool {
	return cause.Class == armerr.Unanswered || cause.Class == armerr.NotFound || strings.EqualFold(cause.Code, "InvalidParameter")
}
