package catalog

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/goroutines"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
)

var errStarting = errors.New("its instance for this client is still starting")

// localCatalogs has the servers that one local client has in a way of its own: with the
// catalog for its folder and variables, or under its project's name for them.
type localCatalogs struct {
	tenant   *Tenant
	caller   client.Caller
	projects projectNames
	// holdUntil is when lists stop waiting for instances that are starting.
	holdUntil time.Time

	running *goroutines.Group // ends with the client

	mu       sync.Mutex
	byServer map[string]*look
}

// look is what is known of one such server. Its fields are guarded by localCatalogs.mu.
type look struct {
	entry *entry // nil before the first answer
	// shared is the server as the mirror had it when it was last looked at.
	shared *entry
	// done is closed when the look that is under way ends, and is nil if none is.
	done chan struct{}
	// again says that the answer may change with no sign in the mirror: an instance runs, or has failed to.
	again bool
	used  time.Time
	// missed says that the client has had to do without the first answer.
	missed bool
}

// ForLocal returns the view of a local client, which follows that client's instances until stop
// is called. For so long from now, its lists wait for those that are starting.
func (v View) ForLocal(ctx context.Context, local rpc.Local, wait time.Duration) (_ View, stop func()) {
	c := &localCatalogs{
		tenant: v.tenant, caller: client.Caller{Assertion: v.Caller.Signed(), Local: local}, running: goroutines.NewGroup(ctx),
		projects: projectNames{local: local, servers: v.tenant.servers}, holdUntil: time.Now().Add(wait), byServer: map[string]*look{},
	}
	v.local = c
	c.lookAtAll(v)
	c.running.Start(func(ctx context.Context) {
		ticker := time.NewTicker(personalPoll)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				c.lookAtAll(v)
			}
		}
	})
	return v, c.running.Close
}

// Local returns the view's local client, or nil.
func (v View) Local() rpc.Local {
	if v.local == nil {
		return nil
	}
	return v.local.caller.Local
}

func hasOwnLook(e *entry) bool {
	return e != nil && (registry.IsLocal(e.record) || registry.HasProject(e.record))
}

// lookAtAll starts the looks that are due among the view's servers, and returns those under way.
func (c *localCatalogs) lookAtAll(v View) (underWay []<-chan struct{}) {
	names := []string{v.Server}
	if v.Server == "" {
		names = nil
		for s := range c.tenant.client.Snapshot().Servers() {
			names = append(names, s.Name())
		}
	}
	for _, name := range names {
		if shared := c.tenant.servers.get(name); hasOwnLook(shared) && v.sees(name) {
			c.mu.Lock()
			// A call may have started an instance just after the last look.
			l := c.lookLocked(shared, func(l *look) bool { return l.again || time.Since(l.used) < 2*personalPoll })
			if l.done != nil {
				underWay = append(underWay, l.done)
			}
			c.mu.Unlock()
		}
	}
	return underWay
}

// awaitInstances waits for the looks at a local view's servers, which may be starting instances.
func (v View) awaitInstances(ctx context.Context) {
	if v.local == nil || time.Until(v.local.holdUntil) <= 0 {
		return
	}
	ctx, cancel := context.WithDeadline(ctx, v.local.holdUntil)
	defer cancel()
	for _, done := range v.local.lookAtAll(v) {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	for name := range v.local.lookedAt() { // one may have changed during its look
		v.server(ctx, name)
	}
}

// lookedAt returns the servers that have been looked at, and for each whether the client
// has definitions of it, whatever becomes of the server's own connection.
func (c *localCatalogs) lookedAt() map[string]bool {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	listed := make(map[string]bool, len(c.byServer))
	for name, l := range c.byServer {
		listed[name] = l.entry.listed()
	}
	return listed
}

// get returns a server as the client has it. It waits until ctx ends for an answer that
// is as new as shared.
func (c *localCatalogs) get(ctx context.Context, shared *entry) *entry {
	for {
		c.mu.Lock()
		l := c.lookLocked(shared, func(*look) bool { return false })
		l.used = time.Now()
		e, done, current := l.entry, l.done, l.shared == shared
		c.mu.Unlock()
		if current || done == nil {
			return e
		}
		select {
		case <-done:
			shared = c.tenant.servers.get(shared.server)
			if !hasOwnLook(shared) {
				return shared
			}
		case <-ctx.Done():
			c.mu.Lock()
			l.missed, e = true, l.entry
			c.mu.Unlock()
			if e != nil {
				return e
			}
			return withoutLocalInstance(shared, nil, errStarting)
		}
	}
}

// lookLocked starts a look at a server if none is under way, and it has changed or is due.
func (c *localCatalogs) lookLocked(shared *entry, due func(*look) bool) *look {
	l := c.byServer[shared.server]
	if l == nil {
		l = &look{}
		c.byServer[shared.server] = l
	}
	if l.done == nil && (l.shared != shared || due(l)) {
		l.done = make(chan struct{})
		old := l.entry
		if !c.running.Go(func() { c.look(l, shared, old) }) {
			l.done = nil
		}
	}
	return l
}

func (c *localCatalogs) look(l *look, shared, old *entry) {
	var known *client.Server
	if old != nil {
		known = old.source
	}
	s, running, err := c.tenant.client.PreviewInstance(c.running.Context(), shared.server, c.caller, known)
	var e *entry
	if err != nil {
		e = withoutLocalInstance(shared, old, err)
	} else {
		e = c.entryOf(s, shared, old)
	}

	c.mu.Lock()
	l.entry, l.shared, l.again = e, shared, running || err != nil
	close(l.done)
	l.done = nil
	shown := old != nil || l.missed
	c.mu.Unlock()
	if shown {
		c.tenant.listeners.announce(shared.server, old, e, func(listener *Listener) bool { return listener.view.local == c })
	}
}

// withoutLocalInstance is withoutInstance with the bare reason, which a failed call quotes.
func withoutLocalInstance(shared, old *entry, err error) *entry {
	if failure, ok := errors.AsType[*events.Error](err); ok {
		err = errors.New(failure.Message)
	}
	e := withoutInstance(access.LocalName, shared, old, err)
	if !e.status.Listed && shared.status.State == events.LocalOnly {
		e.status.State = events.LocalOnly
	}
	return e
}

// entryOf shares definitions with every other client where it can.
func (c *localCatalogs) entryOf(s *client.Server, shared, old *entry) *entry {
	name := c.projects.nameOf(shared.server)
	if s == shared.source && name == shared.server {
		return shared
	}
	e := &entry{source: s, record: shared.record, status: s.Status(), fleets: s.Record().Fleets}
	switch {
	case name == shared.server && e.status.Digest == shared.status.Digest:
		e.definitions = shared.definitions
	case old != nil && old.source != nil && old.status.Digest == e.status.Digest && old.record.SpecSum == shared.record.SpecSum:
		e.definitions = old.definitions
	default:
		e.definitions = newDefinitions(s, shared.record.View, newNamer(name, shared.namer.limit))
	}
	return e
}
