package client

import (
	"fmt"
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/roster"
)

// Replicas is where the connections of a server with replicas stand.
type Replicas struct {
	Wanted events.ReplicaCount `json:"wanted"`
	// Ready counts those that are.
	Ready int `json:"ready"`
	// Shortage says why there cannot be as many as are wanted, if so.
	Shortage string `json:"shortage,omitempty"`
	// Each starts with the connection of the server's owner, which lists the catalog.
	Each []Replica `json:"each"`
}

// Replica is one of those connections.
type Replica struct {
	Worker string       `json:"worker"`
	State  events.State `json:"state"`
	// Error and Cause say why it is not ready.
	Error string       `json:"error,omitempty"`
	Cause events.Cause `json:"cause,omitempty"`
}

// Replicas returns where each of the server's connections stands, or nil if it has no replicas.
func (s *Server) Replicas() *Replicas {
	if s.replicas == nil {
		return nil
	}
	all := *s.replicas
	all.Each = slices.Clone(all.Each)
	return &all
}

// replicasOf returns what a record and the heartbeats say of its replicas, or nil. The status is
// that of the owner's connection.
func replicasOf(r *events.Record, own Status, roster *roster.Roster) *Replicas {
	if r.Replicas == nil || !r.Runs() {
		return nil
	}
	all := &Replicas{Wanted: r.Replicas.Wanted, Each: []Replica{{own.Owner, own.State, own.Error, own.Cause}}}
	for _, other := range r.Replicas.Others {
		replica := Replica{other.Owner, other.State, other.Error, other.Cause}
		if !roster.Beating(other.Owner) {
			replica = Replica{other.Owner, events.Reconnecting, "its worker has stopped beating", events.CauseNoOwner}
		}
		all.Each = append(all.Each, replica)
	}
	for _, replica := range all.Each {
		if replica.State == events.Ready {
			all.Ready++
		}
	}
	var eligible events.ReplicaCount
	for _, w := range roster.Live() {
		if !w.Draining && registry.MayOwn(&w, r) {
			eligible++
		}
	}
	if all.Wanted != events.AllWorkers && eligible < all.Wanted {
		all.Shortage = fmt.Sprintf("too few eligible workers: the fleet has %d", eligible)
	}
	return all
}

func (r *Replicas) equal(other *Replicas) bool {
	return r == other || r != nil && other != nil && r.Wanted == other.Wanted && r.Shortage == other.Shortage && slices.Equal(r.Each, other.Each)
}

// servedBy amends the status of a server for its replicas: while any is ready, the server is on
// offer. Its catalog stays stale, since only the owner lists it.
func (s Status) servedBy(replicas *Replicas) Status {
	if replicas == nil || replicas.Ready == 0 || !s.Listed {
		return s
	}
	s.Expired = false
	if s.State == events.Reconnecting {
		s.State, s.Error, s.Cause = events.Ready, "", ""
	}
	return s
}
