package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// Caller says on whose behalf a request is made, for a client that serves many.
type Caller struct {
	// Token stands in for [Options.Token].
	Token string
	// Session picks the instance of a server that is shared per session.
	Session string
	// Local is for `toolberth stdio`, which brings its folder and variables to the servers
	// that take them. Other programs leave it nil.
	Local rpc.Local
	// Assertion is for toolberth's gateway, and stands in for Token. Other programs leave it nil.
	Assertion *seal.Signed
	// Agent is for `toolberth stdio`, whose client it names in the audit stream. It counts for no other caller.
	Agent string
}

// credential returns what to send now, which for an assertion a key rotation changes.
func (c Caller) credential(own string) string { return cmp.Or(c.Assertion.Text(), c.Token, own) }

// Request is one MCP request for a server.
type Request struct {
	// Method is tools/call, prompts/get, resources/read or completion/complete.
	Method string
	// Params reach the server byte for byte, but for the protocol's own _meta.
	Params json.RawMessage
	// Caller, if set, makes the request in another's name than the client's.
	Caller Caller
	// AnyCatalog lets a request through a [Server] go ahead even if the catalog
	// has changed since.
	AnyCatalog bool

	// OnNotify, if set, gets the request's progress, and its log messages from
	// LogLevel up. It is not called after the request has returned.
	OnNotify func(method string, params []byte)
	LogLevel string
	// OnAsk, if set, answers the elicitation and sampling requests that an
	// interactive legacy server makes during this one. A modern server returns an
	// input_required result instead. Capabilities are the MCP client capabilities
	// that say what the caller can answer.
	OnAsk        func(ctx context.Context, method string, params []byte) ([]byte, error)
	Capabilities json.RawMessage

	// Task, if set, makes the request a task, which comes back in [Result.Task].
	Task *TaskOptions
	// TaskIfHeld has a call that a rule holds for approval come back as a task. Without it
	// the call waits for the decision, and is withdrawn if its context ends first.
	TaskIfHeld bool
	// Withdraw, once closed, also withdraws a call that awaits a decision. It ends no other.
	Withdraw <-chan struct{}

	// Header is that of the HTTP request which this one serves. Only what the server's
	// [events.Spec.ForwardHeaders] names leaves this process.
	Header http.Header

	forwarded map[string]string // that part of Header
	mayBeHeld bool              // its server is known to have rules
	ifFree    bool              // see rpc.Request
}

// ToolCall returns the request that calls a tool. Empty arguments mean none.
func ToolCall(tool string, arguments json.RawMessage) Request {
	if len(arguments) == 0 {
		arguments = json.RawMessage("{}")
	} else if rawjson.Check(arguments) != nil {
		// Spliced in, they could add members of their own. The owner refuses this.
		return Request{Method: "tools/call"}
	}
	params := rawjson.AppendString(append(make([]byte, 0, len(tool)+len(arguments)+32), `{"name":`...), tool)
	return Request{Method: "tools/call", Params: append(append(append(params, `,"arguments":`...), arguments...), '}')}
}

// Call calls a tool, whatever the server's catalog is by then. The call runs at
// most once. The end of ctx cancels it at the server.
func (c *Client) Call(ctx context.Context, server, tool string, arguments json.RawMessage) (Result, error) {
	return c.Do(ctx, server, ToolCall(tool, arguments))
}

// Do is [Client.Call] for any request.
func (c *Client) Do(ctx context.Context, server string, req Request) (Result, error) {
	return c.do(ctx, server, nil, rpc.OpCall, req)
}

// Call calls a tool as this snapshot has it. It fails with
// [events.StaleSnapshot], and does not run, if the catalog now differs or has
// been explicitly refreshed.
func (s *Server) Call(ctx context.Context, tool string, arguments json.RawMessage) (Result, error) {
	return s.Do(ctx, ToolCall(tool, arguments))
}

// Do is [Server.Call] for any request.
func (s *Server) Do(ctx context.Context, req Request) (Result, error) {
	if s.keep != nil && req.Method == "tools/call" && rawjson.Check(req.Params) == nil {
		name := rawjson.View(req.Params).Get("name").Str
		if _, ok := s.Tool(name); !ok {
			return Result{}, events.Errorf(events.UnknownTool, "this view of %q has no tool %q", s.Name(), name)
		}
	}
	var pin *rpc.Pin
	if !req.AnyCatalog {
		pin = new(rpc.PinFor(ctx, s.record))
	}
	if s.private != nil {
		if err := req.pickHeaders(s.record); err != nil {
			return Result{}, err
		}
		return s.client.doPrivate(ctx, s.private.identity, pin, rpc.OpCall, req)
	}
	return s.client.do(ctx, s.Name(), pin, rpc.OpCall, req)
}

// do sends a request to the server's owner, or a replica's. It sends again only after a reply
// that proves that nothing ran.
func (c *Client) do(ctx context.Context, name string, pin *rpc.Pin, op rpc.Op, req Request) (Result, error) {
	var wait ownerWait
	for {
		r := c.mirror.latest(name).Record
		if r == nil {
			return Result{}, c.mirror.unknown(name)
		}
		if err := req.pickHeaders(r); err != nil {
			return Result{}, err
		}
		req.mayBeHeld = registry.HasRules(r)
		switch {
		case !r.Runs():
			return Result{}, rpc.ErrDown(r)
		case pin != nil && !pin.Holds(r):
			return Result{}, rpc.ErrStale(name)
		case r.Sharing != "" || c.sender.brings(r, req.Caller):
			return c.doPrivate(ctx, c.privates.instanceIdentity(r, req.Caller), nil, op, req)
		case r.State == events.LocalOnly:
			return Result{}, rpc.ErrDown(r)
		}
		if registry.HasReplicas(r) {
			if reply, child := c.spreader.spread(ctx, r, pin, op, req); !reply.Moved {
				return c.result(ctx, child, req, reply)
			}
		} else if r.Owner != "" {
			reply := c.sender.send(ctx, rpc.Place{Key: r.Key(), Owner: r.Owner}, pin, op, req)
			if !reply.Moved {
				return c.result(ctx, name, req, reply)
			}
		}
		if !wait.pause(ctx, r.ConnectionWait, c.mirror.changed(name)) {
			return Result{}, withContext(ctx, c.sender.unowned(r))
		}
	}
}

func (c *Client) result(ctx context.Context, name string, req Request, reply rpc.Reply) (Result, error) {
	if reply.Error != nil {
		return Result{}, withContext(ctx, reply.Error)
	}
	if reply.Task {
		result, err := taskResult(reply.Body)
		if err == nil && req.Task == nil && !req.TaskIfHeld {
			return c.attend(ctx, req, *result.Task)
		}
		return result, err
	}
	// The owner tells each caller once, but many agents can be one caller.
	if reply.Child != "" && req.Caller == (Caller{}) {
		if last, ok := c.children.Swap(name, reply.Child); ok && last != reply.Child {
			reply.Restarted = true
		}
	}
	return Result{JSON: reply.Body, StateLost: reply.Restarted}, nil
}

// withContext makes the failure match ctx's error too, if that has ended.
func withContext(ctx context.Context, failure *events.Error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%w (%w)", failure, ctx.Err())
	}
	return failure
}

// ownerWait paces the tries of a request that has found no owner. The zero value
// costs nothing until its first pause.
type ownerWait struct {
	pace  backoff.BackOff
	until time.Time
}

// pause waits for the next try, or for changed, and reports whether to make it.
func (w *ownerWait) pause(ctx context.Context, limit events.Duration, changed <-chan struct{}) bool {
	if w.pace == nil {
		spec := events.Spec{Limits: events.Limits{ConnectionWait: limit}}
		w.pace, w.until = store.Backoff(context.WithoutCancel(ctx)), time.Now().Add(spec.EffectiveLimits().ConnectionWait.Std())
	}
	left := time.Until(w.until)
	select {
	case <-changed:
	case <-time.After(min(w.pace.NextBackOff(), left)):
	case <-ctx.Done():
	}
	return left > 0 && ctx.Err() == nil
}
