package catalog

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/mend"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/search"
)

// naming is how an endpoint names definitions.
type naming int

const (
	merged   naming = iota // /mcp
	original               // /mcp/NAME
)

// definitions is one server's catalog as clients get it. It never changes, and each
// part is worked out when it is first wanted.
type definitions struct {
	server    string
	uriPrefix string
	namer     namer
	view      events.View
	former    []string // the tools that the revision before had, and this one lacks
	catalog   func() *events.Catalog
	lists     [2][len(kinds)]struct {
		sync.Once
		*list
	}
	// offers are sorted by name, and shared by both namings.
	offers [len(kinds)]struct {
		sync.Once
		sorted []mend.Offer
	}
	sums  atomic.Pointer[sums]
	index func() *search.Index // of the tools for the model, in the lists' order
	// marked is the server's "tasks" setting. ownTasks, which is set with the offers of
	// tools, says whether it makes tasks itself.
	marked, ownTasks bool
	// apps is what hasApps has found: 1 for yes and -1 for no.
	apps atomic.Int32
}

// list is one server's definitions of one kind, sorted by their own names.
type list struct {
	server string
	items  []item
	json   string         // the items, with commas between
	byName map[string]int // by the name that clients see
	// legacy is the list for legacy clients, which is nearly always this one.
	legacy *list
	// A legacy list whose output schemas have ids gives way to withoutIDs where they clash.
	ids        []mend.SchemaID
	withoutIDs *list
	// withoutAppOnly is nil unless some of its tools are only for apps.
	withoutAppOnly *list
}

type item struct {
	own, name string
	json      string
	headers   []mcpwire.ParamHeader
}

func newDefinitions(s *client.Server, view events.View, n namer) *definitions {
	d := &definitions{server: s.Name(), uriPrefix: uriPrefix(s.Name()), namer: n, view: view, catalog: sync.OnceValue(s.Catalog)}
	d.index = sync.OnceValue(func() *search.Index {
		items := d.list(merged, Tools).forModel().items
		tools := make([]events.Definition, len(items))
		for i, it := range items {
			tools[i] = events.Definition{Name: strings.TrimSpace(it.own + " " + view.Rename[it.own]), JSON: events.Raw(it.json)}
		}
		return search.NewIndex(d.server, tools)
	})
	return d
}

func (d *definitions) list(n naming, k Kind) *list {
	l := &d.lists[n][k]
	l.Do(func() { l.list = d.encode(n, k) })
	return l.list
}

// declares reports whether the server has the capability at a path.
func (d *definitions) declares(path string) bool {
	capability := gjson.Get(string(d.catalog().Capabilities), path)
	return capability.IsObject() || capability.Bool()
}

func (d *definitions) offered(k Kind) []mend.Offer {
	o := &d.offers[k]
	o.Do(func() {
		if k == Tools {
			d.ownTasks = d.declares(mcpwire.LegacyTasksPath) || d.declares(mcpwire.ModernTasksPath)
		}
		o.sorted, _ = mend.List(kinds[k].stored, *d.catalog().Of(kinds[k].stored))
		slices.SortFunc(o.sorted, func(a, b mend.Offer) int { return strings.Compare(a.Name, b.Name) })
	})
	return o.sorted
}

func (d *definitions) encode(n naming, k Kind) *list {
	offers := d.offered(k)
	names := make([]string, len(offers))
	for i, o := range offers {
		names[i] = o.Name
	}
	switch {
	case n == original:
	case k == Tools:
		names = d.namer.names(names, d.view.Rename)
	case k == Prompts:
		names = d.namer.names(names, nil)
	default:
		for i := range names {
			names[i] = mergeURI(d.uriPrefix, names[i])
		}
	}

	listOf := func(form func(mend.Offer) string) *list {
		items := make([]item, len(offers))
		for i, o := range offers {
			items[i] = d.finish(n, k, item{own: o.Name, name: names[i], json: form(o)})
		}
		l := newList(d.server, items)
		if k == Tools {
			l.setAsideAppOnly()
		}
		return l
	}
	l := listOf(func(o mend.Offer) string { return o.Modern })
	if slices.ContainsFunc(offers, func(o mend.Offer) bool { return o.Legacy != o.Modern }) {
		l.legacy = listOf(func(o mend.Offer) string { return o.Legacy })
	}
	l.legacy.ids = mend.IDsOf(offers)
	if l.legacy.ids != nil {
		l.legacy.withoutIDs = listOf(func(o mend.Offer) string { return cmp.Or(o.WithoutID, o.Legacy) })
	}
	return l
}

// finish gives an item's JSON the name and the description that clients see.
func (d *definitions) finish(n naming, k Kind, it item) item {
	var changes []rawjson.Member
	if n == merged {
		changes = append(changes, rawjson.Set(kinds[k].stored.NameField(), rawjson.Quote(it.name)))
	}
	if k == Tools {
		// A flawed annotation is the client's to reject; the sound ones are still checked.
		it.headers, _ = mcpwire.ParamHeaders(gjson.Get(it.json, "inputSchema"))
		changes = append(changes, taskSupport(it.json, d.marked)...)
		if n == merged {
			changes = append(changes, MergePages(gjson.Get(it.json, "_meta"), d.uriPrefix)...)
		}
		changes = append(changes, spillSchema(it.json, d.view.SpillOver)...)
		if description, ok := d.view.Describe[it.own]; ok {
			changes = append(changes, rawjson.Set("description", rawjson.Quote(description)))
		}
	}
	if changes != nil {
		it.json = rawjson.With(gjson.Parse(it.json), changes...)
	}
	return it
}

// newList joins the items, which from then on share the joined text.
func newList(server string, items []item) *list {
	l := &list{server: server, items: items, byName: make(map[string]int, len(items))}
	texts := make([]string, len(items))
	for i, it := range items {
		texts[i], l.byName[it.name] = it.json, i
	}
	l.json = strings.Join(texts, ",")
	l.legacy = l
	for i, at := 0, 0; i < len(items); i++ {
		items[i].json = l.json[at : at+len(texts[i])]
		at += len(texts[i]) + 1
	}
	return l
}

func (l *list) find(name string) *item {
	if i, ok := l.byName[name]; ok {
		return &l.items[i]
	}
	return nil
}
