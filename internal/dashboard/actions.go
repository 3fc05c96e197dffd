package dashboard

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	// actTimeout is how long a button waits for its outcome. A job stays queued after it.
	actTimeout = 45 * time.Second
	// maxArguments is far more than anyone types into a form.
	maxArguments = 8 << 20
)

// job answers with what a refresh or a reconnect left.
func job(kind events.JobKind) func(request) (any, error) {
	return func(r request) (any, error) {
		ctx, cancel := context.WithTimeout(r.Context(), actTimeout)
		defer cancel()
		server, err := r.servers.RunJob(ctx, kind, r.server.Name())
		if err != nil {
			return nil, err
		}
		return struct {
			Revision uint64 `json:"revision"`
			Tools    int    `json:"tools"`
		}{server.Status().Revision, countTools(server)}, nil
	}
}

// approve releases the held change with the digest that the admin was shown.
func approve(r request) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), actTimeout)
	defer cancel()
	shown, err := r.revisions().Held(ctx, r.param("caller"))
	if err != nil {
		return nil, err
	} else if shown.Digest != r.param("digest") {
		return nil, admin.ErrChangedAgain
	}
	return struct{}{}, r.revisions().Approve(ctx, r.param("caller"), shown.Digest)
}

// call calls a tool in the viewer's name. The body is the arguments, and they
// reach the server byte for byte.
func (d *Dashboard) call(r request) (any, error) {
	tool := r.param("tool")
	if refusal := r.viewer.authorizeCall(r.server.Name(), tool); refusal != nil {
		return nil, refusal
	}
	arguments, err := mcpwire.ReadUpload(r.Body, r.ContentLength, maxArguments, new(r.held.Arguments(r.Context())))
	if full, ok := errors.AsType[*mcpwire.NoRoomError](err); ok {
		_, _ = full.Skim(r.Body) // a browser reads no answer before it has sent all
		return nil, full.Refusal
	}
	if errors.Is(err, mcpwire.ErrOversize) {
		_, _ = io.CopyN(io.Discard, r.Body, maxArguments)
		return nil, events.Errorf(events.TooLarge, "the arguments are over %d MiB: use `toolberth call`", maxArguments>>20)
	}
	if err == nil {
		err = rawjson.Check(arguments)
	}
	if err != nil {
		return nil, events.Errorf(events.BadRequest, "the arguments cannot be read: %v", err)
	}
	if !rawjson.View(arguments).IsObject() {
		return nil, events.Errorf(events.BadRequest, "the arguments must be a JSON object, such as {}")
	}

	req := client.ToolCall(tool, arguments)
	req.Caller = client.Caller{Token: r.viewer.Assertion(), Session: "dashboard"}
	req.Leaving = d.options.Draining
	began := time.Now()
	result, err := r.client.Do(r.held.Attach(r.Context()), r.server.Name(), req)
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
