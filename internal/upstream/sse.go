package upstream

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/redact"
	"github.com/toolberth/toolberth/internal/upstream/coding"
)

// sse is the transport over the HTTP+SSE transport of 2024: one event stream carries
// all that the server says, and its first event names the URL to post to. The
// session lasts as long as that stream.
type sse struct {
	client  *httpClient
	shared  *sharedRoom
	life    *lifetime
	secrets *redact.Secrets
	limits  func() events.Limits
}

func (t *sse) open(ctx context.Context, to receiver) *Error {
	scoped, end, detach := t.client.scope(ctx)
	defer detach()
	r := t.client.newRequest(http.MethodGet, nil)
	r.handshake = true
	body, err := t.client.openEvents(scoped, r)
	if err == nil {
		stream := mcpwire.NewEvents(body, mcpwire.Position{}, false, frameLimit(t.limits))
		if err = t.findEndpoint(stream); err == nil {
			t.life.spawn(func() {
				defer end()
				defer body.Close()
				t.life.fail(receiveEvents(stream, t.shared, to, t.secrets))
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

func (t *sse) findEndpoint(stream *mcpwire.Events) *Error {
	for {
		event, err := stream.Next()
		if _, undecodable := errors.AsType[*coding.Error](err); undecodable {
			return networkError(err, true, t.secrets)
		}
		if err != nil {
			return errorf(events.CauseNotMCP, "the stream ended without naming an endpoint; check the URL's path")
		}
		if event.Type != "endpoint" {
			continue
		}
		base := t.client.url.Load()
		target, err := base.Parse(strings.TrimSpace(string(event.Data)))
		if err != nil {
			return errorf(events.CauseProtocol, "the server named an endpoint that is not a URL")
		}
		if mcpwire.Origin(target) != mcpwire.Origin(base) {
			return foreignOrigin("wants messages posted to", target)
		}
		t.client.url.Store(target)
		return nil
	}
}

// receiveEvents handles the messages of a shared stream until it ends.
func receiveEvents(stream *mcpwire.Events, room *sharedRoom, to receiver, s *redact.Secrets) *Error {
	stream.CountIn(room)
	for {
		event, err := stream.Next()
		room.clear()
		switch {
		case errors.Is(err, io.EOF):
			return errorf(events.CauseTransport, "the server ended its event stream")
		case err != nil:
			return networkError(err, true, s)
		case event.Type == "":
			event.Messages(func(m mcpwire.Message) { to.receive(m, nil) })
		}
	}
}

func (t *sse) send(ctx context.Context, body []byte) *Error {
	return t.client.post(ctx, t.client.newRequest(http.MethodPost, body))
}

func (t *sse) roundTrip(ctx context.Context, x *exchange) (mcpwire.Message, *Error) {
	r := t.client.newRequest(http.MethodPost, x.body)
	r.carry(x)
	r.forward(x)
	r.keepToken = x.check
	if err := t.client.post(ctx, r); err != nil {
		return mcpwire.Message{}, err
	}
	x.accepted = true
	return x.await(ctx, t.life)
}

func (t *sse) hasSession() bool { return true }

func (t *sse) renew(silentSince time.Time) { t.client.renew(silentSince) }

func (t *sse) close() { t.client.close() }
