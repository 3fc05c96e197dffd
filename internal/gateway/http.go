package gateway

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolberth/toolberth/internal/access"
)

// ServeHTTP serves MCP's streamable HTTP transport, in both eras.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	v, refusal := g.viewOf(req)
	switch {
	case refusal != nil:
		writeJSON(w, *refusal, "")
	case req.Method == http.MethodPost:
		g.post(w, req, v)
	case req.Method != http.MethodGet && req.Method != http.MethodDelete || first(req.Header, headerSession) == "":
		w.Header().Set("Allow", http.MethodPost)
		writeJSON(w, *refuse(http.StatusMethodNotAllowed, "this is an MCP endpoint: POST to it, or GET and DELETE with a session"), "")
	default:
		s := g.held.findSession(first(req.Header, headerSession), ownerOf(v))
		switch {
		case s == nil:
			writeJSON(w, noSession, "")
		case req.Method == http.MethodDelete:
			g.held.endSession(s)
			w.WriteHeader(http.StatusNoContent)
		default:
			g.stream(w, req, v, s)
		}
	}
}

func refuse(status int, format string, args ...any) *reply {
	return new(rpcError(jsonrpc.CodeInvalidRequest, format, args...).as(status))
}

var noSession = *refuse(http.StatusNotFound, "there is no such session; send initialize to start a new one")

func (g *Gateway) viewOf(req *http.Request) (view, *reply) {
	v := view{caller: access.From(req.Context())}
	if v.caller == nil {
		return v, refuse(http.StatusUnauthorized, "the request has no verified caller")
	}
	rest, ok := strings.CutPrefix(req.URL.Path, "/mcp")
	if !ok || rest != "" && rest[0] != '/' {
		return v, refuse(http.StatusNotFound, "the endpoints are /mcp and /mcp/NAME")
	}
	v.Server = strings.TrimPrefix(rest, "/")
	if req.URL.RawQuery != "" {
		mode := req.URL.Query().Get("mode")
		if v.Search = mode == "search"; mode != "" && !v.Search {
			return v, refuse(http.StatusBadRequest, `there is no mode %q; leave it out, or use "search"`, mode)
		}
	}
	var err error
	if v.tenant, err = g.tenant(req.Context(), v.caller.Tenant); err != nil {
		g.log.Log(req.Context(), g.refusals.Level(time.Minute), "cannot serve a client", "error", err)
		return v, refuse(http.StatusServiceUnavailable, "the gateway cannot read the catalogs; try again shortly")
	}
	if !v.exists() {
		return v, refuse(http.StatusNotFound, "there is no server %q", v.Server)
	}
	return v, nil
}

func (g *Gateway) readBody(w http.ResponseWriter, req *http.Request) ([]byte, *reply) {
	// A web page can send any other type across origins without asking first.
	if media, _, _ := strings.Cut(first(req.Header, "Content-Type"), ";"); !strings.EqualFold(strings.TrimSpace(media), "application/json") {
		return nil, refuse(http.StatusUnsupportedMediaType, "the Content-Type must be application/json")
	}
	limit := int64(g.opts.MaxBodyBytes)
	var body []byte
	var err error
	switch {
	case req.ContentLength > limit:
		err = &http.MaxBytesError{}
	case req.ContentLength >= 0:
		body = make([]byte, req.ContentLength)
		_, err = io.ReadFull(req.Body, body)
	default:
		var buffer bytes.Buffer
		_, err = buffer.ReadFrom(http.MaxBytesReader(w, req.Body, limit))
		body = buffer.Bytes()
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, new(tooLarge(g.opts.MaxBodyBytes))
	} else if err != nil {
		return nil, refuse(http.StatusBadRequest, "reading the request: %v", err)
	}
	return body, nil
}

func tooLarge(limit int) reply {
	return *refuse(http.StatusRequestEntityTooLarge, "the message is over the limit of %d bytes, and was not run; send less, or raise --max-body", limit)
}

func (g *Gateway) post(w http.ResponseWriter, req *http.Request, v view) {
	out := &response{w: w, accept: req.Header["Accept"], interval: g.opts.KeepAlive}
	r := &request{view: v, out: out, header: req.Header}
	body, refusal := g.readBody(w, req)
	if refusal == nil {
		r.message, refusal = parseMessage(body)
	}
	isRequest := r.id != "" && r.method != ""
	if refusal == nil && isRequest {
		refusal = r.classify()
	}
	if refusal == nil && !r.modern {
		refusal = g.joinSession(r)
	}
	if refusal != nil {
		writeJSON(w, *refusal, r.id)
		return
	}
	if !isRequest {
		if r.session != nil {
			r.session.receive(r.message)
		}
		w.WriteHeader(http.StatusAccepted)
		return
	}

	if r.method == methodInitialize && r.session != nil {
		w.Header().Set(headerSession, r.session.id)
	}
	defer g.begin(req.Context(), r)()
	out.keepAlive()
	if reply := g.handle(r); r.cancelled() {
		out.abandon()
	} else {
		large := len(reply.parts[0])+len(reply.parts[1]) >= 1<<20
		if out.finish(reply, r.id); large && g.opts.SentLarge != nil {
			g.opts.SentLarge()
		}
	}
}

// joinSession gives a legacy message its session. One that names none is served
// without, as far as that goes.
func (g *Gateway) joinSession(r *request) *reply {
	if r.method == methodInitialize && r.id != "" {
		if r.session = g.newSession(r.view); !g.held.addSession(r.session) {
			r.session.end()
			return new(tooManySessions(g.opts.MaxSessions))
		}
	} else if id := first(r.header, headerSession); id != "" {
		if r.session = g.held.findSession(id, ownerOf(r.view)); r.session == nil {
			return &noSession
		}
	}
	return nil
}

// stream serves a legacy session's GET, which carries its change notifications.
func (g *Gateway) stream(w http.ResponseWriter, req *http.Request, v view, s *session) {
	out := &response{w: w, accept: req.Header["Accept"], interval: g.opts.KeepAlive}
	r := &request{view: v, session: s}
	defer g.begin(req.Context(), r)()
	l := s.listener.Load()
	if l == nil || out.comment() != nil {
		out.finish(*refuse(http.StatusNotAcceptable, "a GET must accept text/event-stream, and follow initialize"), "")
		return
	}
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	defer context.AfterFunc(g.streams, cancel)()
	s.takeStream(cancel)
	out.keepAlive()
	l.stream(ctx, out, "")
	out.abandon()
}
