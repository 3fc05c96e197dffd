package gateway

import (
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolberth/toolberth/internal/gateway/catalog"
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
	pageSize int
	started  time.Time
}

func (l lister) list(r *request, k catalog.Kind) reply {
	if r.session == nil && time.Since(l.started) < startUp {
		r.view.AwaitPending(r.ctx)
	}
	head, tail := `{"`+k.Field()+`":[`, `],`+uncached+`}`
	if r.modern {
		head = `{"resultType":"complete",` + head[1:]
	}
	if k == catalog.Tools && r.searchMode {
		return reply{parts: [3]string{head, metaTools, tail}}
	}
	items, next, ok := r.view.List(r.ctx, catalog.Query{Kind: k, Modern: r.modern, Cursor: r.params.Get("cursor").String(), PageSize: l.pageSize})
	if !ok && r.ctx.Err() != nil {
		return errorf(jsonrpc.CodeInternalError, "the request ended before its turn came")
	} else if !ok {
		return errorf(jsonrpc.CodeInvalidParams, "the cursor is not one that this gateway gave; list again without it")
	}
	if next != "" {
		tail = `],"nextCursor":"` + next + `",` + uncached + `}`
	}
	return reply{parts: [3]string{head, items, tail}}
}
