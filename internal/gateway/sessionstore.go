package gateway

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// evictableAfter is how long a session must have been idle before another of its
// token may take its place. Many clients never end their sessions.
const evictableAfter = time.Minute

// owner is the token and endpoint that a session or a suspended call belongs to.
type owner struct {
	tenant, token, name string
	endpoint            Endpoint
}

func ownerOf(sc scope) owner {
	caller := sc.view.Caller
	return owner{caller.Tenant, caller.ID, caller.Name, Endpoint{Server: sc.view.Server, Search: sc.searchMode}}
}

// sessionStore is everything that the gateway keeps for clients between or beyond
// their calls, under one limit. Each thing leaves when its context ends.
type sessionStore struct {
	limit int

	mu        sync.RWMutex
	sessions  map[string]*session
	suspended map[string]*suspendedCall
	listens   int
}

func newSessionStore(limit int) *sessionStore {
	return &sessionStore{limit: limit, sessions: map[string]*session{}, suspended: map[string]*suspendedCall{}}
}

func (st *sessionStore) fullLocked() bool {
	return len(st.sessions)+len(st.suspended)+st.listens >= st.limit
}

// makeRoomLocked reports whether there is room for one more thing of that owner's, for
// which it may end that token's longest idle session, but never another's.
func (st *sessionStore) makeRoomLocked(o owner) bool {
	if !st.fullLocked() {
		return true
	}
	var victim *session
	longest := evictableAfter
	for _, s := range st.sessions {
		if idle := s.idle(); idle >= longest && s.owner.token == o.token && s.owner.tenant == o.tenant {
			victim, longest = s, idle
		}
	}
	if victim != nil {
		victim.end()
		delete(st.sessions, victim.id)
	}
	return victim != nil
}

func (st *sessionStore) removeAfter(ctx context.Context, removeLocked func()) {
	context.AfterFunc(ctx, func() {
		st.mu.Lock()
		defer st.mu.Unlock()
		removeLocked()
	})
}

func (st *sessionStore) add(s *session) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	if !st.makeRoomLocked(s.owner) {
		return false
	}
	st.sessions[s.id] = s
	st.removeAfter(s.ctx, func() { delete(st.sessions, s.id) })
	return true
}

// find returns nil for another's session, as for one that does not exist.
func (st *sessionStore) find(id string, o owner) *session {
	st.mu.RLock()
	defer st.mu.RUnlock()
	if s := st.sessions[id]; s != nil && s.owner == o && s.ctx.Err() == nil {
		return s
	}
	return nil
}

// end frees the session's place before it returns.
func (st *sessionStore) end(s *session) {
	s.end()
	st.mu.Lock()
	defer st.mu.Unlock()
	delete(st.sessions, s.id)
}

func (st *sessionStore) addListen(ctx context.Context, o owner) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	if !st.makeRoomLocked(o) {
		return false
	}
	st.listens++
	st.removeAfter(ctx, func() { st.listens-- })
	return true
}

func (st *sessionStore) addSuspended(call *suspendedCall) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.suspended[call.id] != nil {
		return true
	}
	if !st.makeRoomLocked(call.subject.owner) {
		return false
	}
	st.suspended[call.id] = call
	st.removeAfter(call.ctx, func() { delete(st.suspended, call.id) })
	return true
}

func (st *sessionStore) findSuspended(id string) *suspendedCall {
	st.mu.RLock()
	defer st.mu.RUnlock()
	return st.suspended[id]
}

// counts returns how many of each thing are kept.
func (st *sessionStore) counts() (sessions, listens, suspended int) {
	st.mu.RLock()
	defer st.mu.RUnlock()
	return len(st.sessions), st.listens, len(st.suspended)
}

// fullReply is the reply to a request for which there is no room.
func (st *sessionStore) fullReply() reply {
	return errorf(jsonrpc.CodeInternalError, "the gateway has its limit of %d sessions and streams; try again later, or raise --max-sessions", st.limit).
		withStatus(http.StatusServiceUnavailable)
}

// expire ends the sessions that have been idle for that long, until ctx ends.
func (st *sessionStore) expire(ctx context.Context, idle time.Duration) {
	ticker := time.NewTicker(max(min(idle/4, time.Minute), time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		st.mu.RLock()
		for _, s := range st.sessions {
			if s.idle() >= idle {
				s.end()
			}
		}
		st.mu.RUnlock()
	}
}
