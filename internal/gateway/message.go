package gateway

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// message is one JSON-RPC message from a client. Its parts share the bytes that it
// came in.
type message struct {
	id     string // raw JSON; empty in a notification
	method string // empty in a response
	params gjson.Result
	// result and failure are the raw members of a response.
	result, failure string
}

// parseMessage returns the message, or the reply that refuses it, and then the
// message's ID too if it has a good one.
func parseMessage(data []byte) (m message, refusal *reply) {
	if err := rawjson.Check(data); err != nil {
		return m, new(rpcError(jsonrpc.CodeParseError, "reading the message: %v", err).as(http.StatusBadRequest))
	}
	invalid := func(reason string) *reply {
		return new(rpcError(jsonrpc.CodeInvalidRequest, "%s", reason).as(http.StatusBadRequest))
	}
	envelope := rawjson.View(data)
	if !envelope.IsObject() {
		return m, invalid("a message must be one JSON object; send the members of a batch one by one")
	}
	var version, id, method, result, failure gjson.Result
	twice := false
	envelope.ForEach(func(key, value gjson.Result) bool {
		var into *gjson.Result
		switch key.Str {
		case "jsonrpc":
			into = &version
		case "id":
			into = &id
		case "method":
			into = &method
		case "params":
			into = &m.params
		case "result":
			into = &result
		case "error":
			into = &failure
		default:
			return true
		}
		twice, *into = twice || into.Exists(), value
		return true
	})
	if id.Type == gjson.String || id.Type == gjson.Number {
		m.id = id.Raw
	}
	m.method, m.result, m.failure = method.Str, result.Raw, failure.Raw
	switch {
	case twice:
		return m, invalid("the message has a member twice")
	case version.Str != "2.0":
		return m, invalid(`"jsonrpc" must be "2.0"`)
	case !method.Exists() && result.Exists() != failure.Exists():
		return m, nil
	case m.method == "":
		return m, invalid("the message needs a method, or else a result or an error")
	case id.Exists() && m.id == "":
		return m, invalid("a request's id must be a string or a number")
	case m.params.Type != gjson.Null && !m.params.IsObject():
		return m, invalid("params must be an object")
	}
	return m, nil
}

// reply is the outcome of a request. It is kept in parts, so that a large result
// is written from where it lies.
type reply struct {
	parts  [3]string
	failed bool // the parts are an error, not a result
	status int  // over HTTP; zero is 200
}

func result(json string) reply { return reply{parts: [3]string{json}} }

func rpcError(code int, format string, args ...any) reply {
	return rpcErrorWith(code, fmt.Sprintf(format, args...), "")
}

func rpcErrorWith(code int, text, data string) reply {
	return reply{failed: true, parts: [3]string{object(member{"code", fmt.Sprint(code)}, member{"message", quote(text)}, member{"data", data})}}
}

func (r reply) as(status int) reply {
	r.status = status
	return r
}

// frame is one message to a client, in pieces.
type frame [7]string

// to returns the response to the request with that ID.
func (r reply) to(id string) frame {
	key := `,"result":`
	if r.failed {
		key = `,"error":`
	}
	if id == "" {
		id = "null"
	}
	return frame{`{"jsonrpc":"2.0","id":`, id, key, r.parts[0], r.parts[1], r.parts[2], "}"}
}

func notification(method, params string) frame {
	if strings.TrimSpace(params) == "" {
		params = "{}"
	}
	return frame{`{"jsonrpc":"2.0","method":`, quote(method), `,"params":`, params, "}"}
}

func question(id, method, params string) frame {
	f := notification(method, params)
	f[0] = `{"jsonrpc":"2.0","id":` + id + `,"method":`
	return f
}

func (f *frame) size() (n int) {
	for _, piece := range f {
		n += len(piece)
	}
	return n
}

// writeLine writes the frame with no line break inside it, between two texts.
func (f *frame) writeLine(w io.Writer, before, after string) error {
	_, err := w.Write(bytesOf(before))
	for _, piece := range f {
		if err == nil && piece != "" {
			_, err = w.Write(bytesOf(oneLine(piece)))
		}
	}
	if err == nil {
		_, err = w.Write(bytesOf(after))
	}
	return err
}

// sink takes the messages that go to a client ahead of a request's reply.
type sink interface {
	send(frame) error
}

// leadingID returns the ID of a message of which only the start was kept, if that has it.
func leadingID(start []byte) string {
	id := rawjson.View(start[:min(len(start), 256)]).Get("id")
	if (id.Type == gjson.String || id.Type == gjson.Number) && gjson.Valid(id.Raw) {
		return id.Raw
	}
	return ""
}
