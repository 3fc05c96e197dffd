package session

import (
	"context"
	"strings"

	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	topicNews   = "session.v1"
	topicAnswer = "answer.v1"
	// maxRequestID bounds the ID in a cancellation that other gateways are told of.
	maxRequestID = 1024
)

// The kinds of news.
const (
	newsChanged   = "changed"
	newsEnded     = "ended"
	newsCancelled = "cancelled"
	// newsStream says that the sender has the session's stream now.
	newsStream = "stream"
	// newsWanted asks for a session that the sender could not read from the store.
	newsWanted = "wanted"
)

// news is what a gateway tells all the others of a session.
type news struct {
	Kind    string `json:"kind"`
	Session string `json:"session"`
	State   *state `json:"state,omitempty"`
	// Request is the raw ID of the request that was cancelled.
	Request string `json:"request,omitempty"`
	// Stored says that a session which has ended may have a record, and Erased that it has none now.
	Stored bool `json:"stored,omitempty"`
	Erased bool `json:"erased,omitempty"`
}

// response is what a gateway that has the session says to news.
type response struct {
	State *state `json:"state,omitempty"`
	// Streaming says that it has the session's stream, and follows every subscription.
	Streaming bool `json:"streaming,omitempty"`
	// Followed and Untold are handed over by one that has stopped watching.
	Followed []catalog.Resource `json:"followed,omitempty"`
	Untold   catalog.Untold     `json:"untold,omitzero"`
}

func (t *Table) tell(ctx context.Context, n news) (responses []response) {
	for _, answer := range t.peers.Tell(ctx, topicNews, link.Pack(n, "")) {
		if r, _, err := link.Unpack[response](answer); err == nil {
			responses = append(responses, r)
		}
	}
	return responses
}

// publish saves a change and tells the others, so that the client's next request finds it
// anywhere. It reports whether one of them has the stream.
func (t *Table) publish(ctx context.Context, s *Session) (streamsElsewhere bool) {
	if !s.shared() {
		return false
	}
	t.save(ctx, s)
	for _, r := range t.tell(ctx, news{Kind: newsChanged, Session: s.name, State: s.state()}) {
		streamsElsewhere = streamsElsewhere || r.Streaming
	}
	return streamsElsewhere
}

// borrow takes a session's record from a gateway that has it, and reports whether one did.
func (t *Table) borrow(ctx context.Context, s *Session) bool {
	responses := t.tell(ctx, news{Kind: newsWanted, Session: s.name})
	for _, r := range responses {
		s.learn(r.State)
	}
	return len(responses) > 0
}

// hear takes another gateway's news.
func (t *Table) hear(ctx context.Context, message []byte, _ func([]byte)) []byte {
	n, _, err := link.Unpack[news](message)
	if err != nil {
		return nil
	}
	s := t.named(n.Session)
	if n.Kind == newsEnded {
		t.hearEnded(n, s)
		return nil
	}
	if s == nil {
		return nil
	}
	s.learn(n.State)
	switch n.Kind {
	case newsCancelled:
		s.cancel(n.Request)
	case newsChanged:
		return link.Pack(response{Streaming: t.refollow(s).await(ctx)}, "")
	case newsStream:
		return link.Pack(handOver(s), "")
	case newsWanted:
		if t.ready(s) {
			return link.Pack(response{State: s.state()}, "")
		}
	}
	return nil
}

// hearEnded ends a session, which may be nil, and sees to a record that is still there.
func (t *Table) hearEnded(n news, s *Session) {
	if s != nil {
		t.retire(s)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if n.Erased {
		delete(t.ending, n.Session)
	} else if n.Stored {
		t.ending[n.Session] = true
	}
}

// answer is the head of a client's answer, on its way to the gateway that asked. The body
// is its result, or its error.
type answer struct {
	Session string `json:"session"`
	ID      string `json:"id"`
	Failed  bool   `json:"failed,omitempty"`
}

// Receive takes a notification or a response from the client, for a request on any gateway.
func (t *Table) Receive(ctx context.Context, s *Session, m mcpwire.Message) {
	switch m.Method {
	case "":
		t.receiveAnswer(ctx, s, m)
	case mcpwire.NotifyCancelled:
		id := rawjson.View(m.Params).Get("requestId").Raw
		if !s.cancel(id) && s.shared() && len(id) <= maxRequestID {
			t.tell(ctx, news{Kind: newsCancelled, Session: s.name, Request: id})
		}
	}
}

func (t *Table) receiveAnswer(ctx context.Context, s *Session, m mcpwire.Message) {
	gateway, _, named := strings.Cut(rawjson.View(m.ID).Str, "-")
	if !s.shared() || !named || gateway == s.gateway {
		s.Answered(string(m.ID), &m)
		return
	}
	head, body := answer{Session: s.name, ID: string(m.ID), Failed: m.Error != nil}, m.Result
	if head.Failed {
		body = m.Error
	}
	// An answer that nobody waits for is dropped, wherever it arrives.
	_, _ = t.peers.Call(ctx, link.Call{Gateway: gateway, Topic: topicAnswer, Caller: s.owner.Caller(), Message: link.Pack(head, rawjson.Text(body))})
}

func (t *Table) hearAnswer(_ context.Context, message []byte, _ func([]byte)) []byte {
	head, body, err := link.Unpack[answer](message)
	s := t.named(head.Session)
	if err != nil || s == nil {
		return nil
	}
	m := mcpwire.Message{Result: body}
	if head.Failed {
		m = mcpwire.Message{Error: body}
	}
	s.Answered(head.ID, &m)
	return nil
}
