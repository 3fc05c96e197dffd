package calls

import (
	"context"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/forward"
	"github.com/toolberth/toolberth/internal/rpc"
)

// limitHeaders keeps only the headers that the server's spec lets a call bring.
func limitHeaders(ctx context.Context, r *Request, next Handler) rpc.Reply {
	if len(r.Headers) == 0 {
		return next(ctx, r)
	}
	var names []string
	if _, settings := r.Server.Record.Current(); settings.Spec != nil {
		names = settings.Spec.ForwardHeaders
	}
	var err error
	if r.Headers, err = forward.Allowed(names, r.Headers, r.Token, r.Session); err != nil {
		return rpc.Fail(events.BadRequest, "%v", err)
	}
	return next(ctx, r)
}
