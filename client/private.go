package client

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/goroutines"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
)

const (
	// renewEvery is how old a private server's description may get, while it is
	// being used, before it is fetched again.
	renewEvery = 2 * time.Second
	// describeTimeout is a backstop: the owner's own limits end a wait sooner.
	describeTimeout = 5 * time.Minute
)

// identity is what a private server is asked for by.
type identity struct {
	open   string // an encoded rpc.Open
	server string // "" if it is on demand
	caller Caller
	origin string
}

// private is what a Server knows of its private record, which no agent can watch.
type private struct {
	identity identity
	place    rpc.Place
	renewAt  time.Time
	expires  time.Time
}

// privates has the on-demand servers and instances that a client has used lately.
type privates struct {
	sender *sender
	mirror *mirror
	life   *goroutines.Group

	mu      sync.Mutex
	servers map[identity]*Server
	fetches map[identity]*fetch
}

// fetch is one request for a description, shared by all who want it.
type fetch struct {
	done   chan struct{}
	server *Server
	err    error
}

func newPrivates(s *sender, m *mirror, life *goroutines.Group) *privates {
	return &privates{sender: s, mirror: m, life: life, servers: map[identity]*Server{}, fetches: map[identity]*fetch{}}
}

func (p *privates) expire(ctx context.Context) {
	ticker := time.NewTicker(30 * time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			p.mu.Lock()
			maps.DeleteFunc(p.servers, func(_ identity, s *Server) bool { return now.After(s.private.expires) })
			p.mu.Unlock()
		}
	}
}

// set remembers a server, or with nil forgets it.
func (p *privates) set(id identity, s *Server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s == nil {
		delete(p.servers, id)
	} else {
		p.servers[id] = s
	}
}

// ensure returns a private server, from memory if its record has not expired.
func (p *privates) ensure(ctx context.Context, id identity) (*Server, error) {
	now := time.Now()
	p.mu.Lock()
	known := p.servers[id]
	if known != nil && now.Before(known.private.renewAt) {
		p.mu.Unlock()
		return known, nil
	}
	f := p.fetches[id]
	if f == nil {
		f = &fetch{done: make(chan struct{})}
		if !p.life.Start(func(ctx context.Context) { p.runFetch(ctx, id, known, f) }) {
			p.mu.Unlock()
			return nil, events.Errorf(events.Unavailable, "%v", errClosed)
		}
		p.fetches[id] = f
	}
	p.mu.Unlock()
	if known != nil && now.Before(known.private.expires) {
		return known, nil
	}
	select {
	case <-f.done:
		return f.server, f.err
	case <-ctx.Done():
		return nil, withContext(ctx, events.Errorf(events.Unavailable, "the server has not been listed yet"))
	}
}

// runFetch runs on the client's context, so that a caller who gives up cancels
// nothing for the others.
func (p *privates) runFetch(ctx context.Context, id identity, known *Server, f *fetch) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	f.server, f.err = p.describe(ctx, id, known, rpc.OpDescribe)
	p.set(id, f.server)
	p.mu.Lock()
	delete(p.fetches, id)
	p.mu.Unlock()
	close(f.done)
}

// describe asks the owner for a private server, opening it first if its place
// is not known or no longer right.
func (p *privates) describe(ctx context.Context, id identity, known *Server, op rpc.Op) (*Server, error) {
	var place rpc.Place
	var pin *rpc.Pin
	if known != nil && known.private.place.Key.Private() {
		place, pin = known.private.place, new(rpc.PinOf(known.record))
	}
	for wait := (ownerWait{}); ; place = (rpc.Place{}) {
		asked := time.Now()
		var reply rpc.Reply
		if place.Owner == "" {
			reply = p.open(ctx, id)
			if reply.Error == nil && !reply.Moved && json.Unmarshal(reply.Body, &place) != nil {
				return nil, events.Errorf(events.Unavailable, "a worker's answer could not be read")
			}
		}
		if place.Owner != "" && !place.Key.Private() {
			return p.sharedInstead(id, place)
		}
		if place.Owner != "" {
			reply = p.sender.send(ctx, place, pin, op, Request{Caller: id.caller})
			if reply.Error == nil && !reply.Moved {
				return p.privateServer(&private{identity: id, place: place}, known, reply.Body, asked)
			}
		}
		// Neither request runs a tool, so one that was lost can be sent again.
		if reply.Error != nil && reply.Error.Code != events.OutcomeUnknown {
			return nil, withContext(ctx, reply.Error)
		}
		if !wait.pause(ctx, 0, nil) {
			return nil, withContext(ctx, events.Errorf(events.Unavailable, "no worker has taken the server"))
		}
	}
}

func (p *privates) privateServer(at *private, known *Server, body []byte, asked time.Time) (*Server, error) {
	var d rpc.Description
	if err := json.Unmarshal(body, &d); err != nil || d.Record == nil || d.Record.Catalog == nil || d.Catalog == nil && known == nil {
		return nil, events.Errorf(events.Unavailable, "a worker's answer could not be read")
	}
	at.renewAt, at.expires = asked.Add(min(renewEvery, d.Idle.Std()/4)), asked.Add(d.Idle.Std())
	s := p.described(d, known)
	s.private = at
	return s, nil
}

// described returns the server of a description, which leaves out a catalog that is known.
func (p *privates) described(d rpc.Description, known *Server) *Server {
	if d.Catalog == nil {
		return p.mirror.newServer(d.Record, statusOf(d.Record), known.contents)
	}
	return p.mirror.newServer(d.Record, statusOf(d.Record), newContents(d.Catalog, d.Record.Catalog.Digest))
}

// doPrivate is do for a private server, which is opened again if it has expired.
func (c *Client) doPrivate(ctx context.Context, id identity, pin *rpc.Pin, op rpc.Op, req Request) (Result, error) {
	if req.Caller.credential("") == "" {
		req.Caller.Token, req.Caller.Assertion = id.caller.Token, id.caller.Assertion
	}
	for wait := (ownerWait{}); ; {
		s, err := c.privates.ensure(ctx, id)
		if err != nil {
			return Result{}, err
		}
		req.mayBeHeld = registry.HasRules(s.record)
		reply := c.sender.send(ctx, s.private.place, pin, op, req)
		if reply.Moved || reply.Error != nil && errors.Is(reply.Error, events.StaleSnapshot) {
			c.privates.set(id, nil)
		}
		if !reply.Moved {
			if local := id.caller.Local; local != nil && op == rpc.OpCall && reply.Error == nil && s.record.Private != nil && local.Called(s.record, reply.Child) {
				reply.Restarted = true
			}
			reply.Child = "" // it has one caller, whom the owner tells
			return c.result(ctx, s.Name(), req, reply)
		}
		if !wait.pause(ctx, s.record.ConnectionWait, nil) {
			return Result{}, withContext(ctx, c.sender.unowned(s.record))
		}
	}
}
