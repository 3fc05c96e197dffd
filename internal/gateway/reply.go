package gateway

import (
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// reply is the outcome of a request. It is kept in parts, so that a large result
// is written from where it lies.
type reply struct {
	parts  [3]string
	failed bool // the first part is an error, not a result
	status int  // over HTTP; zero is 200
}

func result(json string) reply { return reply{parts: [3]string{json}} }

// modernResult returns a legacy result as a modern one, without copying it.
func modernResult(json string) reply {
	rest := strings.TrimLeft(json[1:], " \t\r\n")
	if rest[0] == '}' {
		return result(`{"resultType":"complete"}`)
	}
	return reply{parts: [3]string{`{"resultType":"complete",`, rest}}
}

func errorReply(e *jsonrpc.Error) reply {
	return reply{failed: true, parts: [3]string{mcpwire.ErrorJSON(e)}}
}

func errorf(code int64, format string, args ...any) reply {
	return errorReply(mcpwire.Errorf(code, format, args...))
}

// malformed returns the reply to a message that breaks the protocol, or nil for nil.
func malformed(e *jsonrpc.Error) *reply {
	if e == nil {
		return nil
	}
	return new(errorReply(e).withStatus(http.StatusBadRequest))
}

// refusef returns the reply to a request that a transport cannot take.
func refusef(status int, format string, args ...any) *reply {
	return new(errorf(jsonrpc.CodeInvalidRequest, format, args...).withStatus(status))
}

func tooLarge(limit int) *reply {
	return refusef(http.StatusRequestEntityTooLarge, "the message is over the limit of %d bytes, and was not run; send less, or raise --max-body", limit)
}

func (r reply) withStatus(status int) reply {
	r.status = status
	return r
}

// to returns the response to the request with that ID.
func (r reply) to(id string) mcpwire.Outgoing {
	if r.failed {
		return mcpwire.Failure(id, r.parts[0])
	}
	return mcpwire.Result(id, r.parts[:]...)
}

func textBlock(text string) string { return `{"type":"text","text":` + rawjson.Quote(text) + `}` }
