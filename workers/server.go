package workers

import (
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/pool"
	"github.com/toolberth/toolberth/workers/internal/calls"
	"github.com/toolberth/toolberth/workers/internal/connections"
	"github.com/toolberth/toolberth/workers/internal/owned"
	"github.com/toolberth/toolberth/workers/internal/placement"
	"github.com/toolberth/toolberth/workers/internal/reconcile"
)

// server is one owned server: its shared state, and the parts that work on it.
type server struct {
	*reconcile.Reconciler
	*connections.Slot
	calls *calls.Server
}

func newServer(state *owned.Server, p *connections.Pool, o *reconcile.Options) *server {
	slot := p.NewSlot(state)
	return &server{reconcile.New(o, state, slot), slot, calls.NewServer(state, slot)}
}

func (s *server) State() *owned.Server { return s.calls.Server }

// table has the servers that this worker owns.
type table = placement.Table[*server]

// expireIdle removes an on-demand server whose connection the pool has let go.
func expireIdle(t *table, key pool.Key, reason pool.Reason) {
	if reason != pool.Idle && reason != pool.LRU {
		return
	}
	if s, ok := t.Server(events.PrivateKey(key.Instance)); ok && s.Key() == key {
		s.State().Inbox.Expire()
	}
}
