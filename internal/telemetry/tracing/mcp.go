package tracing

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/otel/attribute"
)

// The attributes that OpenTelemetry's conventions for MCP ask for, beside the names
// of a method, tool or prompt. Those for a session's ID and a resource's URI are left
// out, since either may be a secret.
const (
	operation       = attribute.Key("gen_ai.operation.name")
	protocolVersion = attribute.Key("mcp.protocol.version")
	transport       = attribute.Key("network.transport")
	networkProtocol = attribute.Key("network.protocol.name")
	requestID       = attribute.Key("jsonrpc.request.id")
	statusCode      = attribute.Key("rpc.response.status_code")
)

// Request returns the attributes of the span of an MCP request, which travels over
// HTTP or else a pipe. The protocol's version is empty if it is not known.
func Request(method, version string, overHTTP bool) []attribute.KeyValue {
	all := []attribute.KeyValue{Method.String(method)}
	if method == "tools/call" {
		all = append(all, operation.String("execute_tool"))
	}
	if version != "" {
		all = append(all, protocolVersion.String(bounded(version)))
	}
	if overHTTP {
		return append(all, transport.String("tcp"), networkProtocol.String("http"))
	}
	return append(all, transport.String("pipe"))
}

// RequestID returns the attribute for a request's ID, which is given as JSON.
func RequestID(id string) attribute.KeyValue {
	if parsed := gjson.Parse(id); parsed.Type == gjson.String {
		id = parsed.Str
	}
	return requestID.String(bounded(id))
}

// ErrorCode returns the attribute for the code of a JSON-RPC error object.
func ErrorCode(object string) attribute.KeyValue {
	return statusCode.String(strconv.FormatInt(gjson.Get(object, "code").Int(), 10))
}

// bounded returns the start of a peer's text, as a copy that keeps no message alive.
func bounded(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxName)], ""))
}
