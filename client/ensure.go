package client

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
)

// OnDemand is an HTTP server that an agent brings along. Its URL and headers are
// its identity: nothing in them is expanded.
type OnDemand struct {
	URL     string
	Headers map[string]string
	// Transport is found by trying, if it is not given.
	Transport events.Transport
}

// Ensure returns the server with a listed catalog, or an error. Equal identities
// of one tenant share one connection across the fleet, and the server appears in
// no snapshot. A repeat is answered locally, while the server's idle timer and its
// catalog are renewed in the background; a server left unused is removed.
func (c *Client) Ensure(ctx context.Context, server OnDemand) (*Server, error) {
	open := rpc.Open{URL: server.URL, Transport: server.Transport, Headers: make(map[string]string, len(server.Headers))}
	for name, value := range server.Headers {
		name = http.CanonicalHeaderKey(name)
		if _, twice := open.Headers[name]; twice {
			return nil, events.Errorf(events.BadRequest, "header %q is given twice", name)
		}
		open.Headers[name] = value
	}
	body, _ := json.Marshal(open) // plain data always encodes, and maps do so in order
	return c.privates.ensure(ctx, identity{open: string(body), caller: Caller{Token: c.sender.token}})
}

// Instance returns a server as one caller has it. For a server that is shared per
// caller or per session, that is the caller's private instance, started if need
// be, with a catalog of its own. Calls find their instance without this.
func (c *Client) Instance(ctx context.Context, server string, caller Caller) (*Server, error) {
	shared, ok := c.Snapshot().Server(server)
	switch {
	case !ok:
		return nil, c.mirror.unknown(server)
	case shared.record.Sharing == "" && !c.sender.brings(shared.record, caller) || !shared.record.Runs():
		return shared, nil
	}
	return c.privates.ensure(ctx, c.privates.instanceIdentity(shared.record, caller))
}

func (p *privates) instanceIdentity(r *events.Record, caller Caller) identity {
	body, _ := json.Marshal(rpc.Open{Server: r.Name})
	caller.Token, caller.Agent = cmp.Or(caller.Token, p.sender.token), ""
	if !p.sender.brings(r, caller) {
		caller.Local = nil
	}
	if r.Sharing != events.PerSession || caller.Local != nil {
		caller.Session = ""
	}
	return identity{open: string(body), server: r.Name, caller: caller, origin: registry.Origin(r, "")}
}
