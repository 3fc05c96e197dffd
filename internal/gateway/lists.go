package gateway

import (
	"encoding/base64"
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	// startUp is how long a new gateway lets a list wait for pending servers, for
	// the sake of clients that make no handshake.
	startUp = 5 * time.Second
	// maxJoinedBytes and maxJoins bound a tenant's cache of joined lists, though
	// the latest is kept whatever its size.
	maxJoinedBytes = 64 << 20
	maxJoins       = 256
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
	for _, e := range r.servers(r.ctx) {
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
		return reply{parts: [3]string{head, r.tenant.joined.join(r.view, k, lists), tail}}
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

// joinCache keeps the lists of several servers joined, for each filter that callers
// have. An entry is good for whoever would join the very same lists.
type joinCache struct {
	mu    sync.Mutex
	joins []*join // least recently used first
}

type join struct {
	kind  kind
	globs []string // of tools; nil for all
	lists []*list
	text  func() string
	size  int
}

func (c *joinCache) join(v view, k kind, lists []*list) string {
	j := &join{kind: k, lists: lists}
	if k == tools {
		j.globs = v.caller.Tools
	}
	if len(lists) == 0 {
		return ""
	}
	if len(lists) == 1 && j.globs == nil {
		return lists[0].json
	}

	c.mu.Lock()
	alike := func(o *join) bool {
		return o.kind == k && (o.globs == nil) == (j.globs == nil) && slices.Equal(o.globs, j.globs)
	}
	if i := slices.IndexFunc(c.joins, func(o *join) bool { return alike(o) && slices.Equal(o.lists, lists) }); i >= 0 {
		j = c.joins[i]
		c.joins = append(slices.Delete(c.joins, i, i+1), j)
	} else {
		for _, l := range lists {
			j.size += len(l.json) // it keeps them alive, whatever the filter leaves
		}
		j.text = sync.OnceValue(func() string {
			text, _, _ := v.page(k, lists, "", 0)
			return text
		})
		// One of the same servers is most likely this view before a change.
		c.joins = slices.DeleteFunc(c.joins, func(o *join) bool {
			return alike(o) && slices.EqualFunc(o.lists, lists, func(a, b *list) bool { return a.server == b.server })
		})
		c.joins = append(c.joins, j)
		c.trimLocked()
	}
	c.mu.Unlock()
	return j.text()
}

func (c *joinCache) trimLocked() {
	size := 0
	for _, j := range c.joins {
		size += j.size
	}
	for len(c.joins) > maxJoins || len(c.joins) > 1 && size > maxJoinedBytes {
		size -= c.joins[0].size
		c.joins = slices.Delete(c.joins, 0, 1)
	}
}
