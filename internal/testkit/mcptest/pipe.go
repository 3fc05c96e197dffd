package mcptest

import (
	"context"
	"errors"
	"net/http"
	"sync"
)

// pipe is a session whose messages all share one connection: legacy SSE or stdio.
type pipe struct {
	request  *Request // lasts as long as the connection
	handlers sync.WaitGroup
}

func (s *Server) openPipe(r *Request, inbox chan posted) *pipe {
	sess := newSession(r.auth)
	sess.pipe, sess.inbox = r, inbox
	r.join(sess)
	s.remember(sess)
	return &pipe{request: r}
}

func (p *pipe) close() {
	r := p.request
	r.cancel(nil)
	r.server.set(func() { r.server.forgetLocked(r.session) })
	p.handlers.Wait()
}

// dispatch registers a message before the next is read, so that a cancellation
// cannot overtake its request, and answers it in the background.
func (p *pipe) dispatch(message string, header http.Header) {
	carrier := p.request
	s := carrier.server
	r := s.newRequest(carrier.ctx, message, header, carrier.out)
	s.set(func() { r.session, r.Child = carrier.session, carrier.Child })
	p.handlers.Go(func() {
		defer r.finish()
		reply := s.answer(r)
		switch {
		case reply == nil || reply.ignore:
		case reply.cut:
			carrier.cancel(errCut)
		case r.ID == "" || r.ctx.Err() != nil && !errors.Is(context.Cause(r.ctx), errEnded):
		case reply.Status >= http.StatusMultipleChoices && reply.Error == "":
			r.out.send(Fail(codeInternal, http.StatusText(reply.Status)).encode(r.ID))
		default:
			r.out.send(reply.encode(r.ID))
		}
	})
}

func (s *Server) serveSSE(r *Request, req *http.Request, out *response) *Reply {
	s.set(func() { r.Method = req.Method })
	if reply := s.intercept(r); reply != nil {
		return reply
	}
	p := s.openPipe(r, make(chan posted))
	defer p.close()
	out.event("event: endpoint\ndata: " + req.URL.EscapedPath() + "/messages?session=" + r.session.id + "\n\n")
	for {
		select {
		case m := <-r.session.inbox:
			p.dispatch(m.message, m.header)
		case <-r.ctx.Done():
			return nil
		}
	}
}

func (s *Server) postSSE(w http.ResponseWriter, req *http.Request, message string) {
	sess := read(s, func() *session { return s.sessions[req.URL.Query().Get("session")] })
	if sess != nil && sess.inbox != nil {
		select {
		case sess.inbox <- posted{message, req.Header}:
			w.WriteHeader(http.StatusAccepted)
			return
		case <-sess.pipe.ctx.Done():
		}
	}
	http.Error(w, "no valid session", read(s, func() int { return s.lostStatus }))
}
