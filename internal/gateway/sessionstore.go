package gateway

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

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
	mu        sync.RWMutex
	sessions  map[string]*session
	suspended map[string]*suspendedCall
	listens   int
	places    places
}

func newSessionStore(limit int) *sessionStore {
	return &sessionStore{places: places{limit: limit}, sessions: map[string]*session{}, suspended: map[string]*suspendedCall{}}
}

func (st *sessionStore) removeAfter(ctx context.Context, p *place, removeLocked func()) {
	context.AfterFunc(ctx, func() {
		st.mu.Lock()
		defer st.mu.Unlock()
		st.places.free(p)
		removeLocked()
	})
}

func (st *sessionStore) add(s *session) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	s.place = &place{owner: s.owner, end: s.end, idle: s.idle}
	if !st.places.take(s.place) {
		return false
	}
	st.sessions[s.id] = s
	st.removeAfter(s.ctx, s.place, func() { delete(st.sessions, s.id) })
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
	st.places.free(s.place)
	delete(st.sessions, s.id)
}

func (st *sessionStore) addListen(ctx context.Context, o owner, end func()) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	p := &place{owner: o, end: end}
	if !st.places.take(p) {
		return false
	}
	st.listens++
	st.removeAfter(ctx, p, func() { st.listens-- })
	return true
}

func (st *sessionStore) addSuspended(call *suspendedCall) bool {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.suspended[call.id] != nil {
		return true
	}
	p := &place{owner: call.subject.owner, end: call.cancel}
	if !st.places.take(p) {
		return false
	}
	st.suspended[call.id] = call
	st.removeAfter(call.ctx, p, func() { delete(st.suspended, call.id) })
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
	return errorf(jsonrpc.CodeInternalError, "the gateway has its limit of %d sessions and streams; try again later, or raise --max-sessions", st.places.limit).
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
