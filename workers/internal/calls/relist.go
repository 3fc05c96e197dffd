package calls

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
)

// relist has the server listed again when a call names a tool that the revision before
// this one had, and tries the call once more. The tool may be back without a word, as
// after a restart.
func relist(bodies store.Bodies) Stage {
	return func(ctx context.Context, r *Request, next Handler) rpc.Reply {
		reply := next(ctx, r)
		if reply.Error == nil || reply.Error.Code != events.UnknownTool || r.sent {
			return reply
		}
		record, settings := r.Server.Record.Current()
		wait, cancel := context.WithTimeout(ctx, settings.Limits.ConnectionWait.Std())
		defer cancel()
		if !r.Server.earlier.had(wait, bodies, record, r.name) {
			return reply
		}
		select {
		case <-r.Server.Inbox.Rechecks.Ask():
		case <-r.Server.Exit.Retired():
		case <-wait.Done():
			return reply
		}
		return next(ctx, r)
	}
}

// earlierTools has the names of the tools of the revision before a server's latest.
// They are read from the store when a call first asks.
type earlierTools struct {
	mu     sync.Mutex
	before uint64 // the revision that they came before
	names  map[string]bool
}

func (e *earlierTools) had(ctx context.Context, bodies store.Bodies, r *events.Record, tool string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.before != r.Revision {
		catalog, err := bodies.ReadRevision(ctx, r, r.Revision-1)
		if err != nil && !errors.Is(err, store.ErrNoBody) {
			return false
		}
		e.before, e.names = r.Revision, map[string]bool{}
		for _, definition := range cmp.Or(catalog, &events.Catalog{}).Tools {
			e.names[strings.Clone(definition.Name)] = true
		}
	}
	return e.names[tool]
}
