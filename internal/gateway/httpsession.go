package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolberth/toolberth/internal/gateway/session"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

// firstWithEmptyEvents is the first version whose clients expect an event that has only an ID.
const firstWithEmptyEvents = "2025-11-25"

// sessionOf returns a legacy message's session, which is new for initialize. A message
// that names none is served without, as far as that goes.
func (t *httpTransport) sessionOf(r *request) (*session.Session, *reply) {
	if r.method == mcpwire.MethodInitialize && r.expectsReply() {
		return t.sessions.New(t.tokens.of(r.view.Caller), r.view, r.searchMode), nil
	}
	id := mcpwire.FirstHeader(r.header, mcpwire.HeaderSession)
	if id == "" {
		return nil, nil
	}
	return t.find(id, r.scope)
}

func (t *httpTransport) find(id string, sc scope) (*session.Session, *reply) {
	if s := t.sessions.Known(id, sc.owner()); s != nil {
		return s, nil
	}
	s, err := t.sessions.Load(t.tokens.of(sc.view.Caller), id, sc.view, sc.searchMode)
	if err != nil {
		return nil, new(sessionFailure(t.places, err))
	}
	return s, nil
}

// sessionFailure returns the reply for an error of package session. Only a 404 makes a
// client give its session up.
func sessionFailure(places *session.Places, err error) reply {
	switch {
	case errors.Is(err, session.ErrUnknown):
		return *refusef(http.StatusNotFound, "there is no such session; send initialize to start a new one")
	case errors.Is(err, session.ErrInitialized):
		return errorf(jsonrpc.CodeInvalidRequest, "%v", err)
	case errors.Is(err, session.ErrFull):
		return errorf(jsonrpc.CodeInternalError, "the gateway has its limit of %d sessions and streams; try again later, or raise --max-sessions", places.Limit()).
			withStatus(http.StatusServiceUnavailable)
	}
	return errorf(jsonrpc.CodeInternalError, "the gateway cannot read the session from the store, and the request was not run; try again shortly").
		withStatus(http.StatusServiceUnavailable)
}

// initialize answers the request that begins a session. Its ID goes in a header, so no
// comment may go ahead of the reply.
func (t *httpTransport) initialize(out *response, r *request) {
	answer := t.dispatcher.handle(r)
	if id := r.session.ID(); id != "" {
		out.w.Header().Set(mcpwire.HeaderSession, id)
	}
	out.finish(answer, r.id)
}

// get serves a legacy session's stream of change notifications.
func (t *httpTransport) get(token context.Context, w http.ResponseWriter, req *http.Request, s *session.Session) {
	out, r := newResponse(token, w, req, t.stall), &request{session: s}
	defer out.client.Stop()
	stop := t.start(req.Context(), r)
	defer r.finish()
	defer stop()
	if !out.mayStream() {
		out.finish(*refusef(http.StatusNotAcceptable, "a GET must accept text/event-stream"), "")
		return
	}
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	defer context.AfterFunc(t.undrained, cancel)()
	if err := t.sessions.Stream(ctx, s, func() {
		out.open(streamStart(s))
		out.keepAlive(t.keepAlive)
	}, sendChange(out, "")); err != nil {
		out.finish(sessionFailure(t.places, err), "")
		return
	}
	out.abandon()
}

// streamStart returns a stream's first lines. The go-sdk's client gives its session up when
// six streams in a row have ended with no new event ID, as they would over six upgrades.
func streamStart(s *session.Session) string {
	if version, _, _ := s.Settings(); version < firstWithEmptyEvents {
		return mcpwire.KeepAlive
	}
	return mcpwire.KeepAlive + "id: " + rand.Text() + "\n\n"
}
