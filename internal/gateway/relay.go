package gateway

import (
	"context"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// forward sends one request to a server's owner. Every call, prompt, read and
// completion passes through here, once for each round trip.
func (g *Gateway) forward(ctx context.Context, v view, to target, req client.Request) (client.Result, error) {
	began := time.Now()
	res, err := v.tenant.client.Do(ctx, to.server, req)
	g.noteCall(ctx, to, req.Method, began, err)
	return res, err
}

// identity says on whose behalf the request goes to a server.
func (r *request) identity() client.Caller {
	caller := client.Caller{Token: r.caller.Assertion()}
	if r.session != nil {
		caller.Session = r.session.id
	}
	return caller
}

// relay has a server answer a request, given with the server's own names.
func (g *Gateway) relay(r *request, to target, params string) reply {
	// Tasks are not on offer, so a request for one must be ignored. The server would
	// answer with a task that nobody can ask about.
	if !r.modern && r.params.Get("task").Exists() {
		params = with(gjson.Parse(params), member{key: "task"})
	}
	req := client.Request{Method: r.method, Params: bytesOf(params), Caller: r.identity(), LogLevel: r.logLevel}
	if r.progressToken != "" || r.logLevel != "" {
		req.OnNotify = r.notify
	}
	if to.record.Interactive {
		req.Capabilities = bytesOf(r.capabilities)
	}
	if r.modern && to.record.Interactive && r.method != methodComplete {
		return g.relayParking(r, to, req)
	}
	if !r.modern && to.record.Interactive && r.session != nil {
		req.OnAsk = func(ctx context.Context, method string, params []byte) ([]byte, error) {
			answer, err := r.ask(ctx, method, string(params))
			return []byte(answer), err
		}
	}

	res, err := g.forward(r.ctx, r.view, to, req)
	if err != nil {
		return r.failure(err)
	}
	shape := shapeOf(res.JSON)
	if !r.modern && shape.needsInput() {
		res, err = g.gatherInput(r, to, req, res)
		return r.outcome(to, res, err)
	}
	return r.passOn(to, res, shape)
}

// notify passes on a server's progress or log message, if the request asked for it.
func (r *request) notify(method string, raw []byte) {
	params := rawjson.View(raw)
	text := params.Raw
	switch {
	case method != "notifications/progress":
		if r.logLevel == "" {
			return
		}
	case r.progressToken == "":
		return
	case params.Get("progressToken").Raw != r.progressToken: // the call began with another request
		text = with(params, member{"progressToken", r.progressToken})
	}
	_ = r.out.send(notification(method, text)) // a client that has gone ends the request's context
}

// shape is a result without its long strings, so that a large one is read just once
// to learn that it can be passed on as it is.
type shape struct{ gjson.Result }

func shapeOf(result []byte) shape { return shape{rawjson.View(rawjson.Outline(result))} }

// needsInput reports whether the result is a modern server's request for input.
func (s shape) needsInput() bool {
	return mentions(s.Raw, "input_required") && s.Get("resultType").Str == "input_required"
}
