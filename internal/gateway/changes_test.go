package gateway

import (
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// listenSettled is listen once the gateway's watch has passed all earlier changes.
// It adds a resource to a server that the peer sees, which is told last of all.
func (f *fleet) listenSettled(p *peer, name string, up *mcptest.Server) *exchange {
	f.t.Helper()
	stream := p.listen()
	up.SetResources(mcptest.Resource("test:" + p.session + stream.id + p.url + p.bearer))
	f.refresh(name)
	stream.until(mcpwire.NotifyResourcesChanged)
	return stream
}

func TestOnlyAChangeInTheCallersViewIsNotified(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		up := f.add("seen", f.serving(mcptest.Legacy, "mine", "mine_too", "other"))
		hidden := f.add("hidden", f.serving(mcptest.Legacy, "mine"))
		_, token := f.token(access.Token{Caller: "c", Servers: []string{"seen"}, Tools: []string{"mine*"}})
		p := f.connect(era, "/mcp", bearing(token))
		stream := f.listenSettled(p, "seen", up)

		hidden.SetTools(mcptest.Tool("mine_new"))
		f.refresh("hidden")
		up.SetTools(mcptest.Tools("other_new", "mine_too", "mine")...)
		f.refresh("seen")
		must(f.client.Reconnect(t.Context(), "seen"))(t)
		f.add("seen", up, func(s *events.Spec) { s.View.Describe = map[string]string{"other_new": "new"} })
		// Any notification of those would come before this one.
		up.SetPrompts(mcptest.Prompt("p"))
		got := stream.expect(mcpwire.NotifyPromptsChanged)
		equal(t, "subscription", rawjson.Get(got.Get("params._meta"), mcpwire.MetaSubscription).Raw, stream.id)

		f.add("seen", up, func(s *events.Spec) { s.View.Describe = map[string]string{"mine": "new"} })
		stream.expect(mcpwire.NotifyToolsChanged)
		up.SetTemplates(mcptest.Template("db://{id}"))
		stream.expect(mcpwire.NotifyResourcesChanged)
		equal(t, "removing", f.client.Remove(t.Context(), "seen"), nil)
		stream.expect(mcpwire.NotifyToolsChanged)
		equal(t, "tools", p.tools(), "")
	})
}

func TestListenGetsOnlyTheKindsAskedFor(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("s", f.serving(mcptest.Legacy, "a"))
	stream := f.connect(mcptest.Modern, "/mcp").start(mcpwire.MethodListen, `{"notifications":{"promptsListChanged":true,"resourceSubscriptions":["none:x"]}}`)
	equal(t, "honoured", stream.next().Get("params.notifications").Raw, `{"promptsListChanged":true}`)
	up.SetTools()
	f.refresh("s")
	up.SetPrompts(mcptest.Prompt("p"))
	stream.expect(mcpwire.NotifyPromptsChanged)
}

func TestChangeBeforeTheStreamOpensIsKeptAndASecondStreamTakesOver(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	p := f.connect(mcptest.Legacy, "/mcp")
	up := f.add("s", f.serving(mcptest.Legacy, "a"))
	first := p.listen()
	first.expect(mcpwire.NotifyToolsChanged)
	second := p.listen()
	equal(t, "the first stream's end", first.next().Raw, "")
	up.SetTools()
	second.expect(mcpwire.NotifyToolsChanged)
}

func TestCallerWithItsOwnCredentialHasItsOwnCatalog(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.serving(mcptest.Legacy, "common")
	up.SetToolsFor("Bearer hers", mcptest.Tools("private", "excluded")...)
	private := func(s *events.Spec) { s.Sharing, s.View.Exclude = events.PerCaller, []string{"excluded"} }
	f.add("s", up, private)
	_, alice := f.token(access.Token{Caller: "alice"})
	_, bob := f.token(access.Token{Caller: "bob"})
	hers, his := f.connect(mcptest.Legacy, "/mcp", bearing(alice)), f.connect(mcptest.Modern, "/mcp", bearing(bob))
	equal(t, "before she has one", hers.tools(), "s__common")
	stream := f.listenSettled(hers, "s", up)

	s, _ := f.client.Snapshot().Server("s")
	secret := registry.CallerCredential(f.store, f.key, s.Record(), "alice")
	equal(t, "storing", secret.Swap(t.Context(), []byte(`{"headers":{"Authorization":"Bearer hers"}}`), 0), nil)
	equal(t, "marking", registry.MarkCaller(t.Context(), f.store, s.Record(), "alice", true), nil)
	stream.expect(mcpwire.NotifyToolsChanged)
	waittest.Until(t, "she gets her own tools", func() bool { return hers.tools() == "s__private" })
	equal(t, "his", his.tools(), "s__common")
	hers.call("s__private", "{}")
	equal(t, "run with her credential", up.CountsFor("Bearer hers").Executions, 1)
	equal(t, "her tool, for him", his.failure(mcpwire.MethodCallTool, toolCall("s__private", "{}")).Get("code").Int(), -32602)

	up.SetToolsFor("Bearer hers", mcptest.Tools("private", "more")...)
	for !strings.Contains(hers.tools(), "s__more") {
		stream.until(mcpwire.NotifyToolsChanged)
	}

	f.add("s", up, private, func(s *events.Spec) { s.View.Exclude = []string{"private"} })
	for hers.tools() != "s__more" {
		stream.until(mcpwire.NotifyToolsChanged)
	}
}

func TestSessionSharingGivesEachSessionItsOwnInstance(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	f.add("s", f.serving(mcptest.Legacy, "counter"), func(s *events.Spec) { s.Sharing = events.PerSession })
	one, two := f.connect(mcptest.Legacy, "/mcp"), f.connect(mcptest.Legacy, "/mcp")
	modern, another := f.connect(mcptest.Modern, "/mcp"), f.connect(mcptest.Modern, "/mcp")
	var counts []string
	for _, p := range []*peer{one, one, two, modern, another, one} {
		counts = append(counts, textOf(p.call("s__counter", "{}")))
	}
	equal(t, "counts", strings.Join(counts, " "), "1 2 1 1 2 3")
}
