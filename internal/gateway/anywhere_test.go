package gateway

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/goldentest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// trio returns one fleet behind each of three gateways, which know each other.
func trio(t *testing.T, o Options) (a, b, c *fleet) {
	a = newFleet(t, o)
	b, c = a.another(o), a.another(o)
	meet(a, b, c)
	return a, b, c
}

// meet waits until each gateway waits for all the others.
func meet(gateways ...*fleet) {
	for _, g := range gateways {
		g.bus.Handle("roll", func(context.Context, []byte, func([]byte)) []byte { return []byte("here") })
	}
	for _, g := range gateways {
		waittest.Until(g.t, "the gateways meet", func() bool { return len(g.bus.Tell(g.t.Context(), "roll", nil)) == len(gateways)-1 })
	}
}

// kill ends the gateway with no word to the store or to the others.
func (f *fleet) kill() {
	f.conn.Close()
	f.gateway.Close()
}

// at sends the peer's next requests to that gateway.
func (p *peer) at(g *fleet) *peer {
	_, rest, _ := strings.Cut(p.url, "/mcp")
	p.url = g.url + "/mcp" + rest
	return p
}

func (p *peer) status() int { return p.start("ping", "{}").StatusCode }

func (p *peer) end() {
	p.t.Helper()
	equal(p.t, "status of DELETE", must(p.send(p.t.Context(), http.MethodDelete, nil))(p.t).StatusCode, http.StatusNoContent)
}

// logs reports whether the peer gets the log message of a call.
func (p *peer) logs() bool {
	return p.start(mcpwire.MethodCallTool, toolCall("s__log", "{}")).next().Get("method").Exists()
}

func TestASessionIsTheSameOnEveryGatewayAndOutlivesThem(t *testing.T) {
	t.Parallel()
	a, b, c := trio(t, Options{})
	a.add("s", a.serving(mcptest.Legacy, "counter", "log"), func(s *events.Spec) { s.Sharing = events.PerSession })
	p, other := a.connect(mcptest.Legacy, "/mcp"), b.connect(mcptest.Legacy, "/mcp")
	count := func(p *peer) string { return textOf(p.call("s__counter", "{}")) }
	equal(t, "counts", fmt.Sprint([]string{count(p), count(p.at(b)), count(other.at(c)), count(p.at(c))}), "[1 2 1 3]")
	equal(t, "logs with no level", p.at(b).logs(), false)
	p.at(c).result(mcpwire.MethodSetLevel, `{"level":"debug"}`)
	equal(t, "logs", p.at(a).logs() && p.at(b).logs(), true)

	a.kill()
	b.kill()
	c.kill()
	later := a.another(Options{})
	equal(t, "the count on a later gateway", count(p.at(later)), "4")
	equal(t, "logs there", fmt.Sprint(p.logs(), other.at(later).logs()), "true false")
}

func TestASessionBelongsToItsTokenAndEndpointOnEveryGateway(t *testing.T) {
	t.Parallel()
	a, b, _ := trio(t, Options{})
	a.add("s", a.serving(mcptest.Legacy, "echo"))
	id, token := a.token(access.Token{Caller: "c"})
	_, twin := a.token(access.Token{Caller: "c"})
	p := a.connect(mcptest.Legacy, "/mcp", bearing(token), able(`{"sampling":{"tools":{},"x":"`+strings.Repeat("x", 9000)+`"}}`))
	if len(p.session) > 512 {
		t.Errorf("the ID has %d bytes", len(p.session))
	}
	refused := func() {
		t.Helper()
		for _, try := range [][3]string{
			{"/mcp", twin, p.session}, {"/mcp", "", p.session}, {"/mcp/s", token, p.session}, {"/mcp?mode=search", token, p.session},
			{"/mcp", token, p.session[:len(p.session)-4]}, {"/mcp", token, "s2" + p.session[2:]},
		} {
			stranger := b.stranger(mcptest.Legacy, try[0], bearing(try[1]))
			stranger.session = try[2]
			equal(t, fmt.Sprint(try), stranger.status(), http.StatusNotFound)
		}
	}
	refused()
	stream := p.at(b).listen()
	refused()
	must(access.Revoke(t.Context(), a.store, a.key, events.DefaultTenant, id))(t)
	equal(t, "the stream's end", stream.next().Raw, "")
	equal(t, "afterwards", p.at(a).status(), http.StatusUnauthorized)
}

func TestDeleteEndsASessionEverywhereAndForGood(t *testing.T) {
	t.Parallel()
	a, b, c := trio(t, Options{})
	up := a.add("s", a.serving(mcptest.Legacy, "block"))
	p := a.connect(mcptest.Legacy, "/mcp")
	stream := p.listen()
	_, done, hangUp := p.at(b).background(mcpwire.MethodCallTool, toolCall("s__block", "{}"))
	defer hangUp()
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 })
	p.at(c).end()
	for _, g := range []*fleet{a, b, c, a.another(Options{})} {
		equal(t, "afterwards", p.at(g).status(), http.StatusNotFound)
	}
	equal(t, "the stream's end", stream.next().Raw, "")
	waittest.Receive(t, done)
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 0 })

	equal(t, "dropping the marker, as time does", a.store.State.Bucket.Purge(t.Context(), "=session.*"), nil)
	equal(t, "then", p.at(a).status(), http.StatusNotFound)
	equal(t, "places held", a.held()+b.held()+c.held(), 0)
}

func TestCancellationReachesACallOnAnotherGateway(t *testing.T) {
	t.Parallel()
	a, b, c := trio(t, Options{})
	up := a.add("s", a.serving(mcptest.Legacy, "block"))
	p, other := a.connect(mcptest.Legacy, "/mcp"), b.connect(mcptest.Legacy, "/mcp")
	id, done, hangUp := p.at(b).background(mcpwire.MethodCallTool, toolCall("s__block", "{}"))
	defer hangUp()
	same, others, hangUp := other.background(mcpwire.MethodCallTool, toolCall("s__block", "{}"))
	defer hangUp()
	equal(t, "the other session's ID", same, id)
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 2 })
	p.at(c).post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`)
	up.Wait(t, func(c mcptest.Counts) bool { return c.Cancellations == 1 })
	equal(t, "the cancelled call's reply", waittest.Receive(t, done).next().Raw, "")
	up.Unblock()
	equal(t, "the other's", textOf(waittest.Receive(t, others).reply().Get("result")), "{}")
}

func TestAnswersReachTheirCallThroughAnotherGateway(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		a, b, c := trio(t, Options{})
		overheard := must(a.store.Conn.SubscribeSync(a.store.Subject("gateways.>")))(t)
		const secret = "Rumpelstiltskin"
		for _, upEra := range eras {
			name := upEra.String()
			up := a.add(name, a.serving(upEra, "elicit", "sample"), interactive)
			p := a.connect(era, "/mcp", able(allAbilities))
			for _, answer := range []string{accept(secret), accept(strings.Repeat(secret, 100_000))} {
				asked := p.at(b).callAsking(name + "__elicit")
				p.at(c)
				equal(t, "the answer came back", textOf(asked.answer(answer)) == answer, true)
			}
			equal(t, "executions", up.Counts().Executions, 2)
			if era == mcptest.Legacy {
				asked := p.at(a).callAsking(name + "__sample")
				p.at(b).post(`{"jsonrpc":"2.0","id":` + asked.message.Get("id").Raw + `,"error":{"code":-1,"message":"the user said no"}}`)
				equal(t, "a refusal", strings.Contains(textOf(asked.x.reply().Get("result")), "the user said no"), true)
			}
		}
		messages, _, _ := overheard.Pending()
		equal(t, "the gateways were overheard", messages > 0, true)
		for range messages {
			m := must(overheard.NextMsg(patience))(t)
			equal(t, "an answer is readable on "+m.Subject, strings.Contains(string(m.Data), secret), false)
		}
	})
}

func TestARetryElsewhereGetsFurtherQuestionsProgressAndErrors(t *testing.T) {
	t.Parallel()
	a, b, c := trio(t, Options{})
	up := a.add("s", a.serving(mcptest.Legacy, "twice"), interactive)
	const failure = `{"code":-32050,"message":"no","data":{"n":1.0}}`
	up.Handle("twice", func(r *mcptest.Request) *mcptest.Reply {
		for range 2 {
			_, _ = r.Ask(mcpwire.MethodElicit, `{"message":"?","requestedSchema":{"type":"object"}}`)
		}
		r.Notify("notifications/message", `{"level":"error","data":"late"}`)
		return &mcptest.Reply{Error: failure}
	})
	p := a.connect(mcptest.Modern, "/mcp", able(allAbilities))
	p.logging = `"debug"`
	asked := p.callAsking("s__twice")
	asked.message = p.at(b).start(mcpwire.MethodCallTool, asked.retry(accept("one"))).reply()
	asked.key = asked.message.Get("result.inputRequests.@keys.0").Str
	last := p.at(c).start(mcpwire.MethodCallTool, asked.retry(accept("two")))
	equal(t, "the log message", last.expect("notifications/message").Get("params.data").Str, "late")
	equal(t, "the error", last.reply().Get("error").Raw, failure)

	asked = p.at(a).callAsking("s__twice")
	stopping, abort := context.WithCancel(t.Context())
	stopped := make(chan int)
	go func() {
		a.gateway.AwaitSuspended(stopping)
		stopped <- a.held()
	}()
	defer abort()
	asked.message = p.at(b).start(mcpwire.MethodCallTool, asked.retry(accept("one"))).reply()
	asked.key = asked.message.Get("result.inputRequests.@keys.0").Str
	p.start(mcpwire.MethodCallTool, asked.retry(accept("two"))).expect("notifications/message")
	equal(t, "calls that a stopping gateway left", waittest.Receive(t, stopped), 0)

	asked = p.at(a).callAsking("s__twice")
	a.kill()
	got := p.at(b).start(mcpwire.MethodCallTool, asked.retry(accept("one"))).reply()
	equal(t, "once its gateway has died: "+got.Raw, strings.Contains(got.Raw, "outcome is unknown"), true)
}

// quiet checks that a stream has nothing to tell before a change of the prompts.
func (f *fleet) quiet(stream *exchange, up *mcptest.Server, prompt string) {
	f.t.Helper()
	up.SetPrompts(mcptest.Prompt(prompt))
	stream.expect(mcpwire.NotifyPromptsChanged)
}

func TestAStreamMovesBetweenGatewaysAndTellsEachChangeOnce(t *testing.T) {
	t.Parallel()
	a, b, c := trio(t, Options{})
	up := a.add("s", library(t, "s", mcptest.Legacy))
	const uri = "toolberth://s/ui://s"
	p := a.connect(mcptest.Legacy, "/mcp")
	a.listenSettled(a.connect(mcptest.Legacy, "/mcp"), "s", up)
	p.at(b).listen().expect(mcpwire.NotifyResourcesChanged) // from before it opened
	first := p.at(c).listen()
	p.at(a).result(mcpwire.MethodSubscribe, `{"uri":`+rawjson.Quote(uri)+`}`)
	up.NotifyUpdated("ui://s")
	equal(t, "the update", first.expect(mcpwire.NotifyResourceUpdated).Get("params.uri").Str, uri)
	a.quiet(first, up, "one")

	second := p.at(b).listen()
	equal(t, "the first stream's end", first.next().Raw, "")
	a.quiet(second, up, "two")
	up.NotifyUpdated("ui://s")
	second.expect(mcpwire.NotifyResourceUpdated)
	a.quiet(second, up, "three")

	// What happens while no stream is open is told by the next, wherever that opens.
	witness := c.connect(mcptest.Modern, "/mcp").listen(uri)
	b.gateway.Drain()
	equal(t, "the second stream's end", second.next().Raw, "")
	up.NotifyUpdated("ui://s")
	witness.until(mcpwire.NotifyResourceUpdated)
	witness.hangUp()
	third := p.at(a).listen()
	third.expect(mcpwire.NotifyResourceUpdated)
	a.quiet(third, up, "four")

	p.at(c).result(mcpwire.MethodUnsubscribe, `{"uri":`+rawjson.Quote(uri)+`}`)
	up.Wait(t, func(c mcptest.Counts) bool { return c.Subscriptions == 0 })
	equal(t, "places on the gateways without the stream", b.held(), 0)
}

func TestWhatChangedWhileNoGatewayRanIsToldByTheNext(t *testing.T) {
	t.Parallel()
	a := newFleet(t, Options{})
	up, hidden := a.add("s", library(t, "s", mcptest.Legacy)), a.add("hidden", a.serving(mcptest.Legacy))
	_, token := a.token(access.Token{Caller: "c", Servers: []string{"s"}, Tools: []string{"link*"}})
	p := a.connect(mcptest.Legacy, "/mcp", bearing(token))
	first := p.listen()
	a.quiet(first, up, "told")
	a.gateway.Drain() // as in any stop, so that it has noted what it told
	equal(t, "the first stream's end", first.next().Raw, "")
	a.gateway.Close()
	a.bus.Close()
	hidden.SetTools(mcptest.Tool("link"))
	up.SetTools(mcptest.Tools("link", "unseen")...)
	a.refresh("hidden")
	a.refresh("s")

	b := a.another(Options{})
	stream := p.at(b).listen("ui://s")
	up.NotifyUpdated("ui://s")
	stream.expect(mcpwire.NotifyResourceUpdated) // and nothing before it
	b.kill()
	up.SetTools(mcptest.Tools("link", "link_too")...)
	a.refresh("s")

	stream = p.at(a.another(Options{})).listen()
	stream.expect(mcpwire.NotifyToolsChanged)
	equal(t, "an update that may have been missed", stream.expect(mcpwire.NotifyResourceUpdated).Get("params.uri").Str, "ui://s")
	up.NotifyUpdated("ui://s")
	stream.expect(mcpwire.NotifyResourceUpdated)
}

func TestAGatewayThatIsBehindListsWhatAnotherHasAnnounced(t *testing.T) {
	t.Parallel()
	a := newFleet(t, Options{})
	slow := a.base.NATS.Proxy()
	behind := *a
	behind.client = a.base.NewClient(slow.Connect(), client.Options{})
	b := behind.another(Options{})
	meet(a, b)
	up := a.add("s", a.serving(mcptest.Legacy, "old"))
	p := b.connect(mcptest.Modern, "/mcp")
	equal(t, "before", p.tools(), "s__old")

	for tool, request := range map[string][2]string{"listed": {mcpwire.MethodListTools, "{}"}, "called": {mcpwire.MethodCallTool, toolCall("s__called", "{}")}} {
		slow.Freeze()
		up.SetTools(mcptest.Tool(tool))
		a.refresh("s")
		before := b.requests()
		_, done, hangUp := p.background(request[0], request[1])
		waittest.Until(t, "the request arrives", func() bool { return b.requests() > before })
		slow.Restore()
		got := waittest.Receive(t, done).reply()
		equal(t, got.Raw, got.Get("result.tools.0.name").Str == "s__listed" || got.Get("result.content").Exists(), true)
		hangUp()
	}
}

// requests counts those that the gateway has begun.
func (f *fleet) requests() (n float64) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(f.gateway.Metrics())
	for _, family := range must(registry.Gather())(f.t) {
		for _, m := range family.Metric {
			if strings.HasSuffix(family.GetName(), "gateway_requests_total") {
				n += m.GetCounter().GetValue()
			}
		}
	}
	return n
}

func TestRetriesKeepTheirFormatBetweenGateways(t *testing.T) {
	goldentest.Pin[resumption](t, "resumption")
	goldentest.Pin[outcome](t, "outcome")
}
