package private

import (
	"context"
	"slices"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/workers/internal/calls"
	"github.com/toolberth/toolberth/workers/internal/connections"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// firstTryWait is the least that a failing server gets for one more try, which a
// waiting request brings forward once a second.
const firstTryWait = 2 * time.Second

// Describer answers for the private records that this worker owns. It stands in for
// the watch that agents have on their tenant's records.
type Describer struct {
	Store *store.Store
	// Hold counts a server's connection as in use until release is called.
	Hold func(events.Key) (release func())
}

// Describe renews a private record and answers with it, once it has a catalog. For
// [rpc.OpRefresh] it has the server listed again first.
func (d *Describer) Describe(ctx context.Context, req *calls.Request) rpc.Reply {
	if !req.Key.Private() {
		return rpc.Fail(events.BadRequest, "only a private record is described")
	}
	s, caller := req.Server.Server, req.Caller
	if req.Op == rpc.OpRefresh {
		if refusal := access.Authorize(caller, access.RefreshPrivate, access.Server(s.Record.Name)); refusal != nil {
			return calls.Refuse(refusal)
		}
	}
	s.Usage.Enter()
	defer s.Usage.Leave()
	defer d.Hold(req.Key)()
	r, err := awaitCatalog(ctx, s)
	if err == nil && req.Op == rpc.OpRefresh {
		r, err = d.refresh(ctx, s)
	}
	if err != nil {
		return calls.Refuse(err)
	}

	shown := rpc.Description{Record: r.Clone(), Idle: s.Record.Limits().Idle}
	shown.Record.Spec, shown.Record.Events, shown.Record.Error = nil, nil, caller.Reason(r.Error)
	shown.Record.Refresh.Error, shown.Record.Reconnect.Error = caller.Failure(r.Refresh.Error), caller.Failure(r.Reconnect.Error)
	// A tool set changes under one digest. A gateway applies it by itself, and anyone else is told afresh.
	if caller.Toolset != "" && access.IsAssertion(req.Token) {
		caller = caller.WithoutToolsets()
	}
	if req.Pin == nil || req.Pin.Digest != r.Catalog.Digest || caller.Toolsets() != nil {
		if shown.Catalog, err = owned.ReadPublished(ctx, d.Store.Bodies, r); err != nil || shown.Catalog == nil {
			return calls.Moved // a newer revision has replaced it, so the caller asks again
		}
		shown.Catalog.Tools = slices.DeleteFunc(shown.Catalog.Tools, func(tool events.Definition) bool {
			return !caller.May(access.See, access.Tool(r.Name, tool.Name))
		})
	}
	return calls.Answer(shown)
}

// await returns the record as soon as done accepts it.
func await(ctx context.Context, s *owned.Server, done func(*events.Record) bool) (*events.Record, error) {
	for {
		changed := s.Record.NextChange()
		r, _ := s.Record.Current()
		if r.Removed {
			return nil, connections.ErrMoved
		}
		if done(r) {
			return r, nil
		}
		select {
		case <-changed:
		case <-s.Exit.Retired():
			return nil, connections.ErrMoved
		case <-ctx.Done():
			return nil, owned.Unavailable(r)
		}
	}
}

// awaitCatalog waits for the first catalog, or for a try that fails. A server that
// was already failing is tried once more first, if it may be tried soon.
func awaitCatalog(ctx context.Context, s *owned.Server) (*events.Record, error) {
	failures := 0
	if r, settings := s.Record.Current(); r.Catalog == nil && r.Retry != nil && r.State != events.NeedsAuth {
		failures = r.Retry.Attempt
		defer s.Inbox.Want()()
		limit := max(settings.Limits.ConnectionWait.Std(), firstTryWait)
		if registry.StartsOnUse(r) {
			limit += (settings.Limits.Connect + settings.Limits.Listing).Std()
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limit)
		defer cancel()
	}
	r, err := await(ctx, s, func(r *events.Record) bool {
		return r.Catalog != nil || !r.Runs() || r.Retry != nil && r.Retry.Attempt > failures
	})
	switch {
	case err != nil || r.Catalog != nil:
		return r, err
	case r.Cause == events.CauseDestination:
		return nil, events.Errorf(events.Denied, "%s", r.Error)
	}
	return nil, owned.Unavailable(r)
}

// refresh asks for an explicit refresh, as a job would, and waits for it.
func (d *Describer) refresh(ctx context.Context, s *owned.Server) (*events.Record, error) {
	stored, err := d.Store.Records.Update(ctx, s.Record.Key, nil, func(r *events.Record) (*events.Record, error) {
		if err := s.Record.Fence(r); err != nil {
			return nil, err
		}
		r.Refresh.Asked++
		return r, nil
	})
	if err != nil {
		return nil, connections.ErrMoved
	}
	r, err := await(ctx, s, func(r *events.Record) bool { return r.Refresh.Done >= stored.Record.Refresh.Asked })
	if err == nil && r.Refresh.Error != nil {
		return nil, new(*r.Refresh.Error)
	}
	if err == nil && r.Catalog == nil { // a later listing has found the server invalid
		return nil, owned.Unavailable(r)
	}
	return r, err
}
