package gateway

import (
	"net/http"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/toolset"
)

type choice = map[string][]string

// putToolset stores a set of the default tenant, or with no choice removes it.
func (f *fleet) putToolset(name string, servers choice) {
	f.t.Helper()
	sets := toolset.Store{State: f.store.State, Key: f.key, Tenant: events.DefaultTenant}
	if servers == nil {
		must(0, sets.Remove(f.t.Context(), name))(f.t)
	} else {
		must(0, sets.Put(f.t.Context(), toolset.Set{Name: name, Servers: servers}))(f.t)
	}
}

// addLibraries adds servers that each have the tools open and secret, a prompt, resources and instructions.
func (f *fleet) addLibraries(t *testing.T, names ...string) (ups []*mcptest.Server) {
	for _, name := range names {
		up := library(t, name, mcptest.Legacy)
		up.SetTools(mcptest.Tools("open", "secret")...)
		up.SetInstructions("Of " + name)
		ups = append(ups, f.add(name, up))
	}
	return ups
}

func TestWhatIsOutsideAToolSetDoesNotExist(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		ups := f.addLibraries(t, "part", "secret")
		f.putToolset("review", choice{"p*": {"!secret", "*"}})
		equal(t, "with no set", f.connect(era, "/mcp").tools(), "part__open part__secret secret__open secret__secret")

		p, search := f.connect(era, "/mcp?toolset=review"), f.connect(era, "/mcp?mode=search&toolset=review")
		equal(t, "tools", p.tools(), "part__open")
		equal(t, "prompts", joined(p.result("prompts/list", "{}").Get("prompts.#.name")), "part__greet")
		equal(t, "one server's tools", f.connect(era, "/mcp/part?toolset=review").tools(), "open")
		shown := p.greeting.Raw + search.greeting.Raw + search.result("tools/list", "{}").Raw + search.call("search_tools", `{"query":"open secret"}`).Raw +
			p.result("resources/list", "{}").Raw + p.result("resources/templates/list", "{}").Raw
		equal(t, "disclosed in "+shown, strings.Contains(shown, "secret"), false)

		for method, params := range reaching("secret", "open") {
			p.failure(method, params)
			equal(t, method+" at the server", ups[1].Requests(method), 0)
		}
		p.failure(mcpwire.MethodCallTool, toolCall("part__secret", "{}"))
		for _, meta := range []string{"describe_tool", "call_tool"} {
			equal(t, meta, failureOf(search.call(meta, `{"name":"part__secret"}`)), `[true,"unknown-tool","no"]`)
		}
		p.call("part__open", "{}")
		equal(t, "executions", [2]int{ups[0].Executions("open"), ups[0].Executions("secret")}, [2]int{1, 0})
	})
}

func TestAConnectedClientFollowsItsToolSet(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		ups := f.addLibraries(t, "a", "b")
		f.putToolset("review", choice{"a": {"*"}, "b": {"*"}})
		p := f.connect(era, "/mcp?toolset=review")
		stream, searching := p.listen(), f.connect(era, "/mcp?toolset=review&mode=search").listen()
		equal(t, "at first", p.tools(), "a__open a__secret b__open b__secret")

		f.putToolset("review", choice{"a": {"*", "!secret"}, "b": {"*"}})
		stream.expect("notifications/tools/list_changed")
		searching.expect("notifications/tools/list_changed")
		p.failure(mcpwire.MethodCallTool, toolCall("a__secret", "{}"))
		equal(t, "once narrowed", p.tools(), "a__open b__open b__secret")

		f.putToolset("review", nil)
		stream.until("notifications/resources/list_changed")
		for what, answer := range map[string]string{
			"a list": p.failure(mcpwire.MethodListTools, "{}").Raw, "a call": p.call("a__open", "{}").Raw, "a prompt": p.failure(mcpwire.MethodGetPrompt, `{"name":"a__greet"}`).Raw,
		} {
			equal(t, what+" names the set in "+answer, strings.Contains(answer, `no tool set \"review\"`), true)
		}
		equal(t, "executions", ups[0].Counts().Executions, 0)

		f.putToolset("review", choice{"b": {"open"}})
		stream.until("notifications/tools/list_changed")
		equal(t, "once it is back", p.tools(), "b__open")
	})
}

func TestATokensToolSetCanOnlyBeNarrowed(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	ups := f.addLibraries(t, "a", "b")
	f.putToolset("mine", choice{"a": {"*"}, "b": {"open"}})
	f.putToolset("all", choice{"*": {"*"}})
	f.putToolset("secrets", choice{"*": {"secret"}})
	_, token := f.token(access.Token{Caller: "c", Toolset: "mine"})
	for query, want := range map[string]string{"": "a__open a__secret b__open", "?toolset=all": "a__open a__secret b__open", "?toolset=secrets": "a__secret"} {
		equal(t, "/mcp"+query, f.connect(mcptest.Modern, "/mcp"+query, bearing(token)).tools(), want)
	}

	past := func(tool string) error { // the gateway, straight to the worker
		_, err := f.client.Do(t.Context(), "b", client.Request{Method: mcpwire.MethodCallTool, Params: []byte(toolCall(tool, "{}")), Caller: client.Caller{Token: token}})
		return err
	}
	must(0, past("open"))(t)
	equal(t, "at the worker", asFailure(past("secret")).Code, events.UnknownTool)
	equal(t, "executions", ups[1].Executions("secret"), 0)

	_, foreign := f.token(access.Token{Caller: "c", Tenant: "rival", Toolset: "all"})
	refusal := f.stranger(mcptest.Modern, "/mcp", bearing(foreign)).failure(mcpwire.MethodListTools, "{}").Raw
	equal(t, "another tenant's set is refused in "+refusal, strings.Contains(refusal, `no tool set \"all\"`), true)
}

func TestAURLThatFailsToPickAToolSetGetsNoTools(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	f.addLibraries(t, "a")
	f.putToolset("review", choice{"a": {"open"}})
	for path, want := range map[string]string{
		"/mcp?toolset=reviw": `no tool set \"reviw\"`, "/mcp/a?toolset=reviw": `no tool set \"reviw\"`, "/mcp?toolset=": "the name is empty",
		"/mcp?toolset=review&toolset=b": "only one", "/mcp?toolsets=review": "write toolset=NAME", "/mcp?Tool-Set=review": "write toolset=NAME",
		"/mcp?toolset=review;mode=search": "cannot be read", "/mcp?toolset=100%": "cannot be read", "/mcp?mode=search?toolset=review": "no mode",
	} {
		x := f.stranger(mcptest.Legacy, path).start(mcpwire.MethodInitialize, `{"protocolVersion":"2025-11-25","capabilities":{}}`)
		if got := x.next().Raw; x.StatusCode != http.StatusBadRequest || !strings.Contains(got, want) {
			t.Errorf("%s: %s %s", path, x.Status, got)
		}
	}

	p := f.connect(mcptest.Legacy, "/mcp?toolset=review")
	p.url = f.another(Options{}).url + "/mcp?toolset=review"
	equal(t, "its session at another gateway", p.tools(), "a__open")
	p.url = f.url + "/mcp"
	equal(t, "its session without the set", p.start(mcpwire.MethodListTools, "{}").StatusCode, http.StatusNotFound)
}

func TestTasksAndSubscriptionsKeepToAToolSet(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	ups := f.addLibraries(t, "a", "b")
	f.putToolset("review", choice{"*": {"*"}})
	p := f.connect(mcptest.Legacy, "/mcp?toolset=review")
	task := p.startTask("a__secret", "{}")
	p.awaitTask(task, "status", "completed")
	stream := p.listen("toolberth://a/file:///same", "toolberth://b/file:///same")

	f.putToolset("review", choice{"b": {"*"}})
	stream.until("notifications/resources/list_changed")
	equal(t, "its task is refused", p.about(mcpwire.MethodGetTask, task).reply().Get("error").Exists(), true)
	equal(t, "tasks listed", p.result(mcpwire.MethodListTasks, "{}").Get("tasks.#").Int(), 0)
	for _, up := range ups {
		up.NotifyUpdated("file:///same")
	}
	equal(t, "the first update", stream.expect("notifications/resources/updated").Get("params.uri").Str, "toolberth://b/file:///same")
}
