package gateway

import (
	"testing"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// library returns a server that has the same URIs as any other, and one of its own.
func library(t *testing.T, name string, era mcptest.Era) *mcptest.Server {
	up := mcptest.Start(t, mcptest.Options{Name: name, Era: era, Tools: mcptest.Tools("link")})
	up.SetResources(mcptest.Resource("file:///same"), mcptest.Resource("ui://"+name))
	up.SetTemplates(mcptest.Template("db://" + name + "/{id}"))
	up.SetPrompts(mcptest.Prompt("greet"))
	return up
}

func TestEqualURIsOnTwoServersStayDistinct(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		f.add("a", library(t, "a", mcptest.Legacy))
		f.add("b c", library(t, "b", mcptest.Modern))
		p := f.connect(era, "/mcp")
		equal(t, "resources", joined(p.result("resources/list", "{}").Get("resources.#.uri")),
			"toolberth://a/file:///same ui://toolberth/a/a toolberth://b=20c/file:///same ui://toolberth/b=20c/b")
		equal(t, "templates", joined(p.result("resources/templates/list", "{}").Get("resourceTemplates.#.uriTemplate")),
			"toolberth://a/db://a/{id} toolberth://b=20c/db://b/{id}")
		for uri, want := range map[string]string{
			"toolberth://a/file:///same": "a:file:///same", "toolberth://b=20c/file:///same": "b:file:///same",
			"toolberth://b=20c/db://b/7": "b:db://b/7", "ui://b": "b:ui://b", "db://a/7": "a:db://a/7",
		} {
			got := p.result(mcpwire.MethodReadResource, `{"uri":"`+uri+`"}`)
			equal(t, "read", joined(got.Get("contents.0.[uri,text]")), uri+" "+want)
			if p.modern {
				equal(t, "caching", got.Get("[resultType,cacheScope,ttlMs]").Raw, `["complete","private",0]`)
			}
		}
		equal(t, "ambiguous", p.failure(mcpwire.MethodReadResource, `{"uri":"file:///same"}`).Get("code").Int(), -32602)
		equal(t, "unknown", p.failure(mcpwire.MethodReadResource, `{"uri":"toolberth://none/x"}`).Get("data.uri").Str, "toolberth://none/x")
		equal(t, "one server's", joined(f.connect(era, "/mcp/a").result(mcpwire.MethodReadResource, `{"uri":"file:///same"}`).Get("contents.0.[uri,text]")),
			"file:///same a:file:///same")
	})
}

func TestResourcesInResultsCanBeReadBack(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("a", library(t, "a", mcptest.Legacy))
	blocks := func(prefix string) string {
		return `[{"type":"resource_link","uri":"` + prefix + `file:///same","n":1.0},{"type":"text","text":"resource file:///same"},` +
			`{"type":"resource","resource":{"uri":"` + prefix + `x:y","text":""}},{"type":"resource_link","uri":"https://example.com/"}]`
	}
	up.Handle("link", func(*mcptest.Request) *mcptest.Reply { return mcptest.Result(`{"content":` + blocks("") + `}`) })
	up.Answer(mcpwire.MethodGetPrompt, mcptest.Result(`{"messages":[{"role":"user","content":{"type":"resource_link","uri":"x:y"}}]}`))
	p := f.connect(mcptest.Legacy, "/mcp")
	equal(t, "merged", p.call("a__link", "{}").Get("content").Raw, blocks("toolberth://a/"))
	equal(t, "in a prompt", p.result(mcpwire.MethodGetPrompt, `{"name":"a__greet"}`).Get("messages.0.content.uri").Str, "toolberth://a/x:y")
	equal(t, "untouched", f.connect(mcptest.Legacy, "/mcp/a").call("link", "{}").Get("content").Raw, blocks(""))
}

func TestPromptsAndCompletionsUseTheServersOwnNames(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		up := f.add("a", library(t, "a", mcptest.Legacy))
		up.Answer(mcpwire.MethodComplete, mcptest.Result(`{"completion":{"values":["v"]}}`))
		plain := mcptest.Start(t, mcptest.Options{Capabilities: `{"tools":{},"prompts":{}}`})
		plain.SetPrompts(mcptest.Prompt("greet"))
		f.add("plain", plain)
		p := f.connect(era, "/mcp")
		equal(t, "prompts", joined(p.result("prompts/list", "{}").Get("prompts.#.name")), "a__greet plain__greet")
		equal(t, "prompt", p.result(mcpwire.MethodGetPrompt, `{"name":"a__greet","arguments":{"who":"you"}}`).Get("messages.0.content.text").Str, `{"who":"you"}`)
		equal(t, "its name at the server", up.Last(mcpwire.MethodGetPrompt).Get("name").Str, "greet")

		complete := func(ref string) string {
			return p.result(mcpwire.MethodComplete, `{"ref":`+ref+`,"argument":{"name":"id","value":""}}`).Get("completion.values").Raw
		}
		for ref, want := range map[string]string{
			`{"type":"ref/prompt","name":"a__greet"}`:                   `{"type":"ref/prompt","name":"greet"}`,
			`{"type":"ref/resource","uri":"toolberth://a/db://a/{id}"}`: `{"type":"ref/resource","uri":"db://a/{id}"}`,
		} {
			equal(t, "values", complete(ref), `["v"]`)
			equal(t, "at the server", up.Last(mcpwire.MethodComplete).Get("ref").Raw, want)
		}
		equal(t, "from a server that completes nothing", complete(`{"type":"ref/prompt","name":"plain__greet"}`), "[]")
		equal(t, "which is not asked", plain.Requests(mcpwire.MethodComplete), 0)
	})
}

func TestSubscribersShareOneSubscriptionAndHearOnlyTheirServer(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	a, b := f.add("a", library(t, "a", mcptest.Legacy)), f.add("b", library(t, "b", mcptest.Modern))
	const ofA, ofB = "toolberth://a/file:///same", "toolberth://b/file:///same"
	legacy := f.connect(mcptest.Legacy, "/mcp")
	legacyA, legacyB := legacy.listen(ofA), f.connect(mcptest.Legacy, "/mcp").listen(ofB)
	modernA := f.connect(mcptest.Modern, "/mcp").listen(ofA)
	equal(t, "subscriptions at the server", a.Counts().Subscriptions, 1)

	const updated = "notifications/resources/updated"
	a.NotifyUpdated("file:///same")
	equal(t, "legacy", legacyA.expect(updated).Get("params.uri").Str, ofA)
	params := modernA.expect(updated).Get("params")
	equal(t, "modern", params.Get("uri").Str+" "+rawjson.Get(params.Get("_meta"), mcpwire.MetaSubscription).Raw, ofA+" "+modernA.id)
	b.Wait(t, func(c mcptest.Counts) bool { return c.Subscriptions == 1 })
	b.NotifyUpdated("file:///same")
	equal(t, "the other server's", legacyB.expect(updated).Get("params").Get("uri").Str, ofB)

	legacy.result("resources/unsubscribe", `{"uri":"`+ofA+`"}`)
	modernA.hangUp()
	a.Wait(t, func(c mcptest.Counts) bool { return c.Subscriptions == 0 })
}
