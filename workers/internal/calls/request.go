package calls

import (
	"context"
	"errors"
	"sync/atomic"

	"go.opentelemetry.io/otel/trace"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/rules"
	"github.com/toolberth/toolberth/workers/internal/connections"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// Request is a request on its way through the stages, which fill it in.
type Request struct {
	*rpc.Incoming
	Caller *access.Caller // set by Authenticate
	Server *Server        // set by Locate
	// Run is set for a task, and for a call that may become one.
	Run TaskRun
	// Approved is set with Run if the call was held, and has been allowed.
	Approved *Approved

	// Set by readParams. The kind and the name of what is called are read from the
	// params, so that what is checked is what is sent.
	params []byte
	kind   events.Kind
	name   string

	// Hold is set by judge if a rule wants a person to approve the call.
	Hold *rules.Verdict
	// passed has the rules that last judged the call, and did not deny it.
	passed *rulebook

	tracer    trace.Tracer // set by traceCall, if the call is traced
	admission admission    // set by admit

	// Set by send.
	answer    *answer // how it failed, if it did
	sent      bool    // the server may have got it
	toolError bool    // the tool marked its result as a failure
	connLost  bool    // it failed through its connection, and another might do better

	admitted bool // set by beginTask: the task's wait is over
	// HandedOn is set by a handler of [Accept] that has left the call to a run, which accounts for it.
	HandedOn bool
}

// Connections is all that calls know of how a server is reached.
type Connections interface {
	// Acquire waits a while for a connection. Its error is [connections.ErrMoved] or
	// an [*events.Error].
	Acquire(context.Context) (*connections.Lease, error)
}

// Server is an owned server, as its calls see it.
type Server struct {
	*owned.Server
	connections Connections
	queue       queue
	earlier     earlierTools
	rules       atomic.Pointer[rulebook]     // nil until a call meets a rule
	schemas     atomic.Pointer[inputSchemas] // nil until one fails for no clear reason
}

// NewServer returns the calls' view of an owned server.
func NewServer(server *owned.Server, c Connections) *Server {
	return &Server{Server: server, connections: c}
}

// Activity returns how the server's calls are going.
func (s *Server) Activity() events.Activity {
	a := s.Usage.Activity(s.queue.length())
	a.Server = s.Record.Name
	return a
}

// Moved tells a caller to find the server's owner again. Nothing has run.
var Moved = rpc.Reply{Moved: true}

// Refuse returns the reply for an error. One with no code of its own is unavailable.
func Refuse(err error) rpc.Reply {
	if errors.Is(err, connections.ErrMoved) || errors.Is(err, errElsewhere) {
		return Moved
	}
	if failure, ok := errors.AsType[*events.Error](err); ok {
		return rpc.Reply{Error: failure}
	}
	return rpc.Fail(events.Unavailable, "%v", err)
}

// Answer returns the reply that carries a value as JSON.
func Answer[T any](value T) rpc.Reply {
	body, err := rawjson.Marshal(value)
	if err != nil {
		return Refuse(err)
	}
	return rpc.Reply{Body: body}
}
