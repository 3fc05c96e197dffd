package gateway

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/gatewaybus"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

const testSpillOver = 2000

// haystack is arguments, which echo returns.
var haystack = `{"text":"` + strings.Repeat("hay ", 2000) + `needle"}`

func spillOver(s *events.Spec) { s.View.SpillOver = testSpillOver }

// spilling returns the same fleet, behind a new gateway that stores large results.
func (f *fleet) spilling(o Options) *fleet {
	o.Spills = gatewaybus.NewSpills(f.store, f.key, slog.New(slog.DiscardHandler))
	return f.another(o)
}

// spillID returns the ID in a result, which must be within the limit.
func spillID(t *testing.T, result gjson.Result) string {
	t.Helper()
	id := result.Get("_meta.toolberth/spilled.id").Str
	if id == "" || len(result.Raw) > testSpillOver {
		t.Fatalf("a result of %d bytes: %.3000s", len(result.Raw), result.Raw)
	}
	return id
}

func needleIn(id string) string { return fmt.Sprintf(`{"id":%q,"search":"needle"}`, id) }

func findsNeedle(t *testing.T, what string, answer gjson.Result) {
	t.Helper()
	if !strings.Contains(textOf(answer), "hay needle") {
		t.Errorf("%s: %s", what, answer.Raw)
	}
}

func TestAnyGatewayReadsALargeResultForItsCallerAlone(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		f.add("a", f.serving(era, "echo", "read_result"), spillOver)
		f.add("b", f.serving(era, "echo"))
		_, alice := f.token(access.Token{Caller: "alice"})
		first := f.spilling(Options{})
		p := first.connect(era, "/mcp", bearing(alice))
		equal(t, "a small result", textOf(p.call("a__echo", `{"a":1}`)), `{"a":1}`)
		equal(t, "another server's is whole", textOf(p.call("b__echo", haystack)) == haystack, true)
		id := spillID(t, p.call("a__echo", haystack))
		first.gateway.Close()

		second := f.spilling(Options{PageSize: 100})
		for path, reader := range map[string]string{"/mcp": "read_result", "/mcp?mode=search": "read_result", "/mcp/a": "read_result_2"} {
			p := second.connect(era, path, bearing(alice))
			equal(t, path+" lists the reader last", strings.HasSuffix(p.tools(), " "+reader), true)
			findsNeedle(t, path, p.call(reader, needleIn(id)))
		}
		p = second.connect(era, "/mcp?mode=search", bearing(alice))
		equal(t, "through call_tool", spillID(t, p.call("call_tool", toolCall("a__echo", haystack))), id)
		findsNeedle(t, "call_tool", p.call("call_tool", toolCall("read_result", needleIn(id))))
		equal(t, "the server's own tool", textOf(second.connect(era, "/mcp/a").call("read_result", `{"a":1}`)), `{"a":1}`)

		unknown := p.call("read_result", needleIn("0123456789abcdef"))
		equal(t, "an unknown ID", failureOf(unknown), `[true,"bad-request","no"]`)
		equal(t, "a pattern", p.call("read_result", needleIn("*")).Raw, unknown.Raw)
		for _, other := range []access.Token{{Caller: "bob"}, {Caller: "alice"}, {Caller: "alice", Tenant: "other"}} {
			_, bearer := f.token(other)
			equal(t, "for "+other.Caller, second.connect(era, "/mcp", bearing(bearer)).call("read_result", needleIn(id)).Raw, unknown.Raw)
		}
		must(0, f.store.Tasks.Each(t.Context(), "spill.>", func(e store.Entry) error {
			equal(t, "the key that seals "+e.Key, seal.Under(e.Value), f.key.ID())
			return nil
		}))(t)
	})
}

func TestTheReaderComesAndGoesWithSpillOver(t *testing.T) {
	t.Parallel()
	plain := newFleet(t, Options{})
	f := plain.spilling(Options{})
	typed := func(name, property string) string {
		return `{"name":"` + name + `","inputSchema":{"type":"object"},"outputSchema":{"type":"object","properties":{"text":` + property + `},"required":["text"]}}`
	}
	up := f.add("a", mcptest.Start(t, mcptest.Options{Tools: []string{typed("free", `{"type":"string"}`), typed("rigid", `{"type":"string","pattern":"needle$"}`)}}))
	f.add("b", f.serving(mcptest.Legacy, "echo"))
	p := f.connect(mcptest.Modern, "/mcp")
	withSchemas := func(p *peer) string {
		return joined(p.result(mcpwire.MethodListTools, "{}").Get(`tools.#(outputSchema)#.name`))
	}
	equal(t, "tools before", p.tools(), "a__free a__rigid b__echo")
	equal(t, "the reader before", p.failure(mcpwire.MethodCallTool, toolCall("read_result", "{}")).Get("code").Int(), -32602)

	changes, connections := f.connect(mcptest.Modern, "/mcp?mode=search").listen(), up.Counts().Connections
	f.register("a", up, spillOver)
	changes.until(mcpwire.NotifyToolsChanged)
	equal(t, "tools after", p.tools(), "a__free a__rigid b__echo read_result")
	equal(t, "schemas", withSchemas(p), "a__free")
	id := spillID(t, p.call("a__free", haystack))
	equal(t, "the note in structured content", strings.Contains(p.call("a__free", haystack).Get("structuredContent").Raw, id), true)
	equal(t, "connections", up.Counts().Connections, connections)

	equal(t, "another server's endpoint", f.connect(mcptest.Modern, "/mcp/b").tools(), "echo")
	_, limited := f.token(access.Token{Caller: "limited", Tools: []string{"echo"}})
	equal(t, "a token with none of its tools", f.connect(mcptest.Modern, "/mcp", bearing(limited)).tools(), "b__echo")
	program := plain.connect(mcptest.Modern, "/mcp")
	equal(t, "schemas with no store", withSchemas(program), "a__free a__rigid")
	equal(t, "a result with no store is whole", textOf(program.call("a__free", haystack)) == haystack, true)

	f.register("a", up)
	changes.until(mcpwire.NotifyToolsChanged)
	equal(t, "tools at last", p.tools(), "a__free a__rigid b__echo")
}

func TestProgramsAndAppsGetWholeResults(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{}).spilling(Options{})
	withUI := func(name, ui string) string {
		return `{"name":"` + name + `","inputSchema":{"type":"object"},"_meta":{"ui":` + ui + `}}`
	}
	f.add("a", mcptest.Start(t, mcptest.Options{Tools: []string{
		mcptest.Tool("echo"), withUI("poll", `{"visibility":["app"]}`), withUI("show", `{"resourceUri":"ui://view"}`),
	}}), spillOver)
	host, p := f.connect(mcptest.Legacy, "/mcp", able(`{"extensions":{"`+mcpwire.AppsExtension+`":{}}}`)), f.connect(mcptest.Legacy, "/mcp")
	for _, name := range []string{"a__poll", "a__show", "echo"} {
		equal(t, name, textOf(host.call(name, haystack)) == haystack, true)
	}
	spillID(t, host.call("a__echo", haystack))
	spillID(t, p.call("a__show", haystack))
	spillID(t, p.call("echo", haystack))
	spillID(t, f.connect(mcptest.Legacy, "/mcp?mode=search", able(showsApps)).call("call_tool", toolCall("a__show", haystack)))
	asked := rawjson.With(gjson.Parse(toolCall("a__echo", haystack)), rawjson.Set("_meta", `{"toolberth/whole":true}`))
	equal(t, "a program that says so", textOf(p.result(mcpwire.MethodCallTool, asked)) == haystack, true)
	direct := must(f.client.Do(t.Context(), "a", client.Request{Method: mcpwire.MethodCallTool, Params: []byte(toolCall("echo", haystack))}))(t)
	equal(t, "the Go client", textOf(rawjson.View(direct.JSON)) == haystack, true)
}

func TestATasksLargeResultIsStoredOnce(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{}).spilling(Options{})
		f.gateway.http.dispatcher.calls.taskAfter = time.Nanosecond
		up := f.add("a", f.serving(mcptest.Legacy, "echo"), spillOver, markedForTasks)
		gate := up.Hold(mcpwire.MethodCallTool)
		p := f.connect(era, "/mcp", takingTasks)
		task := p.startTask("a__echo", haystack)
		gate.Release()
		id := spillID(t, p.taskOutcome(task, "completed").Get("result"))
		equal(t, "fetched again", spillID(t, p.taskOutcome(task, "completed").Get("result")), id)
		equal(t, "stored", len(must(f.store.Tasks.Keys(t.Context(), "spill.>"))(t)), 1)
		findsNeedle(t, "the reader", p.call("read_result", needleIn(id)))
	})
}

func TestAResultThatCannotBeStoredStillTellsItsOutcome(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("a", f.serving(mcptest.Legacy, "echo"), spillOver)
	absent := must(store.New(f.store.Conn, "absent"))(t)
	f = f.another(Options{Spills: gatewaybus.NewSpills(absent, f.key, slog.New(slog.DiscardHandler))})
	got := f.connect(mcptest.Legacy, "/mcp").call("a__echo", haystack)
	if len(got.Raw) > testSpillOver || got.Get("isError").Bool() || !strings.HasPrefix(textOf(got), haystack[:100]) ||
		!strings.Contains(got.Get("content.1.text").Str, "The call ran, but the rest could not be kept") || strings.Contains(got.Raw, "read_result") {
		t.Error(got.Raw)
	}
	equal(t, "executions", up.Executions("echo"), 1)
}
