package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// errCancelled is why a request's context ends when its client cancels it. Such a
// request gets no reply.
var errCancelled = errors.New("the client cancelled the request")

// session is a legacy client over HTTP, or any client on stdio.
type session struct {
	id    string
	owner owner
	ctx   context.Context
	end   context.CancelFunc
	// deaf is closed when the client can send nothing more. It is nil over HTTP.
	deaf <-chan struct{}
	// listener is set by initialize.
	listener atomic.Pointer[listener]

	mu            sync.Mutex
	capabilities  string
	logLevel      string
	running       map[string]*running // by the request's raw ID
	active        int                 // requests and streams
	lastUsed      time.Time
	asked         int
	questions     map[string]chan message
	subscriptions map[string]context.CancelFunc // by URI
	endStream     context.CancelFunc
}

type running struct{ cancel context.CancelCauseFunc }

func (g *Gateway) newSession(v view) *session {
	s := &session{
		id: rand.Text(), owner: ownerOf(v), lastUsed: time.Now(), running: map[string]*running{},
		questions: map[string]chan message{}, subscriptions: map[string]context.CancelFunc{},
	}
	s.ctx, s.end = context.WithCancel(g.life(v.caller))
	return s
}

// initialize reports false if it has been done before. From here on changes are
// kept for the client, though its stream may open only later.
func (s *session) initialize(v view, capabilities string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listener.Load() != nil {
		return false
	}
	s.capabilities = capabilities
	s.listener.Store(v.newListener(s.ctx, [len(kinds)]bool{tools: true, prompts: true, resources: true}))
	return true
}

func (s *session) settings() (capabilities, logLevel string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.capabilities, s.logLevel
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

// begin notes a request that the client may cancel, or with no ID a stream.
func (s *session) begin(id string, r *running) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.active++; id != "" {
		s.running[id] = r
	}
}

func (s *session) finish(id string, r *running) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active, s.lastUsed = s.active-1, time.Now()
	if s.running[id] == r { // a careless client may have used the ID again
		delete(s.running, id)
	}
}

// receive takes a notification or a response from the client.
func (s *session) receive(m message) {
	switch m.method {
	case "":
		s.answered(m.id, &m)
	case "notifications/cancelled":
		s.mu.Lock()
		r := s.running[m.params.Get("requestId").Raw]
		s.mu.Unlock()
		if r != nil {
			r.cancel(errCancelled)
		}
	}
}

// expect returns the ID for a question to the client, and where its answer will come.
func (s *session) expect() (id string, answer <-chan message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.asked++
	id = strconv.Itoa(s.asked)
	s.questions[id] = make(chan message, 1)
	return id, s.questions[id]
}

// answered closes a question, with the client's answer or with none.
func (s *session) answered(id string, m *message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if answer := s.questions[id]; answer != nil && m != nil {
		answer <- *m
	}
	delete(s.questions, id)
}

// takeStream ends the stream that the session had: a client that opens another has
// usually lost the first, though its connection may not show that for long.
func (s *session) takeStream(end context.CancelFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.endStream != nil {
		s.endStream()
	}
	s.endStream = end
}

// begin gives a request its context, which also ends with its session, its token
// and the gateway. The transport calls the function returned once it has replied.
func (g *Gateway) begin(ctx context.Context, r *request) (finish func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	r.ctx = ctx
	var run *running
	var life context.Context
	if r.session == nil {
		life = g.life(r.caller)
	} else {
		run, life = &running{cancel}, r.session.ctx
		r.session.begin(r.id, run)
	}
	stop := context.AfterFunc(life, func() { cancel(nil) })
	return func() {
		stop()
		cancel(nil)
		if run != nil {
			r.session.finish(r.id, run)
		}
	}
}

func (r *request) cancelled() bool { return errors.Is(context.Cause(r.ctx), errCancelled) }
