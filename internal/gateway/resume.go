package gateway

import (
	"context"
	"errors"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// topicResume takes a retry to the gateway on which its call is suspended.
const topicResume = "resume.v1"

// resumption is the head of such a retry. The body is its inputResponses.
type resumption struct {
	Call    string  `json:"call"`
	Subject subject `json:"subject"`
}

// outcome is the head of a round on its way back, or of a notification ahead of it. The body
// is the params of Method, the server's own error if there is an Error, or else the result.
type outcome struct {
	NotWaiting bool          `json:"notWaiting,omitempty"`
	Question   string        `json:"question,omitempty"`
	Method     string        `json:"method,omitempty"`
	Error      *events.Error `json:"error,omitempty"`
	StateLost  bool          `json:"stateLost,omitempty"`
	// Task is what the call has become, in place of a result.
	Task *events.Task `json:"task,omitempty"`
}

// resumeAt gives a retry to a call on another gateway.
func (s suspender) resumeAt(gateway, id string, about subject, try *retry) round {
	answer, err := s.peers.Call(try.ctx, link.Call{
		Gateway: gateway, Topic: topicResume, Caller: about.Owner.Caller(), Message: link.Pack(resumption{id, about}, try.responses.Raw),
		Notify: func(notice []byte) {
			if head, params, err := link.Unpack[outcome](notice); err == nil {
				try.notify(head.Method, params)
			}
		},
	})
	if err != nil && !errors.Is(err, link.ErrGone) {
		return round{err: err}
	}
	head, body, err := link.Unpack[outcome](answer)
	switch {
	case err != nil || head.NotWaiting:
		return round{err: errNotWaiting}
	case head.Error != nil:
		head.Error.Server = events.Raw(body)
		return round{err: head.Error}
	case head.Question != "":
		return round{question: &question{key: head.Question, method: head.Method, params: rawjson.Text(body)}}
	}
	return round{result: newServerResult(client.Result{JSON: body, StateLost: head.StateLost, Task: head.Task})}
}

// serveResume takes a retry that arrived at another gateway.
func (s suspender) serveResume(ctx context.Context, message []byte, notify func([]byte)) []byte {
	head, responses, err := link.Unpack[resumption](message)
	if err != nil {
		return nil
	}
	got := s.resume(head.Call, head.Subject, &retry{
		ctx: ctx, responses: rawjson.View(responses), held: budget.Attached(ctx),
		notify: func(method string, params []byte) { notify(link.Pack(outcome{Method: method}, rawjson.Text(params))) },
	})
	switch q := got.question; {
	case errors.Is(got.err, errNotWaiting):
		return link.Pack(outcome{NotWaiting: true}, "")
	case got.err != nil:
		failure := *asFailure(got.err)
		own := failure.Server
		failure.Server = ""
		return link.Pack(outcome{Error: &failure}, string(own))
	case q != nil:
		return link.Pack(outcome{Question: q.key, Method: q.method}, q.params)
	}
	return link.Pack(outcome{StateLost: got.result.stateLost, Task: got.result.task}, got.result.body.Raw)
}
