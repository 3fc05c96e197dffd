package gateway

import (
	"testing"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestAModernClientGetsNoErrorCodeThatItsEraRetired(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("a", library(t, "a", mcptest.Legacy))
	up.Answer(mcpwire.MethodReadResource, mcptest.Fail(-32002, "not here"))
	up.Answer(mcpwire.MethodGetPrompt, mcptest.Fail(-32042, "log in first"))
	for era, want := range map[mcptest.Era][2]string{
		mcptest.Legacy: {`[-32002,"not here"]`, `[-32042,"log in first"]`},
		mcptest.Modern: {`[-32602,"not here"]`, `[-32603,"log in first"]`},
	} {
		p := f.connect(era, "/mcp/a")
		equal(t, "read", p.failure(mcpwire.MethodReadResource, `{"uri":"file:///gone"}`).Get("[code,message]").Raw, want[0])
		equal(t, "prompt", p.failure(mcpwire.MethodGetPrompt, `{"name":"greet"}`).Get("[code,message]").Raw, want[1])
	}
}

const urlQuestion = `{"mode":"url","message":"Log in","url":"https://example.com/"}`

func TestAClientIsAskedOnlyInAModeThatItDeclared(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		up := f.add("a", f.serving(mcptest.Legacy, "ask"), interactive)
		up.Handle("ask", func(r *mcptest.Request) *mcptest.Reply {
			if _, err := r.Ask("elicitation/create", r.Get("arguments").Raw); err != nil {
				return mcptest.Text("refused")
			}
			return mcptest.Text("answered")
		})
		for capability, question := range map[string]string{
			`{}`: urlQuestion, `{"form":{}}`: urlQuestion, `{"url":{}}`: `{"message":"Name?","requestedSchema":{"type":"object"}}`,
		} {
			p := f.connect(era, "/mcp/a", able(`{"elicitation":`+capability+`}`))
			first := p.start(mcpwire.MethodCallTool, toolCall("ask", question)).next()
			if textOf(first.Get("result")) != "refused" {
				t.Fatalf("a client that declared %s got %s", capability, first.Raw)
			}
		}
	})
}

func TestALegacyClientsURLQuestionHasAnID(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	f.add("a", f.serving(mcptest.Modern, "ask"), interactive).Handle("ask", func(*mcptest.Request) *mcptest.Reply {
		return mcptest.Result(`{"resultType":"input_required","inputRequests":{"q":{"method":"elicitation/create","params":` + urlQuestion + `}}}`)
	})
	p := f.connect(mcptest.Legacy, "/mcp/a", able(`{"elicitation":{"url":{}}}`))
	asked := p.start(mcpwire.MethodCallTool, toolCall("ask", "{}")).next().Get("params")
	if asked.Get("elicitationId").Str == "" || asked.Get("url").Str != "https://example.com/" {
		t.Errorf("the client was asked %s", asked.Raw)
	}
}

func TestACallThatAsksToBeATaskReachesItsServerAsAPlainOne(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("a", f.serving(mcptest.Legacy, "echo"))
	f.connect(mcptest.Legacy, "/mcp/a").result(mcpwire.MethodCallTool, `{"name":"echo","task":{"ttl":1},"arguments":{"task":1}}`)
	up.Wait(t, func(c mcptest.Counts) bool { return c.Executions == 1 })
	equal(t, "at the server", up.Last(mcpwire.MethodCallTool).Get("[task,arguments]").Raw, `[{"task":1}]`)
}

func TestARefusedAnswerDoesNotSayThatItsCallNeverRan(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	f.add("a", f.serving(mcptest.Legacy, "elicit"), interactive)
	p := f.connect(mcptest.Modern, "/mcp", able(`{"elicitation":{}}`))
	state := p.call("a__elicit", "{}").Get("requestState").Raw
	if err := f.client.Remove(t.Context(), "a"); err != nil {
		t.Fatal(err)
	}
	got := p.start(mcpwire.MethodCallTool, `{"name":"a__elicit","requestState":`+state+`}`).reply()
	equal(t, got.Raw, got.Get("result._meta.toolberth/error.ran").Str, "unknown")
}
