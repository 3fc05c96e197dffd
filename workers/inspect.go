package workers

import (
	"context"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/workers/internal/calls"
	"github.com/toolberth/toolberth/workers/internal/owned"
	"github.com/toolberth/toolberth/workers/internal/wake"
)

// inspectOne answers with what only a server's owner knows about it.
func inspectOne(_ context.Context, r *calls.Request) rpc.Reply {
	a := r.Server.Activity()
	if r.Caller.May(access.SeeOutput, access.Target{}) {
		a.Stderr = r.Server.Memory.Stderr()
	}
	return calls.Answer([]events.Activity{a})
}

// inspectAll answers a request that names no server, for every server of the caller's
// that this worker owns. A private instance adds its calls under its server's name,
// and nothing else.
func inspectAll(t *table) calls.Stage {
	return func(ctx context.Context, req *calls.Request, next calls.Handler) rpc.Reply {
		if req.Key != "" {
			return next(ctx, req)
		}
		found := []events.Activity{}
		for s := range t.Servers() {
			r, _ := s.State().Record.Current()
			if r.Tenant != req.Tenant || owned.OnDemand(r) || r.Removed || wake.Closed(s.State().Exit.Retired()) ||
				!req.Caller.May(access.See, access.Server(r.Name)) {
				continue
			}
			a := s.calls.Activity()
			if r.Private != nil {
				a.Listed, a.Transport, a.Protocol, a.Streaming, a.Slowed = time.Time{}, "", "", false, false
			}
			found = append(found, a)
		}
		return calls.Answer(found)
	}
}
