package calls

import (
	"context"
	"errors"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/internal/wake"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// send is the end of the pipeline: it hands the call's bytes to its connection, once.
func send(ctx context.Context, r *Request) rpc.Reply {
	conn := r.admission.lease.Conn()
	request := upstream.Request{
		Method: r.Method, Params: r.params, Name: r.name, Held: r.Held(),
		LogLevel: r.LogLevel, Capabilities: []byte(r.Capabilities), Turn: &r.admission, Headers: r.Headers,
	}
	limited, clock := startClock(ctx, r.Server.Record.Limits())
	if r.Run != nil {
		request.Task = r.Run
		if r.Approved == nil || !r.Approved.Attended { // or else a caller waits, as for any call
			clock.allowForTask(r.Run, r.Server.Record)
		}
	}
	defer clock.stop()
	clock.relay(&request, r.Listener)
	var result upstream.Result
	var err error
	if r.tracer == nil {
		result, err = conn.Call(limited, request)
	} else {
		result, err = callTraced(limited, r, conn, request)
	}
	if err == nil {
		r.sent, r.toolError = true, result.IsError
		if result.IsError {
			r.answer = toolErrorAnswer(conn.Conn, r, result.JSON)
		}
		r.Server.Inbox.Accept(owned.Name{Kind: r.kind, Name: r.name})
		return rpc.Reply{Body: result.JSON, Child: conn.Child, Restarted: conn.TellRestart(r.Caller.Name, r.Session)}
	}
	failure := classify(err)
	r.sent, r.answer = r.sent || !failure.NotRun(), errorAnswer(err)
	if limited.Err() != nil && ctx.Err() == nil {
		failure.Message = context.Cause(limited).Error()
		return Refuse(failure)
	}
	if cause, ok := errors.AsType[*upstream.Error](err); ok && cause.Cause == events.CauseAuth {
		record, _ := r.Server.Record.Current()
		if registry.IsPersonal(record) && failure.NotRun() {
			return Refuse(registry.ErrNotConnected(record, r.Caller.Name, failure.Message))
		}
		if name := callersKey(r); name != "" && cause.Unauthorized() {
			failure.Message += "; check the header " + name + ", which each client sends for itself"
			return Refuse(failure)
		}
		failure.Message += r.Server.Record.LoginAdvice(ctx)
		if cause.Unauthorized() && !wake.Closed(conn.Done()) && !owned.OnDemand(record) {
			r.Server.Inbox.Refuse(owned.Name{Kind: r.kind, Name: r.name})
		}
	}
	r.connLost = failure.Code == events.OutcomeUnknown || failure.Code == events.Unavailable && wake.Closed(conn.Done())
	return Refuse(failure)
}

// classify turns a failure upstream into the caller's error.
func classify(err error) *events.Error {
	cause, ok := errors.AsType[*upstream.Error](err)
	if !ok {
		return events.Errorf(events.OutcomeUnknown, "%v", err)
	}
	failure := &events.Error{Code: events.OutcomeUnknown, Message: cause.Message, RetryAfter: events.Duration(cause.RetryAfter)}
	switch {
	case cause.Cause == events.CauseSizeCap:
		failure.Code, failure.Ran = events.TooLarge, !cause.NotRun
	case cause.NotRun:
		failure.Code = events.Unavailable
	case cause.Server != nil:
		failure.Code, failure.Server = events.ServerError, events.Raw(cause.Server)
	}
	return failure
}
