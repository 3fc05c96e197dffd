package events

import "fmt"

// Code classes a failed request. A Code is itself an error, so that
// errors.Is(err, events.Busy) works.
type Code string

// The error codes. All but OutcomeUnknown, ServerError and a TooLarge about a
// result mean that the call certainly did not run: see [Error.NotRun].
const (
	UnknownServer Code = "unknown-server"
	UnknownTool   Code = "unknown-tool"
	UnknownTask   Code = "unknown-task"
	StaleSnapshot Code = "stale-snapshot"
	Denied        Code = "denied"
	TooLarge      Code = "too-large"
	Busy          Code = "busy"
	Unavailable   Code = "unavailable"
	// BadRequest is a request that is not well formed.
	BadRequest Code = "bad-request"
	// OutcomeUnknown is a call that may have run.
	OutcomeUnknown Code = "outcome-unknown"
	// ServerError is the server's own answer, unchanged in [Error.Server].
	ServerError Code = "server-error"
)

// Error returns the code itself.
func (c Code) Error() string { return string(c) }

// Error is a failed request.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Ran is set on a TooLarge error about a result: the call ran, and its
	// result was dropped.
	Ran bool `json:"ran,omitempty"`
	// RetryAfter is when another try is worth making, if that is known.
	RetryAfter Duration `json:"retryAfter,omitempty"`
	// Server is the server's JSON-RPC error object, with ServerError.
	Server Raw `json:"server,omitempty"`
	// Connect is set on a Denied whose caller must first connect an account of its own. It is
	// the path and query of that page, on any of the fleet's gateways.
	Connect string `json:"connect,omitempty"`
	// Rule is set on a Denied that a rule decided. It is the rule's place in [Spec.Rules], from 1.
	Rule int `json:"rule,omitempty"`
}

// Errorf returns an Error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// NotRun reports whether the call certainly did not run.
func (e *Error) NotRun() bool { return !e.Ran && e.Code != OutcomeUnknown && e.Code != ServerError }

// Error returns the code and the message, and says whether the call may have run.
func (e *Error) Error() string {
	switch {
	case e.NotRun():
		return fmt.Sprintf("%s (not run): %s", string(e.Code), e.Message)
	case e.Code == OutcomeUnknown:
		return fmt.Sprintf("%s (may have run): %s", string(e.Code), e.Message)
	default:
		return fmt.Sprintf("%s: %s", string(e.Code), e.Message)
	}
}

// Unwrap returns the error's code.
func (e *Error) Unwrap() error { return e.Code }

// Cause classes why a connection or a listing failed. Readers must expect
// causes that are not listed here.
type Cause string

// The causes.
const (
	CauseNotFound    Cause = "command-not-found"
	CauseExited      Cause = "exited"
	CauseDNS         Cause = "dns"
	CauseTLS         Cause = "tls"
	CauseUnreachable Cause = "unreachable"
	// CauseDestination is an address or a redirect that policy forbids.
	CauseDestination Cause = "destination-refused"
	CauseAuth        Cause = "auth"
	CauseNotMCP      Cause = "not-mcp"
	// CauseHTTP is an HTTP status, such as 429 or 503, that has no cause of its own.
	CauseHTTP        Cause = "http-status"
	CauseTimeout     Cause = "timeout"
	CauseSessionLost Cause = "session-lost"
	// CauseTransport is a connection that broke.
	CauseTransport Cause = "transport"
	// CauseProtocol is a handshake or a reply that MCP does not allow.
	CauseProtocol Cause = "protocol"
	// CauseListing is a listing that the server answered with an error.
	CauseListing    Cause = "listing-failed"
	CauseCursorLoop Cause = "cursor-loop"
	CausePageCap    Cause = "page-cap"
	CauseSizeCap    Cause = "size-cap"
	// CauseLoop is a server that leads back to this fleet. It is invalid until it no longer does.
	CauseLoop Cause = "loop"
	// CauseSandbox is a sandbox that its worker cannot enforce. The server is invalid until it can.
	CauseSandbox Cause = "sandbox"
	// CauseNoOwner is a server that no live worker owns.
	CauseNoOwner Cause = "no-owner"
	// CauseStore is a catalog or a spec that could not be stored or read back.
	CauseStore Cause = "store"
)
