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
			return nil, unknownIfCutShort(err)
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
	if err := r.revisions().Approve(ctx, r.param("caller"), shown.Digest); err != nil {
		return nil, unknownIfCutShort(err)
	}
	return struct{}{}, nil
}

// unknownIfCutShort marks an action that was no longer waited for, and may yet be done.
func unknownIfCutShort(err error) error {
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return events.Errorf(events.OutcomeUnknown, "%v", err)
	}
	return err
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
	req.Withdraw = d.options.Draining
	began := time.Now()
	result, err := send(r, tool, req)
	if err != nil {
		return nil, err
	}
	return newCallResult(result, time.Since(began)), nil
}

// send makes a call. One with a pin runs only against the definition that the pin came with.
func send(r request, tool string, req client.Request) (client.Result, error) {
	ctx, name := r.held.Attach(r.Context()), r.server.Name()
	if r.param("pin") == "" {
		return r.client.Do(ctx, name, req)
	}
	shown, ok := r.server.Tool(tool)
	if !ok {
		return client.Result{}, events.Errorf(events.StaleSnapshot, "the tool %q is no longer offered", tool)
	}
	if pinOf(r.server, shown) != r.param("pin") {
		return client.Result{}, events.Errorf(events.StaleSnapshot, "the tool %q has changed since it was shown", tool)
	}
	if r.server.Record().Sharing == "" {
		return r.server.Do(ctx, req)
	}
	own, err := r.client.Instance(ctx, name, req.Caller)
	if err != nil {
		return client.Result{}, err
	}
	if theirs, ok := own.Tool(tool); !ok || !rawjson.Equal(string(theirs.JSON), string(shown.JSON)) {
		return client.Result{}, events.Errorf(events.StaleSnapshot, "your own instance of %q does not have this definition of %q: use `toolberth call`", name, tool)
	}
	return own.Do(ctx, req)
}
