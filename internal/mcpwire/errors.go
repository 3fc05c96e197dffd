package mcpwire

import (
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// The error codes of the legacy era that the modern one forbids. For all others,
// use the go-sdk's constants.
const (
	CodeLegacyNoResource = -32002
	CodeLegacyNeedsURL   = mcp.CodeURLElicitationRequired
)

// Errorf returns an error with no data.
func Errorf(code int64, format string, args ...any) *jsonrpc.Error {
	return &jsonrpc.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// UnsupportedVersion returns the error that tells a client which [Versions] there are.
func UnsupportedVersion(requested string) *jsonrpc.Error {
	data, _ := rawjson.Marshal(mcp.UnsupportedProtocolVersionData{Supported: Versions, Requested: requested}) // strings always encode
	return &jsonrpc.Error{Code: mcp.CodeUnsupportedProtocolVersion, Message: "unsupported protocol version", Data: data}
}

// ErrorJSON returns an error's JSON, for [Failure]. Its data, which must be valid
// JSON or empty, is written as it is.
func ErrorJSON(e *jsonrpc.Error) string {
	return rawjson.Object(rawjson.Set("code", fmt.Sprint(e.Code)), rawjson.Set("message", rawjson.Quote(e.Message)), rawjson.Set("data", string(e.Data)))
}
