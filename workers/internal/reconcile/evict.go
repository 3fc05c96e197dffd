package reconcile

import (
	"context"
	"errors"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/workers/internal/hosts"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// aliveTimeout is how long a connection whose listing failed has to show that it
// still answers.
const aliveTimeout = 2 * time.Second

// connectionDied takes a dead connection out of the pool, and evicts it unless a
// failed listing already has.
func (rc *Reconciler) connectionDied(ctx context.Context) error {
	cause := rc.conn.Err()
	rc.dropConn()
	if !rc.schedule.ready {
		return nil
	}
	if r, _ := rc.record.Current(); registry.MaySleep(r) && failureOf(cause).Cause != events.CauseAuth {
		return rc.sleepAfterDeath(ctx, cause)
	}
	return rc.evict(ctx, cause, asked{})
}

func failureOf(cause error) *upstream.Error {
	if failure, ok := errors.AsType[*upstream.Error](cause); ok {
		return failure
	}
	return &upstream.Error{Cause: events.CauseTransport, Message: cause.Error()}
}

func (rc *Reconciler) dropConn() {
	rc.connector.Drop()
	rc.conn = nil
}

// evict records a failure and publishes its event, which brings the reconnect
// job. The last catalog stays, marked stale. A connection that still answers
// stays too, and carries calls until a replacement has listed. Neither stays if the
// server leads back to this fleet, or cannot have its sandbox. A server that starts on use and is left with no
// connection is asleep: its catalog is not stale, and only a call has it tried again.
func (rc *Reconciler) evict(ctx context.Context, cause error, asked asked) error {
	rc.unstage()
	failure := failureOf(cause)
	if r, _ := rc.record.Current(); listsOnlyForCallers(r, failure.Cause, rc.schedule.ready) {
		rc.connector.Host().Note(false)
		return rc.leaveToCallers(ctx, cause, asked)
	}
	now, state := time.Now(), events.Reconnecting
	switch {
	case failure.Cause == events.CauseAuth:
		state = events.NeedsAuth
	case isLoop(failure):
		state, failure = events.Invalid, loopFailure(failure)
	case failure.Cause == events.CauseSandbox:
		state = events.Invalid
	}
	if state == events.Invalid && rc.conn != nil {
		rc.dropConn()
	}
	rc.schedule.failed(now, rc.record.Limits(), failure.Cause, failure.RetryAfter)
	before, _ := rc.record.Current()
	onUse, listed := registry.StartsOnUse(before), before.Catalog != nil && state != events.Invalid
	asleep := onUse && listed && rc.conn == nil
	reason, standing := failure.Message, rc.connector.Host().Note(failure.Unanswered() && !asleep)
	switch {
	case asleep:
		rc.schedule.awaitCall(now)
	case standing == hosts.Waiting:
		rc.schedule.awaitHost(now)
		reason += "; its host is down, and it is tried again as soon as the host answers"
	case onUse && !listed:
		rc.schedule.slowDown(now, rc.record.Limits())
	}
	retry := events.Retry{Attempt: rc.schedule.attempt, NextTry: rc.schedule.nextTry.UTC()}
	if state == events.NeedsAuth {
		rc.inbox.ForgetRefusal() // a listing that works will show that this has passed
		reason += rc.record.LoginAdvice(ctx)
	}
	rc.outage.failed(rc.record.Log(), now, before.Retry != nil, failure.Cause, reason)
	if err := rc.record.Commit(ctx, func(r *events.Record) {
		registry.SetState(r, state, failure.Cause, reason, now)
		if state == events.Invalid {
			r.Catalog, r.Fleets, r.StaleSince = nil, nil, time.Time{}
		}
		if asleep && registry.MaySleep(r) {
			r.Asleep, r.StaleSince = true, time.Time{}
		} else {
			registry.MarkStale(r, now)
		}
		r.Retry = new(retry)
		asked.finish(r, owned.Unavailable(r))
		registry.Emit(r, now, events.Event{Type: events.Evicted, Cause: failure.Cause, Error: reason, Attempt: retry.Attempt, NextTry: retry.NextTry})
	}); err != nil {
		return err
	}
	rc.opts.OnEviction(failure.Cause)
	if err := rc.record.SendEvents(ctx); err != nil || rc.conn == nil {
		return err
	}
	probe, cancel := context.WithTimeout(ctx, aliveTimeout)
	defer cancel()
	if !rc.conn.Alive(probe) && ctx.Err() == nil {
		rc.dropConn()
	}
	return nil
}
