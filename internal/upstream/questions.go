package upstream

import (
	"context"
	"errors"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// questions answers the requests that a server sends: pings and roots by itself,
// and elicitation and sampling by asking the caller whose call raised them.
type questions struct {
	life        *lifetime
	outbox      *outbox
	roots       roots
	interactive bool
	noSampling  bool

	mu sync.Mutex
	// waiting has the questions that are with a caller, by the server's raw ID.
	waiting map[string]context.CancelFunc
}

// answer sees to it that a request gets a response. from is the call that raised
// it, if that is known.
func (q *questions) answer(m mcpwire.Message, from *exchange) {
	id := string(m.ID)
	var response mcpwire.Outgoing
	switch {
	case m.Flaw != mcpwire.Sound:
		response = refusal(id, jsonrpc.CodeInvalidRequest, "the request is malformed or too large")
	case m.Method == mcpwire.MethodPing:
		response = mcpwire.Result(id, "{}")
	case m.Method == mcpwire.MethodListRoots && len(q.roots.uris) > 0:
		response = mcpwire.Result(id, q.roots.list())
	case q.interactive && (m.Method == mcpwire.MethodElicit || m.Method == mcpwire.MethodSample && !q.noSampling):
		if from != nil && from.isCall() && from.call.OnAsk != nil && q.ask(id, m, from) {
			return
		}
		response = refusal(id, jsonrpc.CodeInvalidRequest, "the request cannot be tied to a caller that is able to answer it")
	default:
		response = refusal(id, jsonrpc.CodeMethodNotFound, "this client does not offer that method")
	}
	q.outbox.sendLater(response)
}

func refusal(id string, code int64, message string) mcpwire.Outgoing {
	return mcpwire.Failure(id, mcpwire.ErrorJSON(&jsonrpc.Error{Code: code, Message: message}))
}

// ask puts a request to x's caller, unless the call is over.
func (q *questions) ask(id string, m mcpwire.Message, x *exchange) bool {
	ctx, cancel := context.WithCancel(q.life.open)
	if !x.callbacks.beginQuestion(cancel) {
		cancel()
		return false
	}
	q.mu.Lock()
	if q.waiting == nil {
		q.waiting = map[string]context.CancelFunc{}
	}
	q.waiting[id] = cancel
	q.mu.Unlock()

	started := q.life.spawnBounded(func() {
		result, err := x.call.OnAsk(ctx, m.Method, m.Params)
		x.callbacks.endQuestion()
		if q.withdraw(id) {
			q.outbox.send(callersResponse(id, m, result, err))
		}
	})
	if !started {
		x.callbacks.endQuestion()
		q.withdraw(id)
	}
	return started
}

// withdraw ends the question with that ID, and reports whether it was still waiting.
func (q *questions) withdraw(id string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	cancel, ok := q.waiting[id]
	if ok {
		delete(q.waiting, id)
		cancel()
	}
	return ok
}

// callersResponse turns what OnAsk returned into the response to m.
func callersResponse(id string, m mcpwire.Message, result []byte, err error) mcpwire.Outgoing {
	var refused *events.Error
	switch {
	case errors.As(err, &refused) && rawjson.Check([]byte(refused.Server)) == nil:
		return mcpwire.Failure(id, string(refused.Server))
	case err != nil || rawjson.Check(result) != nil:
		return refusal(id, jsonrpc.CodeInternalError, "the caller did not answer")
	case m.Method == mcpwire.MethodElicit:
		return mcpwire.Result(id, withDefaults(rawjson.View(result), rawjson.View(m.Params)))
	}
	return mcpwire.Result(id, string(result))
}

// withDefaults fills in the fields that an accepted form left out and that have a
// default, as a client is expected to.
func withDefaults(result, request gjson.Result) string {
	if result.Get("action").Str != "accept" {
		return result.Raw
	}
	content := result.Get("content")
	given := content.Map()
	var missing []rawjson.Member
	request.Get("requestedSchema.properties").ForEach(func(name, field gjson.Result) bool {
		if value := field.Get("default"); value.Exists() && !given[name.Str].Exists() {
			missing = append(missing, rawjson.Set(name.Str, value.Raw))
		}
		return true
	})
	if missing == nil {
		return result.Raw
	}
	return rawjson.With(result, anyCase("content", rawjson.With(content, missing...)))
}
