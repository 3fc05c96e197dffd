package remote

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/httpapi"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// Do is [client.Client.Do] for a request from [client.ToolCall].
func (c *Client) Do(ctx context.Context, server string, req client.Request) (result client.Result, err error) {
	params := rawjson.View(req.Params)
	call := httpapi.Call{Server: server, Tool: params.Get("name").Str, Arguments: events.Raw(params.Get("arguments").Raw), Session: req.Caller.Session}
	if req.Task != nil {
		call.TTL, call.Timeout = events.Duration(req.Task.TTL), events.Duration(req.Task.Timeout)
		result.Task, err = c.start(ctx, call)
	} else {
		result, err = c.call(ctx, call, req.OnNotify)
	}
	if _, told := errors.AsType[*events.Error](err); err == nil || told {
		return result, err
	} else if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return result, events.Errorf(events.Unavailable, "%v", err)
	}
	return result, events.Errorf(events.OutcomeUnknown, "the gateway gave no outcome: %v", err)
}

func (c *Client) start(ctx context.Context, call httpapi.Call) (*events.Task, error) {
	resp, err := c.open(ctx, post("/tasks", call))
	if err != nil {
		return nil, err
	}
	task := new(events.Task)
	return task, readAnswer(resp, task)
}

func (c *Client) call(ctx context.Context, call httpapi.Call, notify func(string, []byte)) (client.Result, error) {
	r := post("/calls", call)
	r.header = http.Header{"Accept": {"text/event-stream"}}
	resp, err := c.open(ctx, r)
	if err != nil {
		return client.Result{}, err
	}
	var result httpapi.Result
	err = readEvents(resp, new(mcpwire.Position), func(name string, data []byte) (bool, error) {
		if name == "result" {
			return false, json.Unmarshal(data, &result)
		}
		var n httpapi.Notification
		if json.Unmarshal(data, &n) == nil && notify != nil {
			notify(n.Method, []byte(n.Params))
		}
		return true, nil
	})
	return client.Result{JSON: json.RawMessage(result.Result), StateLost: result.StateLost}, err
}

// Tasks is [client.Tasks] of the token's caller.
type Tasks struct{ c *Client }

// Tasks returns the caller's tasks.
func (c *Client) Tasks() Tasks { return Tasks{c} }

// List is [client.Tasks.List].
func (t Tasks) List(ctx context.Context) ([]events.Task, error) {
	return fetch[[]events.Task](ctx, t.c, get("/tasks", nil))
}

// Get is [client.Tasks.Get].
func (t Tasks) Get(ctx context.Context, id string) (events.Task, error) {
	return fetch[events.Task](ctx, t.c, get("/tasks"+segment(id), nil))
}

// Cancel is [client.Tasks.Cancel].
func (t Tasks) Cancel(ctx context.Context, id string) (events.Task, error) {
	return fetch[events.Task](ctx, t.c, post("/tasks"+segment(id)+"/cancel", nil))
}

// Wait is [client.Tasks.Wait].
func (t Tasks) Wait(ctx context.Context, id string, onChange func(events.Task)) (events.Task, error) {
	for version := uint64(0); ; {
		task, err := fetch[events.Task](ctx, t.c, get("/tasks"+segment(id), url.Values{"after": number(version)}))
		switch {
		case err == nil && !task.State.Over():
			onChange(task)
			version = task.Version
		case err == nil || !passing(err):
			return task, err
		case !pause(ctx):
			return task, events.Errorf(events.OutcomeUnknown, "stopped waiting for task %s, which goes on", id)
		}
	}
}
