// Package armerr turns whatever a call to Azure returns into one line with a class that callers can act on.
package armerr

import (
	"cmp"
	"errors"
	"strings"
	"time"
	"unicode"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	sdkerrors "github.com/Azure/azure-sdk-for-go-extensions/pkg/errors"

	"github.com/azureautoscaler/azure-autoscaler/cloudprovider"
)

// maxMessage keeps 1,000 failed instances, a full scale set, well under the 4 MiB that CA accepts in one reply.
const maxMessage = 600

// Error is a failed call or a failed operation.
type Error struct {
	Class Class
	// Code is Azure's most specific error code, or one of ours. It is never empty.
	Code    string
	Message string
	// RequestID is what Azure's support asks for.
	RequestID string
	// Status is the HTTP status: 0 without a reply, and 200 for an operation that failed after it was accepted.
	Status int
	// RetryAt is the earliest time for another try, if Azure named one.
	RetryAt time.Time

	cause error
}

// New makes an error of our own.
func New(class Class, code, message string) *Error {
	return &Error{Class: class, Code: code, Message: oneLine(message)}
}

// Refused is our own refusal of a request. It matches cloudprovider.ErrRefused.
func Refused(code, message string) *Error {
	return &Error{Class: Other, Code: code, Message: oneLine(message), cause: cloudprovider.ErrRefused}
}

// NotSent is the error of a call that never left this process, and may be repeated at retryAt. cause may be nil.
func NotSent(code, message string, retryAt time.Time, cause error) *Error {
	return &Error{Class: Throttled, Code: code, Message: oneLine(message), RetryAt: retryAt, cause: cause}
}

// FromCode classifies a failure that Azure stored on a resource, such as in a VM's instance view.
func FromCode(code, message string) *Error {
	return New(classify(0, code, message), cmp.Or(code, "ProvisioningFailed"), message)
}

// Of classifies err. It returns nil for nil, and Unanswered for an error that holds no reply from Azure.
func Of(err error) *Error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	var e *Error
	if signIn, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok {
		e = New(Denied, "SignInFailed", signIn.Error())
	} else if response := sdkerrors.IsResponseError(err); response != nil {
		e = fromResponse(response)
	} else {
		e = New(Unanswered, "NoReply", withoutURL(err))
	}
	e.cause = err
	return e
}

// Wrap is Of for returning: nil stays a nil error.
func Wrap(err error) error {
	if err == nil {
		return nil
	}
	return Of(err)
}

// Is reports whether err is of the class.
func Is(err error, class Class) bool {
	return err != nil && Of(err).Class == class
}

func (e *Error) Error() string {
	text := e.Code
	if e.Message != "" {
		text += ": " + e.Message
	}
	if e.RequestID != "" {
		text += " (request ID " + e.RequestID + ")"
	}
	return text
}

func (e *Error) Unwrap() error { return e.cause }

// oneLine makes text fit for a log line, an event and a protobuf string.
func oneLine(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	text = strings.Join(words, " ")
	if len(text) > maxMessage {
		text = text[:maxMessage] + "..."
	}
	return strings.ToValidUTF8(text, "")
}
