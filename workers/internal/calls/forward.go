package calls

import (
	"context"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/environ"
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

// callersKey returns the forwarded header that a 401 is put down to, or "" if it is the server's
// own credential that was refused. That is a key which the call brought, or which it left out
// though the entry has no credential. A request ID must not hide that a shared one has expired.
func callersKey(r *Request) string {
	_, settings := r.Server.Record.Current()
	spec := settings.Spec
	if spec == nil {
		return ""
	}
	hasOwn := len(spec.Endpoint.Headers) > 0 || spec.Endpoint.OAuth != nil || spec.Recipe != ""
	for _, name := range spec.ForwardHeaders {
		folded := forward.Fold(name)
		isKey := environ.IsSecretName(strings.ReplaceAll(folded, "-", "_")) && !strings.Contains(folded, "idempotency")
		if isKey && (r.Headers[name] != "" || !hasOwn) {
			return name
		}
	}
	return ""
}
