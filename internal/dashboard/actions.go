package dashboard

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	// actTimeout is how long a button waits for its outcome. A job stays queued after it.
	actTimeout = 45 * time.Second
	// maxArguments is far more than anyone types into a form.
	maxArguments = 8 << 20
)

// acting returns the context of an admin's act, which the audit stream puts to their name.
func (r request) acting() (context.Context, context.CancelFunc) {
	return context.WithTimeout(audit.WithActor(r.Context(), r.viewer.Name), actTimeout)
}

// job answers with what a refresh or a reconnect left.
func job(do func(*client.Client, context.Context, string) (*client.Server, error)) func(request) (any, error) {
	return func(r request) (any, error) {
		ctx, cancel := r.acting()
		defer cancel()
		server, err := do(r.client, ctx, r.server.Name())
		if err != nil {
			return nil, err
		}
		after := struct {
			Revision uint64 `json:"revision"`
			Tools    int    `json:"tools"`
		}{Revision: server.Status().Revision}
		for tool := range server.Tools() {
			if r.viewer.May(access.See, access.Tool(server.Name(), tool.Name)) {
				after.Tools++
			}
		}
		return after, nil
	}
}

// approve releases the held change with the digest that the admin was shown.
func approve(r request) (any, error) {
	shown, err := r.review()
	switch {
	case err != nil:
		return nil, err
	case shown.Digest != r.param("digest"):
		return nil, errors.New("the server has changed again since that was shown: review the latest change")
	case shown.Hidden:
		return nil, events.Errorf(events.Denied, "the change touches tools that your token does not cover")
	}
	ctx, cancel := r.acting()
	defer cancel()
	return struct{}{}, r.client.Approve(ctx, r.server.Name(), r.param("caller"), shown.Digest)
}

// call calls a tool in the viewer's name. The body is the arguments, and they
// reach the server byte for byte.
func call(r request) (any, error) {
	tool := r.param("tool")
	if !r.viewer.May(access.See, access.Tool(r.server.Name(), tool)) {
		return nil, events.Errorf(events.UnknownTool, "server %q has no tool %q", r.server.Name(), tool)
	}
	arguments, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxArguments))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, events.Errorf(events.TooLarge, "the arguments are over %d MiB: use `toolberth call`", maxArguments>>20)
	}
	if err == nil {
		err = rawjson.Check(arguments)
	}
	if err != nil {
		return nil, events.Errorf(events.BadRequest, "the arguments cannot be read: %v", err)
	}
	if !gjson.ParseBytes(arguments).IsObject() {
		return nil, events.Errorf(events.BadRequest, "the arguments must be a JSON object, such as {}")
	}

	req := client.ToolCall(tool, arguments)
	req.Caller = client.Caller{Token: r.viewer.Assertion(), Session: "dashboard"}
	began := time.Now()
	result, err := r.client.Do(r.Context(), r.server.Name(), req)
	if err != nil {
		return nil, err
	}
	return struct {
		Text      string  `json:"text,omitempty"`
		JSON      string  `json:"json"`
		IsError   bool    `json:"isError,omitempty"`
		StateLost bool    `json:"stateLost,omitempty"`
		Millis    float64 `json:"ms"`
	}{
		clip(result.Text(), maxShown), clip(indent(result.JSON), maxShown),
		result.IsError(), result.StateLost, time.Since(began).Seconds() * 1000,
	}, nil
}
