package private

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/workers/internal/calls"
	"github.com/toolberth/toolberth/workers/internal/connections"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// unwanted is how long an instance must have gone unused to give way to a new one.
const unwanted = 10 * time.Second

// localServer is a registered server as one local client has it.
type localServer struct {
	parent  *events.Record
	spec    *events.Spec
	brought registry.Brought
	// instance is nil if the server's own connection is just what the client would start.
	instance *privateServer
}

// local checks what a client has brought. Those who reach a listener under --no-auth are
// the local caller too, but they can neither seal nor have a gateway seal for them.
func (o *Opener) local(ctx context.Context, caller *access.Caller, open rpc.Open) (*localServer, error) {
	denied := events.Errorf(events.Denied, "only `toolberth stdio` on this worker's machine may bring a folder or variables")
	if caller.ID != access.LocalName {
		return nil, denied
	}
	parent, spec, err := o.registered(ctx, caller, open.Server)
	if err != nil {
		return nil, err
	}
	if parent.SpecSum != open.SpecSum { // the client's mirror is behind
		return nil, connections.ErrMoved
	}
	brought, err := registry.OpenBrought(o.Key, parent, o.Worker, open.Local)
	if err != nil || spec.Local == nil {
		return nil, denied
	}
	l := &localServer{parent: parent, spec: spec, brought: brought}
	if o.sharesParent(l) {
		return l, nil
	}

	private := events.Private{Caller: caller.Name, Origin: registry.Origin(parent, caller.Name), Worker: o.Worker}
	var session string
	if spec.Sharing == events.PerSession {
		session = brought.Session
		if owned.ProcessRuns(brought.PID) { // or else it is in another container
			private.PID = brought.PID
		}
	}
	private.Handle = o.Key.Sum("local instance", parent.Tenant, parent.Name, private.Origin, o.Worker, brought.Sum, session)
	own := *spec
	own.Endpoint, own.Start, own.Local, own.Project = brought.Endpoint, "", nil, events.Project{}
	l.instance = o.instanceOf(parent, own, private)
	l.instance.source = parent.Source // so that a child which reads that file knows that it came from there
	return l, nil
}

// sharesParent reports whether the client's endpoint is the one that the server has for everyone.
func (o *Opener) sharesParent(l *localServer) bool {
	e, owner := l.spec.Endpoint, l.parent.Owner
	if l.spec.Sharing != "" || l.spec.Lacks() != "" {
		return false
	}
	if e.Command != "" {
		if owner != o.Worker && owner != "" && !o.Dead(owner) {
			return false // its variables are another worker's
		}
		e.Inherited = environ.Inherit(environ.Parse(os.Environ()), e.InheritEnv)
	}
	return registry.EndpointSum(o.Key, e) == l.brought.Sum
}

// openLocal answers with the place of a local client's instance, or of the server itself.
func (o *Opener) openLocal(ctx context.Context, caller *access.Caller, open rpc.Open) rpc.Reply {
	l, err := o.local(ctx, caller, open)
	switch {
	case err != nil:
		return calls.Refuse(err)
	case l.instance != nil:
		if err := o.startLocal(ctx, l); err != nil {
			return calls.Refuse(err)
		}
		return calls.Answer(rpc.Place{Key: l.instance.key, Owner: o.Worker})
	case l.parent.Owner == "" || l.spec.Endpoint.Command != "" && l.parent.Owner != o.Worker:
		return calls.Moved // whose variables it will have is not settled
	}
	return calls.Answer(rpc.Place{Key: l.parent.Key(), Owner: l.parent.Owner})
}

// startLocal makes the record of a client's instance. At the cap, the one that has gone
// unused for longest gives way, and the client asks again.
func (o *Opener) startLocal(ctx context.Context, l *localServer) error {
	_, err := o.ensureRecord(ctx, l.parent.Tenant, l.instance)
	if !errors.Is(err, events.Busy) {
		return err
	}
	var oldest *owned.Server
	before := time.Now().Add(-unwanted)
	for s := range o.Owned {
		r, _ := s.Record.Current()
		if r.Private == nil || r.Private.Worker == "" || r.Private.PID != 0 || r.Removed || r.Tenant != l.parent.Tenant || r.Name != l.parent.Name {
			continue
		}
		if used := s.Usage.IdleAt(events.Limits{}); used.Before(before) {
			oldest, before = s, used
		}
	}
	if oldest == nil {
		return err
	}
	oldest.Inbox.Expire()
	return connections.ErrMoved
}
