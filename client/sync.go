package client

import (
	"context"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
)

// syncPoll is how often Sync looks at a mirror that is behind.
const syncPoll = 2 * time.Millisecond

// Sync returns once snapshots have every change that the store had when it was called.
// Use it to act on a change that another process told of. It costs one request to NATS.
func (c *Client) Sync(ctx context.Context) error {
	m := c.mirror
	tenant := events.Token(m.tenant) + "."
	newest, err := m.store.Records.Get(ctx, tenant+"*")
	if err != nil || newest.Seq == 0 {
		return err
	}
	name, err := events.ParseToken(newest.Key[len(tenant):])
	if err != nil {
		return err
	}
	r, err := store.DecodeRecord(newest.Key, newest.Value)
	if err != nil {
		return err
	}
	for !m.shows(name, newest.Seq, r == nil || r.Removed) {
		select {
		case <-time.After(syncPoll):
		case <-ctx.Done():
			return ctx.Err()
		case <-m.closed:
			return errClosed
		}
	}
	return nil
}

// shows reports whether snapshots have a server's change, and so all that came before it,
// with their catalogs.
func (m *mirror) shows(name string, seq uint64, removed bool) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if s := m.slots[name]; s == nil && !removed || s != nil && s.latest.Seq < seq {
		return false
	}
	for _, s := range m.slots {
		if s.loading && s.unreadable == nil && s.shown.Seq < seq {
			return false
		}
	}
	return true
}
