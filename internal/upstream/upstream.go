// Package upstream speaks MCP to one server: over stdio, streamable HTTP or the
// older SSE transport, in the legacy era (to 2025-11-25) or the modern one.
// Definitions, arguments and results stay raw JSON.
//
// A [Conn] is made of parts, which connect puts together. From the top:
//
//   - caller, lister, changeStream and subscriptions each do one thing for Conn.
//   - tasks waits for the task that a server makes of a call.
//   - session shakes hands, and keeps what the server says about itself.
//   - encoder writes a request as an exchange. sender sends it, with an entry in
//     pending, and health decides whether its failure ends the connection.
//   - checkup looks into a call that met silence, or an answer that is not JSON-RPC.
//   - A transport (stdio, streamable or sse) carries messages both ways. The last
//     two use httpClient, which keeps cookies and sends through a [sockets.Route].
//   - inbox routes what the server sends, and questions answers its requests.
//   - lifetime says whether the connection works, and owns its goroutines.
//
// The go-sdk supplies the protocol's versions, keys and codes, but its client is
// not used. Its transports end a session for one refused call or one stray line,
// cannot tell "not sent" from "may have run", and have no cap on replies. Its
// handshake has no timeout on the probe, takes any failure of it, even a 503, for
// a legacy server, and decodes capabilities into types that lose fields.
package upstream

import (
	"context"
	"log/slog"
	"net/http"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/netguard"
)

// Options configure a connection.
type Options struct {
	Logger *slog.Logger
	// Limits returns the effective limits, which may change while connected.
	// It is required.
	Limits func() events.Limits
	// Version is the version in clientInfo.
	Version string
	// Apps tells the server that its apps can be shown.
	Apps bool
	// Fleet, if set, is the ID of this process's fleet. A handshake with a listener that
	// names the same one fails with CauseLoop.
	Fleet string
	// Memory, if set, is shared by the successive connections to one endpoint.
	Memory *Memory
	// Budget, if set, counts against Owner the messages that are being read and are not
	// known to be for a call, and listings against its tenant.
	Budget *budget.Budget
	Owner  budget.Owner
	// SecretFiles are the files and folders that a child in a sandbox never gets.
	SecretFiles []string
	// Guard is set for an untrusted endpoint, which must then be a URL.
	Guard *netguard.Guard
	Auth  Authorizer
	// BeforeReopen, if set, is asked before a broken stream is opened again. An error is
	// that of a [Host.Probe], and ends the connection.
	BeforeReopen func(context.Context) error
	// OnChange is called for every list_changed notification, and when the change
	// stream opens after a gap. It must not block, and may be called during Dial.
	OnChange func()
	// OnResource is called when a subscribed resource was updated, or may have
	// been during a gap. It must not block.
	OnResource func(uri string, params []byte)
}

// Authorizer supplies bearer tokens. An error from either method is CauseAuth,
// or CauseUnreachable if it has a method Temporary that returns true.
type Authorizer interface {
	// Token returns the token to send, or "" for none.
	Token(ctx context.Context) (string, error)
	// Refused is told of a 401 or 403 to a request that carried token. If it
	// returns true, the request is sent once more with a fresh Token.
	Refused(ctx context.Context, token string, status int, header http.Header) (bool, error)
}

// Request is a call to a tool, prompt, resource or completion.
type Request struct {
	Method string
	// Params is a valid JSON object. Only the protocol's own keys in its _meta,
	// the progress token, and any answers about roots are replaced.
	Params []byte
	// Name is the tool's or prompt's name or the resource's URI.
	Name string
	// Headers are sent over HTTP with this call alone, unless the connection has its own of that name.
	Headers map[string]string
	// Held, if set, counts the result. Large Params are sent from where they lie, and may
	// still be read for a moment after Call has returned.
	Held *budget.Reservation
	// Progress asks for progress even if Params has no progress token.
	Progress bool
	// Clock, if set, is told of progress, which a tool is then always asked for.
	Clock Clock
	// LogLevel is the least severe level of log message wanted; "" is none.
	LogLevel string
	// Capabilities are the caller's. Elicitation and sampling are passed on to a
	// modern server that is Interactive.
	Capabilities []byte
	// OnNotify receives this call's progress and log messages, in order, and never
	// after Call returns. If it falls far behind, the oldest are dropped.
	OnNotify func(method string, params []byte)
	// OnAsk answers an elicitation or sampling request that this call raised on a
	// legacy server that is Interactive, or in a modern one's task. It may run several
	// times at once, and must return when ctx ends. An *events.Error with Server set is
	// answered as that JSON-RPC error.
	OnAsk func(ctx context.Context, method string, params []byte) ([]byte, error)
	// Task is nil for a call that will never be one of toolberth's tasks. Turn may be nil.
	Task Task
	Turn Turn

	// mayBeTask says that the server may answer with a task.
	mayBeTask bool
}

// Clock times a call. It is not a function, which would cost each call an allocation.
type Clock interface {
	// Progress must not block, and may be called just after the call has returned.
	Progress()
}

// Result is the result of a call.
type Result struct {
	// JSON is the result as the server wrote it.
	JSON []byte
	// IsError says that it is a tool's report of its own failure.
	IsError bool
}

// Info describes a connection.
type Info struct {
	Transport events.Transport
	Protocol  string
	// Streaming says that the server announces changes and can do so now.
	Streaming bool
	// Serial says that the server's requests can be tied to a call only while no
	// other is running, so calls should run one at a time.
	Serial bool
}
