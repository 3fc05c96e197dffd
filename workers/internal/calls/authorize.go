package calls

import (
	"context"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rpc"
)

// authorizeServer comes before the params are read, so that a caller who may make no
// call cannot have the worker fetch a large one.
func authorizeServer(ctx context.Context, r *Request, next Handler) rpc.Reply {
	if refusal := access.Authorize(r.Caller, access.Use, access.Server(r.Server.Record.Name)); refusal != nil {
		return Refuse(refusal)
	}
	return next(ctx, r)
}

// authorizeTool checks the tool that the params turned out to name.
func authorizeTool(ctx context.Context, r *Request, next Handler) rpc.Reply {
	if r.kind == events.Tool {
		if refusal := access.Authorize(r.Caller, access.Use, access.Tool(r.Server.Record.Name, r.name)); refusal != nil {
			return Refuse(refusal)
		}
	}
	return next(ctx, r)
}
