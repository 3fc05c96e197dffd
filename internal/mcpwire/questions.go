package mcpwire

import (
	"cmp"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// capabilityFor has the capability that a client must have declared for each thing that
// it may be asked. Roots are not among them: those are the server's config's.
var capabilityFor = map[string]string{MethodElicit: "elicitation", MethodSample: "sampling"}

// CannotAnswer returns the refusal that a server gets, unless a client with those
// capabilities can answer the question.
func CannotAnswer(capabilities, method, params string) *jsonrpc.Error {
	refusal := func(code int64, what string) *jsonrpc.Error {
		return Errorf(code, "the client does not support %s", what)
	}
	name, known := capabilityFor[method]
	declared := gjson.Get(capabilities, name)
	if !known || !declared.IsObject() {
		return refusal(jsonrpc.CodeMethodNotFound, method)
	}
	// A client that names no mode has forms alone.
	mode := cmp.Or(gjson.Get(params, "mode").Str, "form")
	if method == MethodElicit && !rawjson.Get(declared, mode).Exists() && (mode != "form" || declared.Get("url").Exists()) {
		return refusal(jsonrpc.CodeInvalidParams, fmt.Sprintf("elicitation in the mode %.40q", mode))
	}
	return nil
}
