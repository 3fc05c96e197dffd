package upstream

import (
	"context"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

// Alive reports whether the server still answers a harmless request. An error in
// answer counts.
func (c *Conn) Alive(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, c.opts.Limits().Page.Std())
	defer cancel()
	_, err := c.request(ctx, c.ping())
	return (err == nil || err.Server != nil) && c.failure() == nil
}

func (c *Conn) ping() *exchange {
	if c.modern() {
		return c.harmless(mcpwire.MethodDiscover, "{}")
	}
	return c.harmless("ping", "{}")
}

// diagnose tells a failure of one request from one of the connection, which it
// then ends. Servers report a lost session in many ways, most of which can also
// mean one bad request, so it asks again with a harmless one.
func (c *Conn) diagnose(ctx context.Context, err *Error) *Error {
	if err.gone {
		c.fail(err)
		return err
	}
	denied := err.Cause == events.CauseAuth
	if !denied && (!c.hasSession() || !err.suggestsLostSession()) {
		return err
	}
	again := c.check(ctx, c.ping())
	var verdict *Error
	switch dead := c.failure(); {
	case again == nil:
	case dead != nil:
		if dead.Cause == events.CauseSessionLost && (err.status/100 == 4 || err.said == dead.said) {
			verdict = dead
		}
	case again.gone:
		c.fail(again)
	case denied:
		if again.Cause != events.CauseAuth {
			break
		}
		if verdict = err; again.status != 0 && c.hasSession() && !c.refusesNewSession(ctx) {
			verdict = lostSession(err)
		}
	case again.suggestsLostSession() && (err.status/100 == 4 && again.status/100 == 4 || again.said == err.said):
		verdict = lostSession(err)
	}
	if verdict == nil {
		return err
	}
	c.fail(verdict)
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

func (c *Conn) hasSession() bool {
	l, ok := c.link.(*streamable)
	return c.transport == events.SSE || ok && l.session.Load() != nil
}

func (c *Conn) check(ctx context.Context, x *exchange) *Error {
	ctx, cancel := context.WithTimeout(ctx, c.opts.Limits().Probe.Std())
	defer cancel()
	x.check = true
	_, err := c.attempt(ctx, x)
	return err
}

// refusesNewSession tells a 401 for the credentials from one for the session. Only
// a refusal counts: a try that was slow, or cut short because another request
// ended the connection, proves nothing, and the reconnect will find out.
func (c *Conn) refusesNewSession(ctx context.Context) bool {
	l, ok := c.link.(*streamable)
	if !ok {
		return true
	}
	x := c.initializeRequest()
	err := c.check(ctx, x)
	if x.session != "" {
		l.endSession(x.session)
	}
	return err != nil && err.Cause == events.CauseAuth
}
