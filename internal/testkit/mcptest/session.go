package mcptest

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
)

// session is a legacy HTTP session, an SSE connection or a child. Its first
// fields never change; the rest are under Server.mu.
type session struct {
	id   string
	auth string
	pipe *Request // the request that carries an SSE connection or a child

	inbox chan posted // legacy SSE only

	counter    int
	asked      int
	asks       map[string]chan string
	subscribed map[string]bool
}

// posted is a message on its way from a legacy SSE POST to its connection.
type posted struct {
	message string
	header  http.Header
}

func newSession(auth string) *session { return &session{id: rand.Text(), auth: auth} }

func (s *Server) remember(sess *session) {
	s.set(func() {
		s.sessions[sess.id] = sess
		s.tally.add(sess.auth, func(c *Counts) { c.Sessions++ })
	})
}

func (s *Server) forgetLocked(sess *session) {
	if s.sessions[sess.id] != sess {
		return
	}
	delete(s.sessions, sess.id)
	s.tally.add(sess.auth, func(c *Counts) { c.Sessions--; c.Subscriptions -= len(sess.subscribed) })
	sess.subscribed = nil
	if sess.pipe != nil {
		sess.pipe.cancel(errCut)
	}
	for st := range s.streams {
		if st.request.session == sess {
			s.closeStreamLocked(st)
			st.request.cancel(errEnded)
		}
	}
}

// errEnded is the cause of a stream that the server ends in good order.
var errEnded = errors.New("session ended")

// DropSessions forgets every session, as a restart behind a proxy would. Their
// streams end, their requests are answered with status (404, 400 or 401 in the
// wild), and children exit.
func (s *Server) DropSessions(status int) {
	s.set(func() {
		s.lostStatus = status
		for _, sess := range s.sessions {
			s.forgetLocked(sess)
		}
	})
}

func (s *Server) cancelRequest(sess *session, id string) {
	if sess == s.shared {
		return // IDs of different clients collide here; they cancel by hanging up
	}
	s.set(func() {
		for r := range s.active {
			if r.session == sess && r.ID == id && r.Method != "" {
				r.cancel(context.Canceled)
			}
		}
	})
}

// join puts a request in a session, where a cancellation can find it.
func (r *Request) join(sess *session) { r.server.set(func() { r.session = sess }) }

func (s *Server) subscribe(sess *session, uri string, on bool) {
	s.set(func() {
		before := len(sess.subscribed)
		if on {
			put(&sess.subscribed, uri, true)
		} else {
			delete(sess.subscribed, uri)
		}
		s.tally.add(sess.auth, func(c *Counts) { c.Subscriptions += len(sess.subscribed) - before })
	})
}
