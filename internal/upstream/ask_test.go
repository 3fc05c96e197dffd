package upstream

import (
	"context"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

var legacyWays = []way{legacyHTTP, legacySSE, legacyStdio}

// asks makes the tool "elicit" send a request, and return the answer or the error.
func (r *rig) asks(method, params string) {
	r.Handle("elicit", func(req *mcptest.Request) *mcptest.Reply {
		answer, err := req.Ask(method, params)
		if err != nil {
			answer = "refused: " + err.Error()
		}
		return mcptest.Text(answer)
	})
}

func answering(name, answer string, err error) Request {
	request := tool(name, "{}")
	request.OnAsk = func(context.Context, string, []byte) ([]byte, error) { return []byte(answer), err }
	return request
}

func contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q does not contain %q", text, part)
	}
}

func TestServerAsksOnlyTheCallerThatRaisedTheRequest(t *testing.T) {
	each(t, legacyWays, func(t *testing.T, r *rig) {
		r.asks(mcpwire.MethodElicit, `{"requestedSchema":{"properties":{"a":{"default":1},"b":{"default":2.0}}}}`)
		accept := answering("elicit", `{"action":"accept","content":{"a":9}}`, nil)
		contains(t, text(t, r.dial(), accept), "refused")
		equal(t, "capabilities unless interactive", r.Last(mcpwire.MethodInitialize).Get("capabilities").Raw, "{}")

		r.endpoint.Interactive = true
		c := r.dial()
		equal(t, "serial", c.Info().Serial, r.transport != events.HTTP)
		equal(t, "answer, with defaults", text(t, c, accept), `{"action":"accept","content":{"a":9,"b":2.0}}`)
		contains(t, text(t, c, answering("elicit", "", &events.Error{Server: `{"code":-1,"message":"user said no"}`})), "user said no")
		contains(t, text(t, c, answering("elicit", "{", nil)), "refused")
		contains(t, text(t, c, tool("elicit", "{}")), "refused")

		// Beside another call, or just after one was given up, only a call's own stream is proof.
		ctx, cancel := context.WithCancel(t.Context())
		other := background(ctx, c, answering("block", `{"action":"wrong caller"}`, nil))
		r.Wait(t, func(n mcptest.Counts) bool { return n.Running == 1 })
		want := map[bool]string{true: "refused", false: "accept"}[c.Info().Serial]
		contains(t, text(t, c, accept), want)
		cancel()
		wantCause(t, waittest.Receive(t, other), events.CauseTransport)
		contains(t, text(t, c, accept), want)
	})
}

func TestQuestionEndsWithItsCall(t *testing.T) {
	each(t, legacyWays, func(t *testing.T, r *rig) {
		r.endpoint.Interactive = true
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		request, returned := tool("sample", "{}"), false
		request.OnAsk = func(ctx context.Context, _ string, _ []byte) ([]byte, error) {
			cancel()
			<-ctx.Done()
			returned = true
			return nil, ctx.Err()
		}
		wantCause(t, waittest.Receive(t, background(ctx, r.dial(), request)), events.CauseTransport)
		equal(t, "OnAsk has returned", returned, true)
	})
}

func TestADefaultDoesNotReplaceAFieldOfAnotherCase(t *testing.T) {
	t.Parallel()
	got := withDefaults(gjson.Parse(`{"action":"accept","content":{"A":9}}`), gjson.Parse(`{"requestedSchema":{"properties":{"a":{"default":1}}}}`))
	equal(t, "answer", got, `{"action":"accept","content":{"A":9,"a":1}}`)
}

func TestServersPingIsAnswered(t *testing.T) {
	each(t, legacyWays, func(t *testing.T, r *rig) {
		r.asks("ping", "{}")
		equal(t, "answer", text(t, r.dial(), tool("elicit", "{}")), "{}")
	})
}

func TestRootsComeFromTheEndpoint(t *testing.T) {
	each(t, everyWay, func(t *testing.T, r *rig) {
		r.endpoint.Roots = []string{"file:///a", "file:///b"}
		equal(t, "roots", text(t, r.dial(), tool("roots", "{}")), `{"roots":[{"uri":"file:///a"},{"uri":"file:///b"}]}`)
	})
}

func TestModernCallerAnswersAllButRoots(t *testing.T) {
	each(t, []way{modernHTTP, modernStdio}, func(t *testing.T, r *rig) {
		const capabilities = `_meta.io\.modelcontextprotocol/clientCapabilities`
		r.Handle("elicit", func(req *mcptest.Request) *mcptest.Reply {
			if req.Get("inputResponses").Exists() {
				return mcptest.Text(req.Get("[requestState,inputResponses]").Raw)
			}
			return mcptest.Result(`{"resultType":"input_required","requestState":"s\"1","inputRequests":{"r":{"method":"roots/list"},"e":{"method":"elicitation/create"}}}`)
		})
		request := tool("elicit", "{}")
		request.Capabilities = []byte(`{"elicitation":{"form":{}},"roots":{"listChanged":true}}`)
		text(t, r.dial(), request)
		equal(t, "capabilities unless interactive", r.Last("tools/call").Get(capabilities).Raw, "{}")

		r.endpoint.Interactive, r.endpoint.Roots = true, []string{"file:///a"}
		result, err := r.dial().Call(t.Context(), request)
		equal(t, "error", err, nil)
		equal(t, "capabilities", r.Last("tools/call").Get(capabilities).Raw, `{"roots":{},"elicitation":{"form":{}}}`)
		equal(t, "what a caller with roots is asked", gjson.GetBytes(result.JSON, "inputRequests.@keys").Raw, `["r","e"]`)
		request.Capabilities = []byte(`{"elicitation":{"form":{}}}`)
		result, err = r.dial().Call(t.Context(), request)
		equal(t, "error", err, nil)
		equal(t, "what the caller is asked", gjson.GetBytes(result.JSON, "inputRequests").Raw, `{"e":{"method":"elicitation/create"}}`)

		const want = `["s\"1",{"e":{"action":"decline"},"r":{"roots":[{"uri":"file:///a"}]}}]`
		request.Params = []byte(`{"name":"elicit","inputResponses":{"e":{"action":"decline"}},"requestState":` + gjson.GetBytes(result.JSON, "requestState").Raw + `}`)
		equal(t, "the retry, on another connection", text(t, r.dial(), request), want)
		request.Params = []byte(`{"name":"elicit","inputResponses":{"e":{"action":"decline"},"r":{"roots":[{"uri":"file:///"}]}},"requestState":"s\"1"}`)
		equal(t, "a retry with the caller's own roots", text(t, r.dial(), request), want)
	})
}
