package workers

import (
	"context"
	"slices"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rpc"
)

// describe renews a private record and answers with it, once it has a catalog. It
// stands in for the watch that agents have on their tenant's records.
func (t *tenure) describe(ctx context.Context, in *rpc.Incoming, caller *access.Caller) rpc.Reply {
	if !t.key.Private() {
		return rpc.Fail(events.BadRequest, "only a private record is described")
	}
	t.usage.enter()
	defer t.usage.leave()
	if lease, ok := t.w.pool.Acquire(t.poolKey); ok {
		defer lease.Release()
	}
	r, refusal := t.awaitCatalog(ctx)
	if r != nil && in.Op == rpc.OpRefresh {
		r, refusal = t.awaitRefresh(ctx, in, caller)
	}
	if r == nil {
		return refusal
	}

	d := rpc.Description{Record: r.Clone(), Idle: t.limits().Idle}
	d.Record.Spec, d.Record.Error = nil, caller.Reason(r.Error)
	d.Record.Refresh.Error, d.Record.Reconnect.Error = caller.Failure(r.Refresh.Error), caller.Failure(r.Reconnect.Error)
	if in.Pin == nil || in.Pin.Digest != r.Catalog.Digest {
		var err error
		if d.Catalog, err = t.readPublished(ctx, r); err != nil || d.Catalog == nil {
			return moved // a newer revision has replaced it, so the caller asks again
		}
		// A tool that the caller may not call does not exist for it.
		d.Catalog.Tools = slices.DeleteFunc(d.Catalog.Tools, func(tool events.Definition) bool { return !caller.May(access.See, access.Tool(r.Name, tool.Name)) })
	}
	d.Record.Events = nil
	return answer(d)
}

// await returns the record as soon as done accepts it.
func (t *tenure) await(ctx context.Context, done func(*events.Record) bool) (*events.Record, rpc.Reply) {
	for {
		changed := t.nextChange()
		r, _ := t.current()
		if r.Removed {
			return nil, moved
		}
		if done(r) {
			return r, rpc.Reply{}
		}
		select {
		case <-changed:
		case <-t.retired:
			return nil, moved
		case <-ctx.Done():
			return nil, rpc.Reply{Error: unavailable(r)}
		}
	}
}

// awaitCatalog waits for the first catalog, or for a try that fails. A server that
// was already failing is tried once more first, if it may be tried soon.
func (t *tenure) awaitCatalog(ctx context.Context) (*events.Record, rpc.Reply) {
	failures := 0
	if r, _ := t.current(); r.Catalog == nil && r.Retry != nil && r.State != events.NeedsAuth {
		failures = r.Retry.Attempt
		t.wanted.Store(true)
		t.wake.raise()
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(t.limits().ConnectionWait.Std(), forwardEvery+time.Second))
		defer cancel()
	}
	r, refusal := t.await(ctx, func(r *events.Record) bool {
		return r.Catalog != nil || !r.Runs() || r.Retry != nil && r.Retry.Attempt > failures
	})
	switch {
	case r == nil || r.Catalog != nil:
		return r, refusal
	case r.Cause == events.CauseDestination:
		return nil, rpc.Fail(events.Denied, "%s", r.Error)
	}
	return nil, rpc.Reply{Error: unavailable(r)}
}

// awaitRefresh asks for an explicit refresh, as a job would, and waits for it.
func (t *tenure) awaitRefresh(ctx context.Context, in *rpc.Incoming, caller *access.Caller) (*events.Record, rpc.Reply) {
	if refusal := mayCall(caller, in.Token); refusal != nil {
		return nil, rpc.Reply{Error: refusal}
	}
	stored, err := t.w.bus.Records.Update(ctx, t.key, nil, func(r *events.Record) (*events.Record, error) {
		if err := t.fence(r); err != nil {
			return nil, err
		}
		stamp(r, events.Refresh, events.Job{}, 0)
		return r, nil
	})
	if err != nil {
		return nil, moved
	}
	r, refusal := t.await(ctx, func(r *events.Record) bool { return r.Refresh.Done >= stored.Record.Refresh.Asked })
	if r != nil && r.Refresh.Error != nil {
		return nil, rpc.Reply{Error: new(*r.Refresh.Error)}
	}
	return r, refusal
}
