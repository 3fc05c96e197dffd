package upstream

import (
	"context"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolberth/toolberth/events"
)

// health decides whether a request's failure is that of the whole connection.
type health struct {
	life      *lifetime
	transport transport
	kind      events.Transport
	encoder   *encoder
	sender    *sender
	limits    func() events.Limits
}

// request sends x and returns its result. If the failure is not x's alone, it
// also ends the connection.
func (h *health) request(ctx context.Context, x *exchange) (outlined, *Error) {
	got, err := h.sender.send(ctx, x)
	if err != nil {
		return outlined{}, h.diagnose(ctx, err)
	}
	return got, nil
}

func (h *health) alive(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, h.limits().Page.Std())
	defer cancel()
	_, err := h.request(ctx, h.encoder.ping())
	return (err == nil || err.Server != nil) && h.life.failure() == nil
}

// diagnose tells a failure of one request from one of the connection, which it
// then ends. Servers report a lost session in many ways, most of which can also
// mean one bad request, so it asks again with a harmless one.
func (h *health) diagnose(ctx context.Context, err *Error) *Error {
	if err.gone {
		h.life.fail(err)
		return err
	}
	denied := err.Cause == events.CauseAuth
	if !denied && (!h.transport.hasSession() || !err.suggestsLostSession()) {
		return err
	}
	again := h.check(ctx, h.encoder.ping())
	var verdict *Error
	switch dead := h.life.failure(); {
	case again == nil:
	case dead != nil:
		if dead.Cause == events.CauseSessionLost && (err.status/100 == 4 || err.said == dead.said) {
			verdict = dead
		}
	case again.gone:
		h.life.fail(again)
	case denied:
		if again.Cause != events.CauseAuth {
			break
		}
		verdict = err
		if again.status != 0 && h.transport.hasSession() && !h.refusesNewSession(ctx) {
			verdict = lostSession(err)
		}
	case again.suggestsLostSession() && (err.status/100 == 4 && again.status/100 == 4 || again.said == err.said):
		verdict = lostSession(err)
	}
	if verdict == nil {
		return err
	}
	h.life.fail(verdict)
	return verdict
}

func lostSession(err *Error) *Error {
	return &Error{Cause: events.CauseSessionLost, Message: "the server has forgotten the session: " + err.Message, NotRun: true, said: err.said}
}

func (e *Error) suggestsLostSession() bool {
	if e.code == jsonrpc.CodeMethodNotFound {
		return false
	}
	said := strings.ToLower(e.said)
	return e.status == http.StatusBadRequest || e.status == http.StatusNotFound || e.status == http.StatusGone ||
		strings.Contains(said, "session") || strings.Contains(said, "not initialized")
}

func (h *health) check(ctx context.Context, x *exchange) *Error {
	ctx, cancel := context.WithTimeout(ctx, h.limits().Probe.Std())
	defer cancel()
	x.check = true
	_, err := h.sender.send(ctx, x)
	return err
}

// refusesNewSession tells a 401 for the credentials from one for the session. Only
// a refusal counts: a try that was slow, or cut short because another request
// ended the connection, proves nothing, and the reconnect will find out.
func (h *health) refusesNewSession(ctx context.Context) bool {
	if h.kind != events.HTTP {
		return true
	}
	err := h.check(ctx, h.encoder.initialize())
	return err != nil && err.Cause == events.CauseAuth
}
