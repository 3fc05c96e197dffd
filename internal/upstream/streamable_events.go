package upstream

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

// maxResumes is how often in a row a call's stream is resumed to no effect.
const maxResumes = 5

// pick returns x's answer if the frame has it, and passes all else on.
func (t *streamable) pick(f mcpwire.Frame, x *exchange) (answer mcpwire.Message, found bool) {
	f.Messages(func(m mcpwire.Message) {
		if m.Method == "" && (m.ID == nil || mcpwire.Number(m.ID) == x.id || m.Error != nil && mcpwire.Number(m.ID) == 0) {
			answer, found = m, true
		} else {
			t.to.receive(m, x)
		}
	})
	return answer, found
}

// readEvents reads x's stream up to the answer. If a legacy stream that numbers
// its events ends first, it is resumed, which runs nothing a second time.
func (t *streamable) readEvents(ctx context.Context, end context.CancelFunc, x *exchange, newSession string, body io.ReadCloser) (mcpwire.Message, *Error) {
	var at mcpwire.Position
	for fruitless := 0; ; {
		stream := mcpwire.NewEvents(body, at, x.acknowledged == nil, func() int { return x.limit + envelopeBytes }).CountIn(&x.room)
		m, err := t.nextAnswer(stream, x)
		ended := stream.Ended()
		stream.Release()
		if err == nil && !ended {
			t.client.drain(body, end)
			return m, nil
		}
		_ = body.Close()
		if stream.LastID != at.LastID {
			fruitless = 0
		}
		at, body = stream.Position, nil
		resumable := err != nil && err.Cause == events.CauseTransport && at.LastID != "" && !x.modern
		for ; resumable && body == nil && fruitless < maxResumes; fruitless++ {
			limits := t.limits()
			if !sleep(ctx, min(cmp.Or(at.Retry, limits.BackoffMin.Std()), limits.BackoffMax.Std())) {
				break
			}
			var refused *Error
			body, refused = t.resume(ctx, newSession, at)
			resumable = refused == nil || refused.transient() || refused.Cause == events.CauseTransport
		}
		if body == nil {
			end()
			return m, err
		}
	}
}

// resume reopens a stream, in newSession if the request began one.
func (t *streamable) resume(ctx context.Context, newSession string, at mcpwire.Position) (io.ReadCloser, *Error) {
	r := t.inSession(http.MethodGet, nil)
	if newSession != "" {
		r.header.Set(mcpwire.HeaderSession, newSession)
	}
	r.header.Set(mcpwire.HeaderLastEvent, at.LastID)
	return t.client.openEvents(ctx, r)
}

func (t *streamable) nextAnswer(stream *mcpwire.Events, x *exchange) (mcpwire.Message, *Error) {
	for {
		event, err := stream.Next()
		switch {
		case errors.Is(err, io.EOF):
			return mcpwire.Message{}, errorf(events.CauseTransport, "the server ended the stream without an answer").asGarbled()
		case err != nil:
			return mcpwire.Message{}, networkError(err, true, t.secrets)
		case event.Type == "endpoint" && x.handshake:
			return mcpwire.Message{}, errorf(events.CauseNotMCP, "the server speaks the older SSE transport; set its type to sse")
		case event.Type == "" || event.Type == "error":
			if m, ok := t.pick(event.Frame, x); ok {
				return m, nil
			}
		}
		if !event.Oversize {
			x.room.Shrink(len(event.Data))
		}
	}
}
