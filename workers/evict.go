package workers

import (
	"context"
	"errors"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/shell"
	"github.com/toolberth/toolberth/internal/upstream"
)

// alivePatience is how long a connection whose listing failed has to show that it
// still answers.
const alivePatience = 2 * time.Second

// connectionDied takes a dead connection out of the pool, and evicts it unless a
// failed listing already has.
func (t *tenure) connectionDied(ctx context.Context) error {
	cause := t.conn.Err()
	t.conn.evict()
	if t.conn = nil; !t.plan.ready {
		return nil
	}
	return t.evict(ctx, cause, asked{})
}

// evict records a failure and publishes its event, which brings the reconnect
// job. The last catalog stays, marked stale. A connection that still answers
// stays too, and carries calls until a replacement has listed.
func (t *tenure) evict(ctx context.Context, cause error, asked asked) error {
	t.unstage()
	failure, ok := errors.AsType[*upstream.Error](cause)
	if !ok {
		failure = &upstream.Error{Cause: events.CauseTransport, Message: cause.Error()}
	}
	now, state := time.Now(), events.Reconnecting
	if failure.Cause == events.CauseAuth {
		state = events.NeedsAuth
	}
	t.plan.failed(now, t.limits(), failure.Cause, failure.RetryAfter)
	retry := events.Retry{Attempt: t.plan.attempt, NextTry: t.plan.nextTry.UTC()}
	before, _ := t.current()
	reason := failure.Message
	if state == events.NeedsAuth && !onDemand(before) {
		reason += "; " + loginAdvice(before)
	}
	t.outage.failed(t.log(), now, before.Retry != nil, failure.Cause, reason)
	if err := t.commit(ctx, func(r *events.Record) {
		registry.SetState(r, state, failure.Cause, reason, now)
		registry.MarkStale(r, now)
		r.Retry = new(retry)
		asked.finish(r, unavailable(r))
		registry.Emit(r, now, events.Event{Type: events.Evicted, Cause: failure.Cause, Error: reason, Attempt: retry.Attempt, NextTry: retry.NextTry})
	}); err != nil {
		return err
	}
	t.w.meters.evictions.Of(string(failure.Cause)).Inc()
	if err := t.sendEvents(ctx); err != nil || t.conn == nil {
		return err
	}
	probe, cancel := context.WithTimeout(ctx, alivePatience)
	defer cancel()
	if !t.conn.Alive(probe) && ctx.Err() == nil {
		t.conn.evict()
		t.conn = nil
	}
	return nil
}

func loginAdvice(r *events.Record) string {
	command := "toolberth login"
	if r.Private != nil {
		command += shell.Caller(r.Private.Caller)
	}
	command += " " + shell.Server(r.Tenant, r.Name)
	return "run `" + command + "`, or correct its credentials"
}

// unavailable is [rpc.ErrDown], with the time at which to try again.
func unavailable(r *events.Record) *events.Error {
	failure := rpc.ErrDown(r)
	if failure.RetryAfter = events.Duration(time.Second); r.Retry != nil {
		failure.RetryAfter = max(failure.RetryAfter, events.Duration(time.Until(r.Retry.NextTry).Round(time.Second)))
	}
	return failure
}
