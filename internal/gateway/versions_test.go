package gateway

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func greeting(version string) string {
	return `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + version + `","capabilities":{}}}`
}

// speaking returns a legacy client that has agreed to a version.
func (f *fleet) speaking(version string) *peer {
	p := f.stranger(mcptest.Legacy, "/mcp")
	p.session = p.post(greeting(version)).Header.Get(mcpwire.HeaderSession)
	return p
}

func TestBatchesAreServedInTheOneVersionThatHasThem(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("s", f.serving(mcptest.Legacy, "echo"))
	const notice = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + toolCall("s__echo", "{}") + `}`
	mixed := "[" + call + "," + notice + `,7,{"jsonrpc":"2.0","id":"p","method":"ping"},` + greeting("2025-03-26") + "]"
	const want, outcomes = `[[1],[null,-32600],["p"],[0,-32600]]`, "#.[id,error.code]"
	piped := func(version string) gjson.Result {
		var out strings.Builder
		in := strings.NewReader(greeting(version) + "\n[" + notice + "]\n" + mixed + "\n")
		if err := f.gateway.ServeStdio(t.Context(), f.tokens.Local("default"), Endpoint{}, in, &out); err != nil {
			t.Fatal(err)
		}
		return gjson.Get(out.String(), "..1")
	}

	for _, version := range []string{"2024-11-05", "2025-06-18", "2025-11-25"} {
		equal(t, version, outcomeOf(f.speaking(version).post(mixed)), "400 [null,-32600]")
		equal(t, version+" on stdio", piped(version).Get("error.code").Raw, "-32600")
	}
	p := f.speaking("2025-03-26")
	equal(t, "empty", outcomeOf(p.post("[]")), "400 [null,-32600]")
	equal(t, "too long", outcomeOf(p.post("["+strings.Repeat(call+",", maxBatch)+call+"]")), "400 [null,-32600]")
	equal(t, "calls of refused batches", up.Counts().Executions, 0)

	equal(t, "no request", p.post("["+notice+"]").StatusCode, http.StatusAccepted)
	equal(t, "in a session", p.post(mixed).next().Get(outcomes).Raw, want)
	equal(t, "by its header", f.stranger(mcptest.Legacy, "/mcp").post(mixed, mcpwire.HeaderVersion, "2025-03-26").next().Get(outcomes).Raw, want)
	equal(t, "on stdio", piped("2025-03-26").Get(outcomes).Raw, want)
	equal(t, "calls", up.Counts().Executions, 3)
}

func TestContentReachesAClientInATypeThatItsVersionHas(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("s", f.serving(mcptest.Legacy, "both", "data"))
	const link, audio = `{"type":"resource_link","uri":"file:///a","name":"a"}`, `{"type":"audio","data":"AAAA","mimeType":"audio/wav"}`
	up.Handle("both", func(*mcptest.Request) *mcptest.Reply {
		return mcptest.Result(`{"content":[` + link + "," + audio + `]}`)
	})
	up.Handle("data", func(*mcptest.Request) *mcptest.Reply {
		return mcptest.Result(`{"content":[],"structuredContent":{"n":1}}`)
	})
	up.SetPrompts(mcptest.Prompt("p"))
	up.Answer(mcpwire.MethodGetPrompt, mcptest.Result(`{"messages":[{"role":"user","content":`+link+`},{"role":"user","content":`+audio+`}]}`))
	f.refresh("s")
	for version, want := range map[string]string{"2024-11-05": "text resource", "2025-03-26": "text audio", "2025-06-18": "resource_link audio"} {
		p := f.speaking(version)
		equal(t, version, joined(p.call("s__both", "{}").Get("content.#.type")), want)
		equal(t, version+", prompt", joined(p.result(mcpwire.MethodGetPrompt, `{"name":"s__p"}`).Get("messages.#.content.type")), want)
	}
	p := f.speaking("2024-11-05")
	got := p.call("s__both", "{}")
	equal(t, "the link", textOf(got), strings.Replace(link, "file:", "toolberth://s/file:", 1))
	equal(t, "the audio", got.Get("content.1.resource.[mimeType,blob]").Raw, `["audio/wav","AAAA"]`)
	equal(t, "structured content", textOf(p.call("s__data", "{}")), `{"n":1}`)
}

func TestAServerFromBeforeTheCapabilityIsAskedToComplete(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := mcptest.Start(t, mcptest.Options{Version: "2024-11-05", Capabilities: `{"tools":{},"prompts":{}}`})
	up.SetPrompts(mcptest.Prompt("p"))
	f.add("s", up)
	_, token := f.token(access.Token{Caller: "ann"})
	p := f.connect(mcptest.Modern, "/mcp", bearing(token))
	for want, answer := range map[string]*mcptest.Reply{`["v"]`: mcptest.Result(`{"completion":{"values":["v"]}}`), `[]`: mcptest.Fail(-32601, "no")} {
		up.Answer(mcpwire.MethodComplete, answer)
		got := p.result(mcpwire.MethodComplete, `{"ref":{"type":"ref/prompt","name":"s__p"},"argument":{"name":"a","value":""}}`)
		equal(t, "values", got.Get("completion.values").Raw, want)
	}
}

func TestAModernClientLearnsWhichURLALegacyServerNeedsOpened(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("s", f.serving(mcptest.Legacy, "echo"))
	needsURL := &mcptest.Reply{Error: `{"code":-32042,"message":"not yet","data":{"elicitations":[` + urlQuestion + `]}}`}
	opened := up.Answer(mcpwire.MethodCallTool, needsURL)
	up.Answer(mcpwire.MethodReadResource, needsURL)

	unable := f.connect(mcptest.Modern, "/mcp/s")
	if got := unable.call("echo", "{}"); !got.Get("isError").Bool() || !strings.Contains(textOf(got), "https://example.com/ Log in") {
		t.Errorf("a client that opens no URLs got %s", got.Raw)
	}
	equal(t, "its read", unable.failure(mcpwire.MethodReadResource, `{"uri":"a:b"}`).Get("[code,data.elicitations.0]").Raw, "[-32021,"+urlQuestion+"]")

	p := f.connect(mcptest.Modern, "/mcp/s", able(`{"elicitation":{"url":{}}}`))
	asked := p.call("echo", "{}")
	equal(t, "question", asked.Get("[resultType,inputRequests.url-1.params]").Raw, `["input_required",`+urlQuestion+"]")
	opened()
	retry := func(action string) gjson.Result {
		return p.result(mcpwire.MethodCallTool, `{"name":"echo","requestState":`+asked.Get("requestState").Raw+`,"inputResponses":{"url-1":{"action":"`+action+`"}}}`)
	}
	equal(t, "declined", retry("decline").Get("isError").Bool(), true)
	equal(t, "accepted", retry("accept").Get("isError").Bool(), false)
	equal(t, "runs", up.Counts().Executions, 1)
	equal(t, "at the server", up.Last(mcpwire.MethodCallTool).Get("[requestState,inputResponses]").Raw, "[]")
}
