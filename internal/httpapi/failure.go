package httpapi

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/store"
)

// Failure is the body of every error.
type Failure struct {
	Error Problem `json:"error"`
}

// Problem is an [events.Error] that always says whether the request ran.
type Problem struct {
	events.Error
	Ran string `json:"ran" jsonschema:"no, unknown, or yes for a result that was too large"`
}

func newFailure(e *events.Error) Failure {
	switch {
	case e.Ran:
		return Failure{Problem{*e, "yes"}}
	case e.NotRun():
		return Failure{Problem{*e, "no"}}
	}
	return Failure{Problem{*e, "unknown"}}
}

// Err returns the error that the failure was made of.
func (f Failure) Err() *events.Error {
	e := f.Error.Error
	e.Ran = f.Error.Ran == "yes"
	return &e
}

var statuses = map[events.Code]int{
	events.BadRequest: http.StatusBadRequest, events.Denied: http.StatusForbidden,
	events.UnknownServer: http.StatusNotFound, events.UnknownTool: http.StatusNotFound, events.UnknownTask: http.StatusNotFound,
	events.StaleSnapshot: http.StatusConflict, events.TooLarge: http.StatusRequestEntityTooLarge,
	events.Busy: http.StatusTooManyRequests, events.Unavailable: http.StatusServiceUnavailable,
}

func badRequest(format string, args ...any) error {
	return events.Errorf(events.BadRequest, format, args...)
}

// failureOf gives any error a code. Those of package admin that have none, and do not
// come from the store, say what is wrong with the request.
func failureOf(err error, mayHaveWritten bool) *events.Error {
	if e, ok := errors.AsType[*events.Error](err); ok {
		return e
	} else if code, ok := errors.AsType[events.Code](err); ok {
		return &events.Error{Code: code, Message: strings.TrimPrefix(err.Error(), string(code)+": ")}
	}
	e := &events.Error{Code: events.BadRequest, Message: err.Error()}
	_, fromJetStream := errors.AsType[*jetstream.APIError](err)
	outages := []error{context.DeadlineExceeded, context.Canceled, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrConnectionClosed, store.ErrNoStore}
	if fromJetStream || slices.ContainsFunc(outages, func(outage error) bool { return errors.Is(err, outage) }) {
		e.Code = events.Unavailable
		if mayHaveWritten {
			e.Code = events.OutcomeUnknown
		}
	}
	return e
}

// fail ends the response with an error, in whatever way is still open.
func (x *exchange) fail(e *events.Error) {
	e = x.caller.Failure(e)
	if origin := x.Public.Of(x.r); e.Connect != "" && origin != "" {
		e.Message += "; connect it at " + origin + e.Connect
	}
	switch x.begun {
	case "":
		writeFailure(x.w, &x.peer, cmp.Or(statuses[e.Code], http.StatusBadGateway), e)
	case typeEvents:
		_ = x.sendValue("error", 0, newFailure(e)) // nobody is left to tell
	default:
		panic(http.ErrAbortHandler) // so that half an answer cannot pass for a whole one
	}
}

func writeFailure(w http.ResponseWriter, body io.Writer, status int, e *events.Error) {
	setHeaders(w.Header(), typeJSON)
	if e.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(e.RetryAfter.Std().Seconds()))))
	}
	w.WriteHeader(status)
	text, _ := rawjson.Marshal(newFailure(e)) // plain data always encodes
	_, _ = body.Write(append(text, '\n'))
}

// refusalWriter turns the text with which the bearer check refuses into a [Failure].
type refusalWriter struct {
	http.ResponseWriter
	status int
}

func (w *refusalWriter) WriteHeader(status int) { w.status = status }

func (w *refusalWriter) Write(text []byte) (int, error) {
	e := &events.Error{Code: events.Denied, Message: strings.TrimSpace(string(text))}
	if w.status == http.StatusServiceUnavailable {
		e.Code = events.Unavailable
	}
	writeFailure(w.ResponseWriter, w.ResponseWriter, w.status, e)
	return len(text), nil
}
