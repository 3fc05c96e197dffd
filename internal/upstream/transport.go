package upstream

import (
	"context"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/redact"
)

// transport carries messages to a server and back: [stdio], [streamable] or [sse].
type transport interface {
	// open makes it ready to send. What the server says from then on goes to the
	// receiver, but for an answer that comes on its own request's stream.
	open(ctx context.Context, to receiver) *Error
	// roundTrip sends x and waits for its answer.
	roundTrip(ctx context.Context, x *exchange) (mcpwire.Message, *Error)
	// send delivers a notification or an answer.
	send(ctx context.Context, body []byte) *Error
	// hasSession reports whether the server holds a session that it could forget.
	hasSession() bool
	// renew keeps later requests off the sockets that were open when a silence began.
	renew(silentSince time.Time)
	// close is called once, after the connection's goroutines have ended.
	close()
}

// receiver takes a message that came on from's own stream. If it came on a stream
// that all requests share, from is nil, and it does not block.
type receiver interface {
	receive(m mcpwire.Message, from *exchange)
}

func newTransport(kind events.Transport, e *events.Endpoint, o Options, life *lifetime, p *protocol, s *redact.Secrets) (transport, *Error) {
	shared := newSharedRoom(o, life)
	if kind == events.Stdio {
		return &stdio{endpoint: e, secretFiles: o.SecretFiles, shared: shared, life: life, secrets: s, limits: o.Limits, log: o.Logger, output: o.Memory.printed.Begin(s), stdin: newStdin()}, nil
	}
	client, err := newHTTPClient(e, o, life, p, s)
	if err != nil {
		return nil, err
	}
	if kind == events.SSE {
		return &sse{client: client, shared: shared, life: life, secrets: s, limits: o.Limits}, nil
	}
	return &streamable{client: client, shared: shared, life: life, secrets: s, limits: o.Limits, untrusted: o.Guard != nil}, nil
}

// envelopeBytes is the room for what surrounds a result in its message.
const envelopeBytes = 64 << 10

// maxNotification caps a message on a stream that is not meant for results, where
// a server could otherwise keep a whole result's worth of memory in use for ever.
const maxNotification = 1 << 20

// frameLimit caps a message on a stream that carries the answers to any request.
func frameLimit(limits func() events.Limits) func() int {
	return func() int {
		l := limits()
		return max(l.MaxResultBytes, l.MaxListingBytes) + envelopeBytes
	}
}
