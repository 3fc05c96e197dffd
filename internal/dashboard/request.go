package dashboard

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rpc"
)

// request is a request about one server that the viewer may see.
type request struct {
	*http.Request
	viewer viewer
	client *client.Client
	// server has only the tools that the viewer's token covers.
	server *client.Server
}

func (r request) param(name string) string { return r.URL.Query().Get(name) }

// about makes a handler of a function that answers a request about one server.
func (d *Dashboard) about(answer func(request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := viewer{access.From(r.Context())}
		c, err := d.options.Clients(r.Context(), v.Tenant)
		if err != nil {
			fail(w, err)
			return
		}
		name := r.URL.Query().Get("server")
		server, ok := c.Snapshot().Server(name)
		if !ok || !v.May(access.See, access.Server(name)) {
			fail(w, rpc.ErrNoServer(v.Tenant, name))
			return
		}
		server = server.Filter(func(tool events.Definition) bool { return v.May(access.See, access.Tool(name, tool.Name)) })
		value, err := answer(request{r, v, c, server})
		if err != nil {
			fail(w, v.failure(err))
			return
		}
		reply(w, http.StatusOK, value)
	}
}

// fail answers with an error. One with no code is the fleet's state standing in
// the way, such as a revision no longer kept or a held change that has moved on.
func fail(w http.ResponseWriter, err error) {
	answer := struct {
		Error  string      `json:"error"`
		Code   events.Code `json:"code,omitempty"`
		NotRun bool        `json:"notRun,omitempty"`
	}{Error: err.Error()}
	status := http.StatusConflict
	if e, ok := errors.AsType[*events.Error](err); ok {
		status = rpc.Status(e.Code)
		answer.Error, answer.Code, answer.NotRun = e.Message, e.Code, e.NotRun()
		if e.Server != "" {
			answer.Error = clip(string(e.Server), maxShown)
		}
	}
	reply(w, status, answer)
}

func reply(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // it fails only if the viewer has gone
}
