package upstream

import (
	"context"
	"log/slog"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/redact"
)

// sender sends a request once, and turns what comes of it into a result or an error.
type sender struct {
	life      *lifetime
	transport transport
	pending   *pending
	outbox    *outbox
	secrets   *redact.Secrets
	limits    func() events.Limits
}

// outlined is a raw result with its [rawjson.Outline].
type outlined struct{ json, outline []byte }

// send sends x and returns its result. A failure never ends the connection; for
// that, see [health.request].
func (s *sender) send(ctx context.Context, x *exchange) (outlined, *Error) {
	if ctx.Err() != nil {
		return outlined{}, interrupted(ctx, true)
	}
	if err := s.life.failure(); err != nil {
		return outlined{}, err.unsent(true)
	}
	x.sent = time.Now()
	s.pending.add(x)
	m, err := s.transport.roundTrip(ctx, x)
	if err == nil && x.isCall() && x.task != nil {
		return s.result(x, m) // it is not over until [tasks.call] says so
	}
	s.pending.remove(x, err != nil && !err.NotRun && err.status == 0 && x.isCall())

	switch {
	case err == nil || err.status != 0:
	case ctx.Err() != nil:
		err = interrupted(ctx, err.NotRun)
		if !err.NotRun {
			// Its socket may be dead, and the idle ones with it. A stream is silent by nature.
			err.silent = x.acknowledged == nil && time.Since(x.lastHeard()) >= silentFor(s.limits())
			if err.silent {
				s.transport.renew(x.lastHeard())
			}
			s.cancel(x)
		}
	case s.life.open.Err() != nil:
		err = s.life.died(err.NotRun)
	}
	x.callbacks.finish(ctx)
	if err != nil {
		return outlined{}, err
	}
	return s.result(x, m)
}

func (s *sender) result(x *exchange, m mcpwire.Message) (outlined, *Error) {
	switch {
	case m.NoRoom != nil:
		return outlined{}, noRoom(m.NoRoom)
	case m.Flaw == mcpwire.Oversize || len(m.Result) > x.limit:
		return outlined{}, oversize(x.limit)
	case m.Flaw == mcpwire.Malformed:
		return outlined{}, errorf(events.CauseProtocol, "the server's answer is not valid JSON").asGarbled()
	case m.Error != nil:
		return outlined{}, serverError(m.Error, s.secrets)
	case m.Flaw == mcpwire.Deep && !x.listing:
		if err := rawjson.Check(m.Result); err != nil {
			return outlined{}, errorf(events.CauseProtocol, "the server's answer cannot be passed on: %v", err)
		}
	}
	if m.Outline == nil {
		m.Outline = rawjson.Outline(m.Result)
	}
	return outlined{m.Result, m.Outline}, nil
}

// cancel tells the server to stop working on x. On modern HTTP, closing the
// request has already done so.
func (s *sender) cancel(x *exchange) {
	_, overHTTP := s.transport.(*streamable)
	if x.handshake || x.method == mcpwire.MethodInitialize || overHTTP && x.modern {
		return
	}
	params, _ := rawjson.Marshal(mcp.CancelledParams{RequestID: x.id}) // a number always encodes
	s.outbox.sendLater(mcpwire.Notification(mcpwire.NotifyCancelled, string(params)))
}

// outbox sends the messages that nobody waits for: cancellations, and answers to
// the server's requests.
type outbox struct {
	life      *lifetime
	transport transport
	limits    func() events.Limits
	log       *slog.Logger
}

func (o *outbox) send(message mcpwire.Outgoing) {
	ctx, cancel := context.WithTimeout(o.life.alive, o.limits().Page.Std())
	defer cancel()
	if err := o.transport.send(ctx, message.Bytes()); err != nil {
		o.log.Debug("a message did not reach the server", "error", err)
	}
}

// sendLater is send in the background. The message is dropped if too many wait.
func (o *outbox) sendLater(message mcpwire.Outgoing) {
	o.life.spawnBounded(func() { o.send(message) })
}
