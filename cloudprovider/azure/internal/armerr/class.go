package armerr

import (
	"net/http"
	"slices"
	"strings"

	sdkerrors "github.com/Azure/azure-sdk-for-go-extensions/pkg/errors"
)

// Class says what a failure means for the caller.
type Class string

// The classes. Their values are metric labels.
const (
	// Other is a refusal or failure that trying again will not cure.
	Other Class = "other"
	// NotFound means that the resource does not exist.
	NotFound Class = "not_found"
	// Denied means that signing in failed, or the identity lacks a permission.
	Denied Class = "denied"
	// Throttled means that the call was not carried out, and may be repeated at RetryAt.
	Throttled Class = "throttled"
	// Busy means that another operation is in the way.
	Busy Class = "busy"
	// Changed means that the resource is no longer as we read it.
	Changed Class = "changed"
	// Preempted means that a later write ended the operation, which may or may not have taken effect.
	Preempted Class = "preempted"
	// Unanswered means that Azure gave no verdict. A write may or may not have taken effect.
	Unanswered Class = "unanswered"

	// Quota means that the subscription may not have that many cores.
	Quota Class = "quota"
	// Allocation means that Azure has no hardware of the size in the region or zone just now.
	Allocation Class = "allocation"
	// Overconstrained means that Azure has no hardware that meets all of one group's demands.
	Overconstrained Class = "overconstrained"
	// Restricted means that the size is not on offer to the subscription there, or has no spot capacity.
	Restricted Class = "restricted"
	// Exhausted means that something of the group's own ran out: its subnet, or its spot price.
	Exhausted Class = "exhausted"
)

// OutOfResources reports whether another group might have room where this one has none.
func (c Class) OutOfResources() bool {
	return c == Quota || c == Allocation || c == Overconstrained || c == Restricted || c == Exhausted
}

// Transient reports whether the same request may well succeed later.
func (c Class) Transient() bool {
	return c == Throttled || c == Busy || c == Changed || c == Preempted || c == Unanswered
}

// A rule matches an error that has one of its codes and, if it has a text, that text in its message.
type rule struct {
	class Class
	codes []string
	text  string
}

// rules is the one table of Azure's error codes. The first match wins.
var rules = []rule{
	{Throttled, []string{"TooManyRequests", "Throttled", "SubscriptionRequestsThrottled"}, ""},
	{Quota, []string{sdkerrors.OperationNotAllowed}, "quota"},
	{Quota, []string{"QuotaExceeded", "ErrCode_InsufficientVCPUQuota", "InsufficientVCPUQuota"}, ""},
	{Allocation, []string{sdkerrors.AllocationFailed, sdkerrors.ZoneAllocationFailed}, ""},
	{Overconstrained, []string{
		sdkerrors.OverconstrainedAllocationRequest, sdkerrors.OverconstrainedZonalAllocationRequest,
	}, ""},
	{Restricted, []string{sdkerrors.SKUNotAvailableErrorCode}, ""},
	{Exhausted, []string{
		"SubnetIsFull", sdkerrors.InsufficientSubnetSizeErrorCode, "SpotPriceGreaterThanProvidedMaxPrice",
	}, ""},
	{Preempted, []string{"OperationPreempted", "AKSOperationPreempted", "AKSOperationPreemptedByDelete", "Canceled"}, ""},
	{Changed, []string{"PreconditionFailed", "EtagMismatch"}, ""},
	{Busy, []string{sdkerrors.OperationNotAllowed}, "in progress"},
	{Busy, []string{"Conflict", "ConflictingUserInput", "AnotherOperationInProgress", "DeploymentActive"}, ""},
}

// classify looks at the status before the code: Compute throttles with the code it also uses for quota.
func classify(status int, code, message string) Class {
	if status == http.StatusTooManyRequests {
		return Throttled
	}
	for _, r := range rules {
		hasCode := slices.ContainsFunc(r.codes, func(c string) bool { return strings.EqualFold(c, code) })
		if !hasCode || !strings.Contains(strings.ToLower(message), r.text) {
			continue
		}
		// A server error is no proof that a write was refused, unless it names what ran out.
		if status < http.StatusInternalServerError || r.class.OutOfResources() {
			return r.class
		}
	}
	switch {
	case status == http.StatusNotFound:
		return NotFound
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return Denied
	case status == http.StatusPreconditionFailed:
		return Changed
	case status == http.StatusRequestTimeout, status >= http.StatusInternalServerError:
		return Unanswered
	}
	return Other
}
