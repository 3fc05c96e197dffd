package upstream

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

const (
	// maxResumes is how often in a row a call's stream is resumed to no effect.
	maxResumes  = 5
	goodbyeTime = time.Second
)

// streamable is the link over streamable HTTP. A request's answer is read on its
// caller's goroutine.
type streamable struct {
	*web
	session atomic.Pointer[string]
	// plainNames is set for a server that does not decode Mcp-Name.
	plainNames atomic.Bool
}

func (c *Conn) openStreamable() *Error {
	w, err := c.newWeb()
	if err == nil {
		c.link = &streamable{web: w}
	}
	return err
}

func (l *streamable) inSession(method string, body []byte) *webRequest {
	r := l.newRequest(method, body)
	if session := l.session.Load(); session != nil {
		r.header[mcpwire.HeaderSession] = []string{*session}
	}
	return r
}

func (l *streamable) send(ctx context.Context, body []byte) *Error {
	return l.post(ctx, l.inSession(http.MethodPost, body))
}

func (l *streamable) requestFor(x *exchange, plainName bool) *webRequest {
	r := l.inSession(http.MethodPost, x.body)
	r.repeatable, r.handshake, r.check = x.repeatable, x.handshake, x.check
	if x.repeatable {
		// Never sent, this lets net/http try again when an idle socket proves dead.
		r.header["Idempotency-Key"] = nil
	}
	if x.sessionless {
		delete(r.header, mcpwire.HeaderSession)
	} else if l.c.modern() {
		l.c.mirror(r.header, x, plainName)
	}
	return r
}

func (l *streamable) roundTrip(ctx context.Context, x *exchange) (mcpwire.Message, *Error) {
	scoped, end, detach := l.scope(ctx)
	defer detach()
	plain := l.plainNames.Load()
	resp, err := l.do(scoped, l.requestFor(x, plain))
	if err != nil && err.code == mcp.CodeHeaderMismatch && err.status == http.StatusBadRequest && !plain &&
		x.call != nil && mcpwire.EncodeHeader(x.call.Name) != x.call.Name && mcpwire.IsHeaderValue(x.call.Name) {
		// The go-sdk's server compares Mcp-Name without decoding it. It ran nothing.
		resp, err = l.do(scoped, l.requestFor(x, true))
		l.plainNames.Store(err == nil)
	}
	if err != nil {
		end()
		return mcpwire.Message{}, err
	}
	if x.sessionless {
		x.session = resp.Header.Get(mcpwire.HeaderSession)
	}
	if mcpwire.MediaType(resp.Header) == mcpwire.TypeEvents {
		return l.readEvents(scoped, end, x, resp.Body)
	}
	defer end()
	defer resp.Body.Close()
	data, readErr := mcpwire.ReadBody(resp.Body, resp.ContentLength, x.limit+envelopeBytes)
	switch {
	case errors.Is(readErr, mcpwire.ErrOversize):
		return mcpwire.Message{}, oversize(x.limit)
	case readErr != nil:
		return mcpwire.Message{}, l.c.networkError(readErr, true)
	}
	if m, ok := l.pick(mcpwire.Frame{Data: data}, x); ok {
		return m, nil
	}
	if resp.StatusCode == http.StatusAccepted && l.c.streaming.Load() && !l.c.modern() {
		return l.c.await(ctx, x) // some servers answer on the change stream
	}
	return mcpwire.Message{}, l.notMCP(resp)
}

// pick returns x's answer if the frame has it, and dispatches all else.
func (l *streamable) pick(f mcpwire.Frame, x *exchange) (answer mcpwire.Message, found bool) {
	f.Messages(func(m mcpwire.Message) {
		if m.Method == "" && (m.ID == nil || mcpwire.Number(m.ID) == x.id || m.Error != nil && mcpwire.Number(m.ID) == 0) {
			answer, found = m, true
		} else {
			l.c.dispatch(m, x)
		}
	})
	return answer, found
}

// readEvents reads x's stream up to the answer. If a legacy stream that numbers
// its events ends first, it is resumed, which runs nothing a second time.
func (l *streamable) readEvents(ctx context.Context, end context.CancelFunc, x *exchange, body io.ReadCloser) (mcpwire.Message, *Error) {
	var at mcpwire.Position
	for fruitless := 0; ; {
		stream := mcpwire.NewEvents(body, at, x.acknowledged == nil, func() int { return x.limit + envelopeBytes })
		m, err := l.nextAnswer(stream, x)
		ended := stream.Ended()
		stream.Release()
		if err == nil && !ended {
			l.linger(body, end)
			return m, nil
		}
		_ = body.Close()
		if stream.LastID != at.LastID {
			fruitless = 0
		}
		at, body = stream.Position, nil
		resumable := err != nil && err.Cause == events.CauseTransport && at.LastID != "" && !l.c.modern()
		for ; resumable && body == nil && fruitless < maxResumes; fruitless++ {
			limits := l.c.opts.Limits()
			if !sleep(ctx, min(cmp.Or(at.Retry, limits.BackoffMin.Std()), limits.BackoffMax.Std())) {
				break
			}
			var refused *Error
			body, refused = l.resume(ctx, x, at)
			resumable = refused == nil || refused.transient() || refused.Cause == events.CauseTransport
		}
		if body == nil {
			end()
			return m, err
		}
	}
}

func (l *streamable) resume(ctx context.Context, x *exchange, at mcpwire.Position) (io.ReadCloser, *Error) {
	r := l.inSession(http.MethodGet, nil)
	if x.session != "" {
		r.header.Set(mcpwire.HeaderSession, x.session)
	}
	r.header.Set(mcpwire.HeaderLastEvent, at.LastID)
	return l.openEvents(ctx, r)
}

func (l *streamable) nextAnswer(stream *mcpwire.Events, x *exchange) (mcpwire.Message, *Error) {
	for {
		event, err := stream.Next()
		switch {
		case errors.Is(err, io.EOF):
			return mcpwire.Message{}, errorf(events.CauseTransport, "the server ended the stream without an answer")
		case err != nil:
			return mcpwire.Message{}, l.c.networkError(err, true)
		case event.Type == "endpoint" && x.handshake:
			return mcpwire.Message{}, errorf(events.CauseNotMCP, "the server speaks the older SSE transport; set its type to sse")
		case event.Type == "" || event.Type == "error":
			if m, ok := l.pick(event.Frame, x); ok {
				return m, nil
			}
		}
	}
}

// listen holds a legacy session's GET stream open until it ends.
func (l *streamable) listen(ctx context.Context, at *mcpwire.Position, opened func()) *Error {
	r := l.inSession(http.MethodGet, nil)
	if at.LastID != "" {
		r.header.Set(mcpwire.HeaderLastEvent, at.LastID)
	}
	body, err := l.openEvents(ctx, r)
	if err != nil {
		if err.status != 0 {
			at.LastID = "" // the server may have forgotten that event
		}
		return l.c.diagnose(ctx, err)
	}
	defer body.Close()
	opened()
	limit := l.c.frameLimit // some servers send results here
	if l.c.opts.Guard != nil {
		limit = func() int { return maxNotification }
	}
	stream := mcpwire.NewEvents(body, *at, false, limit)
	err = l.c.receiveEvents(stream)
	*at = stream.Position
	return err
}

func (l *streamable) close() {
	if session, why := l.session.Load(), l.c.failure(); session != nil && why.Cause != events.CauseSessionLost && !why.gone {
		l.endSession(*session)
	}
	l.pool.release()
}

// endSession is a courtesy, since sessions expire, so its outcome is ignored.
func (l *streamable) endSession(session string) {
	ctx, cancel := context.WithTimeout(context.Background(), goodbyeTime)
	defer cancel()
	r := l.newRequest(http.MethodDelete, nil)
	r.header[mcpwire.HeaderSession], r.header["Accept"], r.check = []string{session}, valueBoth, true
	if resp, err := l.do(ctx, r); err == nil {
		_ = resp.Body.Close()
	}
}
