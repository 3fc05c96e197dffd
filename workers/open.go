package workers

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	maxOpenBytes = 32 << 10
	// openPatience is how long an open waits for the store.
	openPatience = 10 * time.Second
)

// privateServer is a private record that a caller has asked for.
type privateServer struct {
	key     events.Key
	name    string
	private events.Private
	limit   int // on its family
	spec    func(context.Context) (events.Spec, error)
}

// open finds or makes the private record that a request asks for. Its handle is a
// keyed digest of its identity: equal identities meet in one record, on whichever
// worker they ask, and nobody without the key can guess it.
func (w *Worker) open(ctx context.Context, in *rpc.Incoming, caller *access.Caller) rpc.Reply {
	body, failure := in.ReadBody(ctx, maxOpenBytes)
	if failure != nil {
		return rpc.Reply{Error: failure}
	}
	var open rpc.Open
	if err := json.Unmarshal(body, &open); err != nil {
		return rpc.Fail(events.BadRequest, "the request is not an object with a url and headers")
	}
	ctx, cancel := context.WithTimeout(ctx, openPatience)
	defer cancel()
	var p *privateServer
	var err error
	if open.Server != "" {
		p, err = w.instance(ctx, caller, open.Server, in.Session)
	} else {
		p, err = w.onDemandServer(caller, open)
	}
	if err != nil {
		return refuse(err)
	}
	r, err := w.ensureRecord(ctx, caller.Tenant, p)
	if err != nil {
		return refuse(err)
	}
	return answer(rpc.Place{Key: p.key, Owner: r.Owner})
}

// mayEnsure refuses a token that is confined to some servers, since one that it
// brought along would be outside them.
func mayEnsure(caller *access.Caller) *events.Error {
	if !caller.May(access.Use, access.Target{}) || caller.Servers != nil {
		return events.Errorf(events.Denied, "this token may not bring servers of its own")
	}
	return nil
}

// onDemandServer checks untrusted input. The address is checked when it is dialled.
func (w *Worker) onDemandServer(caller *access.Caller, open rpc.Open) (*privateServer, error) {
	if refusal := mayEnsure(caller); refusal != nil {
		return nil, refusal
	}
	e := events.Endpoint{URL: open.URL, Transport: open.Transport, Headers: map[string]string{}}
	if err := registry.CheckURL(e); err != nil {
		return nil, events.Errorf(events.BadRequest, "%v", err)
	}
	for name, value := range open.Headers {
		name = http.CanonicalHeaderKey(name)
		if _, twice := e.Headers[name]; twice || name == "Host" || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, events.Errorf(events.BadRequest, "header %q is given twice, or cannot be sent", name)
		}
		e.Headers[name] = value
	}
	identity, _ := json.Marshal(e) // plain data always encodes, and maps do so in order
	handle := w.key.Sum("on-demand", caller.Tenant, string(identity))
	u, _ := url.Parse(e.URL)
	spec := events.Spec{Name: u.Host, Endpoint: e, Limits: events.Limits{Idle: events.Duration(w.opts.OnDemandIdle)}}
	return &privateServer{
		key: events.PrivateKey(handle), name: spec.Name, private: events.Private{Handle: handle}, limit: w.opts.MaxOnDemandPerTenant,
		spec: func(context.Context) (events.Spec, error) { return spec, nil },
	}, nil
}

// instance describes a caller's private instance of a registered server.
func (w *Worker) instance(ctx context.Context, caller *access.Caller, server, session string) (*privateServer, error) {
	unknown := rpc.ErrNoServer(caller.Tenant, server)
	if events.CheckName(server) != nil || !caller.May(access.See, access.Server(server)) {
		return nil, unknown
	}
	stored, err := w.bus.Records.Read(ctx, events.KeyOf(caller.Tenant, server))
	parent := stored.Record
	switch {
	case err != nil:
		return nil, err
	case parent == nil || parent.Removed:
		return nil, unknown
	case !parent.Runs():
		return nil, unavailable(parent)
	case !caller.May(access.Use, access.Target{}) && parent.Callers[caller.Name] == "":
		return nil, events.Errorf(events.Denied, "this token may only read")
	}
	spec, err := registry.Spec(w.key, parent)
	if err != nil {
		return nil, err
	}
	if spec.Sharing == "" {
		return nil, events.Errorf(events.Unavailable, "server %q is no longer shared per caller or session", server)
	}
	key := registry.InstanceKey(w.key, parent, caller.Name, session)
	_, handle, _ := strings.Cut(string(key), ".")
	return &privateServer{
		key: key, name: server, limit: spec.EffectiveLimits().MaxInstances,
		private: events.Private{Handle: handle, Caller: caller.Name, Origin: registry.Origin(parent, caller.Name)},
		spec: func(ctx context.Context) (events.Spec, error) {
			credential, err := registry.ReadCredential(ctx, w.bus, w.key, parent, caller.Name)
			own := *spec
			own.Sharing, own.Endpoint = "", credential.Apply(own.Endpoint)
			return own, err
		},
	}, nil
}

// ensureRecord returns a private record, which it makes, with an owner, if need be.
func (w *Worker) ensureRecord(ctx context.Context, tenant string, p *privateServer) (*events.Record, error) {
	if known, _ := w.table.lookup(p.key); known.Record != nil && !known.Record.Removed && known.Record.Owner != "" {
		return known.Record, nil
	}
	family := familyOf(&events.Record{Tenant: tenant, Name: p.name, Private: &p.private})
	stored, err := w.bus.Records.Update(ctx, p.key, nil, func(old *events.Record) (*events.Record, error) {
		if old != nil && !old.Removed {
			return nil, store.Unchanged
		}
		if !w.table.reserve(family, p.key, p.limit) {
			failure := events.Errorf(events.Busy, "the cap of %d private connections is reached; idle ones end by themselves", p.limit)
			failure.RetryAfter = events.Duration(30 * time.Second)
			return nil, failure
		}
		spec, err := p.spec(ctx)
		if err != nil {
			return nil, err
		}
		r := registry.Successor(old, tenant, p.name, 0)
		r.Private = &p.private
		registry.Register(w.key, r, spec, "", time.Now())
		if r.Owner = w.members.choose(r); r.Owner == "" {
			return nil, events.Errorf(events.Unavailable, "no worker is eligible to run %q", p.name)
		}
		return r, nil
	})
	if err != nil {
		w.table.unreserve(family, p.key)
	}
	return stored.Record, err
}
