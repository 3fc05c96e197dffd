package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// inputWait is how long a client may take to answer a server's question.
const inputWait = 10 * time.Minute

// cannotAnswer is [mcpwire.CannotAnswer], as the error that a server is answered with.
func cannotAnswer(capabilities, method, params string) error {
	if e := mcpwire.CannotAnswer(capabilities, method, params); e != nil {
		return &events.Error{Code: events.ServerError, Message: e.Message, Server: events.Raw(mcpwire.ErrorJSON(e))}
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
