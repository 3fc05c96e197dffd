package connections

import (
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/workers/internal/hosts"
)

// Host returns the server's place among those of its host, from its first dial until it
// retires or sleeps. It is nil for a child.
func (s *Slot) Host() *hosts.Member { return s.host }

func (s *Slot) joinHost(e events.Endpoint, o *upstream.Options) {
	if s.host == nil {
		address, ok := upstream.HostOf(e, o.Guard)
		if !ok {
			return
		}
		s.host = s.pool.hosts.Join(address, s.server.Inbox.Wake)
	}
	o.BeforeReopen = s.host.BeforeReopen
}

func (s *Slot) leaveHost() {
	s.pool.hosts.Leave(s.host)
	s.host = nil
}

// hostDown returns the probe's failure in place of a dial that nobody waits for, or nil.
func (s *Slot) hostDown(e events.Endpoint) error {
	r, _ := s.server.Record.Current()
	down := s.host.Down()
	if down == nil || s.server.Inbox.Wanted() || askedFor(r) {
		return nil
	}
	return upstream.HostDown(e, down)
}

// askedFor reports whether a person has asked for a try. Whoever made a private record
// waits for its first, and a discover job that a person sent clears NextTry.
func askedFor(r *events.Record) bool {
	switch {
	case r.Reconnect.Pending() || r.Refresh.Pending():
		return true
	case r.Retry == nil:
		return r.Private != nil && !registry.IsReplica(r)
	}
	return r.Retry.NextTry.IsZero()
}
