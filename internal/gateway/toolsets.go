package gateway

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/toolset"
)

// readQuery returns a URL's mode, and the caller within the tool set that it picks. What
// may have been meant to pick one is never taken for no choice, which would be every tool.
func readQuery(raw string, caller *access.Caller) (mode string, _ *access.Caller, _ *reply) {
	if raw == "" {
		return "", caller, nil
	}
	query, err := url.ParseQuery(raw)
	if err != nil && mentionsToolset(raw) {
		return "", nil, refusef(http.StatusBadRequest, "the URL's query cannot be read: %v", err)
	}
	for key, names := range query {
		switch {
		case key != "toolset" && mentionsToolset(key):
			return "", nil, refusef(http.StatusBadRequest, "there is no parameter %.100q; write toolset=NAME", key)
		case key != "toolset":
		case len(names) > 1:
			return "", nil, refusef(http.StatusBadRequest, "a URL can pick only one tool set, and this has %.100q and %.100q", names[0], names[1])
		default:
			if err := toolset.CheckName(names[0]); err != nil {
				return "", nil, refusef(http.StatusBadRequest, "%v", err)
			}
			caller = caller.Pick(names[0])
		}
	}
	return query.Get("mode"), caller, nil
}

func mentionsToolset(text string) bool {
	return strings.Contains(strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(text)), "toolset")
}

// requireToolsets refuses a request whose caller has a tool set that cannot be used. A client
// that is connected keeps its session and its stream, and so hears when the set is back.
func (rt router) requireToolsets(r *request) *reply {
	caller := r.view.Caller
	if caller.Toolsets() == nil || r.method == mcpwire.MethodPing || r.method == mcpwire.MethodListen {
		return nil
	}
	failure := caller.CheckToolsets(r.ctx)
	switch {
	case failure == nil:
		return nil
	case r.method == mcpwire.MethodCallTool:
		return rt.refuse(r, r.params.Get("name").Str, failure)
	}
	refusal := failureReply(r, failure)
	if r.method == mcpwire.MethodInitialize || r.method == mcpwire.MethodDiscover {
		// A 401, 403 or 404 would have clients sign in again, or try another transport.
		refusal = refusal.withStatus(http.StatusBadRequest)
	}
	return &refusal
}
