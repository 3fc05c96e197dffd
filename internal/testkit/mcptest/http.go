package mcptest

import (
	"cmp"
	"encoding/base64"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	ssePath       = "/sse"
	messagesPath  = "/sse/messages"
	stdioPath     = "/stdio/pipe"
	sessionHeader = "Mcp-Session-Id"
)

// ServeHTTP serves legacy SSE at any path that ends in /sse, and streamable HTTP at the rest.
func (s *Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	s.mu.Lock()
	down, allowed := s.down, len(s.auth) == 0 || slices.Contains(s.auth, req.Header.Get("Authorization"))
	s.mu.Unlock()
	if down {
		panic(http.ErrAbortHandler)
	}
	var body strings.Builder
	if _, err := io.Copy(&body, req.Body); err != nil {
		panic(http.ErrAbortHandler)
	}
	switch path := req.URL.Path; {
	case strings.HasSuffix(path, stdioPath):
		s.serveChild(w, req, body.String())
	case !allowed:
		w.Header().Set("WWW-Authenticate", `Bearer realm="mcptest"`)
		http.Error(w, "unauthorized", http.StatusUnauthorized)
	case strings.HasSuffix(path, messagesPath):
		s.postSSE(w, req, body.String())
	default:
		out := &response{w: w, sse: s.opts.SSEReplies}
		r := s.newRequest(req.Context(), body.String(), req.Header, out)
		defer r.finish()
		out.finish(r, s.route(r, req, out))
	}
}

func (s *Server) route(r *Request, req *http.Request, out *response) *Reply {
	sse := strings.HasSuffix(req.URL.Path, ssePath)
	switch {
	case sse && req.Method == http.MethodGet:
		return s.serveSSE(r, req, out)
	case sse:
		return Status(http.StatusMethodNotAllowed)
	case req.Method == http.MethodPost:
		return s.post(r, out)
	case s.opts.Era == Modern || s.opts.Stateless || req.Method != http.MethodGet && req.Method != http.MethodDelete:
		return Status(http.StatusMethodNotAllowed)
	}
	s.set(func() { r.Method = req.Method })
	if refusal := s.findSession(r); refusal != nil {
		return refusal
	}
	if reply := s.intercept(r); reply != nil {
		return reply
	}
	if req.Method == http.MethodDelete {
		s.set(func() { s.forgetLocked(r.session) })
		return &Reply{Status: http.StatusNoContent}
	}
	if status := read(s, func() int { return s.streamStatus }); status != 0 {
		return Status(status)
	}
	s.hold(&stream{request: r}, func() { out.event(": open\n\n") })
	return nil
}

func (s *Server) post(r *Request, out *response) *Reply {
	switch {
	case !gjson.Valid(r.message):
		return Fail(codeParse, "parse error").withStatus(http.StatusBadRequest)
	case r.Modern && r.Method != "" && !r.headersMatch():
		return Fail(codeHeaderMismatch, "Mcp-Protocol-Version, Mcp-Method or Mcp-Name does not match the body").
			withStatus(http.StatusBadRequest)
	case r.Modern || s.opts.Era == Modern || s.opts.Stateless:
		r.join(s.shared)
	case r.Method == "initialize":
		r.join(newSession(r.auth))
		reply := s.answer(r)
		if reply != nil && reply.Result != "" && !r.wasCut() {
			s.remember(r.session)
			out.w.Header().Set(sessionHeader, r.session.id)
		}
		return reply
	case r.Method == "server/discover":
		// Hooks see the probe, although it has no session.
		r.join(s.shared)
		return cmp.Or(s.intercept(r), noSession(http.StatusBadRequest))
	default:
		if refusal := s.findSession(r); refusal != nil {
			return refusal
		}
	}
	return s.answer(r)
}

func (r *Request) headersMatch() bool {
	if r.Header.Get("Mcp-Method") != r.Method || r.Header.Get("Mcp-Protocol-Version") == "" {
		return false
	}
	name := r.Header.Get("Mcp-Name")
	if encoded, ok := strings.CutPrefix(name, "=?base64?"); ok {
		decoded, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, "?="))
		if err != nil {
			return false
		}
		name = string(decoded)
	}
	switch r.Method {
	case "tools/call", "prompts/get":
		return name == r.Get("name").Str
	case "resources/read":
		return name == r.Get("uri").Str
	default:
		return true
	}
}

// findSession joins a request to the session that it names, or returns the refusal.
func (s *Server) findSession(r *Request) *Reply {
	id := r.Header.Get(sessionHeader)
	if id == "" {
		return noSession(http.StatusBadRequest)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.session = s.sessions[id]; r.session == nil {
		return noSession(s.lostStatus)
	}
	return nil
}

// noSession has a null ID, as the refusals of widely used servers do.
func noSession(status int) *Reply {
	return &Reply{Status: status, Body: Fail(codeServer, "no valid session").encode("")}
}
