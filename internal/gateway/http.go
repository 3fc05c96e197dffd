package gateway

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/gateway/session"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/telemetry/logthrottle"
)

// largeReply is the size from which [Options.SentLarge] is called.
const largeReply = 1 << 20

// httpTransport is MCP's streamable HTTP transport, in both eras.
type httpTransport struct {
	dispatcher *dispatcher
	tenants    *catalog.Tenants
	sessions   *session.Table
	places     *session.Places
	tokens     *tokenContexts
	undrained  context.Context // ends with Drain

	budget    *budget.Budget
	stall     time.Duration
	maxBody   int
	keepAlive time.Duration
	sentLarge func()                     // may be nil
	publicURL func(*http.Request) string // may be nil

	log            *slog.Logger
	tenantFailures logthrottle.Throttle
}

func (t *httpTransport) serve(w http.ResponseWriter, req *http.Request) {
	sc, refusal := t.scopeOf(req)
	if refusal != nil {
		writeJSON(w, *refusal, "")
		return
	}
	if req.Method == http.MethodPost {
		t.post(w, req, sc)
		return
	}
	id := mcpwire.FirstHeader(req.Header, mcpwire.HeaderSession)
	if req.Method != http.MethodGet && req.Method != http.MethodDelete || id == "" {
		w.Header().Set("Allow", http.MethodPost)
		writeJSON(w, *refusef(http.StatusMethodNotAllowed, "this is an MCP endpoint: POST to it, or GET and DELETE with a session"), "")
		return
	}
	switch s, refusal := t.find(id, sc); {
	case refusal != nil:
		writeJSON(w, *refusal, "")
	case req.Method == http.MethodDelete:
		t.sessions.End(req.Context(), s)
		w.WriteHeader(http.StatusNoContent)
	default:
		t.get(t.tokens.of(sc.view.Caller), w, req, s)
	}
}

// scopeOf reads the caller, and the endpoint from the URL.
func (t *httpTransport) scopeOf(req *http.Request) (scope, *reply) {
	caller := access.From(req.Context())
	if caller == nil {
		return scope{}, refusef(http.StatusUnauthorized, "the request has no verified caller")
	}
	rest, ok := strings.CutPrefix(req.URL.Path, "/mcp")
	if !ok || rest != "" && rest[0] != '/' {
		return scope{}, refusef(http.StatusNotFound, "the endpoints are /mcp and /mcp/NAME")
	}
	mode, caller, refusal := readQuery(req.URL.RawQuery, caller)
	if refusal != nil {
		return scope{}, refusal
	}
	if mode != "" && mode != "search" {
		return scope{}, refusef(http.StatusBadRequest, `there is no mode %q; leave it out, or use "search"`, mode)
	}
	tenant, err := t.tenants.Get(req.Context(), caller.Tenant)
	if err != nil {
		t.log.Log(req.Context(), t.tenantFailures.Level(time.Minute), "cannot serve a client", "error", err)
		return scope{}, refusef(http.StatusServiceUnavailable, "the gateway cannot read the catalogs; try again shortly")
	}
	view := tenant.View(caller, strings.TrimPrefix(rest, "/"))
	// With a tool set that cannot be used no server exists, and the dispatcher says why.
	if caller.CheckToolsets(req.Context()) == nil && !view.Exists() {
		return scope{}, refusef(http.StatusNotFound, "there is no server %q", view.Server)
	}
	return scope{view: view, searchMode: mode != "", arrival: req, publicURL: t.publicURL}, nil
}

// post takes one message, and answers it if it is a request.
func (t *httpTransport) post(w http.ResponseWriter, req *http.Request, sc scope) {
	out := newResponse(t.tokens.of(sc.view.Caller), w, req, t.stall)
	defer out.client.Stop()
	r := &request{scope: sc, out: out, header: req.Header, held: sc.reserve(t.budget)}
	defer r.held.Release()
	body, refusal := t.readBody(r, req, out)
	if refusal != nil {
		r.held.Release()
		out.finish(*refusal, r.id)
		return
	}
	m, refusal := r.read(body)
	if refusal != nil && mcpwire.IsBatch(body) {
		t.postBatch(req.Context(), out, r, body)
		return
	}
	if refusal == nil && !r.modern {
		r.session, refusal = t.sessionOf(r)
	}
	if refusal != nil {
		out.finish(*refusal, r.id)
		return
	}
	if !r.expectsReply() {
		if r.session != nil {
			t.sessions.Receive(r.session.Context(), r.session, m)
		}
		w.WriteHeader(http.StatusAccepted)
		return
	}

	stop := t.start(req.Context(), r)
	defer r.finish()
	defer stop()
	if r.method == mcpwire.MethodInitialize && r.session != nil {
		t.initialize(out, r)
		return
	}
	out.keepAlive(t.keepAlive)
	answer := t.dispatcher.handle(r)
	if r.cancelled() {
		out.abandon()
		return
	}
	large := len(answer.parts[0])+len(answer.parts[1]) >= largeReply
	out.finish(answer, r.id)
	if large && t.sentLarge != nil {
		t.sentLarge()
	}
}

func (t *httpTransport) readBody(r *request, req *http.Request, out *response) ([]byte, *reply) {
	// A web page can send any other type across origins without asking first.
	if mcpwire.MediaType(req.Header) != mcpwire.TypeJSON {
		return nil, refusef(http.StatusUnsupportedMediaType, "the Content-Type must be application/json")
	}
	return r.readUpload(req, out, t.maxBody)
}

// start starts a request, which until stop is called also ends with its session, its
// token and the gateway.
func (t *httpTransport) start(ctx context.Context, r *request) (stop func() bool) {
	r.start(ctx)
	cancel := func() { r.cancel(nil) }
	if r.session != nil {
		return context.AfterFunc(r.session.Context(), cancel)
	}
	return context.AfterFunc(t.tokens.of(r.view.Caller), cancel)
}
