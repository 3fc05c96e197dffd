package gateway

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// peer is an MCP client over HTTP that shows the very bytes.
type peer struct {
	t                     testing.TB
	http                  *http.Client
	url, bearer, session  string
	modern                bool
	capabilities, logging string
	greeting              gjson.Result
	ids                   atomic.Int64
}

type peerOption func(*peer)

func bearing(token string) peerOption     { return func(p *peer) { p.bearer = token } }
func able(capabilities string) peerOption { return func(p *peer) { p.capabilities = capabilities } }

// stranger returns a client that has made no handshake.
func (f *fleet) stranger(era mcptest.Era, path string, options ...peerOption) *peer {
	p := &peer{t: f.t, url: f.url + path, modern: era == mcptest.Modern, capabilities: "{}", http: &http.Client{Transport: &http.Transport{}}}
	f.t.Cleanup(p.http.CloseIdleConnections)
	for _, option := range options {
		option(p)
	}
	return p
}

func (f *fleet) connect(era mcptest.Era, path string, options ...peerOption) *peer {
	f.t.Helper()
	p := f.stranger(era, path, options...)
	if p.modern {
		p.greeting = p.result("server/discover", "{}")
		return p
	}
	x := p.start(mcpwire.MethodInitialize, `{"protocolVersion":"2025-11-25","capabilities":`+p.capabilities+`}`)
	if p.greeting, p.session = x.reply().Get("result"), x.Header.Get(mcpwire.HeaderSession); p.session == "" {
		f.t.Fatalf("initialize gave no session: %s", x.Status)
	}
	equal(f.t, "status of a notification", p.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`).StatusCode, http.StatusAccepted)
	return p
}

// exchange is a response, whose messages are read as they come.
type exchange struct {
	*http.Response
	t      testing.TB
	id     string
	lines  *bufio.Reader
	hangUp context.CancelFunc
}

// send makes an HTTP request. Headers are names and values; "" removes one.
func (p *peer) send(ctx context.Context, method string, body io.Reader, headers ...string) (*exchange, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	req := must(http.NewRequestWithContext(ctx, method, p.url, body))(p.t)
	headers = append([]string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream", mcpwire.HeaderSession, p.session}, headers...)
	if p.bearer != "" {
		req.Header.Set("Authorization", "Bearer "+p.bearer)
	}
	for i := 0; i < len(headers); i += 2 {
		if req.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			req.Header.Del(headers[i])
		}
	}
	resp, err := p.http.Do(req) //nolint:bodyclose // the end of ctx closes it
	p.t.Cleanup(cancel)
	if err != nil {
		return nil, err
	}
	return &exchange{Response: resp, t: p.t, lines: bufio.NewReader(resp.Body), hangUp: cancel}, nil
}

func (p *peer) post(body string, headers ...string) *exchange {
	p.t.Helper()
	return must(p.send(p.t.Context(), http.MethodPost, strings.NewReader(body), headers...))(p.t)
}

// request returns a request's ID, body and headers, as the peer's era has them.
func (p *peer) request(method, params string) (id, body string, headers []string) {
	id = fmt.Sprint(p.ids.Add(1))
	if parsed := gjson.Parse(params); p.modern {
		params = rawjson.With(parsed, rawjson.Set("_meta", rawjson.With(parsed.Get("_meta"),
			rawjson.Set(mcpwire.MetaVersion, rawjson.Quote(mcpwire.FirstModern)), rawjson.Set(mcpwire.MetaCapabilities, p.capabilities), rawjson.Set(mcpwire.MetaLogLevel, p.logging))))
		headers = []string{mcpwire.HeaderVersion, mcpwire.FirstModern, mcpwire.HeaderMethod, method, mcpwire.HeaderName, parsed.Get("name").Str + parsed.Get("uri").Str}
	}
	return id, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`, id, method, params), headers
}

// start sends a request, and returns once its response has begun.
func (p *peer) start(method, params string, headers ...string) *exchange {
	p.t.Helper()
	id, body, own := p.request(method, params)
	x := p.post(body, append(own, headers...)...)
	x.id = id
	return x
}

// next returns the next message, which does not exist once the response has ended.
func (x *exchange) next() gjson.Result {
	x.t.Helper()
	for x.Header.Get("Content-Type") == "text/event-stream" {
		line, err := x.lines.ReadBytes('\n')
		if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
			return x.parse(data)
		} else if err == io.EOF {
			return gjson.Result{}
		} else if err != nil {
			x.t.Fatalf("reading a stream: %v", err)
		}
	}
	return x.parse(must(io.ReadAll(x.lines))(x.t))
}

func (x *exchange) parse(data []byte) gjson.Result {
	x.t.Helper()
	if len(data) > 0 && !gjson.ValidBytes(data) {
		x.t.Fatalf("not JSON: %.500s", data)
	}
	return gjson.ParseBytes(bytes.TrimSpace(data))
}

// reply returns the response to the request, which must come next.
func (x *exchange) reply() gjson.Result {
	x.t.Helper()
	m := x.next()
	if m.Get("method").Exists() || x.id != "" && m.Get("id").Raw != x.id {
		x.t.Fatalf("expected the reply to %s, got %s: %.500s", x.id, x.Status, m.Raw)
	}
	return m
}

func (p *peer) result(method, params string) gjson.Result {
	p.t.Helper()
	m := p.start(method, params).reply()
	if !m.Get("result").Exists() {
		p.t.Fatalf("%s %s: %s", method, params, m.Raw)
	}
	return m.Get("result")
}

func (p *peer) failure(method, params string) gjson.Result {
	p.t.Helper()
	m := p.start(method, params).reply()
	if !m.Get("error").Exists() {
		p.t.Fatalf("%s %s did not fail: %s", method, params, m.Raw)
	}
	return m.Get("error")
}

func toolCall(name, arguments string) string {
	return `{"name":` + rawjson.Quote(name) + `,"arguments":` + arguments + `}`
}

func (p *peer) call(name, arguments string) gjson.Result {
	p.t.Helper()
	return p.result(mcpwire.MethodCallTool, toolCall(name, arguments))
}

func textOf(result gjson.Result) string { return result.Get("content.0.text").Str }

func joined(values gjson.Result) string {
	var texts []string
	for _, v := range values.Array() {
		texts = append(texts, v.Str)
	}
	return strings.Join(texts, " ")
}

func (p *peer) tools() string {
	p.t.Helper()
	return joined(p.result("tools/list", "{}").Get("tools.#.name"))
}

// listen opens the stream of changes, with subscriptions to the resources.
func (p *peer) listen(uris ...string) *exchange {
	p.t.Helper()
	var quoted []string
	for _, uri := range uris {
		if quoted = append(quoted, rawjson.Quote(uri)); !p.modern {
			p.result("resources/subscribe", `{"uri":`+rawjson.Quote(uri)+`}`)
		}
	}
	if !p.modern {
		x := must(p.send(p.t.Context(), http.MethodGet, nil))(p.t)
		equal(p.t, "status of the stream", x.StatusCode, http.StatusOK)
		return x
	}
	x := p.start(mcpwire.MethodListen, `{"notifications":{"toolsListChanged":true,"promptsListChanged":true,"resourcesListChanged":true,"resourceSubscriptions":`+rawjson.Array(quoted)+`}}`)
	ack := x.next()
	equal(p.t, "first message", ack.Get("method").Str, "notifications/subscriptions/acknowledged")
	equal(p.t, "resources accepted", joined(ack.Get("params.notifications.resourceSubscriptions")), strings.Join(uris, " "))
	return x
}

func (x *exchange) expect(method string) gjson.Result {
	x.t.Helper()
	m := x.next()
	if m.Get("method").Str != method {
		x.t.Fatalf("expected %s, got %s", method, m.Raw)
	}
	return m
}

// until skips to a notification.
func (x *exchange) until(method string) {
	x.t.Helper()
	for m := x.next(); m.Get("method").Str != method; m = x.next() {
		if !m.Exists() {
			x.t.Fatalf("the stream ended before %s", method)
		}
	}
}

// background sends a request whose response may never begin.
func (p *peer) background(method, params string) (id string, done <-chan *exchange, hangUp func()) {
	ctx, cancel := context.WithCancel(p.t.Context())
	id, body, headers := p.request(method, params)
	answered := make(chan *exchange, 1)
	go func() {
		x, _ := p.send(ctx, http.MethodPost, strings.NewReader(body), headers...)
		answered <- x
	}()
	return id, answered, cancel
}
