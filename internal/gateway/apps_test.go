package gateway

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

const showsApps = `{"extensions":{"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}}}`

func toolWithMeta(name, meta string) string {
	return `{"name":"` + name + `","inputSchema":{"type":"object"},"_meta":` + meta + `}`
}

// withApp returns a server whose tool "show" has the unlisted page ui://view, with those tools for that page alone.
func withApp(t *testing.T, name string, era mcptest.Era, appOnly ...string) *mcptest.Server {
	tools := []string{toolWithMeta("show", `{"ui":{"resourceUri":"ui:\/\/view","n":1.0},"ui/resourceUri":"ui://view"}`)}
	for _, tool := range appOnly {
		tools = append(tools, toolWithMeta(tool, `{"ui":{"visibility":["app"]}}`))
	}
	return mcptest.Start(t, mcptest.Options{Name: name, Era: era, Tools: tools})
}

func TestPagesOfTwoServersStayDistinctAndInTheirScheme(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		a, b := withApp(t, "a", mcptest.Legacy), withApp(t, "b", mcptest.Modern)
		a.SetResources(mcptest.Resource("ui://listed"))
		a.SetTemplates(mcptest.Template("ui://chart/{id}"))
		result := func(uri string) string {
			return `[[{"type":"resource_link","uri":"` + uri + `"},{"type":"resource","resource":{"uri":"` + uri + `","text":""}}],{"ui":{"resourceUri":"` + uri + `"}}]`
		}
		a.Handle("show", func(*mcptest.Request) *mcptest.Reply {
			return mcptest.Result(gjson.Get(result("ui://view"), `{"content":0,"_meta":1}`).Raw)
		})
		f.add("a", a)
		p := f.connect(era, "/mcp", able(showsApps))
		read := func(uri string) string {
			return joined(p.result(mcpwire.MethodReadResource, `{"uri":"`+uri+`"}`).Get("contents.0.[uri,text]"))
		}
		equal(t, "an unlisted page by its own URI", read("ui://view"), "ui://view a:ui://view")
		f.add("b c", b)

		equal(t, "a legacy server is told", a.Last(mcpwire.MethodInitialize).Get("capabilities").Raw, showsApps)
		equal(t, "a modern one", rawjson.Get(b.Last(mcpwire.MethodListTools).Get("_meta"), mcpwire.MetaCapabilities).Raw, showsApps)
		equal(t, "in tools", p.result(mcpwire.MethodListTools, "{}").Get("tools.#._meta").Raw,
			`[{"ui":{"resourceUri":"ui://toolberth/a/view","n":1.0},"ui/resourceUri":"ui://toolberth/a/view"},`+
				`{"ui":{"resourceUri":"ui://toolberth/b=20c/view","n":1.0},"ui/resourceUri":"ui://toolberth/b=20c/view"}]`)
		equal(t, "resources", joined(p.result("resources/list", "{}").Get("resources.#.uri")), "ui://toolberth/a/listed")
		equal(t, "templates", joined(p.result("resources/templates/list", "{}").Get("resourceTemplates.#.uriTemplate")), "ui://toolberth/a/chart/{id}")
		equal(t, "in a result", p.call("a__show", "{}").Get("[content,_meta]").Raw, result("ui://toolberth/a/view"))
		for uri, want := range map[string]string{
			"ui://toolberth/a/view": "a:ui://view", "ui://toolberth/b=20c/view": "b:ui://view", "ui://toolberth/a/chart/7": "a:ui://chart/7",
			"toolberth://a/ui://view": "a:ui://view", "ui://listed": "a:ui://listed",
		} {
			equal(t, "read", read(uri), uri+" "+want)
		}
		equal(t, "ambiguous", p.failure(mcpwire.MethodReadResource, `{"uri":"ui://view"}`).Get("message").Str,
			`2 servers have the resource "ui://view"; name one, as in "ui://toolberth/a/view"`)
		equal(t, "one server's", f.connect(era, "/mcp/a").result(mcpwire.MethodListTools, "{}").Get("tools.0._meta.ui.resourceUri").Str, "ui://view")

		for _, uri := range []string{"ui://toolberth/a/listed", "toolberth://a/ui://listed"} {
			stream := f.connect(era, "/mcp").listen(uri)
			a.NotifyUpdated("ui://listed")
			equal(t, "an update", stream.expect(mcpwire.NotifyResourceUpdated).Get("params.uri").Str, uri)
		}
	})
}

func TestToolsForAppsAreOfferedOnlyToClientsThatShowThem(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		up := f.add("a", withApp(t, "a", mcptest.Legacy, "poll"))
		f.add("b", f.serving(mcptest.Legacy, "plain"))
		host := f.connect(era, "/mcp", able(showsApps))
		equal(t, "a host's", host.tools(), "a__poll a__show b__plain")
		equal(t, "another client's", f.connect(era, "/mcp").tools(), "a__show b__plain")
		equal(t, "of one server", f.connect(era, "/mcp/a").tools(), "show")
		host.url = f.another(Options{}).url + "/mcp"
		equal(t, "the host's at another gateway", host.tools(), "a__poll a__show b__plain")

		search := f.connect(era, "/mcp?mode=search", able(showsApps))
		equal(t, "found", joined(search.call("search_tools", `{"query":"poll show"}`).Get("structuredContent.tools.#.name")), "a__show")
		equal(t, "described", failureOf(search.call("describe_tool", `{"name":"a__poll"}`)), `[true,"unknown-tool","no"]`)
		for _, name := range []string{"a__poll", "poll"} {
			equal(t, "called as "+name, failureOf(search.call("call_tool", toolCall(name, "{}"))), `[true,"unknown-tool","no"]`)
		}
		equal(t, "executions", up.Executions("poll"), 0)
	})
}

func TestAnAppsBareNameReachesItsOwnToolOrNone(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		a := f.add("a", withApp(t, "a", mcptest.Legacy, "poll", "both", "excluded", "c__gone"), func(s *events.Spec) { s.View.Rename = map[string]string{"poll": "renamed"} })
		b := f.add("b", withApp(t, "b", mcptest.Legacy, "both", "excluded"), func(s *events.Spec) { s.View.Exclude = []string{"excluded"} })
		plain := f.add("plain", f.serving(mcptest.Legacy, "poll", "other"))
		f.add("c", mcptest.Start(t, mcptest.Options{Tools: []string{toolWithMeta("erase", `{"ui":{"resourceUri":"ui://c","visibility":["model"]}}`)}}))
		p := f.connect(era, "/mcp", able(showsApps))
		refusal := func(p *peer, name string) string {
			message, _, _ := strings.Cut(p.failure(mcpwire.MethodCallTool, toolCall(name, "{}")).Get("message").Str, ". The call was not run.")
			return message
		}
		equal(t, "called", textOf(p.call("poll", `{"n":1}`)), `{"n":1}`)
		equal(t, "ambiguous", refusal(p, "both"), `2 servers with apps have a tool "both", so none was called; name one, as in "a__both" or "b__both"`)
		for _, name := range []string{"excluded", "other", "erase", "c__gone"} {
			equal(t, name, refusal(p, name), `there is no tool "`+name+`"`)
		}
		_, token := f.token(access.Token{Caller: "c", Tools: []string{"show"}})
		equal(t, "outside a token", refusal(f.connect(era, "/mcp", bearing(token)), "poll"), `there is no tool "poll"`)
		equal(t, "executions", [4]int{a.Executions("poll"), plain.Executions("poll"), a.Executions("both") + b.Executions("both"), a.Executions("excluded")}, [4]int{1})

		_, token = f.token(access.Token{Caller: "d", Servers: []string{"b"}})
		f.connect(era, "/mcp", bearing(token)).call("both", "{}")
		equal(t, "for a token with one of them", [2]int{a.Executions("both"), b.Executions("both")}, [2]int{0, 1})
	})
}

func TestAPageLearnsTheNamesThatItsCallerMaySee(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("a", withApp(t, "a", mcptest.Legacy, "poll", "secret"))
	const page = "<!doctype html><script>go()</script>"
	up.Answer(mcpwire.MethodReadResource, mcptest.Result(`{"contents":[{"uri":"ui://view","mimeType":"text/html;profile=mcp-app","text":"`+page+`"}]}`))
	_, token := f.token(access.Token{Caller: "c", Tools: []string{"show", "poll"}})
	read := func(path, uri string) string {
		return f.connect(mcptest.Legacy, path, bearing(token)).result(mcpwire.MethodReadResource, `{"uri":"`+uri+`"}`).Get("contents.0.text").Str
	}
	equal(t, "merged", read("/mcp", "ui://toolberth/a/view"), "<!doctype html><script>"+appScript+
		`({"tools":[["poll","a__poll"],["show","a__show"]],"toolPrefix":"a__","uriPrefix":"toolberth://a/","pagePrefix":"ui://toolberth/a/"})</script><script>go()</script>`)
	equal(t, "one server's", read("/mcp/a", "ui://view"), page)
}

func TestTheScriptGoesAfterAPagesDoctypeAndNamesStayText(t *testing.T) {
	t.Parallel()
	names := catalog.AppNames{Tools: [][2]string{{"</script><!--", "a__x"}}}
	content := func(mimeType, key, value string) gjson.Result {
		return gjson.Parse(rawjson.Object(rawjson.Set("mimeType", rawjson.Quote(mimeType)), rawjson.Set(key, rawjson.Quote(value))))
	}
	const body = "<!-- c --><html><SCRIPT>é</SCRIPT>"
	for _, opening := range []string{"", "\ufeff", "<!DOCTYPE html>", "\ufeff\r\n<?xml ?><!-- a > b -->\n<!doctype html>"} {
		text := gjson.Get(withAppScript(content("text/html; profile=mcp-app", "text", opening+body), names), "text").Str
		if !strings.HasPrefix(text, opening+"<script>") || !strings.HasSuffix(text, "</script>"+body) || strings.Count(text, "</script") != 1 {
			t.Errorf("after %q: %s", opening, text)
		}
		blob := content(mcpwire.AppMIMEType, "blob", base64.StdEncoding.EncodeToString([]byte(opening+body)))
		equal(t, "as a blob", gjson.Get(withAppScript(blob, names), "blob").Str, base64.StdEncoding.EncodeToString([]byte(text)))
	}
	for _, mimeType := range []string{"text/html;profile=mcp-app;charset=utf-8", `Text/HTML; charset=UTF-8; profile="MCP-App"`} {
		equal(t, mimeType+" gets the script", strings.Contains(withAppScript(content(mimeType, "text", body), names), "toolPrefix"), true)
	}
	for _, kept := range []gjson.Result{content("text/html", "text", body), content(mcpwire.AppMIMEType, "text", "<p>still"), content(mcpwire.AppMIMEType, "blob", "?")} {
		equal(t, "untouched", withAppScript(kept, names), kept.Raw)
	}
}
