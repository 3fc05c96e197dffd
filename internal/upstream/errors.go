package upstream

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/descriptors"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/netguard"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/redact"
	"github.com/toolberth/toolberth/internal/upstream/coding"
)

// Error is the type of every error that this package's connections return.
type Error struct {
	Cause events.Cause
	// Message is bounded, and has known secrets struck.
	Message string
	// NotRun means that the request provably did not run.
	NotRun bool
	// Server is the server's JSON-RPC error object, unchanged, if it sent one.
	Server []byte
	// RetryAfter is the wait that the server asked for.
	RetryAfter time.Duration

	// status and code are the HTTP status and JSON-RPC code of a refusal, and said
	// is the server's own words, struck.
	status int
	code   int64
	said   string
	// gone means that no connection to the server could be made.
	gone bool
	// silent means that the request was given up after a silence, and garbled that
	// what came in answer was not JSON-RPC.
	silent, garbled bool
	// crowded means that the answer found no room in the process's budget.
	crowded bool
	// maybeSSE marks a refused probe at a URL that took no initialize either.
	maybeSSE  bool
	challenge *challenge
	wrapped   error
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the context's or the Authorizer's error, if that was the reason.
func (e *Error) Unwrap() error { return e.wrapped }

// Unauthorized reports whether the server answered HTTP 401.
func (e *Error) Unauthorized() bool { return e.status == http.StatusUnauthorized }

// Status returns the HTTP status of a refusal, or 0.
func (e *Error) Status() int { return e.status }

// Code returns the JSON-RPC code of the server's error, or 0.
func (e *Error) Code() int64 { return e.code }

func errorf(cause events.Cause, format string, args ...any) *Error {
	return &Error{Cause: cause, Message: fmt.Sprintf(format, args...)}
}

// The methods below return copies, because a connection's error is shared.

func (e *Error) unsent(notRun bool) *Error {
	c := *e
	c.NotRun = notRun
	return &c
}

func (e *Error) asGarbled() *Error {
	c := *e
	c.garbled = true
	return &c
}

func (e *Error) during(what string) *Error {
	c := *e
	c.Message = what + ": " + e.Message
	return &c
}

// orNil keeps a nil *Error from becoming a non-nil error.
func (e *Error) orNil() error {
	if e == nil {
		return nil
	}
	return e
}

// rejected reports whether the server turned down this very request, as opposed
// to being unreachable, overloaded or closed to us.
func (e *Error) rejected() bool {
	if e.Server != nil {
		return true
	}
	return e.Cause == events.CauseHTTP && !e.transient() && (e.status < 500 || e.status == http.StatusNotImplemented)
}

func (e *Error) transient() bool {
	switch e.status {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

func interrupted(ctx context.Context, notRun bool) *Error {
	e := &Error{Cause: events.CauseTransport, Message: "the request was cancelled", NotRun: notRun, wrapped: ctx.Err()}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		e.Cause, e.Message = events.CauseTimeout, "the server did not answer in time"
	}
	return e
}

func oversize(limit int) *Error {
	return errorf(events.CauseSizeCap, "the result is over the limit of %d bytes; ask for less, or raise maxResultBytes", limit)
}

// noRoom words the budget's refusal of an answer.
func noRoom(refusal error) *Error {
	message := refusal.Error()
	if e, ok := errors.AsType[*events.Error](refusal); ok {
		message = e.Message
	}
	return &Error{Cause: events.CauseSizeCap, Message: message, crowded: true}
}

// serverError wraps a JSON-RPC error object.
func serverError(object []byte, secrets *redact.Secrets) *Error {
	v := rawjson.View(object)
	if !v.IsObject() || rawjson.Check(object) != nil {
		return errorf(events.CauseProtocol, "the server answered with a malformed error: %s", secrets.Quote(string(object)))
	}
	code, said := v.Get("code").Int(), secrets.Quote(v.Get("message").Str)
	e := errorf(events.CauseProtocol, "the server answered with error %d: %s", code, said)
	e.Server, e.code, e.said = object, code, said
	return e
}

// networkError classes a failure to send a request or to read its answer.
func networkError(err error, connected bool, secrets *redact.Secrets) *Error {
	var (
		dns         *net.DNSError
		verify      *tls.CertificateVerificationError
		undecodable *coding.Error
	)
	text := secrets.Quote(err.Error())
	var e *Error
	switch {
	case errors.Is(err, netguard.ErrForbidden):
		e = errorf(events.CauseDestination, "%v", netguard.ErrForbidden)
	case errors.As(err, &undecodable):
		e = errorf(events.CauseProtocol, "%s", text)
	case errors.As(err, &dns):
		// The full text has the resolver's address, which is not for an untrusted caller.
		e = errorf(events.CauseDNS, "the host name %q did not resolve: %s", secrets.Quote(dns.Name),
			strings.TrimSpace(dns.Err[strings.LastIndex(dns.Err, ": ")+1:]))
	case errors.As(err, &verify):
		e = errorf(events.CauseTLS, "the server's certificate was not accepted (set its CA if it has a private one): %s", text)
	case strings.Contains(err.Error(), "tls: "):
		e = errorf(events.CauseTLS, "TLS failed: %s", text)
	case !connected:
		e = errorf(events.CauseUnreachable, "could not connect to the server: %s", text)
	default:
		e = errorf(events.CauseTransport, "the connection broke: %s", text)
	}
	e.NotRun, e.gone = !connected, !connected && !shortOfDescriptors(err)
	return e
}

func authorizerError(ctx context.Context, err error, status int, secrets *redact.Secrets) *Error {
	if ctx.Err() != nil {
		return interrupted(ctx, true)
	}
	e := &Error{Cause: events.CauseAuth, Message: secrets.Quote(err.Error()), NotRun: true, status: status, wrapped: err}
	var temporary interface{ Temporary() bool }
	if errors.As(err, &temporary) && temporary.Temporary() {
		e.Cause, e.status = events.CauseUnreachable, 0
	}
	return e
}

func foreignOrigin(does string, target *url.URL) *Error {
	return errorf(events.CauseDestination,
		"the server %s another origin, %.200q, where credentials are not sent; if you trust it, configure that URL", does, mcpwire.Origin(target))
}

// shortOfDescriptors reports whether a dial failed for this process's own lack, which
// says nothing of the server.
func shortOfDescriptors(err error) bool {
	return errors.Is(err, descriptors.ErrShort) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
