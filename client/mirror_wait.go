package client

import (
	"context"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
)

func (m *mirror) wakeLocked(name string) {
	if changed := m.waiters[name]; changed != nil {
		close(changed)
		delete(m.waiters, name)
	}
}

// latest returns a server's newest record, whose catalog may not be here yet.
func (m *mirror) latest(name string) store.Stored {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if s := m.slots[name]; s != nil {
		return s.latest
	}
	return store.Stored{}
}

func (m *mirror) wasRemoved(uid string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return !m.removed[uid].IsZero()
}

// changed returns a channel that is closed at the server's next change.
func (m *mirror) changed(name string) <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waiters[name] == nil {
		m.waiters[name] = make(chan struct{})
	}
	return m.waiters[name]
}

// await returns the server, or nil if there is none, as soon as done accepts it.
func (m *mirror) await(ctx context.Context, name string, done func(*Server) bool) (*Server, error) {
	for {
		changed := m.changed(name)
		if server := m.root.Load().get(name); done(server) {
			return server, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-m.closed:
			return nil, errClosed
		}
	}
}

// catchUp lets the client read its own write. The wait is bounded, since another
// write may have replaced this one before the mirror saw it.
func (m *mirror) catchUp(ctx context.Context, name string, seen func(*Server) bool) {
	ctx, cancel := context.WithTimeout(ctx, 2*loadTimeout)
	defer cancel()
	_, _ = m.await(ctx, name, seen)
}

// unknown is the error for a server that the tenant does not have.
func (m *mirror) unknown(server string) *events.Error { return rpc.ErrNoServer(m.tenant, server) }
