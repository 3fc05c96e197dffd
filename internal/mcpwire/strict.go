package mcpwire

import (
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// ParseStrict reads one message from a client, in one pass. It refuses a batch, and
// whatever two parsers could read in two ways. With a refusal, the message still has
// its ID if that is a good one. Params are an object or nil.
func ParseStrict(data []byte) (Message, *jsonrpc.Error) {
	var e strictEnvelope
	if err := rawjson.CheckMembers(data, e.add); err != nil {
		return Message{}, Errorf(jsonrpc.CodeParseError, "reading the message: %v", err)
	}
	m := Message{Method: rawjson.View(e.method).Str, Result: e.result, Error: e.failure}
	if isID(rawjson.View(e.id)) {
		m.ID = e.id
	}
	if string(e.params) != "null" {
		m.Params = e.params
	}
	var reason string
	switch {
	case !rawjson.View(data).IsObject():
		reason = "a message must be one JSON object; send the members of a batch one by one"
	case e.repeated:
		reason = "the message has a member twice"
	case rawjson.View(e.version).Str != "2.0":
		reason = `"jsonrpc" must be "2.0"`
	case e.method == nil && (m.Result == nil) != (m.Error == nil):
		return m, nil
	case m.Method == "":
		reason = "the message needs a method, or else a result or an error"
	case e.id != nil && m.ID == nil:
		reason = "a request's id must be a string or a number"
	case m.Params != nil && m.Params[0] != '{':
		reason = "params must be an object"
	default:
		return m, nil
	}
	return m, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: reason}
}

// strictEnvelope gathers a message's members, null or not.
type strictEnvelope struct {
	version, id, method, params, result, failure []byte
	repeated                                     bool
}

func (e *strictEnvelope) add(key, value, _ []byte) {
	var member *[]byte
	switch rawjson.View(key).Str {
	case "jsonrpc":
		member = &e.version
	case "id":
		member = &e.id
	case "method":
		member = &e.method
	case "params":
		member = &e.params
	case "result":
		member = &e.result
	case "error":
		member = &e.failure
	default:
		return
	}
	e.repeated = e.repeated || *member != nil
	*member = value
}

func isID(v gjson.Result) bool { return v.Type == gjson.String || v.Type == gjson.Number }

// ID returns the raw ID of the message in a frame that cannot be parsed, such as an
// oversize one, or "" if none is legible.
func (f Frame) ID() string {
	id := rawjson.View(f.Data).Get("id")
	if !isID(id) || !gjson.Valid(id.Raw) {
		return ""
	}
	return id.Raw
}
