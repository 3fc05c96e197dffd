package gateway

import (
	"context"
	"sync"
	"time"
)

// evictableAfter is how long a session must have been idle before another of its
// token may take its place. Many clients never end their sessions.
const evictableAfter = time.Minute

// owner is the token and endpoint that a session or a parked call belongs to.
type owner struct {
	tenant, token, name string
	endpoint            Endpoint
}

func ownerOf(v view) owner { return owner{v.caller.Tenant, v.caller.ID, v.caller.Name, v.Endpoint} }

// holdings is everything that the gateway keeps for clients between or beyond
// their calls, under one limit. Each thing leaves when its context ends.
type holdings struct {
	limit int

	mu       sync.RWMutex
	sessions map[string]*session
	parked   map[string]*parked
	listens  int
}

func (h *holdings) fullLocked() bool { return len(h.sessions)+len(h.parked)+h.listens >= h.limit }

// roomLocked reports whether there is room for one more thing of that owner's, for
// which it may end that token's longest idle session, but never another's.
func (h *holdings) roomLocked(o owner) bool {
	if !h.fullLocked() {
		return true
	}
	var victim *session
	longest := evictableAfter
	for _, s := range h.sessions {
		if idle := s.idle(); idle >= longest && s.owner.token == o.token && s.owner.tenant == o.tenant {
			victim, longest = s, idle
		}
	}
	if victim != nil {
		victim.end()
		delete(h.sessions, victim.id)
	}
	return victim != nil
}

func (h *holdings) until(ctx context.Context, removeLocked func()) {
	context.AfterFunc(ctx, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		removeLocked()
	})
}

func (h *holdings) addSession(s *session) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.roomLocked(s.owner) {
		return false
	}
	h.sessions[s.id] = s
	h.until(s.ctx, func() { delete(h.sessions, s.id) })
	return true
}

// findSession returns nil for another's session, as for one that does not exist.
func (h *holdings) findSession(id string, o owner) *session {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if s := h.sessions[id]; s != nil && s.owner == o && s.ctx.Err() == nil {
		return s
	}
	return nil
}

// endSession frees the session's place before it returns.
func (h *holdings) endSession(s *session) {
	s.end()
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.sessions, s.id)
}

func (h *holdings) addListen(ctx context.Context, o owner) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.roomLocked(o) {
		return false
	}
	h.listens++
	h.until(ctx, func() { h.listens-- })
	return true
}

func (h *holdings) park(p *parked) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.parked[p.id] != nil {
		return true
	}
	if !h.roomLocked(p.subject.owner) {
		return false
	}
	h.parked[p.id] = p
	h.until(p.ctx, func() { delete(h.parked, p.id) })
	return true
}

func (h *holdings) findParked(id string) *parked {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.parked[id]
}

func (g *Gateway) expireSessions() {
	ticker := time.NewTicker(max(min(g.opts.SessionIdle/4, time.Minute), time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-g.ctx.Done():
			return
		case <-ticker.C:
		}
		g.held.mu.RLock()
		for _, s := range g.held.sessions {
			if s.idle() >= g.opts.SessionIdle {
				s.end()
			}
		}
		g.held.mu.RUnlock()
	}
}
