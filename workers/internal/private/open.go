// Package private serves the records that no tenant watches: on-demand servers, and
// callers' own instances of registered ones. A caller opens one, and then has its owner
// describe it.
package private

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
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
	// maxLocalOpenBytes has room for the largest endpoint, sealed and in base64.
	maxLocalOpenBytes = 2 * events.MaxSpecBytes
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
	// Worker is this worker's ID, and Owned yields its servers.
	Worker string
	Owned  iter.Seq[*owned.Server]
	// Dead reports whether a worker has stopped beating.
	Dead func(worker string) bool
	// MaxOnDemand caps a tenant's on-demand servers, and Idle ends one that is unused.
	MaxOnDemand int
	Idle        time.Duration
}

// privateServer is a private record that a caller has asked for.
type privateServer struct {
	key     events.Key
	name    string
	source  string
	private events.Private
	limit   int // on its family
	spec    func(context.Context) (events.Spec, error)
}

// Open finds or makes the private record that a request asks for. Its handle is a
// keyed digest of its identity: equal identities meet in one record, on whichever
// worker they ask, and nobody without the key can guess it.
func (o *Opener) Open(ctx context.Context, req *calls.Request) rpc.Reply {
	open, failure := readOpen(ctx, req)
	if failure != nil {
		return calls.Refuse(failure)
	}
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	if open.Local != nil {
		return o.openLocal(ctx, req.Caller, open)
	}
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

func readOpen(ctx context.Context, req *calls.Request) (open rpc.Open, failure *events.Error) {
	limit := maxOpenBytes
	if req.Caller.ID == access.LocalName {
		limit = maxLocalOpenBytes
	}
	body, failure := req.ReadBody(ctx, limit)
	if failure == nil && json.Unmarshal(body, &open) != nil {
		failure = events.Errorf(events.BadRequest, "the request is not an object with a url and headers")
	}
	if failure == nil && open.Local == nil && len(body) > maxOpenBytes {
		failure = events.Errorf(events.TooLarge, "the request takes %d bytes, and the limit is %d", len(body), maxOpenBytes)
	}
	return open, failure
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

// registered returns a server of which the caller may have an instance.
func (o *Opener) registered(ctx context.Context, caller *access.Caller, server string) (*events.Record, *events.Spec, error) {
	unknown := rpc.ErrNoServer(caller.Tenant, server)
	if events.CheckName(server) != nil || !caller.May(access.See, access.Server(server)) {
		return nil, nil, unknown
	}
	stored, err := o.Store.Records.Read(ctx, events.KeyOf(caller.Tenant, server))
	parent := stored.Record
	switch {
	case err != nil:
		return nil, nil, err
	case parent == nil || parent.Removed:
		return nil, nil, unknown
	case !parent.Runs():
		return nil, nil, owned.Unavailable(parent)
	}
	action := access.StartInstance
	if parent.Callers[caller.Name] != "" {
		action = access.See // only an instance can list what her own credential sees
	}
	if refusal := access.Authorize(caller, action, access.Server(server)); refusal != nil {
		return nil, nil, refusal
	}
	spec, err := registry.Spec(o.Key, parent)
	return parent, spec, err
}

// instance describes a caller's private instance of a registered server.
func (o *Opener) instance(ctx context.Context, caller *access.Caller, server, session string) (*privateServer, error) {
	parent, spec, err := o.registered(ctx, caller, server)
	switch {
	case err != nil:
		return nil, err
	case spec.Sharing == "":
		return nil, events.Errorf(events.Unavailable, "server %q is no longer shared per caller or session", server)
	case spec.Sharing == events.PerProject:
		return nil, events.Errorf(events.Denied, "server %q runs in a project's folder, so only `toolberth stdio` can call it, on the machine of a worker that may run it", server)
	case spec.Lacks() != "":
		return nil, rpc.ErrDown(parent)
	case spec.Personal != nil && parent.Callers[caller.Name] == "":
		return nil, registry.ErrNotConnected(parent, caller.Name, "none is connected yet")
	}
	_, handle, _ := strings.Cut(string(registry.InstanceKey(o.Key, parent, caller.Name, session)), ".")
	own := *spec
	own.Local, own.Project = nil, events.Project{}
	return o.instanceOf(parent, own, events.Private{Handle: handle, Caller: caller.Name, Origin: registry.Origin(parent, caller.Name)}), nil
}

// instanceOf describes an instance that runs with that spec, and its caller's credential.
func (o *Opener) instanceOf(parent *events.Record, spec events.Spec, private events.Private) *privateServer {
	return &privateServer{
		key: events.PrivateKey(private.Handle), name: parent.Name, private: private, limit: spec.EffectiveLimits().MaxInstances,
		spec: func(ctx context.Context) (events.Spec, error) {
			credential, err := registry.ReadCredential(ctx, o.Store, o.Key, parent, private.Caller)
			own := spec
			own.Sharing, own.Endpoint = "", credential.Apply(registry.WithoutSharedCredential(&spec))
			return own, err
		},
	}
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
		registry.Register(o.Key, r, spec, p.source, time.Now())
		r.Owner = cmp.Or(p.private.Worker, o.Choose(r))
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
