package upstream

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

// sse is the link over the HTTP+SSE transport of 2024: one event stream carries
// all that the server says, and its first event names the URL to post to. The
// session lasts as long as that stream.
type sse struct{ *web }

func (c *Conn) openSSE(ctx context.Context) *Error {
	w, err := c.newWeb()
	if err != nil {
		return err
	}
	l := &sse{w}
	c.link = l
	scoped, end, detach := w.scope(ctx)
	defer detach()
	r := w.newRequest(http.MethodGet, nil)
	r.handshake = true
	body, err := w.openEvents(scoped, r)
	if err == nil {
		stream := mcpwire.NewEvents(body, mcpwire.Position{}, false, c.frameLimit)
		if err = l.findEndpoint(stream); err == nil {
			c.spawn(func() {
				defer end()
				defer body.Close()
				c.fail(c.receiveEvents(stream))
			})
			return nil
		}
		_ = body.Close()
	}
	if ctx.Err() != nil {
		err = interrupted(ctx, true)
	}
	return err.during("opening the SSE stream")
}

func (l *sse) findEndpoint(stream *mcpwire.Events) *Error {
	for {
		event, err := stream.Next()
		if err != nil {
			return errorf(events.CauseNotMCP, "the stream ended without naming an endpoint; check the URL's path")
		}
		if event.Type != "endpoint" {
			continue
		}
		base := l.url.Load()
		target, err := base.Parse(strings.TrimSpace(string(event.Data)))
		if err != nil {
			return errorf(events.CauseProtocol, "the server named an endpoint that is not a URL")
		}
		if mcpwire.Origin(target) != mcpwire.Origin(base) {
			return foreignOrigin("wants messages posted to", target)
		}
		l.url.Store(target)
		return nil
	}
}

// receiveEvents handles the messages of a shared stream until it ends.
func (c *Conn) receiveEvents(stream *mcpwire.Events) *Error {
	for {
		event, err := stream.Next()
		switch {
		case errors.Is(err, io.EOF):
			return errorf(events.CauseTransport, "the server ended its event stream")
		case err != nil:
			return c.networkError(err, true)
		case event.Type == "":
			event.Messages(c.receive)
		}
	}
}

func (l *sse) send(ctx context.Context, body []byte) *Error {
	return l.post(ctx, l.newRequest(http.MethodPost, body))
}

func (l *sse) roundTrip(ctx context.Context, x *exchange) (mcpwire.Message, *Error) {
	r := l.newRequest(http.MethodPost, x.body)
	r.check = x.check
	if err := l.post(ctx, r); err != nil {
		return mcpwire.Message{}, err
	}
	return l.c.await(ctx, x)
}

func (l *sse) close() { l.pool.release() }
