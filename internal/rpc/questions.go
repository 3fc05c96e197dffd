package rpc

import (
	"cmp"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// capabilityFor has the capability that a client must have declared for each thing that
// it may be asked. Roots are not among them: those are the server's config's.
var capabilityFor = map[string]string{mcpwire.MethodElicit: "elicitation", mcpwire.MethodSample: "sampling"}

// CannotAnswer returns the refusal that a server gets, unless a client with those
// capabilities can answer the question.
func CannotAnswer(capabilities, method, params string) error {
	refusal := func(code int64, what string) error {
		e := mcpwire.Errorf(code, "the client does not support %s", what)
		return &events.Error{Code: events.ServerError, Message: e.Message, Server: events.Raw(mcpwire.ErrorJSON(e))}
	}
	name, known := capabilityFor[method]
	declared := gjson.Get(capabilities, name)
	if !known || !declared.IsObject() {
		return refusal(jsonrpc.CodeMethodNotFound, method)
	}
	// A client that names no mode has forms alone.
	mode := cmp.Or(gjson.Get(params, "mode").Str, "form")
	if method == mcpwire.MethodElicit && !rawjson.Get(declared, mode).Exists() && (mode != "form" || declared.Get("url").Exists()) {
		return refusal(jsonrpc.CodeInvalidParams, fmt.Sprintf("elicitation in the mode %.40q", mode))
	}
	return nil
}
