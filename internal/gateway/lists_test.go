package gateway

import (
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/session"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestListsComeFromTheMirrorInAStableOrder(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		const rest = `,"inputSchema":{"type":"object","maximum":9007199254740993},"x-vendor":{"b":1,"a":2}}`
		b := f.add("b", mcptest.Start(t, mcptest.Options{Tools: []string{`{"title":"T","name":"z"` + rest, mcptest.Tool("y")}}))
		f.add("a", f.serving(mcptest.Modern, "x"))
		f.add("empty", f.serving(mcptest.Legacy))
		listings := b.Counts().Listings

		p := f.connect(era, "/mcp")
		list := p.result("tools/list", "{}")
		equal(t, "names", joined(list.Get("tools.#.name")), "a__x b__y b__z")
		equal(t, "definition", list.Get("tools.2").Raw, `{"title":"T","name":"b__z"`+rest)
		equal(t, "caching", list.Get("[cacheScope,ttlMs,nextCursor]").Raw, `["private",0]`)
		equal(t, "has a result type", list.Get("resultType").Str == "complete", p.modern)
		equal(t, "another gateway's", f.another(Options{}).connect(era, "/mcp").result("tools/list", "{}").Raw, list.Raw)
		equal(t, "one server's", f.connect(era, "/mcp/b").result("tools/list", "{}").Get("tools.1").Raw, `{"title":"T","name":"z"`+rest)
		equal(t, "an empty server's", f.connect(era, "/mcp/empty").result("tools/list", "{}").Get("tools").Raw, "[]")
		equal(t, "listings", b.Counts().Listings, listings)

		b.SetTools(mcptest.Tool("w"))
		f.refresh("b")
		equal(t, "after a change", p.tools(), "a__x b__w")
		equal(t, "removing", f.client.Remove(t.Context(), "a"), nil)
		waittest.Until(t, "the removed server's tools go", func() bool { return p.tools() == "b__w" })
	})
}

func TestPagesSurviveAChangeAndAnotherGateway(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{PageSize: 2})
	a := f.add("a \"1\"", f.serving(mcptest.Legacy, "b", "c", "d"))
	f.add("b", f.serving(mcptest.Legacy, "e"))
	page := f.connect(mcptest.Legacy, "/mcp").result("tools/list", "{}")
	equal(t, "first page", page.Get("tools.#").Int(), 2)

	a.SetTools(mcptest.Tools("a", "c", "d")...)
	f.refresh("a \"1\"")
	p := f.another(Options{PageSize: 2}).connect(mcptest.Modern, "/mcp")
	page = p.result("tools/list", `{"cursor":`+page.Get("nextCursor").Raw+`}`)
	if names := joined(page.Get("tools.#.name")); !strings.HasSuffix(names, "__d b__e") || page.Get("nextCursor").Exists() {
		t.Errorf("the last page is %s", page.Raw)
	}
	equal(t, "a made-up cursor", p.failure("tools/list", `{"cursor":"bm9uZQ"}`).Get("code").Int(), -32602)
}

func TestFiltersRenamesAndDescriptions(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("s", f.serving(mcptest.Legacy, "get_a", "get_b", "get_secret", "put"), func(s *events.Spec) {
		s.View = events.View{
			Include: []string{"get_*"}, Exclude: []string{"*secret"},
			Rename: map[string]string{"get_a": "fetch"}, Describe: map[string]string{"get_b": `Says "b".`},
		}
	})
	p := f.connect(mcptest.Legacy, "/mcp")
	equal(t, "names", p.tools(), "s__fetch s__get_b")
	equal(t, "description", p.result("tools/list", "{}").Get("tools.1.description").Str, `Says "b".`)
	p.call("s__fetch", "{}")
	for _, name := range []string{"s__get_a", "s__get_secret", "s__put", "get_b", "__", ""} {
		equal(t, name, p.failure(mcpwire.MethodCallTool, toolCall(name, "{}")).Get("code").Int(), -32602)
	}
	equal(t, "executions", [2]int{up.Executions("get_a"), up.Counts().Executions}, [2]int{1, 1})
	equal(t, "names untouched", f.connect(mcptest.Legacy, "/mcp/s").tools(), "get_a get_b")
}

func TestAwkwardNamesAreRoutedToTheirOwnTools(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	long := strings.Repeat("long-", 14)
	own := []string{"b__c", "c", "x.y", "x_y", "日本", long + "1", long + "2"}
	ups := map[string]*mcptest.Server{}
	for _, server := range []string{"a", "a__b", "my server/1.0", long + "1", long + "2"} {
		ups[server] = f.add(server, f.serving(mcptest.Legacy, own...))
	}
	// Called on a gateway that has never listed them.
	other := f.another(Options{}).connect(mcptest.Modern, "/mcp")
	for name := range strings.FieldsSeq(f.connect(mcptest.Legacy, "/mcp").tools()) {
		other.call(name, "{}")
	}
	for server, up := range ups {
		for _, tool := range own {
			equal(t, server+" "+tool, up.Executions(tool), 1)
		}
	}
	equal(t, "an escaped path", f.connect(mcptest.Legacy, "/mcp/my%20server%2F1.0").result("tools/list", "{}").Get("tools.#").Int(), int64(len(own)))
}

func TestExpiredToolsAreWithdrawnAndComeBack(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("s", f.serving(mcptest.Legacy, "echo"), func(s *events.Spec) {
		s.View.StaleFor, s.Limits.ConnectionWait = new(events.Duration(0)), 1
	})
	p := f.connect(mcptest.Legacy, "/mcp")
	stream := p.listen()
	up.Down()
	stream.expect(mcpwire.NotifyToolsChanged)
	equal(t, "while away", p.tools(), "")
	equal(t, "a call", failureOf(p.call("s__echo", "{}")), `[true,"unavailable","no"]`)
	up.Up()
	stream.expect(mcpwire.NotifyToolsChanged)
	equal(t, "once back", p.tools(), "s__echo")
}

func TestEarlyClientWaitsForAPendingServerAndIsToldOfItLater(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	f.add("quick", f.serving(mcptest.Legacy, "q"))
	slow := f.serving(mcptest.Legacy, "s")
	slowGate, registered := slow.Hold("tools/list"), time.Now()
	f.register("slow", slow)

	p := f.connect(mcptest.Legacy, "/mcp")
	equal(t, "the handshake waited", time.Since(registered) > time.Second, true)
	equal(t, "at first", p.tools(), "quick__q")

	stream := p.listen()
	slowGate.Release()
	stream.expect(mcpwire.NotifyToolsChanged)
	f.await("slow", func(s *client.Server) bool { return s.Status().Listed })
	equal(t, "later", p.tools(), "quick__q slow__s")
}

// held counts the sessions, streams and suspended calls.
func (f *fleet) held() int {
	places := f.gateway.places
	return places.Count(session.Watched) + places.Count(session.Listening) + places.Count(session.Suspended)
}
