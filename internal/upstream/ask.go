package upstream

import (
	"context"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// serve answers a request from the server, which every request gets.
func (c *Conn) serve(m mcpwire.Message, from *exchange) {
	outcome := refusal(jsonrpc.CodeMethodNotFound, "this client does not offer that method")
	switch {
	case m.Flaw != mcpwire.Sound:
		outcome = refusal(jsonrpc.CodeInvalidRequest, "the request is malformed or too large")
	case m.Method == "ping":
		outcome = `"result":{}`
	case m.Method == mcpwire.MethodListRoots && len(c.endpoint.Roots) > 0:
		outcome = `"result":` + c.roots()
	case c.endpoint.Interactive && (m.Method == mcpwire.MethodElicit || m.Method == "sampling/createMessage"):
		if from == nil {
			from = c.askSource()
		}
		if from != nil && from.call != nil && from.call.OnAsk != nil && c.ask(m, from) {
			return
		}
		outcome = refusal(jsonrpc.CodeInvalidRequest, "the request cannot be tied to a caller that is able to answer it")
	}
	body := answerTo(m.ID, outcome)
	c.errand(func() { c.tell(body) })
}

func refusal(code int, message string) string {
	return fmt.Sprintf(`"error":{"code":%d,"message":%s}`, code, rawjson.AppendString(nil, message))
}

func answerTo(id []byte, outcome string) []byte {
	return fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,%s}`, id, outcome)
}

// ask puts a request to x's caller, unless the call is over.
func (c *Conn) ask(m mcpwire.Message, x *exchange) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.finished || len(x.endAsks) >= maxNotes {
		return false
	}
	ctx, cancel := context.WithCancel(c.life)
	x.endAsks = append(x.endAsks, cancel)
	id := string(m.ID)
	c.mu.Lock()
	if c.asks == nil {
		c.asks = map[string]context.CancelFunc{}
	}
	c.asks[id] = cancel
	c.mu.Unlock()

	x.callbacks.Add(1)
	started := c.errand(func() {
		result, err := x.call.OnAsk(ctx, m.Method, m.Params)
		x.callbacks.Done()
		if c.withdraw(id) {
			c.tell(answerTo(m.ID, outcomeOf(m, result, err)))
		}
	})
	if !started {
		x.callbacks.Done()
		c.withdraw(id)
	}
	return started
}

// withdraw ends the server's request with that ID, and reports whether it stood.
func (c *Conn) withdraw(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	cancel, ok := c.asks[id]
	if ok {
		delete(c.asks, id)
		cancel()
	}
	return ok
}

func outcomeOf(m mcpwire.Message, result []byte, err error) string {
	var refused *events.Error
	switch {
	case errors.As(err, &refused) && rawjson.Check([]byte(refused.Server)) == nil:
		return `"error":` + string(refused.Server)
	case err != nil || rawjson.Check(result) != nil:
		return refusal(jsonrpc.CodeInternalError, "the caller did not answer")
	case m.Method == mcpwire.MethodElicit:
		return `"result":` + withDefaults(rawjson.View(result), rawjson.View(m.Params))
	}
	return `"result":` + string(result)
}

// withDefaults fills in the fields that an accepted form left out and that have a
// default, as a client is expected to.
func withDefaults(result, request gjson.Result) string {
	if result.Get("action").Str != "accept" {
		return result.Raw
	}
	content := result.Get("content")
	given := content.Map()
	var missing []member
	request.Get("requestedSchema.properties").ForEach(func(name, field gjson.Result) bool {
		if value := field.Get("default"); value.Exists() && !given[name.Str].Exists() {
			missing = append(missing, member{name.Str, value.Raw})
		}
		return true
	})
	if missing == nil {
		return result.Raw
	}
	return withMembers(result, member{"content", withMembers(content, missing...)})
}
