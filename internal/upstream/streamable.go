package upstream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/redact"
)

// endSessionWait is how long the server is given to end a session.
const endSessionWait = time.Second

// streamable is the transport over streamable HTTP. A request's answer is read on its
// caller's goroutine.
type streamable struct {
	client    *httpClient
	shared    *sharedRoom
	life      *lifetime
	secrets   *redact.Secrets
	limits    func() events.Limits
	untrusted bool
	to        receiver

	session atomic.Pointer[string]
	// listening is set while the session's GET stream is open.
	listening atomic.Bool
	// awaited counts the requests whose answers are to come on it.
	awaited atomic.Int32
	// plainNames is set for a server that does not decode Mcp-Name.
	plainNames atomic.Bool
}

func (t *streamable) open(_ context.Context, to receiver) *Error {
	t.to = to
	return nil
}

func (t *streamable) hasSession() bool { return t.session.Load() != nil }

func (t *streamable) renew(silentSince time.Time) { t.client.renew(silentSince) }

func (t *streamable) inSession(method string, body []byte) *httpRequest {
	r := t.client.newRequest(method, body)
	if session := t.session.Load(); session != nil {
		r.header[mcpwire.HeaderSession] = []string{*session}
	}
	return r
}

func (t *streamable) send(ctx context.Context, body []byte) *Error {
	return t.client.post(ctx, t.inSession(http.MethodPost, body))
}

func (t *streamable) requestFor(x *exchange, plainName bool) *httpRequest {
	r := t.inSession(http.MethodPost, x.body)
	r.carry(x)
	r.forward(x)
	r.handshake, r.keepToken = x.handshake, x.check || x.keepToken
	if x.repeatable {
		r.markRepeatable()
	}
	if x.method == mcpwire.MethodInitialize {
		delete(r.header, mcpwire.HeaderSession)
	} else if x.modern {
		mirror(r.header, x, plainName)
	}
	return r
}

// mirror sets the headers in which a modern request repeats parts of its body.
func mirror(h http.Header, x *exchange, plainName bool) {
	h[mcpwire.HeaderMethod] = []string{x.method}
	if id := x.task.name(); id != "" {
		h[mcpwire.HeaderName] = []string{mcpwire.EncodeHeader(id)}
	}
	if !x.isCall() || x.call.Name == "" || mcpwire.NameKey(x.method) == "" {
		return
	}
	name := x.call.Name
	if !plainName || !mcpwire.IsHeaderValue(name) {
		name = mcpwire.EncodeHeader(name)
	}
	h[mcpwire.HeaderName] = []string{name}
	for _, p := range x.headers {
		p.Set(h, rawjson.View(x.call.Params))
	}
}

func (t *streamable) roundTrip(ctx context.Context, x *exchange) (mcpwire.Message, *Error) {
	before := t.client.url.Load()
	m, err := t.post(ctx, x)
	if err != nil && err.code == 0 && x.handshake {
		t.client.url.Store(before) // a redirect led to no MCP server, but perhaps to a firewall's page
	}
	return m, err
}

func (t *streamable) post(ctx context.Context, x *exchange) (mcpwire.Message, *Error) {
	scoped, end, detach := t.client.scope(ctx)
	defer detach()
	plain := t.plainNames.Load()
	resp, err := t.client.do(scoped, t.requestFor(x, plain))
	if err != nil && err.code == mcp.CodeHeaderMismatch && err.status == http.StatusBadRequest && !plain &&
		x.call != nil && mcpwire.EncodeHeader(x.call.Name) != x.call.Name && mcpwire.IsHeaderValue(x.call.Name) {
		// The go-sdk's server compares Mcp-Name without decoding it. It ran nothing.
		resp, err = t.client.do(scoped, t.requestFor(x, true))
		t.plainNames.Store(err == nil)
	}
	if err != nil {
		end()
		return mcpwire.Message{}, err
	}
	var newSession string
	if x.method == mcpwire.MethodInitialize {
		newSession = resp.Header.Get(mcpwire.HeaderSession)
	}
	if newSession != "" && x.check {
		defer t.endSession(newSession) // it was only a test of the credentials
	} else if newSession != "" {
		t.session.Store(new(newSession)) // whatever the answer, so that close ends it
	}
	if mcpwire.MediaType(resp.Header) == mcpwire.TypeEvents {
		return t.readEvents(scoped, end, x, newSession, resp.Body)
	}
	defer end()
	defer resp.Body.Close()
	data, readErr := mcpwire.ReadBody(resp.Body, resp.ContentLength, x.limit+envelopeBytes, &x.room)
	switch full, refused := errors.AsType[*mcpwire.NoRoomError](readErr); {
	case refused:
		return mcpwire.Message{}, noRoom(full.Refusal)
	case errors.Is(readErr, mcpwire.ErrOversize):
		return mcpwire.Message{}, oversize(x.limit)
	case readErr != nil:
		return mcpwire.Message{}, networkError(readErr, true, t.secrets)
	}
	if m, ok := t.pick(mcpwire.Frame{Data: data}, x); ok {
		return m, nil
	}
	if resp.StatusCode == http.StatusAccepted && t.listening.Load() {
		t.awaited.Add(1)
		defer t.awaited.Add(-1)
		return x.await(ctx, t.life) // some servers answer on the change stream
	}
	// It may be an event stream under another content type.
	if m, err := t.nextAnswer(mcpwire.NewEvents(bytes.NewReader(data), mcpwire.Position{}, false, func() int { return len(data) }), x); err == nil {
		return m, nil
	}
	return mcpwire.Message{}, t.client.notMCP(resp)
}

// openSessionStream opens a legacy session's GET stream, for readSessionStream.
func (t *streamable) openSessionStream(ctx context.Context, at *mcpwire.Position) (io.ReadCloser, *Error) {
	r := t.inSession(http.MethodGet, nil)
	if at.LastID != "" {
		r.header.Set(mcpwire.HeaderLastEvent, at.LastID)
	}
	body, err := t.client.openEvents(ctx, r)
	if err != nil && err.status != 0 {
		at.LastID = "" // the server may have forgotten that event
	}
	t.listening.Store(err == nil)
	return body, err
}

// readSessionStream reads the stream until it ends, and closes it.
func (t *streamable) readSessionStream(body io.ReadCloser, at *mcpwire.Position) *Error {
	defer t.listening.Store(false)
	defer body.Close()
	limit := frameLimit(t.limits) // some servers send results here
	if t.untrusted {
		limit = func() int { return maxNotification }
	}
	stream := mcpwire.NewEvents(body, *at, false, limit)
	err := receiveEvents(stream, t.shared, t.to, t.secrets)
	*at = stream.Position
	return err
}

func (t *streamable) close() {
	if session, why := t.session.Load(), t.life.failure(); session != nil && why.Cause != events.CauseSessionLost && !why.gone {
		t.endSession(*session)
	}
	t.client.close()
}

// endSession is a courtesy, since sessions expire, so its outcome is ignored.
func (t *streamable) endSession(session string) {
	ctx, cancel := context.WithTimeout(context.Background(), endSessionWait)
	defer cancel()
	r := t.client.newRequest(http.MethodDelete, nil)
	r.header[mcpwire.HeaderSession], r.header["Accept"], r.keepToken = []string{session}, valueBoth, true
	if resp, err := t.client.do(ctx, r); err == nil {
		_ = resp.Body.Close()
	}
}
