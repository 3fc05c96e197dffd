package calls

import (
	"context"
	"errors"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/telemetry/metrics"
	"github.com/toolberth/toolberth/workers/internal/connections"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// admission holds the lease and the turn for one call.
type admission struct {
	lease *connections.Lease
	gate  *owned.Gate // nil unless it came through a snapshot
	queue *queue      // nil until it has its turn
	turn  turn
}

// release may be called more than once.
func (a *admission) release() {
	if a.queue != nil {
		a.queue.release(a.turn)
	}
	if a.gate != nil {
		a.gate.Leave()
	}
	if a.lease != nil {
		a.lease.Release()
	}
	*a = admission{}
}

// Share lets the calls that run one at a time go on, while this one waits for its task.
func (a *admission) Share() { a.turn = a.queue.share(a.turn) }

// admit waits for a connection and a turn, and checks the call against the catalog.
// It is the only stage that holds anything, so nothing after it may wait for long.
func admit(queueWait metrics.Timer) Stage {
	return func(ctx context.Context, r *Request, next Handler) rpc.Reply {
		defer r.admission.release()
		if err := awaitAdmission(ctx, r, queueWait); err != nil {
			return Refuse(err)
		}
		return next(ctx, r)
	}
}

func awaitAdmission(ctx context.Context, r *Request, queueWait metrics.Timer) (err error) {
	s, a := r.Server, &r.admission
	// A call that must be refused is not kept waiting for that.
	if _, refusal := check(r); refusal != nil && refusal.Code == events.Denied {
		return refusal
	}
	if a.lease, err = s.connections.Acquire(ctx); err != nil {
		return err
	}
	readOnly, refusal := check(r)
	if refusal != nil {
		return refusal
	}

	_, settings := s.Record.Current()
	if settings.Spec == nil {
		return connections.ErrMoved
	}
	caller, limits := r.Caller.Name, queueLimits{settings.Limits.Concurrency, settings.Limits.Queue}
	if r.Pin != nil {
		if !s.Gate.TryEnter() {
			if err := awaitQueued(ctx, s, queueWait, func(ctx context.Context) error {
				return s.queue.waitFor(ctx, caller, limits, s.Gate.Enter)
			}); err != nil {
				return err
			}
		}
		a.gate = &s.Gate
	}
	// Many stdio servers were written for one caller, and lose concurrent writes.
	writesAlone := settings.Spec.Endpoint.Command != "" && settings.Spec.Limits.Concurrency == 0
	alone := a.lease.Conn().Info().Serial || writesAlone && r.kind == events.Tool && !readOnly
	var free bool
	if a.turn, free = s.queue.tryTake(caller, alone, limits); !free {
		if err := awaitQueued(ctx, s, queueWait, func(ctx context.Context) (err error) {
			a.turn, err = s.queue.take(ctx, caller, alone, limits)
			return err
		}); err != nil {
			return err
		}
	}
	a.queue = &s.queue
	// The catalog may have changed during the wait.
	if _, refusal := check(r); refusal != nil {
		return refusal
	}
	return nil
}

// awaitQueued bounds a wait in the server's queue, and words its failure. After a
// hand-over the call goes to the new owner, and does not wait behind those that drain.
func awaitQueued(ctx context.Context, s *Server, timer metrics.Timer, wait func(context.Context) error) error {
	began, limits := time.Now(), s.Record.Limits()
	ctx, cancel := context.WithTimeout(ctx, limits.Call.Std())
	defer cancel()
	defer context.AfterFunc(s.Exit.Replaced(), cancel)()
	err := wait(ctx)
	full := errors.Is(err, errQueueFull)
	if !full {
		timer.Observe(time.Since(began))
	}
	var failure *events.Error
	switch {
	case err == nil:
		return nil
	case s.Exit.Replaced().Err() != nil:
		return connections.ErrMoved
	case full:
		failure = events.Errorf(events.Busy, "server %q has %d calls waiting", s.Record.Name, limits.Queue)
	default:
		failure = events.Errorf(events.Busy, "the call's turn at server %q did not come in time", s.Record.Name)
	}
	failure.RetryAfter = events.Duration(time.Second)
	return failure
}

// check returns why the call may not be sent as the catalog stands, or whether
// its tool is marked read-only.
func check(r *Request) (readOnly bool, refusal *events.Error) {
	record, settings := r.Server.Record.Current()
	spec, index, tool := settings.Spec, r.Server.Catalog.Index(), r.kind == events.Tool
	if registry.IsReplica(record) {
		if !servesHere(r, settings, index) {
			return false, errElsewhere
		}
		record = settings.Parent
	}
	switch {
	case spec == nil:
		return false, owned.Unavailable(record)
	case spec.Sharing != "":
		return false, events.Errorf(events.Denied, "server %q is shared per %s, and takes calls only through the caller's instance", record.Name, spec.Sharing)
	case index == nil:
		return false, nil
	}
	readOnly, listed := index.ReadOnly[r.name]
	held := index.Held[owned.Name{Kind: r.kind, Name: r.name}]
	// A pin can be ahead of the record here for the moment that a write takes.
	switch pin := r.Pin; {
	case pin != nil && (pin.Digest != index.Digest || !pin.Holds(record) && !pin.AheadOf(record)):
		return false, rpc.ErrStale(record.Name)
	case tool && (listed || held) && !spec.View.Offers(r.name):
		return false, events.Errorf(events.Denied, "tool %q of server %q is filtered out", r.name, record.Name)
	case held:
		return false, events.Errorf(events.Denied, "%s %q of server %q is new or has changed, and is held for approval", r.kind, r.name, record.Name)
	case listed || !tool:
		return readOnly, nil
	}
	return false, events.Errorf(events.UnknownTool, "server %q has no tool %q", record.Name, r.name)
}
