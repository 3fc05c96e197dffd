package gateway

import (
	"encoding/base64"
	"fmt"
	"sort"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	// startUp is how long a new gateway lets a list wait for pending servers, for
	// the sake of clients that make no handshake.
	startUp = 5 * time.Second
	// uncached ends each result that a client might keep. A list is one caller's,
	// and asking again costs the servers nothing.
	uncached = `"ttlMs":0,"cacheScope":"private"`
)

func (g *Gateway) list(r *request, k kind) reply {
	if r.session == nil && time.Since(g.started) < startUp {
		r.tenant.awaitPending(r.ctx, r.sees)
	}
	head, tail := `{"`+kinds[k].field+`":[`, `],`+uncached+`}`
	if r.modern {
		head = `{"resultType":"complete",` + head[1:]
	}
	if k == tools && r.Search {
		return reply{parts: [3]string{head, metaTools, tail}}
	}
	var lists []*list
	key := joinKey{kind: k, modern: r.modern, server: r.Server, serverGlobs: globsKey(r.caller.Servers)}
	for _, e := range r.servers(r.ctx) {
		if _, own := e.ownMark(r.caller.Name); own {
			key.caller = r.caller.Name
		}
		l := e.list(r.naming(), k)
		if !r.modern {
			l = l.legacy
		}
		if len(l.items) > 0 {
			lists = append(lists, l)
		}
	}

	cursor := r.params.Get("cursor").String()
	if g.opts.PageSize <= 0 && cursor == "" {
		return reply{parts: [3]string{head, r.tenant.joined.join(r.view, key, lists), tail}}
	}
	page, next, ok := r.page(k, lists, cursor, g.opts.PageSize)
	if !ok {
		return rpcError(jsonrpc.CodeInvalidParams, "the cursor is not one that this gateway gave; list again without it")
	}
	if next != "" {
		tail = `],"nextCursor":"` + next + `",` + uncached + `}`
	}
	return reply{parts: [3]string{head, page, tail}}
}

// page returns up to size items, or with no size all, that follow a cursor. A
// cursor names the last item given, so it is good on every gateway, and a change
// between two pages neither skips nor repeats an item that stayed.
func (v view) page(k kind, lists []*list, cursor string, size int) (page, next string, ok bool) {
	var server, own string
	if cursor != "" {
		text, err := base64.RawURLEncoding.DecodeString(cursor)
		if _, scanned := fmt.Sscanf(string(text), cursorFormat, &server, &own); err != nil || scanned != nil {
			return "", "", false
		}
	}
	var texts []string
	for _, l := range lists[sort.Search(len(lists), func(i int) bool { return lists[i].server >= server }):] {
		items := l.items
		if cursor != "" && l.server == server {
			items = items[sort.Search(len(items), func(i int) bool { return items[i].own > own }):]
		}
		for i := range items {
			if !v.shows(k, l.server, &items[i]) {
				continue
			}
			if size > 0 && len(texts) == size {
				return strings.Join(texts, ","), next, true
			}
			if texts = append(texts, items[i].json); len(texts) == size {
				next = base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, cursorFormat, l.server, items[i].own))
			}
		}
	}
	return strings.Join(texts, ","), "", true
}

const cursorFormat = "v1 %q %q"
