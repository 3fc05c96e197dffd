package bridge

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// maxUnanswered is more than the gateway lets one client have running.
const maxUnanswered = 4096

var errOutput = errors.New("writing to the client")

// session is the client's side of the bridge. It sees to it that each request has one answer.
type session struct {
	// writing is held while a line is on its way to the serve.
	writing sync.Mutex

	mu         sync.Mutex
	unanswered map[string]request // by ID
	standing   standing
	inputEnded bool
	// called says that a serve has answered a call of a tool.
	called bool

	outMu sync.Mutex
	out   *bufio.Writer
	fail  context.CancelCauseFunc
}

// request is one that the serve has. It has its params only if they will stand.
type request struct{ method, params string }

func newSession(out io.Writer, fail context.CancelCauseFunc) *session {
	return &session{unanswered: map[string]request{}, standing: newStanding(), out: bufio.NewWriter(out), fail: fail}
}

func (s *session) send(m mcpwire.Outgoing) {
	s.outMu.Lock()
	defer s.outMu.Unlock()
	if err := errors.Join(m.WriteLine(s.out), s.out.Flush()); err != nil {
		s.fail(fmt.Errorf("%w: %w", errOutput, err))
	}
}

func (s *session) endInput() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inputEnded = true
}

func (s *session) hasCalled() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.called
}

// carry notes the client's messages as the serve's, unless write fails.
func (s *session) carry(messages []mcpwire.Message, write func() error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	for _, m := range messages {
		s.noteLocked(m)
	}
	s.mu.Unlock()
	err := write()
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, m := range messages {
			if isRequest(m) {
				s.forgetLocked(string(m.ID))
			}
		}
	}
	return err
}

func isRequest(m mcpwire.Message) bool { return m.Method != "" && m.ID != nil }

func (s *session) noteLocked(m mcpwire.Message) {
	switch {
	case m.Method == mcpwire.NotifyCancelled:
		s.forgetLocked(rawjson.View(m.Params).Get("requestId").Raw)
	case !isRequest(m) || len(s.unanswered)+len(s.standing.listens) >= maxUnanswered:
	case m.Method == mcpwire.MethodListen:
		s.standing.listens[string(m.ID)] = &listen{params: string(m.Params)}
	case stands(m.Method):
		s.unanswered[string(m.ID)] = request{m.Method, string(m.Params)}
	default:
		s.unanswered[string(m.ID)] = request{method: m.Method}
	}
}

func (s *session) forgetLocked(id string) {
	delete(s.unanswered, id)
	delete(s.standing.listens, id)
}

// receiveAll passes a serve's lines to the client. A line that was cut short has no messages.
func (s *session) receiveAll(serve io.Reader) {
	_ = mcpwire.ReadLines(serve, func() int { return math.MaxInt }, nil, func(line mcpwire.Frame) bool {
		pass := false
		for _, m := range messagesOf(line) {
			pass = s.receive(m) || pass
		}
		if pass {
			s.send(mcpwire.Outgoing{rawjson.Text(line.Data)})
		}
		return true
	})
}

// receive notes a message from the serve, and reports whether it is for the client.
func (s *session) receive(m mcpwire.Message) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := string(m.ID)
	switch {
	case m.Method == mcpwire.NotifyAcknowledged:
		return s.standing.acknowledge(m.Params)
	case m.Method != "":
		return true
	case isReplayID(id):
		return false
	case s.standing.listens[id] != nil && m.Error == nil && !s.inputEnded:
		return false // the serve is stopping, and the stream goes on in the next
	case m.Error == nil:
		s.standing.accept(s.unanswered[id])
		s.called = s.called || s.unanswered[id].method == mcpwire.MethodCallTool
	}
	s.forgetLocked(id)
	return true
}

func (s *session) replay() (requests, notifications []mcpwire.Outgoing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.standing.replay()
}

// failUnanswered answers the requests that a serve took with it. None is sent again.
func (s *session) failUnanswered() {
	s.writing.Lock() // a line that did not go out is not among them
	s.mu.Lock()
	lost := s.unanswered
	s.unanswered = map[string]request{}
	s.mu.Unlock()
	s.writing.Unlock()
	for id, r := range lost {
		s.send(failure(id, r.method, events.OutcomeUnknown, "unknown",
			"it stopped before it had answered. The outcome is unknown: the call may have run. Check its effects before repeating it."))
	}
}

// answerAlone deals with messages that are no reason to start a serve, and reports whether all are such.
func (s *session) answerAlone(messages []mcpwire.Message) bool {
	if len(messages) == 1 && isRequest(messages[0]) && messages[0].Method == mcpwire.MethodPing {
		s.send(mcpwire.Result(string(messages[0].ID), "{}"))
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range messages {
		if isRequest(m) {
			return false
		}
		s.noteLocked(m)
	}
	return true
}

// refuse answers requests that no serve has seen.
func (s *session) refuse(messages []mcpwire.Message, cause error) {
	for _, m := range messages {
		if isRequest(m) {
			s.send(failure(string(m.ID), m.Method, events.Unavailable, "no", cause.Error()+". The call was not run."))
		}
	}
}

// failure has the form of the gateway's own: a result for a tool, and otherwise an error.
func failure(id, method string, code events.Code, ran, text string) mcpwire.Outgoing {
	text = "toolberth: " + text
	meta := fmt.Sprintf(`{"toolberth/error":{"code":%q,"ran":%q}}`, string(code), ran)
	if method == mcpwire.MethodCallTool {
		return mcpwire.Result(id, `{"resultType":"complete","content":[{"type":"text","text":`+rawjson.Quote(text)+`}],"isError":true,"_meta":`+meta+`}`)
	}
	return mcpwire.Failure(id, mcpwire.ErrorJSON(&jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: text, Data: []byte(meta)}))
}
