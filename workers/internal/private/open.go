// Package private serves the records that no tenant watches: on-demand servers, and
// callers' own instances of registered ones. A caller opens one, and then has its owner
// describe it.
package private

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
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/workers/internal/calls"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

const (
	maxOpenBytes = 32 << 10
	// openTimeout is how long an open waits for the store.
	openTimeout = 10 * time.Second
)

// Mirror is the worker's copy of the records.
type Mirror interface {
	Record(events.Key) store.Stored
	// Reserve counts a record that is about to be made, unless limit is reached.
	Reserve(r *events.Record, limit int) bool
	Unreserve(r *events.Record)
}

// Opener makes private records. Any worker can, for any owner.
type Opener struct {
	Store  *store.Store
	Key    *seal.Key
	Mirror Mirror
	// Choose returns the worker that should own a record, or "" if none may.
	Choose func(*events.Record) string
	// MaxOnDemand caps a tenant's on-demand servers, and Idle ends one that is unused.
	MaxOnDemand int
	Idle        time.Duration
}

// privateServer is a private record that a caller has asked for.
type privateServer struct {
	key     events.Key
	name    string
	private events.Private
	limit   int // on its family
	spec    func(context.Context) (events.Spec, error)
}

// Open finds or makes the private record that a request asks for. Its handle is a
// keyed digest of its identity: equal identities meet in one record, on whichever
// worker they ask, and nobody without the key can guess it.
func (o *Opener) Open(ctx context.Context, req *calls.Request) rpc.Reply {
	body, failure := req.ReadBody(ctx, maxOpenBytes)
	if failure != nil {
		return calls.Refuse(failure)
	}
	var open rpc.Open
	if err := json.Unmarshal(body, &open); err != nil {
		return rpc.Fail(events.BadRequest, "the request is not an object with a url and headers")
	}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	var p *privateServer
	var err error
	if open.Server != "" {
		p, err = o.instance(ctx, req.Caller, open.Server, req.Session)
	} else {
		p, err = o.onDemandServer(req.Caller, open)
	}
	if err != nil {
		return calls.Refuse(err)
	}
	r, err := o.ensureRecord(ctx, req.Tenant, p)
	if err != nil {
		return calls.Refuse(err)
	}
	return calls.Answer(rpc.Place{Key: p.key, Owner: r.Owner})
}

// onDemandServer checks untrusted input. The address is checked when it is dialled.
func (o *Opener) onDemandServer(caller *access.Caller, open rpc.Open) (*privateServer, error) {
	if refusal := access.Authorize(caller, access.BringServer, access.Target{}); refusal != nil {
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
	handle := o.Key.Sum("on-demand", caller.Tenant, string(identity))
	u, _ := url.Parse(e.URL)
	spec := events.Spec{Name: u.Host, Endpoint: e, Limits: events.Limits{Idle: events.Duration(o.Idle)}}
	return &privateServer{
		key: events.PrivateKey(handle), name: spec.Name, private: events.Private{Handle: handle}, limit: o.MaxOnDemand,
		spec: func(context.Context) (events.Spec, error) { return spec, nil },
	}, nil
}

// instance describes a caller's private instance of a registered server.
func (o *Opener) instance(ctx context.Context, caller *access.Caller, server, session string) (*privateServer, error) {
	unknown := rpc.ErrNoServer(caller.Tenant, server)
	if events.CheckName(server) != nil || !caller.May(access.See, access.Server(server)) {
		return nil, unknown
	}
	stored, err := o.Store.Records.Read(ctx, events.KeyOf(caller.Tenant, server))
	parent := stored.Record
	switch {
	case err != nil:
		return nil, err
	case parent == nil || parent.Removed:
		return nil, unknown
	case !parent.Runs():
		return nil, owned.Unavailable(parent)
	}
	action := access.StartInstance
	if parent.Callers[caller.Name] != "" {
		action = access.See // only an instance can list what her own credential sees
	}
	if refusal := access.Authorize(caller, action, access.Server(server)); refusal != nil {
		return nil, refusal
	}
	spec, err := registry.Spec(o.Key, parent)
	if err != nil {
		return nil, err
	}
	if spec.Sharing == "" {
		return nil, events.Errorf(events.Unavailable, "server %q is no longer shared per caller or session", server)
	}
	key := registry.InstanceKey(o.Key, parent, caller.Name, session)
	_, handle, _ := strings.Cut(string(key), ".")
	return &privateServer{
		key: key, name: server, limit: spec.EffectiveLimits().MaxInstances,
		private: events.Private{Handle: handle, Caller: caller.Name, Origin: registry.Origin(parent, caller.Name)},
		spec: func(ctx context.Context) (events.Spec, error) {
			credential, err := registry.ReadCredential(ctx, o.Store, o.Key, parent, caller.Name)
			own := *spec
			own.Sharing, own.Endpoint = "", credential.Apply(own.Endpoint)
			return own, err
		},
	}, nil
}

// ensureRecord returns a private record, which it makes, with an owner, if need be.
func (o *Opener) ensureRecord(ctx context.Context, tenant string, p *privateServer) (*events.Record, error) {
	if known := o.Mirror.Record(p.key); known.Record != nil && !known.Record.Removed && known.Record.Owner != "" {
		return known.Record, nil
	}
	planned := &events.Record{Tenant: tenant, Name: p.name, Private: &p.private}
	stored, err := o.Store.Records.Update(ctx, p.key, nil, func(old *events.Record) (*events.Record, error) {
		if old != nil && !old.Removed {
			return nil, store.Unchanged
		}
		if !o.Mirror.Reserve(planned, p.limit) {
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
		registry.Register(o.Key, r, spec, "", time.Now())
		r.Owner = o.Choose(r)
		if r.Owner == "" {
			return nil, events.Errorf(events.Unavailable, "no worker is eligible to run %q", p.name)
		}
		return r, nil
	})
	if err != nil {
		o.Mirror.Unreserve(planned)
	}
	return stored.Record, err
}
