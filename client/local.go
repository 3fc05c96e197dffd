package client

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
)

// brings reports whether the caller brings its own folder and variables to the server.
func (s *sender) brings(r *events.Record, caller Caller) bool {
	if caller.Local == nil || !registry.IsLocal(r) {
		return false
	}
	_, elsewhere := caller.Local.Worker(r, s.mirror.roster.Live())
	return !elsewhere
}

// sendLocal sends what a local caller brings for a server to the worker on its machine.
func (s *sender) sendLocal(ctx context.Context, op rpc.Op, server string, pin *rpc.Pin, caller Caller) rpc.Reply {
	r := s.mirror.latest(server).Record
	if r == nil {
		return rpc.Reply{Error: s.mirror.unknown(server)}
	}
	if !r.Runs() {
		return rpc.Reply{Error: rpc.ErrDown(r)}
	}
	worker, _ := caller.Local.Worker(r, s.mirror.roster.Live())
	if worker == "" {
		return rpc.Reply{Moved: true}
	}
	sealed, failure := caller.Local.Bring(r, worker)
	if failure != nil {
		return rpc.Reply{Error: failure}
	}
	body, _ := json.Marshal(rpc.Open{Server: server, SpecSum: r.SpecSum, Local: sealed}) // plain data always encodes
	return s.send(ctx, rpc.Place{Owner: worker}, pin, op, Request{Params: body, Caller: caller})
}

// open asks for the place of a private server.
func (p *privates) open(ctx context.Context, id identity) rpc.Reply {
	if id.caller.Local != nil {
		return p.sender.sendLocal(ctx, rpc.OpOpen, id.server, nil, id.caller)
	}
	opener := rpc.AnyWorker
	// An older worker would refuse to open a server with personal credentials. Its owner is new enough.
	if r := p.mirror.latest(id.server).Record; r != nil && registry.IsPersonal(r) && p.mirror.roster.Beating(r.Owner) {
		opener = r.Owner
	}
	return p.sender.send(ctx, rpc.Place{Owner: opener}, nil, rpc.OpOpen, Request{Params: []byte(id.open), Caller: id.caller})
}

// sharedInstead returns what stands for the instance of a local caller who needs none,
// since the server's own connection is the same. It holds while that keeps its owner.
func (p *privates) sharedInstead(id identity, place rpc.Place) (*Server, error) {
	shared := p.mirror.root.Load().get(id.server)
	if shared == nil {
		return nil, p.mirror.unknown(id.server)
	}
	s, until := *shared, time.Now().Add(time.Minute)
	s.private = &private{identity: id, place: place, renewAt: until, expires: until}
	return &s, nil
}

// PreviewInstance returns a server with the catalog that a caller with [Caller.Local] should be
// shown, and whether an instance runs for it. Unlike [Client.Instance] it starts one only if
// no stored catalog will do. known is what it last returned, or nil.
func (c *Client) PreviewInstance(ctx context.Context, server string, caller Caller, known *Server) (s *Server, running bool, err error) {
	caller.Token = cmp.Or(caller.Token, c.sender.token)
	var pin *rpc.Pin
	if known != nil && known.record.Catalog != nil {
		pin = new(rpc.PinOf(known.record))
	}
	for wait := (ownerWait{}); ; {
		shared, ok := c.Snapshot().Server(server)
		if !ok {
			return nil, false, c.mirror.unknown(server)
		}
		if !c.sender.brings(shared.record, caller) || !shared.record.Runs() {
			return shared, false, nil
		}
		reply := c.sender.sendLocal(ctx, rpc.OpLook, server, pin, caller)
		switch {
		case reply.Error == nil && !reply.Moved:
			return c.privates.looked(shared, known, reply.Body)
		case reply.Error != nil && reply.Error.Code != events.OutcomeUnknown:
			return nil, false, withContext(ctx, reply.Error)
		case !wait.pause(ctx, 0, nil):
			return nil, false, withContext(ctx, c.sender.unowned(shared.record))
		}
	}
}

func (p *privates) looked(shared, known *Server, body []byte) (s *Server, running bool, err error) {
	var d rpc.Description
	err = json.Unmarshal(body, &d)
	switch {
	case err == nil && d.Record == nil:
		return shared, d.Running, nil
	case err != nil || d.Record.Catalog == nil || d.Catalog == nil && known == nil:
		return nil, false, events.Errorf(events.Unavailable, "a worker's answer could not be read")
	}
	return p.described(d, known), d.Running, nil
}
