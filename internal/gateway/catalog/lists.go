package catalog

import (
	"context"
	"encoding/base64"
	"fmt"
	"sort"
	"strings"

	"github.com/toolberth/toolberth/internal/mend"
)

const cursorFormat = "v1 %q %q"

// Query asks for one page of a list.
type Query struct {
	Kind Kind
	// Modern is the client's protocol era.
	Modern bool
	// Apps says that the client shows apps, and so knows to keep their own tools from its model.
	Apps   bool
	Cursor string
	// PageSize is zero for all that follows the cursor.
	PageSize int
}

// List returns a page's items as JSON with commas between, and the cursor of the
// next page if there is one. It reports false for a cursor that it cannot read,
// or if ctx ends before the list's turn has come.
func (v View) List(ctx context.Context, q Query) (items, next string, ok bool) {
	v.awaitInstances(ctx)
	entries := v.servers(ctx)
	_ = v.tenant.pacer.Do(ctx, v.Caller.ID, func() int {
		items, next, ok = v.list(entries, q)
		return len(items)
	})
	return items, next, ok
}

func (v View) list(entries []*entry, q Query) (items, next string, ok bool) {
	var lists []*list
	key := joinKey{kind: q.Kind, modern: q.Modern, apps: q.Apps, server: v.Server, serverGlobs: globsKey(v.Caller.Servers)}
	ids := mend.SchemaIDs{}
	for _, e := range entries {
		if e.isPersonalFor(v.Caller.Name) {
			key.caller = v.Caller.Name
		}
		l := e.list(v.naming(), q.Kind)
		if !q.Modern {
			l = l.legacy
			if !ids.Add(l.ids) {
				l = l.withoutIDs
			}
		}
		if !q.Apps {
			l = l.forModel()
		}
		if len(l.items) > 0 {
			lists = append(lists, l)
		}
	}
	if q.PageSize <= 0 && q.Cursor == "" {
		return v.tenant.joined.join(v, key, lists), "", true
	}
	return v.page(q.Kind, lists, q.Cursor, q.PageSize)
}

// page returns up to size items, or with no size all, that follow a cursor. A
// cursor names the last item given, so it is good on every gateway, and a change
// between two pages neither skips nor repeats an item that stayed.
func (v View) page(k Kind, lists []*list, cursor string, size int) (page, next string, ok bool) {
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
			if !v.shows(k, l.server, items[i].own) {
				continue
			}
			if size > 0 && len(texts) == size {
				return strings.Join(texts, ","), next, true
			}
			texts = append(texts, items[i].json)
			if len(texts) == size {
				next = base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, cursorFormat, l.server, items[i].own))
			}
		}
	}
	return strings.Join(texts, ","), "", true
}
