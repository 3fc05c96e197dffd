package dashboard

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/rpc"
)

// request is a request about one server that the viewer may see.
type request struct {
	*http.Request
	viewer  viewer
	client  *client.Client
	servers admin.Servers
	// server has only the tools that the viewer's token covers.
	server *client.Server
	// held is released once the answer has been written.
	held *budget.Reservation
}

func (r request) param(name string) string { return r.URL.Query().Get(name) }

func (r request) revisions() admin.Revisions { return r.servers.Revisions(r.server) }

// about makes a handler of a function that answers a request about one server.
func (d *Dashboard) about(answer func(request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := viewerOf(r)
		c, err := d.options.Clients(r.Context(), v.Tenant)
		if err != nil {
			fail(w, err)
			return
		}
		servers := admin.NewServers(v.Caller, c)
		server, err := servers.Find(r.URL.Query().Get("server"))
		if err != nil {
			fail(w, err)
			return
		}
		held := d.options.Budget.Reserve(budget.Owner{Tenant: v.Tenant, Caller: v.Name})
		defer held.Release()
		value, err := answer(request{r, v, c, servers, server, &held})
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
