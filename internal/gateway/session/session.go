// Package session is what a gateway knows of a client between its requests, kept so
// that any gateway of the fleet can serve the next one.
//
// A session has three parts. What never changes is sealed into its ID (id.go). What
// it adds later is its record in the store, which is also what says that it lives
// (record.go, store.go). Each gateway that meets it keeps a copy of both in its [Table],
// so that a call costs one lookup. A gateway that changes a session tells the others
// before it answers (peers.go).
//
// One gateway watches for the changes that the client is to be told of (watch.go): the
// one that initialized the session, and then the one that has its stream (stream.go).
package session

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

var (
	// ErrUnknown is a session that has ended, never was, or is another's.
	ErrUnknown = errors.New("there is no such session")
	// ErrFull is a refusal at the gateway's limit.
	ErrFull = errors.New("the gateway has its limit of sessions and streams")
	// ErrInitialized is a second initialize.
	ErrInitialized = errors.New("the session has been initialized already")
)

// Owner is the token and endpoint that a session or a suspended call belongs to.
type Owner struct {
	Tenant string `json:"tenant"`
	Token  string `json:"token"`
	Name   string `json:"name"`
	Server string `json:"server,omitempty"`
	Search bool   `json:"search,omitempty"`
	// Toolset is the one that the URL picks.
	Toolset string `json:"toolset,omitempty"`
}

// OwnerOf returns the owner of what a view's caller opens, in search mode or not.
func OwnerOf(v catalog.View, search bool) Owner {
	return Owner{Tenant: v.Caller.Tenant, Token: v.Caller.ID, Name: v.Caller.Name, Server: v.Server, Search: search, Toolset: v.Caller.Picked()}
}

// Caller names the owner's share of a gateway's memory.
func (o Owner) Caller() string { return o.Tenant + "/" + o.Name }

// Request is a request that its client may cancel.
type Request interface{ Cancel() }

// Session is a legacy client over HTTP, or any client on stdio.
type Session struct {
	// InputEnded is closed when the client can send nothing more. It is nil over HTTP.
	InputEnded <-chan struct{}

	// name is the key of its record, and what gateways call it among themselves.
	name  string
	owner Owner
	view  catalog.View
	ctx   context.Context
	end   context.CancelFunc
	// gateway is the ID of the one that has this copy, and "" on stdio.
	gateway string
	// id is set once, under the table's lock, before any request but initialize has the session.
	id    string
	watch atomic.Pointer[watch]
	// storing is held for each read or write of the record.
	storing sync.Mutex

	mu                    sync.Mutex
	version, capabilities string
	record                versions
	running               map[string]Request // by the request's raw ID
	active                int                // requests and streams
	lastUsed              time.Time
	asked                 int
	questions             map[string]chan mcpwire.Message
}

// OnStdio returns a session that no other gateway can meet. It ends with ctx at the latest.
func OnStdio(ctx context.Context, v catalog.View, search bool) *Session {
	s := newSession(ctx, v, search, rand.Text(), "")
	s.id = s.name
	return s
}

func newSession(ctx context.Context, v catalog.View, search bool, name, gateway string) *Session {
	s := &Session{
		name: name, owner: OwnerOf(v, search), view: v, gateway: gateway,
		// An answer may come late, to a copy or a session that has taken the place of the one that asked.
		asked:   mathrand.IntN(1 << 30),
		running: map[string]Request{}, questions: map[string]chan mcpwire.Message{},
	}
	s.ctx, s.end = context.WithCancel(ctx)
	return s
}

func (s *Session) shared() bool { return s.gateway != "" }

// ID returns what the client and the workers know the session by. Over HTTP it is "" until
// the session has been initialized.
func (s *Session) ID() string { return s.id }

// Context ends when the session does, on this gateway.
func (s *Session) Context() context.Context { return s.ctx }

// Close ends a session on stdio.
func (s *Session) Close() { s.end() }

// Initialized reports whether the client has made its handshake.
func (s *Session) Initialized() bool {
	version, _, _ := s.Settings()
	return version != ""
}

// Settings returns the protocol version, what the client can answer, and its log level.
func (s *Session) Settings() (version, capabilities, logLevel string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.version, s.capabilities, s.record.current.LogLevel
}

// idle returns for how long no gateway is known to have used the session.
func (s *Session) idle() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.active > 0 {
		return 0
	}
	return min(time.Since(s.lastUsed), time.Since(s.record.current.Used))
}

// Started notes a request by its raw ID, or with no ID a stream.
func (s *Session) Started(id string, r Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active++
	if id != "" {
		s.running[id] = r
	}
}

// Finished undoes Started.
func (s *Session) Finished(id string, r Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active, s.lastUsed = s.active-1, time.Now()
	if s.running[id] == r { // a careless client may have used the ID again
		delete(s.running, id)
	}
}

// cancel reports whether the request was running on this gateway.
func (s *Session) cancel(id string) bool {
	s.mu.Lock()
	r := s.running[id]
	s.mu.Unlock()
	if r != nil {
		r.Cancel()
	}
	return r != nil
}

// Expect returns the raw ID for a question to the client, and where its answer will come.
// Over HTTP the ID names this gateway, since the answer may arrive at any.
func (s *Session) Expect() (id string, answer <-chan mcpwire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked++
	id = strconv.Itoa(s.asked)
	if s.shared() {
		id = `"` + s.gateway + "-" + id + `"`
	}
	s.questions[id] = make(chan mcpwire.Message, 1)
	return id, s.questions[id]
}

// Answered closes a question, with the client's answer or with none.
func (s *Session) Answered(id string, m *mcpwire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if answer := s.questions[id]; answer != nil && m != nil {
		answer <- *m
	}
	delete(s.questions, id)
}
