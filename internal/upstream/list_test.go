package upstream

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func names(definitions []events.Definition) string {
	var list []string
	for _, d := range definitions {
		list = append(list, d.Name)
	}
	return strings.Join(list, " ")
}

func pageOf(rest string, tools ...string) *mcptest.Reply {
	return mcptest.Result(`{"tools":[` + strings.Join(mcptest.Tools(tools...), ",") + `]` + rest + `}`)
}

func TestListReadsEveryPageOfEveryListAndIsNeverCached(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		const odd = `{"z":9007199254740993,"name":"a\"\\世界","inputSchema":{"type":"object","x":1.10},"annotations":{}}`
		r.SetTools(mcptest.Tool("b"), odd, mcptest.Tool("c"))
		r.SetPrompts(mcptest.Prompt("p"), mcptest.Prompt("q"))
		r.SetResources(mcptest.Resource("x:1"), mcptest.Resource("x:2"))
		r.SetTemplates(mcptest.Template("x:{a}"), mcptest.Template("x:{b}"))
		r.SetInstructions("be brief")
		r.SetListMeta(`{"k":1.0}`)
		r.SetPageSize(1)
		r.SetTTL(60_000)
		c := r.dial()
		for range 2 {
			l, err := c.List(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			got := l.Catalog
			equal(t, "tools", names(got.Tools), `b a"\世界 c`)
			equal(t, "definition", got.Tools[1].JSON, odd)
			equal(t, "others", names(got.Prompts)+names(got.Resources)+names(got.Templates), "p qx:1 x:2x:{a} x:{b}")
			equal(t, "instructions", got.Instructions, "be brief")
			equal(t, "server", gjson.Get(string(got.ServerInfo), "name").Str, "mcptest")
			equal(t, "capabilities", gjson.Get(string(got.Capabilities), "tools.listChanged").Bool(), true)
			equal(t, "_meta", gjson.Get(string(got.Meta), "k").Raw, "1.0")
			equal(t, "skipped", len(got.Skipped), 0)
			equal(t, "TTL", l.TTL, time.Minute)
		}
		equal(t, "pages read", r.Requests("tools/list"), 6)
	})
}

func TestCursors(t *testing.T) {
	t.Parallel()
	type pages = map[string]*mcptest.Reply // by the raw cursor
	refused := mcptest.Fail(-32602, "bad cursor")
	for name, test := range map[string]struct {
		pages    pages
		tools    string
		cause    events.Cause
		requests int
	}{
		"snake case":                {pages{``: pageOf(`,"next_cursor":"2"`, "a"), `"2"`: pageOf(`,"nextCursor":null`, "b")}, "a b", "", 2},
		"a number":                  {pages{``: pageOf(`,"nextCursor":2`, "a"), `2`: pageOf(``, "b")}, "a b", "", 2},
		"an empty page midway":      {pages{``: pageOf(`,"nextCursor":"2"`), `"2"`: pageOf(``, "b")}, "b", "", 2},
		"empty, and valid":          {pages{``: pageOf(`,"nextCursor":""`, "a"), `""`: pageOf(``, "b")}, "a b", "", 2},
		"empty, meaning the end":    {pages{``: pageOf(`,"nextCursor":""`, "a"), `""`: pageOf(`,"nextCursor":""`, "a")}, "a", "", 2},
		"empty, and refused":        {pages{``: pageOf(`,"nextCursor":""`, "a"), `""`: refused}, "a", "", 2},
		"empty, and an outage":      {pages{``: pageOf(`,"nextCursor":""`, "a"), `""`: mcptest.Status(503)}, "", events.CauseHTTP, 2},
		"empty twice":               {pages{``: pageOf(`,"nextCursor":""`, "a"), `""`: pageOf(`,"nextCursor":""`, "b")}, "", events.CauseCursorLoop, 2},
		"repeated":                  {pages{``: pageOf(`,"nextCursor":"2"`, "a"), `"2"`: pageOf(`,"nextCursor":"2"`, "b")}, "", events.CauseCursorLoop, 2},
		"refused on both walks":     {pages{``: pageOf(`,"nextCursor":"2"`, "a"), `"2"`: refused}, "", events.CauseListing, 4},
		"the first page is refused": {pages{``: refused}, "", events.CauseListing, 1},
		"no array":                  {pages{``: mcptest.Result(`{}`)}, "", events.CauseProtocol, 1},
		"a null array":              {pages{``: mcptest.Result(`{"tools":null}`)}, "", "", 1},
		"no tools":                  {pages{``: pageOf(``)}, "", "", 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, legacyHTTP)
			r.Intercept("tools/list", func(req *mcptest.Request) *mcptest.Reply { return test.pages[req.Get("cursor").Raw] })
			l, err := r.dial().List(t.Context())
			equal(t, "requests", r.Requests("tools/list"), test.requests)
			if test.cause != "" {
				wantCause(t, err, test.cause)
				equal(t, "a part of the catalog", l.Catalog, nil)
			} else if err != nil || l.Catalog.Tools == nil || names(l.Catalog.Tools) != test.tools || l.Catalog.Skipped != nil {
				t.Errorf("got %+v, %v; want %q", l.Catalog, err, test.tools)
			}
		})
	}
}

func TestCursorRefusedMidwayRestartsTheWalk(t *testing.T) {
	t.Parallel()
	r := newRig(t, modernHTTP)
	r.SetTools(mcptest.Tools("old", "older")...)
	r.SetPageSize(1)
	var refused atomic.Bool
	r.Intercept("tools/list", func(req *mcptest.Request) *mcptest.Reply {
		if !req.Get("cursor").Exists() || refused.Swap(true) {
			return nil
		}
		r.SetTools(mcptest.Tools("new", "newer")...)
		return mcptest.Fail(-32602, "expired")
	})
	equal(t, "tools", names(mustList(t, r.dial()).Tools), "new newer")
	equal(t, "walks", r.Counts().Listings, 2)
}

func TestListingOverThePageCapFails(t *testing.T) {
	each(t, []way{legacyHTTP, modernStdio}, func(t *testing.T, r *rig) {
		var served atomic.Int64
		r.Intercept("tools/list", func(*mcptest.Request) *mcptest.Reply {
			n := served.Add(1)
			return pageOf(fmt.Sprintf(`,"nextCursor":"%d"`, n), fmt.Sprint("t", n))
		})
		r.limits.MaxPages = 5
		_, err := r.dial().List(t.Context())
		wantCause(t, err, events.CausePageCap)
		equal(t, "pages", served.Load(), 5)
	})
}

func TestListingOverTheSizeCapFails(t *testing.T) {
	each(t, []way{legacyHTTP, modernStdio}, func(t *testing.T, r *rig) {
		r.SetPageSize(1)
		r.limits.MaxListingBytes = 500
		c := r.dial()
		_, err := c.List(t.Context())
		wantCause(t, err, events.CauseSizeCap)
		wantWorking(t, c)
	})
}

func TestHungPageFailsTheListingAndNotTheConnection(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		r.Answer("tools/list", mcptest.Ignore())
		r.limits.Page = events.Duration(20 * time.Millisecond)
		c := r.dial()
		_, err := c.List(t.Context())
		wantCause(t, err, events.CauseTimeout)
		wantWorking(t, c)
	})
}

func TestBadDefinitionCostsOnlyItself(t *testing.T) {
	each(t, []way{modernHTTP, legacyStdio}, func(t *testing.T, r *rig) {
		const schema = `"inputSchema":{"type":"object"}`
		bad := [][2]string{
			{`null`, "not a JSON object"},
			{`{"name":7,` + schema + `}`, "not a string"},
			{`{"name":"first","description":"second",` + schema + `}`, "duplicate"},
			{`{"name":"x","Name":"y",` + schema + `}`, "must appear once"},
			{`{"name":"text","inputSchema":"object"}`, "inputSchema"},
			{`{"name":"list","inputSchema":{"type":"array"}}`, "inputSchema"},
			{`{"name":"mistyped","description":{},` + schema + `}`, "description"},
			{`{"name":"latin` + "\xe9" + `",` + schema + `}`, "UTF-8"},
			{`{"name":"deep",` + schema + `,"x":` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + `}`, "nested"},
		}
		tools := mcptest.Tools("first")
		for _, b := range bad {
			tools = append(tools, b[0])
		}
		r.Answer("tools/list", mcptest.Result(`{"tools":[`+strings.Join(append(tools, mcptest.Tool("last")), ",")+`]}`))
		got := mustList(t, r.dial())
		equal(t, "tools", names(got.Tools), "first last")
		equal(t, "the first of a name", string(got.Tools[0].JSON), mcptest.Tool("first"))
		if len(got.Skipped) != len(bad) {
			t.Fatalf("skipped %+v", got.Skipped)
		}
		for i, s := range got.Skipped {
			equal(t, s.Reason+" mentions "+bad[i][1], strings.Contains(s.Reason, bad[i][1]), true)
		}
	})
}

func TestFailingOtherListDoesNotTakeTheTools(t *testing.T) {
	t.Parallel()
	r := newRig(t, legacyHTTP)
	r.SetTools(mcptest.Tool("a"))
	r.Answer("prompts/list", mcptest.Result(`{"prompts":[{"name":"part"}],"nextCursor":"again"}`))
	r.Answer("resources/list", mcptest.Ignore())
	r.Answer("resources/templates/list", mcptest.Fail(-32601, "no such method"))
	c := r.dial()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	l, err := c.List(ctx)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "definitions", names(l.Catalog.Tools)+names(l.Catalog.Prompts), "a")
	var skipped string
	for _, s := range l.Catalog.Skipped {
		skipped += fmt.Sprint(s.Kind, " ", s.Listing, " ")
	}
	equal(t, "skipped", skipped, "prompt true resource true ")
}

func TestOnlyDeclaredListsAndToolsAreRead(t *testing.T) {
	t.Parallel()
	r := rigWith(t, legacyHTTP, mcptest.Options{Capabilities: `{}`})
	c := r.dial()
	remove := r.Answer("tools/list", pageOf("", "undeclared"))
	equal(t, "tools", names(mustList(t, c).Tools), "undeclared")
	remove()
	remove = r.Answer("tools/list", mcptest.Fail(-32601, "no such method"))
	if tools := mustList(t, c).Tools; tools == nil || len(tools) > 0 {
		t.Errorf("got %#v, want an empty list", tools)
	}
	remove()
	r.Answer("tools/list", mcptest.Fail(-32603, "broken"))
	_, err := c.List(t.Context())
	wantCause(t, err, events.CauseListing)
	equal(t, "other listings", r.Requests("prompts/list")+r.Requests("resources/list"), 0)
	equal(t, "streaming, though no changes are announced", c.Info().Streaming, false)
}

func TestModernServerIsAskedAboutItselfAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, modernHTTP)
	c := r.dial()
	r.SetInstructions("redeployed")
	equal(t, "at first", mustList(t, c).Instructions, "")
	aged := *c.session.profile.Load()
	aged.at = aged.at.Add(-profileAge)
	c.session.profile.Store(&aged)
	equal(t, "later", mustList(t, c).Instructions, "redeployed")
}

func FuzzPage(f *testing.F) {
	f.Add(`{"tools":[{"name":"a","inputSchema":{"type":"object","properties":{"p":{"type":"string","x-mcp-header":"P"}}}},{"name":"a"},7],"nextCursor":"","ttlMs":1e99,"_meta":{}}`)
	f.Add(`{"tools":null,"next_cursor":{},"ttlMs":-1}`)
	f.Fuzz(func(t *testing.T, raw string) {
		if rawjson.Check([]byte(raw)) != nil {
			return
		}
		p, failed := parsePage([]byte(raw), "tools")
		if failed != nil {
			return
		}
		w := newWalk(toolList, true)
		w.add(p)
		encoded, err := rawjson.Marshal(&events.Catalog{Tools: w.definitions, Skipped: w.skipped, Meta: events.Raw(w.meta)})
		if err != nil || rawjson.Check(encoded) != nil || w.ttl < 0 || w.gainsFrom(p) {
			t.Fatalf("catalog %s, TTL %v, error %v", encoded, w.ttl, err)
		}
		if n := len(p.items.Array()); n <= maxSkipped {
			equal(t, "definitions kept or noted", len(w.definitions)+len(w.skipped), n)
		}
	})
}
