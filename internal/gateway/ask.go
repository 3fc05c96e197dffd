package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	// maxRounds bounds the retries made for a legacy client in one call.
	maxRounds = 32
	// inputWait is how long a client may take to answer a server's question.
	inputWait = 10 * time.Minute
)

// needs has the capability that a client must have declared for each thing that it
// may be asked. Roots are not among them: those are the server's config's.
var needs = map[string]string{methodElicit: "elicitation", "sampling/createMessage": "sampling"}

func notInteractive(server string) *events.Error {
	return ranButFailed(`server %q asked for input, which it may do only with "interactive": true in its config`, server)
}

// cannotAnswer returns the refusal that a server gets, unless a client with those
// capabilities can answer the question.
func cannotAnswer(capabilities, method, params string) error {
	refusal := func(code int, what string) error {
		text := "the client does not support " + what
		return &events.Error{Code: events.ServerError, Message: text, Server: events.Raw(rpcErrorWith(code, text, "").parts[0])}
	}
	name, known := needs[method]
	declared := gjson.Get(capabilities, name)
	if !known || !declared.IsObject() {
		return refusal(jsonrpc.CodeMethodNotFound, method)
	}
	// A client that names no mode has forms alone.
	mode := cmp.Or(gjson.Get(params, "mode").Str, "form")
	if method == methodElicit && !get(declared, mode).Exists() && (mode != "form" || declared.Get("url").Exists()) {
		return refusal(jsonrpc.CodeInvalidParams, fmt.Sprintf("elicitation in the mode %.40q", mode))
	}
	return nil
}

// legacyQuestion gives a modern server's URL elicitation the ID that a legacy
// client requires.
func legacyQuestion(method string, params gjson.Result) string {
	if method != methodElicit || params.Get("mode").Str != "url" || params.Get("elicitationId").Exists() {
		return params.Raw
	}
	return with(params, member{"elicitationId", quote(rand.Text())})
}

// ask puts a server's question to a legacy client, on the stream of the request
// that raised it, and returns the answer.
func (r *request) ask(ctx context.Context, method, params string) (string, error) {
	if err := cannotAnswer(r.capabilities, method, params); err != nil {
		return "", err
	}
	id, answer := r.session.expect()
	defer r.session.answered(id, nil)
	if err := r.out.send(question(id, method, params)); err != nil {
		return "", fmt.Errorf("asking the client: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, inputWait)
	defer cancel()
	select {
	case m := <-answer:
		if m.failure != "" {
			return "", &events.Error{Code: events.ServerError, Message: gjson.Get(m.failure, "message").Str, Server: events.Raw(m.failure)}
		}
		return m.result, nil
	case <-r.session.deaf:
		return "", errors.New("the client has closed its input")
	case <-ctx.Done():
		_ = r.out.send(notification("notifications/cancelled", object(member{"requestId", id})))
		return "", ctx.Err()
	}
}

// gatherInput plays a modern client's part for a legacy one: it has the client
// answer what a modern server asked for, and retries, until the result is complete.
func (g *Gateway) gatherInput(r *request, to target, req client.Request, res client.Result) (client.Result, error) {
	params, lost := rawjson.View(req.Params), res.StateLost
	for range maxRounds {
		asked := rawjson.View(res.JSON)
		var answers []member
		var err error
		asked.Get("inputRequests").ForEach(func(key, q gjson.Result) bool {
			if !to.record.Interactive {
				err = notInteractive(to.server)
				return false
			}
			method := q.Get("method").Str
			answer, refused := r.ask(r.ctx, method, legacyQuestion(method, q.Get("params")))
			if answers = append(answers, member{key.Str, answer}); refused != nil {
				err = ranButFailed("server %q needed input to finish, and got none: %v", to.server, refused)
			}
			return err == nil
		})
		if err != nil {
			return res, err
		}
		responses := member{key: "inputResponses"}
		if answers != nil {
			responses.value = object(answers...)
		}
		req.Params = bytesOf(with(params, responses, member{"requestState", asked.Get("requestState").Raw}))
		if res, err = g.forward(r.ctx, r.view, to, req); err != nil {
			return res, resumed(err)
		}
		if lost = lost || res.StateLost; !shapeOf(res.JSON).needsInput() {
			res.StateLost = lost
			return res, nil
		}
	}
	return res, ranButFailed("server %q asked for input %d times in one call", to.server, maxRounds)
}

// resumed restates the failure of a later round: though that round did not run,
// the call's first did.
func resumed(err error) error {
	if e, ok := errors.AsType[*events.Error](err); ok && e.NotRun() {
		return ranButFailed("the call was begun, but could not go on: %s", e.Message)
	}
	return err
}
