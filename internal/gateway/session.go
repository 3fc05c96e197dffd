package gateway

import (
	"context"
	"crypto/rand"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// session is a legacy client over HTTP, or any client on stdio.
type session struct {
	place *place // guarded by the lock of the store that has it
	id    string
	owner owner
	ctx   context.Context
	end   context.CancelFunc
	// inputEnded is closed when the client can send nothing more. It is nil over HTTP.
	inputEnded <-chan struct{}
	// listener is set by initialize.
	listener atomic.Pointer[catalog.Listener]

	mu            sync.Mutex
	version       string
	capabilities  string
	logLevel      string
	running       map[string]*request // by the request's raw ID
	active        int                 // requests and streams
	lastUsed      time.Time
	asked         int
	questions     map[string]chan mcpwire.Message
	subscriptions map[string]context.CancelFunc // by URI
	endStream     context.CancelFunc
}

// newSession returns a session that ends with ctx at the latest.
func newSession(ctx context.Context, o owner) *session {
	s := &session{
		id: rand.Text(), owner: o, lastUsed: time.Now(), running: map[string]*request{},
		questions: map[string]chan mcpwire.Message{}, subscriptions: map[string]context.CancelFunc{},
	}
	s.ctx, s.end = context.WithCancel(ctx)
	return s
}

// initialize reports false if it has been done before. From here on changes are
// kept for the client, though its stream may open only later.
func (s *session) initialize(sc scope, version, capabilities string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener.Load() != nil {
		return false
	}
	s.version, s.capabilities = version, capabilities
	s.listener.Store(sc.listen(s.ctx, catalog.Kinds{catalog.Tools: true, catalog.Prompts: true, catalog.Resources: true}))
	return true
}

func (s *session) settings() (version, capabilities, logLevel string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.version, s.capabilities, s.logLevel
}

func (s *session) setLogLevel(level string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logLevel = level
}

func (s *session) idle() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.active > 0 {
		return 0
	}
	return time.Since(s.lastUsed)
}

// started notes a request that the client may cancel, or with no ID a stream.
func (s *session) started(r *request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active++
	if r.id != "" {
		s.running[r.id] = r
	}
}

func (s *session) finished(r *request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active, s.lastUsed = s.active-1, time.Now()
	if s.running[r.id] == r { // a careless client may have used the ID again
		delete(s.running, r.id)
	}
}

// receive takes a notification or a response from the client.
func (s *session) receive(m mcpwire.Message) {
	switch m.Method {
	case "":
		s.answered(string(m.ID), &m)
	case mcpwire.NotifyCancelled:
		s.mu.Lock()
		r := s.running[rawjson.View(m.Params).Get("requestId").Raw]
		s.mu.Unlock()
		if r != nil {
			r.cancel(errCancelled)
		}
	}
}

// expect returns the ID for a question to the client, and where its answer will come.
func (s *session) expect() (id string, answer <-chan mcpwire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked++
	id = strconv.Itoa(s.asked)
	s.questions[id] = make(chan mcpwire.Message, 1)
	return id, s.questions[id]
}

// answered closes a question, with the client's answer or with none.
func (s *session) answered(id string, m *mcpwire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if answer := s.questions[id]; answer != nil && m != nil {
		answer <- *m
	}
	delete(s.questions, id)
}

// replaceStream ends the stream that the session had: a client that opens another has
// usually lost the first, though its connection may not show that for long.
func (s *session) replaceStream(end context.CancelFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.endStream != nil {
		s.endStream()
	}
	s.endStream = end
}

// keepSubscription takes the function that ends a subscription, in place of any
// earlier one to the same URI.
func (s *session) keepSubscription(uri string, cancel context.CancelFunc) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier := s.subscriptions[uri]; earlier != nil {
		earlier()
	} else if len(s.subscriptions) >= maxSubscriptions {
		return events.Errorf(events.TooLarge, "a session may have %d subscriptions; end one first", maxSubscriptions)
	}
	s.subscriptions[uri] = cancel
	return nil
}

func (s *session) unsubscribe(uri string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.subscriptions[uri]; cancel != nil {
		cancel()
		delete(s.subscriptions, uri)
	}
}
