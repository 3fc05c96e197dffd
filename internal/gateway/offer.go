package gateway

import (
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/search"
)

// kind is one of the four lists.
type kind int

const (
	tools kind = iota
	prompts
	resources
	templates
)

var kinds = [...]struct {
	events.Kind
	field   string // of the list's result
	changed string // the notification
	filter  string // what subscriptions/listen asks for that by
}{
	tools:     {events.Tool, "tools", "notifications/tools/list_changed", "toolsListChanged"},
	prompts:   {events.Prompt, "prompts", "notifications/prompts/list_changed", "promptsListChanged"},
	resources: {events.Resource, "resources", "notifications/resources/list_changed", "resourcesListChanged"},
	templates: {Kind: events.Template, field: "resourceTemplates"},
}

// naming is how an endpoint names definitions.
type naming int

const (
	merged    naming = iota // /mcp
	untouched               // /mcp/NAME
)

// offer is one catalog as clients get it. It never changes, and each part is
// worked out when it is first wanted.
type offer struct {
	server  string
	namer   namer
	view    events.View
	catalog func() *events.Catalog
	lists   [2][len(kinds)]struct {
		sync.Once
		*list
	}
	index func() *search.Index // of the tools, in the lists' order
}

// list is one server's definitions of one kind, sorted by their own names.
type list struct {
	server string
	items  []item
	json   string         // the items, with commas between
	byName map[string]int // by the name that clients see
	// legacy is the list for legacy clients, which is nearly always this one.
	legacy *list
}

type item struct {
	own, name string
	json      string
	headers   []paramHeader
}

func newOffer(s *client.Server, view events.View, n namer) *offer {
	o := &offer{server: s.Name(), namer: n, view: view, catalog: sync.OnceValue(s.Catalog)}
	o.index = sync.OnceValue(func() *search.Index {
		items := o.list(merged, tools).items
		definitions := make([]events.Definition, len(items))
		for i, it := range items {
			definitions[i] = events.Definition{Name: strings.TrimSpace(it.own + " " + view.Rename[it.own]), JSON: events.Raw(it.json)}
		}
		return search.NewIndex(o.server, definitions)
	})
	return o
}

func (o *offer) list(n naming, k kind) *list {
	l := &o.lists[n][k]
	l.Do(func() { l.list = o.encode(n, k) })
	return l.list
}

// declares reports whether the server has the capability at a path.
func (o *offer) declares(path string) bool {
	capability := gjson.Get(string(o.catalog().Capabilities), path)
	return capability.IsObject() || capability.Bool()
}

func (o *offer) encode(n naming, k kind) *list {
	definitions := slices.SortedFunc(slices.Values(*o.catalog().Of(kinds[k].Kind)), func(a, b events.Definition) int {
		return strings.Compare(a.Name, b.Name)
	})
	names := make([]string, len(definitions))
	for i, d := range definitions {
		names[i] = d.Name
	}
	switch {
	case n == untouched:
	case k == tools:
		names = o.namer.names(names, o.view.Rename)
	case k == prompts:
		names = o.namer.names(names, nil)
	default:
		for i := range names {
			names[i] = uriPrefix(o.server) + names[i]
		}
	}

	items := make([]item, len(definitions))
	for i, d := range definitions {
		items[i] = item{own: d.Name, name: names[i], json: string(d.JSON)}
		var changes []member
		if n == merged {
			changes = append(changes, member{kinds[k].NameField(), quote(names[i])})
		}
		if k == tools {
			items[i].headers = paramHeaders(items[i].json)
			if description, ok := o.view.Describe[d.Name]; ok {
				changes = append(changes, member{"description", quote(description)})
			}
		}
		if changes != nil {
			items[i].json = with(gjson.Parse(items[i].json), changes...)
		}
	}
	l := newList(o.server, items)
	if k == tools && slices.ContainsFunc(items, modernOutput) {
		items = slices.Clone(items)
		for i := range items {
			if modernOutput(items[i]) {
				items[i].json = with(gjson.Parse(items[i].json), member{key: "outputSchema"})
			}
		}
		l.legacy = newList(o.server, items)
	}
	return l
}

// modernOutput reports whether a tool's output is something other than an object.
// Legacy clients refuse a whole list for one such schema.
func modernOutput(tool item) bool {
	if !mentions(tool.json, "outputSchema") {
		return false
	}
	schema := gjson.Get(tool.json, "outputSchema")
	return schema.Exists() && schema.Get("type").Str != "object"
}

// newList joins the items, which from then on share the joined text.
func newList(server string, items []item) *list {
	l := &list{server: server, items: items, byName: make(map[string]int, len(items))}
	texts := make([]string, len(items))
	for i, it := range items {
		texts[i], l.byName[it.name] = it.json, i
	}
	l.json, l.legacy = strings.Join(texts, ","), l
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
