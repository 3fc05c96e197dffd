package calls

import (
	"context"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/wake"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// Locate finds the server that a request names, if the caller may know of it.
func Locate(find func(events.Key) *Server) Stage {
	return func(ctx context.Context, r *Request, next Handler) rpc.Reply {
		tenant, token, _ := strings.Cut(string(r.Key), ".")
		name, err := events.ParseToken(token)
		if err != nil || !r.Key.Private() && (tenant != events.Token(r.Tenant) || !r.Caller.May(access.See, access.Server(name))) {
			return Refuse(rpc.ErrNoServer(r.Tenant, name))
		}
		r.Server = find(r.Key)
		if r.Server == nil || wake.Closed(r.Server.Exit.Retired()) {
			return Moved
		}
		switch record, _ := r.Server.Record.Current(); {
		case record.Removed:
			return Moved
		case record.Private != nil && !mayReach(r, record):
			return Refuse(rpc.ErrNoServer(r.Tenant, name))
		}
		return next(ctx, r)
	}
}

// isOwn reports whether a private record is one that the caller could have opened.
func isOwn(c *access.Caller, r *events.Record) bool {
	switch {
	case r.Tenant != c.Tenant:
		return false
	case owned.OnDemand(r):
		return c.May(access.BringServer, access.Target{})
	}
	return r.Private.Caller == c.Name && c.May(access.See, access.Server(r.Name))
}
