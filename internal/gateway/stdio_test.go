package gateway

import (
	"bufio"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/session"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// piped is a client on stdio, which builds its requests as a peer does.
type piped struct {
	*peer
	in    *io.PipeWriter
	lines chan gjson.Result
	done  chan error
}

func (f *fleet) pipe(era mcptest.Era) *piped {
	stdin, in := io.Pipe()
	out, stdout := io.Pipe()
	p := &piped{f.stranger(era, "", able(allAbilities)), in, make(chan gjson.Result, 16), make(chan error, 1)}
	f.t.Cleanup(func() { _ = in.Close() })
	go func() {
		defer stdout.Close()
		p.done <- f.gateway.ServeStdio(f.t.Context(), f.tokens.Local(events.DefaultTenant), Endpoint{}, stdin, stdout)
	}()
	go func() {
		defer close(p.lines)
		for lines := bufio.NewScanner(out); lines.Scan(); {
			p.lines <- gjson.Parse(lines.Text())
		}
	}()
	if era == mcptest.Legacy {
		p.ask(mcpwire.MethodInitialize, `{"capabilities":`+allAbilities+`}`)
		p.next()
	}
	return p
}

func (p *piped) write(line string)  { must(io.WriteString(p.in, line+"\n"))(p.t) }
func (p *piped) next() gjson.Result { p.t.Helper(); return waittest.Receive(p.t, p.lines) }

func (p *piped) ask(method, params string) string {
	id, body, _ := p.request(method, params)
	p.write(body)
	return id
}

func TestStdioServesBothEras(t *testing.T) {
	eachEra(t, func(t *testing.T, era mcptest.Era) {
		f := newFleet(t, Options{})
		p := f.pipe(era)
		if p.modern {
			p.ask(mcpwire.MethodListen, `{"notifications":{"toolsListChanged":true}}`)
			p.next()
		}
		up := f.add("s", f.serving(mcptest.Legacy, "block", "echo", "elicit"), interactive)
		equal(t, "change", p.next().Get("method").Str, mcpwire.NotifyToolsChanged)

		blocked := p.ask(mcpwire.MethodCallTool, toolCall("s__block", "{}"))
		up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 })
		p.ask(mcpwire.MethodCallTool, toolCall("s__echo", `{"n":9007199254740993}`))
		equal(t, "a call beside it", textOf(p.next().Get("result")), `{"n":9007199254740993}`)
		p.write(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + blocked + `}}`)
		up.Wait(t, func(c mcptest.Counts) bool { return c.Cancellations == 1 })

		a := &asked{params: toolCall("s__elicit", "{}"), key: "question-1"}
		p.ask(mcpwire.MethodCallTool, a.params)
		if a.message = p.next(); p.modern {
			p.ask(mcpwire.MethodCallTool, a.retry(accept("me")))
		} else {
			p.write(`{"jsonrpc":"2.0","id":` + a.message.Get("id").Raw + `,"result":` + accept("me") + `}`)
		}
		equal(t, "after a question", textOf(p.next().Get("result")), accept("me"))

		_ = p.in.Close()
		equal(t, "end", waittest.Receive(t, p.done), nil)
		for m := range p.lines {
			equal(t, "a reply to the cancelled call", m.Get("id").Raw == blocked, false)
		}
	})
}

func TestStdioAnswersAllThatWasSentAndSurvivesBadLines(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{MaxBodyBytes: 100_000})
	f.add("s", f.serving(mcptest.Legacy, "sleep", "elicit"), interactive)
	call := func(id, params string) string {
		return `{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":` + params + `}`
	}
	in := strings.Join([]string{
		`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"capabilities":{"elicitation":{}}}}`,
		"noise", "", " \r",
		call("1", toolCall("s__sleep", `{"a":"`+strings.Repeat("x", 200_000)+`"}`)),
		call("2", toolCall("s__elicit", "{}")) + "\r",
		call("3", toolCall("s__sleep", `{"ms":20}`)),
	}, "\n")
	var out strings.Builder
	equal(t, "end", f.gateway.ServeStdio(t.Context(), f.tokens.Local(events.DefaultTenant), Endpoint{}, strings.NewReader(in), &out), nil)
	var replies []string
	for line := range strings.Lines(out.String()) {
		if m := gjson.Parse(line); !m.Get("method").Exists() {
			replies = append(replies, m.Get("[id,error.code,result.isError]").Raw)
		}
	}
	slices.Sort(replies)
	equal(t, "replies", strings.Join(replies, " "), "[0] [1,-32600] [2,true] [3] [null,-32700]")
}

func TestStdioEndsWhenItsOutputBreaks(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	stdin, in := io.Pipe()
	defer in.Close()
	out, stdout := io.Pipe()
	_ = out.Close()
	go func() { _, _ = io.WriteString(in, `{"jsonrpc":"2.0","id":1,"method":"ping"}`+"\n") }()
	err := f.gateway.ServeStdio(t.Context(), f.tokens.Local(events.DefaultTenant), Endpoint{}, stdin, stdout)
	if err == nil || !strings.Contains(err.Error(), "writing to the client") {
		t.Errorf("got %v", err)
	}
}

// The go-sdk's client lists without waiting for its listen to be acknowledged, so a
// listener that began after that list could miss a change.
func TestStdioListensBeforeItReadsTheNextRequest(t *testing.T) {
	t.Parallel()
	f := newFleet(t, Options{})
	tenant := must(f.gateway.tenants.Get(t.Context(), events.DefaultTenant))(t)
	c := &stdioConn{
		dispatcher: f.gateway.stdio.dispatcher, scope: scope{view: tenant.View(f.tokens.Local(events.DefaultTenant), "")},
		session: session.OnStdio(t.Context(), tenant.View(f.tokens.Local(events.DefaultTenant), ""), false), slots: make(chan struct{}, maxPiped), out: bufio.NewWriter(io.Discard),
	}
	defer c.running.Wait()
	defer c.session.Close()
	meta := rawjson.Object(rawjson.Set(mcpwire.MetaVersion, rawjson.Quote(mcpwire.FirstModern)), rawjson.Set(mcpwire.MetaCapabilities, "{}"))
	for i, filter := range []string{`{"toolsListChanged":true}`, `"refused"`, "{}"} {
		listen := mcpwire.Request(strconv.Itoa(i), mcpwire.MethodListen, `{"notifications":`+filter+`,"_meta":`+meta+`}`)
		c.receive(c.session.Context(), &request{scope: c.scope, out: c, session: c.session}, mcpwire.Frame{Data: listen.Bytes()})
		equal(t, "listeners after "+filter, tenant.Listeners(), 1+i/2)
	}
}
