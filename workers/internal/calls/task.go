package calls

import (
	"context"
	"errors"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/wake"
	"github.com/toolberth/toolberth/workers/internal/connections"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// Nobody waits for a task, so these stand in for the limits that are meant for callers who do.
const (
	// TaskTimeLimit is how long a task may wait for its turn, and then how long it may
	// run, unless its server sets maxCallTime.
	TaskTimeLimit = 24 * time.Hour
	// TaskOutageLimit is how long a task waits for a server that is down or has no owner.
	TaskOutageLimit = time.Minute
	// taskIdleLimit is how long it may go without progress, at least.
	taskIdleLimit = time.Hour
)

var errTokenEnded = events.Errorf(events.Denied, "the token was revoked or expired while the task waited")

// TaskRun is a call that is a task, or may become one.
type TaskRun interface {
	// Detached reports whether it is a task by now, for which no caller waits.
	Detached() bool
	// Begin must succeed before the call is sent.
	Begin(context.Context) error
	// Status tells of a task that the server itself has made of the call.
	Status(message string)
}

// Accept returns the handler that lets in a call which is to be a task, or may become
// one. It refuses at once what [Call] would, and start then has the call pass through that.
func Accept(o Options, start Handler) Handler {
	return Chain(start, append(checks(o), checkCatalog)...)
}

// Params returns a call's params, and the name of what they call.
func (r *Request) Params() (params []byte, name string) { return r.params, r.name }

// checkCatalog keeps a task that could never run out of the store.
func checkCatalog(ctx context.Context, r *Request, next Handler) rpc.Reply {
	if r.Op == rpc.OpTask {
		if _, refusal := check(r); refusal != nil {
			return Refuse(refusal)
		}
	}
	return next(ctx, r)
}

// persist has a task go on waiting where a caller would be told that the server is busy
// or down.
func persist(ctx context.Context, r *Request, next Handler) rpc.Reply {
	if r.Run == nil {
		return next(ctx, r)
	}
	var downSince time.Time
	for {
		began := time.Now()
		r.admitted = false
		reply := next(ctx, r)
		if r.admitted || reply.Error == nil || !r.Run.Detached() {
			return reply
		}
		switch record, _ := r.Server.Record.Current(); {
		case errors.Is(context.Cause(ctx), connections.ErrMoved):
			return Moved
		case wake.Closed(r.Caller.Done()):
			return Refuse(errTokenEnded)
		case ctx.Err() != nil:
			return reply
		case reply.Error.Code == events.Busy:
			downSince = time.Time{}
		case reply.Error.Code != events.Unavailable || record.State == events.NeedsAuth || record.State == events.Invalid:
			return reply
		case downSince.IsZero():
			downSince = began
		case time.Since(downSince) > TaskOutageLimit:
			return reply
		}
		select {
		case <-time.After(reply.Error.RetryAfter.Std() + time.Second/10):
		case <-r.Server.Exit.Retired():
			return Moved
		case <-ctx.Done(): // the next pass says why
		}
	}
}

// beginTask has a task claimed in the store at the last moment before it is sent, so that
// one which only waited can be left to another worker.
func beginTask(ctx context.Context, r *Request, next Handler) rpc.Reply {
	if r.Run != nil {
		r.admitted = true
		if wake.Closed(r.Caller.Done()) { // which may not have ended ctx yet
			return Refuse(errTokenEnded)
		}
		if err := r.Run.Begin(ctx); err != nil {
			return Refuse(err)
		}
	}
	return next(ctx, r)
}

// taskLimits returns how long a task may go without progress, and run in all.
func taskLimits(s *owned.Record) (idle, total time.Duration) {
	_, settings := s.Current()
	idle, total = max(settings.Limits.Call.Std(), taskIdleLimit), max(settings.Limits.Call.Std(), TaskTimeLimit)
	if settings.Spec != nil && settings.Spec.Limits.CallTotal != 0 {
		total = settings.Spec.Limits.CallTotal.Std()
	}
	return idle, total
}
