package gateway

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/mcpwire/loop"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	// startUp is how long a new gateway lets a list wait for pending servers, for
	// the sake of clients that make no handshake.
	startUp = 5 * time.Second
	// uncached ends each list. It is one caller's, and asking again costs the
	// servers nothing.
	uncached = `"ttlMs":0,"cacheScope":"private"`
)

// lister serves the four lists.
type lister struct {
	fleet    func() string // may be nil
	peers    link.Peers
	pageSize int
	started  time.Time
}

func (l lister) list(r *request, k catalog.Kind) reply {
	if r.session == nil && time.Since(l.started) < startUp {
		r.view.AwaitPending(r.ctx)
	}
	if time.Until(r.holdListsUntil) > 0 {
		ctx, cancel := context.WithDeadline(r.ctx, r.holdListsUntil)
		r.view.AwaitStarting(ctx)
		cancel()
	}
	head := `{"` + k.Field() + `":[`
	if r.modern {
		head = `{"resultType":"complete",` + head[1:]
	}
	if k == catalog.Tools && r.searchMode {
		return reply{parts: [3]string{head, metaToolsFor(r), listedReader(r, k, true) + l.tail(r, k, "")}}
	}
	if l.peers.Any() {
		r.view.Sync(r.ctx)
	}
	items, next, ok := r.view.List(r.ctx, catalog.Query{
		Kind: k, Modern: r.modern, Apps: mcpwire.ShowsApps(r.capabilities), Cursor: r.params.Get("cursor").String(), PageSize: l.pageSize,
	})
	if !ok && r.ctx.Err() != nil {
		return errorf(jsonrpc.CodeInternalError, "the request ended before its turn came")
	} else if !ok {
		return errorf(jsonrpc.CodeInvalidParams, "the cursor is not one that this gateway gave; list again without it")
	}
	tail := l.tail(r, k, next)
	if next == "" {
		tail = listedReader(r, k, items != "") + tail
	}
	return reply{parts: [3]string{head, items, tail}}
}

// tail returns what follows a page's items.
func (l lister) tail(r *request, k catalog.Kind, next string) string {
	tail := `],`
	if next != "" {
		tail += `"nextCursor":"` + next + `",`
	}
	if k == catalog.Tools && l.fleet != nil {
		tail += `"_meta":` + rawjson.Object(rawjson.Set(loop.FleetsKey, loop.Encode(r.view.Fleets(l.fleet())))) + `,`
	}
	return tail + uncached + `}`
}
