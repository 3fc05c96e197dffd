package private

import (
	"context"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/wake"
	"github.com/toolberth/toolberth/workers/internal/calls"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// Looker tells local clients which catalog to show.
type Looker struct {
	Opener *Opener
	// Find returns a server that this worker owns, or nil.
	Find func(events.Key) *calls.Server
}

// Look answers an [rpc.OpLook]. A client repeats it while its instance runs.
func (k *Looker) Look(ctx context.Context, req *calls.Request) rpc.Reply {
	open, failure := readOpen(ctx, req)
	if failure != nil {
		return calls.Refuse(failure)
	}
	l, err := k.Opener.local(ctx, req.Caller, open)
	if err != nil {
		return calls.Refuse(err)
	}
	if l.instance == nil {
		return calls.Answer(rpc.Description{})
	}
	var s *owned.Server
	if found := k.Find(l.instance.key); found != nil && !wake.Closed(found.Exit.Retired()) {
		s = found.Server
	}
	if s != nil && l.keeps(s) {
		s.Usage.Enter()
		defer s.Usage.Leave()
	}
	memory := catalogMemory{k.Opener.Store, k.Opener.Key, l}
	// One that has ended for idleness must not be started again just to be looked at.
	if (l.spec.Start == events.OnUse || l.spec.Limits.Idle != 0 && req.Pin != nil) && !listed(s) {
		if stored, ok := memory.recall(ctx); ok {
			stored.Running = s != nil
			return answerLook(req, stored)
		}
	}
	if s == nil {
		if err := k.Opener.startLocal(ctx, l); err != nil {
			return calls.Refuse(err)
		}
		return calls.Moved // until this worker has seen the record
	}

	r, err := await(ctx, s, func(r *events.Record) bool { return r.Catalog != nil || r.Retry != nil || !r.Runs() })
	switch {
	case err != nil:
		return calls.Refuse(err)
	case r.Catalog == nil:
		return calls.Refuse(owned.Unavailable(r))
	}
	shown := rpc.Description{Record: r, Running: true}
	if req.Pin == nil || req.Pin.Digest != r.Catalog.Digest {
		if shown.Catalog, err = owned.ReadPublished(ctx, k.Opener.Store.Bodies, r); err != nil || shown.Catalog == nil {
			return calls.Moved // a newer revision has replaced it
		}
		memory.keep(ctx, r.Catalog.Digest, shown.Catalog)
	}
	return answerLook(req, shown)
}

func listed(s *owned.Server) bool {
	if s == nil {
		return false
	}
	r, _ := s.Record.Current()
	return r.Catalog != nil
}

// keeps reports whether the client's presence alone counts as use of its instance. It does
// for a server that always runs, and for a session's own once that may hold state, such as
// a browser's pages. An idleTimeout in the entry overrules both.
func (l *localServer) keeps(s *owned.Server) bool {
	mayHoldState := l.spec.Sharing == events.PerSession && !s.Usage.Use().Last.IsZero()
	return l.spec.Limits.Idle == 0 && (l.spec.Start != events.OnUse || mayHoldState)
}

// answerLook leaves out what the client has, and what it has no use for.
func answerLook(req *calls.Request, d rpc.Description) rpc.Reply {
	if d.Record != nil {
		d.Record = d.Record.Clone()
		d.Record.Spec, d.Record.Events = nil, nil
		if req.Pin != nil && req.Pin.Digest == d.Record.Catalog.Digest {
			d.Catalog = nil
		}
	}
	return calls.Answer(d)
}
