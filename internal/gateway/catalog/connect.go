package catalog

import (
	"cmp"
	"context"
	"errors"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/registry"
)

// connectTool is all that a caller with no account is shown of a server with personal
// credentials that lists nothing without one. The gateway answers it.
const connectTool = "connect_account"

// offerConnect makes e what callers have of a personal server until they connect an account.
// Its definitions, if they are new, get that tool in place of none.
func (e *entry) offerConnect(old *entry) {
	e.unconnected = true
	if e.status.Tools > 0 || old != nil && old.definitions == e.definitions {
		return
	}
	description := "Connect the user's own account to " + e.server + ". This gives a link for the user to open; the tools of " + e.server + " appear afterwards."
	catalog := *e.catalog()
	catalog.Tools = []events.Definition{{Name: connectTool, JSON: events.Raw(rawjson.Object(
		rawjson.Set("name", rawjson.Quote(connectTool)), rawjson.Set("description", rawjson.Quote(description)),
		rawjson.Set("inputSchema", `{"type":"object","properties":{}}`), rawjson.Set("annotations", `{"readOnlyHint":true}`),
	))}}
	e.catalog, e.marked = func() *events.Catalog { return &catalog }, false
}

// isConnectTool lets a token that is limited to some tools see the way to them.
func (v View) isConnectTool(server, name string) bool {
	if name != connectTool {
		return false
	}
	e := v.tenant.servers.get(server)
	return e != nil && e.unconnected && e.status.Tools == 0
}

// Connects reports whether the target is the tool that connects an account.
func (t Target) Connects() bool { return t.connects }

// findConnect returns the connect tool if that is what a name means. A client that has
// just been connected may still call it.
func (v View) findConnect(e *entry, k Kind, name string) (Target, bool) {
	if k != Tools || !registry.IsPersonal(e.record) {
		return Target{}, false
	}
	known := connectTool
	if v.naming() == merged {
		known = e.namer.names([]string{connectTool}, e.view.Rename)[0]
	}
	listed := e.list(v.naming(), Tools).find(name)
	if name != known || listed != nil && e.status.Tools > 0 { // which is the server's own
		return Target{}, false
	}
	to := e.target(connectTool, "", cmp.Or(listed, &item{own: connectTool, name: name, json: "{}"}))
	to.connects = true
	return to, true
}

// CheckConnected returns why the caller cannot use a personal server yet, or nil.
func (v View) CheckConnected(ctx context.Context, server string) error {
	s, err := v.Client().Instance(ctx, server, client.Caller{Assertion: v.Caller.Signed()})
	if err != nil {
		return err
	}
	if r := s.Record(); r.Private != nil && r.State == events.NeedsAuth {
		return registry.ErrNotConnected(r, r.Private.Caller, r.Error)
	}
	return nil
}

// mustConnect returns err if it asks the caller to connect an account, and else nil.
func mustConnect(err error) *events.Error {
	if failure, ok := errors.AsType[*events.Error](err); ok && failure.Connect != "" {
		return failure
	}
	return nil
}
