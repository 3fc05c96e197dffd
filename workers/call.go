package workers

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/glob"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/upstream"
)

// maxSends bounds how often a call that provably did not run is sent again.
const maxSends = 3

// call is one MCP request on its way to a server.
type call struct {
	in     *rpc.Incoming
	caller *access.Caller
	params []byte
	// What it names, read from params so that what is checked is what is sent.
	kind events.Kind
	name string
	span trace.Span // nil unless it is traced
	sent bool       // the server may have got it

	toolError bool // the result has isError
}

// call relays a request to the server, and accounts for it.
func (t *tenure) call(ctx context.Context, in *rpc.Incoming, caller *access.Caller) rpc.Reply {
	began := time.Now()
	t.w.calls.Add(1)
	defer t.w.calls.Add(-1)
	t.usage.enter()
	defer t.usage.leave()

	c := &call{in: in, caller: caller}
	reply := rpc.Reply{Error: c.read(ctx, t.limits().MaxRequestBytes)}
	if reply.Error == nil {
		if reply = t.relay(t.startSpan(ctx, c, began), c); reply.Moved {
			c.endSpan("moved")
			return reply
		}
	}

	took, outcome := time.Since(began), outcomeOf(ctx, reply, c.toolError)
	t.w.meters.calls.Of(outcome).Observe(took)
	c.endSpan(outcome)
	// A refusal says nothing of the server, unless it is for the server's being down.
	if c.sent || outcome == string(events.Unavailable) {
		t.usage.noteCall(took, outcome)
	}
	r, terms := t.current()
	record := audit.Record{
		Time: began, Tenant: r.Tenant, Caller: caller.Name, Act: in.Method, Server: r.Name, Name: c.name,
		Outcome: outcome, Duration: events.Duration(took), Worker: t.w.opts.ID,
	}
	if terms.spec != nil && terms.spec.AuditPayloads && c.params != nil {
		record.Arguments, record.Result = events.Raw(gjson.GetBytes(c.params, "arguments").Raw), events.Raw(reply.Body)
	}
	t.w.audit.Write(record)
	return reply
}

func outcomeOf(ctx context.Context, reply rpc.Reply, toolError bool) string {
	switch {
	case reply.Error == nil && toolError:
		return audit.ToolError
	case reply.Error == nil:
		return audit.OK
	case errors.Is(ctx.Err(), context.Canceled):
		return audit.Cancelled
	}
	return string(reply.Error.Code)
}

// read takes in the params, and finds what they name.
func (c *call) read(ctx context.Context, limit int) *events.Error {
	if refusal := mayCall(c.caller, c.in.Token); refusal != nil {
		return refusal
	}
	params, failure := c.in.ReadBody(ctx, limit)
	if failure != nil {
		return failure
	}
	if err := rawjson.Check(params); err != nil {
		return events.Errorf(events.BadRequest, "the request's arguments cannot be used: %v", err)
	}
	holder, err := rawjson.View(params), error(nil)
	switch c.in.Method {
	case "tools/call":
		c.kind = events.Tool
	case "prompts/get":
		c.kind = events.Prompt
	case "resources/read", methodSubscribe:
		c.kind = events.Resource
	case "completion/complete":
		if holder, err = rawjson.Only(holder, "ref"); holder.Get("type").Str == "ref/prompt" {
			c.kind = events.Prompt
		} else {
			c.kind = events.Resource
		}
	default:
		return events.Errorf(events.BadRequest, "method %q is not relayed", c.in.Method)
	}
	name, ambiguous := rawjson.Only(holder, c.kind.NameField())
	if err = errors.Join(err, ambiguous); err != nil {
		return events.Errorf(events.BadRequest, "the params of %s: %v", c.in.Method, err)
	}
	if !holder.IsObject() || name.Type != gjson.String {
		return events.Errorf(events.BadRequest, "the params of %s must be an object with a string %q", c.in.Method, c.kind.NameField())
	}
	if caps := c.in.Capabilities; caps != "" && rawjson.Check([]byte(caps)) != nil {
		return events.Errorf(events.BadRequest, "the capabilities are not valid JSON")
	}
	c.params, c.name = params, strings.Clone(name.Str)
	return nil
}

// relay sends the call until it has run, or may have. It is sent again only when
// it provably did not run, or once when the operator has opted its tool in.
func (t *tenure) relay(ctx context.Context, c *call) rpc.Reply {
	for sends, repeated := 1, false; ; sends++ {
		reply, again := t.attempt(ctx, c)
		_, terms := t.current()
		switch {
		case repeated && (reply.Moved || reply.Error != nil && reply.Error.NotRun()):
			return rpc.Fail(events.OutcomeUnknown, "the call was cut off, and could not be sent again")
		case reply.Error == nil || !again || sends >= maxSends || ctx.Err() != nil:
			return reply
		case reply.Error.NotRun():
		case !repeated && c.kind == events.Tool && terms.spec != nil && glob.Match(terms.spec.RetryTools, c.name):
			repeated = true
		default:
			return reply
		}
	}
}

// attempt sends the call once. With again, it failed through the connection, and
// another might do better.
func (t *tenure) attempt(ctx context.Context, c *call) (reply rpc.Reply, again bool) {
	pass, refusal := t.admit(ctx, c)
	if pass == nil {
		return refusal, false
	}
	defer pass.release()
	conn := pass.lease.Conn()

	request := upstream.Request{
		Method: c.in.Method, Params: c.params, Name: c.name,
		LogLevel: c.in.LogLevel, Capabilities: []byte(c.in.Capabilities),
	}
	limited, clock := startClock(ctx, t.limits())
	defer clock.stop()
	clock.relay(&request, c.in.Listener)
	result, err := t.send(limited, c, conn, request)
	if err == nil {
		c.sent, c.toolError = true, result.IsError
		return rpc.Reply{Body: result.JSON, Child: conn.child, Restarted: conn.tellRestart(c.caller.Name, c.in.Session)}, false
	}
	failure := classify(err)
	c.sent = c.sent || !failure.NotRun()
	if limited.Err() != nil && ctx.Err() == nil {
		failure.Message = context.Cause(limited).Error()
		return rpc.Reply{Error: failure}, false
	}
	return rpc.Reply{Error: failure}, failure.Code == events.OutcomeUnknown || failure.Code == events.Unavailable && closed(conn.Done())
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
