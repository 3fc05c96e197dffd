package httpapi

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	// A reader who is behind misses notifications, so that it holds few, and holds up no server.
	maxNotifications     = 64
	maxNotificationBytes = 64 << 10
)

// Call is a call of a tool.
type Call struct {
	Server    string          `json:"server"`
	Tool      string          `json:"tool" jsonschema:"The server's own name for it"`
	Arguments events.Raw      `json:"arguments,omitempty" jsonschema:"An object, which reaches the server byte for byte"`
	Session   string          `json:"session,omitempty" jsonschema:"Picks the instance of a server that is shared per session"`
	Timeout   events.Duration `json:"timeout,omitempty" jsonschema:"Cancels the call after this long, such as 30s"`
	// These are for a task.
	TTL          events.Duration `json:"ttl,omitempty" jsonschema:"How long a task's outcome is kept"`
	Capabilities events.Raw      `json:"capabilities,omitempty" jsonschema:"The MCP client capabilities that say what a task may ask"`
}

// Result is a server's answer to a call.
type Result struct {
	Result    events.Raw `json:"result" jsonschema:"The MCP result, exactly as the server wrote it"`
	StateLost bool       `json:"stateLost,omitempty" jsonschema:"The server was restarted since the caller's last call"`
}

// Notification is a call's progress, or a line of its log.
type Notification struct {
	Method string     `json:"method"`
	Params events.Raw `json:"params"`
}

// parts returns a [Result] in pieces, since encoding would copy and respace it.
func parts(r client.Result) [][]byte {
	end := "}"
	if r.StateLost {
		end = `,"stateLost":true}`
	}
	return [][]byte{[]byte(`{"result":`), r.JSON, []byte(end)}
}

// readCall counts a call against the token's rate, reads it, and refuses it early if it
// can. The server's owner checks it again.
func readCall(ctx context.Context, x *exchange) (Call, client.Request, error) {
	if refusal := x.caller.Charge(); refusal != nil {
		return Call{}, client.Request{}, refusal
	}
	call, err := decode[Call](ctx, x, x.MaxCallBytes)
	if call.Arguments == "null" {
		call.Arguments = ""
	}
	switch {
	case err != nil:
	case call.Server == "" || call.Tool == "":
		err = badRequest(`a call needs a "server" and a "tool"`)
	case call.Arguments != "" && call.Arguments[0] != '{' || call.Capabilities != "" && call.Capabilities[0] != '{':
		err = badRequest(`"arguments" and "capabilities" must be objects`)
	case call.Timeout < 0 || call.TTL < 0:
		err = badRequest(`"timeout" and "ttl" cannot be negative`)
	default:
		err = authorizeCall(ctx, x, call)
	}
	if err != nil {
		return Call{}, client.Request{}, err
	}
	req := client.ToolCall(call.Tool, rawjson.Bytes(string(call.Arguments)))
	req.Caller, call.Arguments = client.Caller{Assertion: x.caller.Signed(), Session: call.Session}, ""
	req.Withdraw = x.Draining
	return call, req, nil
}

func authorizeCall(ctx context.Context, x *exchange, call Call) error {
	if _, known := x.client.Snapshot().Server(call.Server); !known {
		x.sync(ctx)
	}
	var err error
	if refusal := access.Authorize(x.caller, access.Use, access.Target{}); refusal != nil {
		err = refusal
	} else if _, err = admin.NewServers(x.caller, x.client).Find(call.Server); err == nil {
		return nil
	}
	const longest = 256
	x.Audit.Write(audit.Record{
		Tenant: x.caller.Tenant, Caller: x.caller.Name, Act: "tools/call", Outcome: audit.Outcome(err),
		Server: fmt.Sprintf("%.*s", longest, call.Server), Name: fmt.Sprintf("%.*s", longest, call.Tool),
	})
	return err
}

func callTool(ctx context.Context, x *exchange) error {
	call, req, err := readCall(ctx, x)
	if err != nil {
		return err
	} else if call.TTL != 0 || call.Capabilities != "" {
		return badRequest(`"ttl" and "capabilities" are for a task: post it to %s/tasks`, Prefix)
	}
	if call.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, call.Timeout.Std())
		defer cancel()
	}
	ctx = x.held.Attach(ctx)
	if strings.Contains(x.r.Header.Get("Accept"), typeEvents) {
		return streamCall(ctx, x, call.Server, req)
	}
	result, err := x.client.Do(ctx, call.Server, req)
	if err != nil {
		return err
	}
	return x.replyRaw(http.StatusOK, parts(result)...)
}

// streamCall answers with the call's notifications, and then its result or its error.
func streamCall(ctx context.Context, x *exchange, server string, req client.Request) error {
	var result client.Result
	err := x.stream(ctx, maxNotifications, func(ctx context.Context, out chan<- message) (err error) {
		req.LogLevel, req.OnNotify = "info", func(method string, params []byte) {
			if len(params) <= maxNotificationBytes && len(out) < cap(out) {
				offer(ctx, out, message{name: "notification", value: Notification{method, events.Raw(params)}})
			}
		}
		result, err = x.client.Do(ctx, server, req)
		return err
	})
	if err != nil {
		return err
	}
	return x.send("result", 0, parts(result)...)
}

func startTask(ctx context.Context, x *exchange) error {
	call, req, err := readCall(ctx, x)
	if err != nil {
		return err
	}
	req.Task, req.Capabilities = &client.TaskOptions{TTL: call.TTL.Std(), Timeout: call.Timeout.Std()}, json.RawMessage(call.Capabilities)
	result, err := x.client.Do(x.held.Attach(ctx), call.Server, req)
	if err != nil {
		return err
	} else if result.Task == nil {
		return events.Errorf(events.OutcomeUnknown, "the call did not become a task")
	}
	x.w.Header().Set("Location", Prefix+"/tasks/"+result.Task.ID)
	return x.reply(http.StatusAccepted, result.Task)
}
