package tasks

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/workers/internal/calls"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

const (
	maxLabelBytes = 1 << 10
	maxNameBytes  = 1 << 10
)

func errTaskOptions() error {
	return events.Errorf(events.BadRequest, "a task needs its options, with a label of at most %d bytes", maxLabelBytes)
}

// Start takes a call that is to be a task, or may become one, once [calls.Accept] has let it in.
func (rn *runner) Start(ctx context.Context, in *calls.Request) rpc.Reply {
	if in.Task == nil || len(in.Task.Label) > maxLabelBytes {
		return calls.Refuse(errTaskOptions())
	}
	r, req := rn.describe(in)
	if in.Op == rpc.OpCall {
		return rn.startAttached(ctx, in, r, req)
	}
	r.State = events.TaskQueued
	if failure := rn.accept(ctx, r, req); failure != nil {
		return calls.Refuse(failure)
	}
	in.HandedOn = true
	return brief(r)
}

// describe returns the record of a call, and its request as a task keeps it: with an
// assertion in place of the token, which ends with the token and is not charged again.
func (rn *runner) describe(in *calls.Request) (*record, rpc.Request) {
	server, _ := in.Server.Record.Current()
	params, name := in.Params()
	r := &record{
		ID: strings.ToLower(rand.Text()), Tenant: in.Tenant, Caller: in.Caller.Name, Server: server.Name,
		Method: in.Method, Name: clip(name, maxNameBytes), Label: in.Task.Label, TTL: ttlOf(in.Task.TTL), Timeout: in.Task.Timeout,
		Key: in.Key, Home: in.Key, UID: server.UID, Replica: registry.IsReplica(server),
	}
	if r.Replica || server.Private != nil && !owned.OnDemand(server) {
		r.Home = events.KeyOf(server.Tenant, server.Name)
		if home := rn.fleet.Record(r.Home); home != nil {
			r.UID = home.UID
		}
	}
	return r, rpc.Request{
		Format: in.Format, Op: rpc.OpCall, Method: in.Method, Body: params, Token: in.Caller.Assertion(),
		Session: in.Session, Agent: in.Agent, Pin: in.Pin, Capabilities: in.Capabilities, Trace: in.Trace, Headers: in.Headers,
	}
}

// accept stores a new task, if its caller has room for it.
func (b bucket) accept(ctx context.Context, r *record, req rpc.Request) error {
	if err := b.mirror.ready(ctx); err != nil {
		return err
	}
	release, refusal := b.usage.reserveTask(r.owner(), len(req.Body)+len(req.Capabilities))
	if refusal != nil {
		return refusal
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	var err error
	if r.Request, err = b.records.writeRequest(ctx, r.ID, req); err != nil {
		return events.Errorf(events.Unavailable, "storing the task: %v", err)
	}
	r.Bytes = r.Request.Size
	if err := b.records.create(ctx, r); err != nil {
		return events.Errorf(events.OutcomeUnknown, "the store did not confirm task %s, which runs if it is there: %v", r.ID, err)
	}
	b.mirror.reach(ctx, r) // which then counts it
	return nil
}

// startAttached runs a call for its caller, and answers with a task if it goes on for long.
func (rn *runner) startAttached(ctx context.Context, in *calls.Request, r *record, req rpc.Request) rpc.Reply {
	x := rn.newRun(r, true)
	x.conversation.attach(in.Listener)
	defer x.conversation.attach(rpc.Listener{})
	defer close(x.left)
	var err error
	if req.Body, err = in.Keep(ctx, req.Body, &x.held); err != nil {
		x.finish()
		return calls.Refuse(err)
	}
	x.request = req
	req.LogLevel = in.LogLevel
	if !rn.launch(x, func() { x.send(req) }) {
		x.finish()
		return calls.Moved
	}
	in.HandedOn = true

	long := time.NewTimer(in.Task.After.Std())
	defer long.Stop()
	for due, left := false, ctx.Done(); ; {
		select {
		case reply := <-x.replied:
			in.Held().TakeOver(&x.held)
			x.decide(false)
			return reply.Reply
		case <-left:
			x.cancel(context.Cause(ctx))
			left = nil
		case <-long.C:
			due = true
		case <-x.wanted:
			due = true
		case <-x.conversation.answered:
		}
		if !due || ctx.Err() != nil || x.decided() || !x.conversation.detach() {
			continue
		}
		// It is stored as claimed even if it has not been sent yet: a write whose answer is
		// lost must not leave a task that another run could start.
		r.State, r.Claim = events.TaskWorking, &x.claim
		err := rn.accept(ctx, r, x.request)
		x.decide(err == nil)
		if err == nil {
			return brief(r)
		}
		rn.records.Log.Debug("a call goes on without becoming a task", "server", r.Server, "error", err)
		x.conversation.attach(in.Listener)
	}
}
