package mcptest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/tidwall/gjson"
)

const metaPrefix = `_meta.io\.modelcontextprotocol/`

// Request is one message from a client. Its fields must not be changed.
type Request struct {
	Method string      // the JSON-RPC method, or "GET" or "DELETE"
	ID     string      // raw JSON; empty in a notification
	Params string      // raw JSON
	Header http.Header // nil over stdio
	Modern bool
	Child  *Child // nil over HTTP

	server  *Server
	session *session
	auth    string
	out     sink
	message string
	ctx     context.Context
	cancel  context.CancelCauseFunc
}

// sink carries messages to a client. It is safe for concurrent use.
type sink interface{ send(message string) }

func (s *Server) newRequest(ctx context.Context, message string, header http.Header, out sink) *Request {
	r := &Request{server: s, Header: header, auth: header.Get("Authorization"), out: out, message: message}
	gjson.Parse(message).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "method":
			r.Method = value.Str
		case "id":
			r.ID = value.Raw
		case "params":
			r.Params = value.Raw
		}
		return true
	})
	r.Modern = s.opts.Era != Legacy &&
		(header.Get("Mcp-Protocol-Version") >= ModernVersion || r.Get(metaPrefix+"protocolVersion").Exists())
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active[r] = struct{}{}
	if s.down {
		r.cancel(errCut)
	}
	return r
}

func (r *Request) finish() {
	r.cancel(nil)
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	delete(r.server.active, r)
}

func (r *Request) wasCut() bool { return errors.Is(context.Cause(r.ctx), errCut) }

// Context ends when the client cancels or goes away, or the server goes down.
func (r *Request) Context() context.Context { return r.ctx }

// Get returns the part of Params at a gjson path, such as "arguments.n" or "_meta".
func (r *Request) Get(path string) gjson.Result { return gjson.Get(r.Params, path) }

// Notify sends a notification ahead of the reply, on the same stream.
func (r *Request) Notify(method, params string) { r.out.send(notification(method, params)) }

func notification(method, params string) string {
	return `{"jsonrpc":"2.0","method":` + quote(method) + `,"params":` + params + `}`
}

// Ask sends a legacy server-to-client request ahead of the reply, and returns its result.
func (r *Request) Ask(method, params string) (string, error) {
	s, answer := r.server, make(chan string, 1)
	var id string
	s.set(func() {
		r.session.asked++
		id = `"ask-` + strconv.Itoa(r.session.asked) + `"`
		put(&r.session.asks, id, answer)
	})
	defer s.set(func() { delete(r.session.asks, id) })
	r.out.send(`{"jsonrpc":"2.0","id":` + id + `,"method":` + quote(method) + `,"params":` + params + `}`)
	select {
	case message := <-answer:
		if failure := gjson.Get(message, "error"); failure.Exists() {
			return "", fmt.Errorf("the client refused %s: %s", method, failure.Raw)
		}
		return gjson.Get(message, "result").Raw, nil
	case <-r.ctx.Done():
		return "", context.Cause(r.ctx)
	}
}

// complete returns a result with these members, in the request's era.
func (r *Request) complete(members string) *Reply {
	if r.Modern {
		return Result(`{` + members + `,"resultType":"complete"}`)
	}
	return Result(`{` + members + `}`)
}
