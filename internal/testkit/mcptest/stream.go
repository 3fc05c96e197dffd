package mcptest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// stream is a way to tell a client of changes.
type stream struct {
	request *Request     // a GET, a subscriptions/listen, or a session's pipe
	filter  gjson.Result // modern only: what the client asked to hear
	uris    []string     // modern only

	greeting sync.Mutex // see hold
}

func (st *stream) modern() bool { return st.request.ID != "" }

func (st *stream) wants(topic string) bool {
	return !st.modern() || st.filter.Get(topic+"ListChanged").Bool()
}

func (st *stream) notify(method, params string) {
	if st.modern() {
		rest := strings.TrimPrefix(params, "{")
		if rest != "}" {
			rest = "," + rest
		}
		params = `{"_meta":{"io.modelcontextprotocol/subscriptionId":` + st.request.ID + `}` + rest
	}
	st.request.Notify(method, params)
}

func (s *Server) openStream(st *stream) {
	s.set(func() {
		if st.request.ctx.Err() != nil {
			return
		}
		s.streams[st] = struct{}{}
		s.tally.add(st.request.auth, func(c *Counts) { c.Streams++; c.StreamsOpened++; c.Subscriptions += len(st.uris) })
	})
}

func (s *Server) closeStreamLocked(st *stream) {
	if _, open := s.streams[st]; open {
		delete(s.streams, st)
		s.tally.add(st.request.auth, func(c *Counts) { c.Streams--; c.Subscriptions -= len(st.uris) })
	}
}

// hold keeps a stream open for as long as its request lasts. It is registered
// before greet tells the client so, under the lock that senders take, so that a
// client misses nothing after the greeting and hears nothing before it.
func (s *Server) hold(st *stream, greet func()) {
	st.greeting.Lock()
	s.openStream(st)
	greet()
	st.greeting.Unlock()
	<-st.request.ctx.Done()
	s.set(func() { s.closeStreamLocked(st) })
}

func (s *Server) listen(r *Request) *Reply {
	if status := read(s, func() int { return s.streamStatus }); status != 0 {
		return Status(status)
	}
	st := &stream{request: r, filter: r.Get("notifications")}
	for _, uri := range st.filter.Get("resourceSubscriptions").Array() {
		st.uris = append(st.uris, uri.Str)
	}
	s.hold(st, func() {
		st.notify("notifications/subscriptions/acknowledged", `{"notifications":`+cmp.Or(st.filter.Raw, "{}")+`}`)
	})
	if errors.Is(context.Cause(r.ctx), errEnded) {
		return r.complete(`"_meta":{"io.modelcontextprotocol/subscriptionId":` + r.ID + `}`)
	}
	return Ignore()
}

// broadcast returns once the notification is written to every stream that to picks.
func (s *Server) broadcast(method, params string, to func(*stream) bool) {
	var streams []*stream
	s.set(func() {
		for st := range s.streams {
			if to(st) {
				streams = append(streams, st)
			}
		}
	})
	for _, st := range streams {
		st.greeting.Lock()
		st.notify(method, params)
		st.greeting.Unlock()
	}
}

// Notify says that a list changed, whether or not it did.
func (s *Server) Notify(list List) {
	topic := listMethods[list].topic
	s.broadcast("notifications/"+topic+"/list_changed", "{}", func(st *stream) bool { return st.wants(topic) })
}

// NotifyUpdated tells the subscribers of a resource that it changed.
func (s *Server) NotifyUpdated(uri string) {
	s.broadcast("notifications/resources/updated", `{"uri":`+quote(uri)+`}`, func(st *stream) bool {
		return slices.Contains(st.uris, uri) || st.request.session.subscribed[uri]
	})
}

// Broadcast sends any notification on every change stream.
func (s *Server) Broadcast(method, params string) {
	s.broadcast(method, params, func(*stream) bool { return true })
}

// BreakStreams cuts every GET stream and subscriptions/listen; sessions live
// on. On stdio a listen is ended with its result. A legacy SSE connection is
// its own stream, so it is lost; a legacy child is left alone.
func (s *Server) BreakStreams() {
	s.set(func() {
		for st := range s.streams {
			switch r := st.request; {
			case st.modern() && r.session.pipe != nil:
				r.cancel(errEnded)
			case r.Child == nil:
				r.cancel(errCut)
			default:
				continue
			}
			s.closeStreamLocked(st)
		}
	})
}

// RefuseStreams answers new streamable GETs and listens with an HTTP status,
// such as 405 (not offered) or 503. Zero accepts them again.
func (s *Server) RefuseStreams(status int) { s.set(func() { s.streamStatus = status }) }
