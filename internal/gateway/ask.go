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

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// inputWait is how long a client may take to answer a server's question.
const inputWait = 10 * time.Minute

// capabilityFor has the capability that a client must have declared for each thing that
// it may be asked. Roots are not among them: those are the server's config's.
var capabilityFor = map[string]string{mcpwire.MethodElicit: "elicitation", mcpwire.MethodSample: "sampling"}

// cannotAnswer returns the refusal that a server gets, unless a client with those
// capabilities can answer the question.
func cannotAnswer(capabilities, method, params string) error {
	refusal := func(code int64, what string) error {
		e := mcpwire.Errorf(code, "the client does not support %s", what)
		return &events.Error{Code: events.ServerError, Message: e.Message, Server: events.Raw(mcpwire.ErrorJSON(e))}
	}
	name, known := capabilityFor[method]
	declared := gjson.Get(capabilities, name)
	if !known || !declared.IsObject() {
		return refusal(jsonrpc.CodeMethodNotFound, method)
	}
	// A client that names no mode has forms alone.
	mode := cmp.Or(gjson.Get(params, "mode").Str, "form")
	if method == mcpwire.MethodElicit && !rawjson.Get(declared, mode).Exists() && (mode != "form" || declared.Get("url").Exists()) {
		return refusal(jsonrpc.CodeInvalidParams, fmt.Sprintf("elicitation in the mode %.40q", mode))
	}
	return nil
}

// legacyQuestion gives a modern server's URL elicitation the ID that a legacy
// client requires.
func legacyQuestion(method string, params gjson.Result) string {
	if method != mcpwire.MethodElicit || params.Get("mode").Str != "url" || params.Get("elicitationId").Exists() {
		return params.Raw
	}
	return rawjson.With(params, rawjson.Set("elicitationId", rawjson.Quote(rand.Text())))
}

// askClient puts a server's question to a legacy client, on the stream of the request
// that raised it, and returns the answer.
func askClient(ctx context.Context, r *request, method, params string) (string, error) {
	if err := cannotAnswer(r.capabilities, method, params); err != nil {
		return "", err
	}
	id, answer := r.session.Expect()
	defer r.session.Answered(id, nil)
	if err := r.out.send(mcpwire.Request(id, method, params)); err != nil {
		return "", fmt.Errorf("asking the client: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, inputWait)
	defer cancel()
	select {
	case m := <-answer:
		if m.Error != nil {
			return "", &events.Error{Code: events.ServerError, Message: rawjson.View(m.Error).Get("message").Str, Server: events.Raw(m.Error)}
		}
		return rawjson.Text(m.Result), nil
	case <-r.session.InputEnded:
		return "", errors.New("the client has closed its input")
	case <-ctx.Done():
		_ = r.out.send(mcpwire.Notification(mcpwire.NotifyCancelled, rawjson.Object(rawjson.Set("requestId", id))))
		return "", ctx.Err()
	}
}
