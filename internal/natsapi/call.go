package natsapi

import (
	"context"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
)

func callVerb(ctx context.Context, x *exchange) (response, error) {
	req, err := x.callRequest()
	if err != nil {
		return response{}, err
	}
	result, err := x.call(ctx, req)
	return response{Result: result.JSON, StateLost: result.StateLost}, err
}

// callRequest returns the call that the request describes.
func (x *exchange) callRequest() (req client.Request, err error) {
	switch {
	case x.Tool != "" && x.Method == "" && x.Params == "":
		req = client.ToolCall(x.Tool, rawjson.Bytes(string(x.Arguments)))
	case x.Method != "" && x.Tool == "" && x.Arguments == "":
		req = client.Request{Method: x.Method, Params: rawjson.Bytes(string(x.Params))}
	default:
		return req, badRequest(`a call needs either "tool" with its "arguments", or "method" with its "params"`)
	}
	req.Caller, req.AnyCatalog, req.LogLevel, req.Withdraw = x.on(), x.pin == nil, x.LogLevel, x.closing
	if x.Progress != "" {
		if !rpc.InInbox(x.Progress) {
			return req, badRequest(`"progress" must be a subject under the caller's inbox`)
		}
		req.OnNotify = func(method string, params []byte) {
			if note, err := rawjson.Marshal(notification{format, method, events.Raw(params)}); err == nil {
				_ = x.nc.Publish(x.Progress, note) // progress may be lost
			}
		}
	}
	return req, nil
}

// call sends a call to the server that the request names. Own has the members that its
// verb reads besides those of a call.
func (x *exchange) call(ctx context.Context, req client.Request, own ...string) (client.Result, error) {
	s, err := x.find(ctx)
	if err != nil {
		return client.Result{}, err
	}
	if err := x.checkStrays(s, own); err != nil {
		return client.Result{}, err
	}
	x.text, x.Arguments = nil, "" // req has what is needed of them
	if x.pin != nil {
		ctx = rpc.WithPin(ctx, *x.pin)
	}
	return s.Do(ctx, req)
}
