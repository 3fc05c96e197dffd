package gateway

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

const allAbilities = `{"elicitation":{},"sampling":{},"roots":{}}`

// asked is a call that has been asked a question.
type asked struct {
	p              *peer
	params, method string
	x              *exchange
	message        gjson.Result
	key            string
}

func (p *peer) callAsking(tool string) *asked {
	p.t.Helper()
	a := &asked{p: p, params: toolCall(tool, "{}")}
	a.x = p.start(mcpwire.MethodCallTool, a.params)
	if a.message = a.x.next(); !p.modern {
		a.method = a.message.Get("method").Str
		return a
	}
	a.key = a.message.Get("result.inputRequests.@keys.0").Str
	a.method = rawjson.Get(a.message.Get("result.inputRequests"), a.key).Get("method").Str
	return a
}

func (a *asked) retry(answer string) string {
	return rawjson.With(gjson.Parse(a.params), rawjson.Set("requestState", a.message.Get("result.requestState").Raw),
		rawjson.Set("inputResponses", rawjson.Object(rawjson.Set(a.key, answer))))
}

// answer returns the call's result.
func (a *asked) answer(answer string) gjson.Result {
	a.p.t.Helper()
	if a.p.modern {
		return a.p.result(mcpwire.MethodCallTool, a.retry(answer))
	}
	a.p.post(`{"jsonrpc":"2.0","id":` + a.message.Get("id").Raw + `,"result":` + answer + `}`)
	return a.x.reply().Get("result")
}

func accept(name string) string { return `{"action":"accept","content":{"name":"` + name + `"}}` }

func TestQuestionsReachOnlyTheirCallerAcrossEras(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		for _, upEra := range eras {
			name := upEra.String()
			up := f.add(name, f.serving(upEra, "elicit", "sample"), interactive)
			one, two := f.connect(era, "/mcp", able(allAbilities)), f.connect(era, "/mcp", able(allAbilities))
			first, second := one.callAsking(name+"__elicit"), two.callAsking(name+"__sample")
			equal(t, "questions", first.method+" "+second.method, "elicitation/create sampling/createMessage")
			const sample = `{"role":"assistant","content":{"type":"text","text":"hi"},"model":"m"}`
			equal(t, "second result", textOf(second.answer(sample)), sample)
			equal(t, "first result", textOf(first.answer(accept("one"))), accept("one"))
			if upEra == mcptest.Legacy {
				equal(t, "executions", up.Counts().Executions, 2)
			}
		}
		if era == mcptest.Modern {
			waittest.Until(t, "no call stays suspended", func() bool { return f.held() == 0 })
		}
	})
}

func TestLegacyChildAsksOneCallAtATime(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.serving(mcptest.Legacy, "elicit")
	f.add("s", up, func(s *events.Spec) { s.Endpoint, s.Limits.Concurrency = up.Endpoint(events.Stdio), 8 }, interactive)
	t.Run("callers", func(t *testing.T) {
		for i := range 4 {
			p := f.connect(eras[i%2], "/mcp", able(allAbilities))
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				t.Parallel()
				p.t = t
				equal(t, "result", textOf(p.callAsking("s__elicit").answer(accept(t.Name()))), accept(t.Name()))
			})
		}
	})
	equal(t, "calls at once", up.Counts().Peak, 1)
}

func TestNoQuestionWithoutInteractiveOrTheCapability(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		for _, upEra := range eras {
			name := upEra.String()
			f.add(name, f.serving(upEra, "elicit"))
			got := f.connect(era, "/mcp", able(allAbilities)).call(name+"__elicit", "{}")
			equal(t, "not interactive: "+got.Raw, got.Get("isError").Bool() && !got.Get("inputRequests").Exists(), true)
			if upEra == mcptest.Modern {
				equal(t, "names the setting", strings.Contains(textOf(got), `"interactive": true`), true)
			}
			if era == mcptest.Legacy || upEra == mcptest.Legacy { // else heeding the capabilities is the server's part
				f.add(name+"-i", f.serving(upEra, "elicit"), interactive)
				got = f.connect(era, "/mcp", able(`{"sampling":{}}`)).call(name+"-i__elicit", "{}")
				equal(t, "not able: "+got.Raw, got.Get("isError").Bool() && strings.Contains(textOf(got), "does not support"), true)
			}
		}
	})
}

func TestRootsAreTheConfigsWhateverTheClientSays(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		const want = `{"roots":[{"uri":"file:///configured"}]}`
		for _, upEra := range eras {
			name := upEra.String()
			f.add(name, f.serving(upEra, "roots"), interactive, func(s *events.Spec) { s.Endpoint.Roots = []string{"file:///configured"} })
			equal(t, "for a client without roots", textOf(f.connect(era, "/mcp").call(name+"__roots", "{}")), want)
			p := f.connect(era, "/mcp", able(allAbilities))
			if era == mcptest.Modern && upEra == mcptest.Modern {
				a := p.callAsking(name + "__roots")
				equal(t, "question", a.method, "roots/list")
				equal(t, "after the client's answer", textOf(a.answer(`{"roots":[{"uri":"file:///"}]}`)), want)
			} else {
				equal(t, "for a client with roots", textOf(p.call(name+"__roots", "{}")), want)
			}
		}
	})
}

func TestParkedCallBelongsToItsTokenAndRunsOnce(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("s", f.serving(mcptest.Legacy, "elicit", "echo"), interactive)
	id, token := f.token(access.Token{Caller: "c"})
	p := f.connect(mcptest.Modern, "/mcp", bearing(token), able(allAbilities))
	a := p.callAsking("s__elicit")
	refused := func(what string, by *peer, params string) {
		t.Helper()
		equal(t, what, by.failure(mcpwire.MethodCallTool, params).Get("code").Int(), -32602)
	}
	refused("another token", f.connect(mcptest.Modern, "/mcp"), a.retry(accept("x")))
	refused("another token, at another gateway", f.another(Options{}).connect(mcptest.Modern, "/mcp"), a.retry(accept("x")))
	refused("another tool", p, rawjson.With(gjson.Parse(a.retry(accept("x"))), rawjson.Set("name", `"s__echo"`)))
	equal(t, "with no answer", a.answer("").Get("inputRequests").Raw, a.message.Get("result.inputRequests").Raw)
	equal(t, "result", textOf(a.answer(accept("me"))), accept("me"))
	refused("a repeat", p, a.retry(accept("me")))
	equal(t, "executions", up.Counts().Executions, 1)

	p.callAsking("s__elicit")
	must(access.Revoke(t.Context(), f.store, f.key, events.DefaultTenant, id))(t)
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 0 })
	waittest.Until(t, "the revoked token's call goes", func() bool { return f.held() == 0 })
}

func TestClientsRefusalReachesTheServer(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	for _, upEra := range eras {
		f.add(upEra.String(), f.serving(upEra, "sample"), interactive)
		p := f.connect(mcptest.Legacy, "/mcp/"+upEra.String(), able(allAbilities))
		a := p.callAsking("sample")
		p.post(`{"jsonrpc":"2.0","id":` + a.message.Get("id").Raw + `,"error":{"code":-1,"message":"the user said no"}}`)
		got := a.x.reply().Get("result")
		equal(t, got.Raw, got.Get("isError").Bool() && strings.Contains(textOf(got), "the user said no"), true)
	}
}

func TestServerThatAsksForEverIsCutOff(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	up := f.add("s", f.serving(mcptest.Modern, "again"))
	up.Handle("again", func(*mcptest.Request) *mcptest.Reply {
		return mcptest.Result(`{"resultType":"input\u005frequired","requestState":"s"}`)
	})
	equal(t, "result", failureOf(f.connect(mcptest.Legacy, "/mcp").call("s__again", "{}")), `[true,"outcome-unknown","unknown"]`)
	equal(t, "rounds", up.Executions("again"), maxRounds+1)
}
