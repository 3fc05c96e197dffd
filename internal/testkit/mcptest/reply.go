package mcptest

import (
	"net/http"
	"strconv"
)

const (
	codeParse              = -32700
	codeMethodNotFound     = -32601
	codeInvalidParams      = -32602
	codeInternal           = -32603
	codeServer             = -32000
	codeHeaderMismatch     = -32020
	codeUnsupportedVersion = -32022
)

// Reply is an answer to a request. One of Result, Error and Body is sent.
type Reply struct {
	Result string // the raw result
	Error  string // the raw error object
	// Body is sent with no JSON-RPC envelope: as the HTTP body, or as a line or
	// event on stdio and legacy SSE.
	Body string
	// Status and Header apply to streamable HTTP. On the other transports, a
	// Status above 299 becomes a JSON-RPC error.
	Status int
	Header http.Header

	cut, ignore bool
}

// Result answers with a raw result.
func Result(raw string) *Reply { return &Reply{Result: raw} }

// Text answers a tool call with one piece of text, in either era.
func Text(text string) *Reply { return Result(`{` + content(text) + `,"resultType":"complete"}`) }

func content(text string) string { return `"content":[{"type":"text","text":` + quote(text) + `}]` }

// Fail answers with a JSON-RPC error.
func Fail(code int, message string) *Reply {
	return &Reply{Error: `{"code":` + strconv.Itoa(code) + `,"message":` + quote(message) + `}`}
}

// Status answers with a plain HTTP error.
func Status(status int) *Reply {
	return &Reply{Status: status, Body: http.StatusText(status), Header: http.Header{"Content-Type": {"text/plain"}}}
}

// Cut breaks the connection instead of answering. A child exits with status 1.
func Cut() *Reply { return &Reply{cut: true} }

// Ignore never answers.
func Ignore() *Reply { return &Reply{ignore: true} }

func (p *Reply) withStatus(status int) *Reply {
	p.Status = status
	return p
}

func (p *Reply) encode(id string) string {
	if id == "" {
		id = "null"
	}
	switch {
	case p.Error != "":
		return `{"jsonrpc":"2.0","id":` + id + `,"error":` + p.Error + `}`
	case p.Result != "":
		return `{"jsonrpc":"2.0","id":` + id + `,"result":` + p.Result + `}`
	default:
		return p.Body
	}
}
