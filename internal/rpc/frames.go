package rpc

import (
	"context"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/telemetry/tracing"
)

// frameFormat is the format of requests and replies, which they carry as "v".
const frameFormat = 1

// AnyWorker stands for a worker's ID in a request that any of them can serve.
const AnyWorker = "any"

// Op says what a request asks for.
type Op string

// The requests.
const (
	// OpCall relays the body, the params of Method, to a server.
	OpCall Op = "call"
	// OpSubscribe stays open, and relays updates of the resource in the body.
	OpSubscribe Op = "subscribe"
	// OpOpen finds or makes a private record from the [Open] in the body. Any
	// worker can serve it, and answers with a [Place].
	OpOpen Op = "open"
	// OpDescribe renews a private record, and answers with a [Description].
	OpDescribe Op = "describe"
	// OpRefresh is OpDescribe after an explicit refresh.
	OpRefresh Op = "refresh"
	// OpInspect answers with the [events.Activity] of one server, or with no
	// Key of all the tenant's servers on that worker.
	OpInspect Op = "inspect"

	// These follow up on the request whose reply subject is in ID.
	opCancel Op = "cancel"
	opPing   Op = "ping"
	opAnswer Op = "answer"
)

// Request is the head of a message to a worker. On the wire it is one line of
// JSON, and the body follows unencoded.
type Request struct {
	Format int        `json:"v"`
	Op     Op         `json:"op"`
	Key    events.Key `json:"key,omitempty"`
	Method string     `json:"method,omitempty"`
	// Token is a caller's token or a gateway's assertion of one.
	Token   string `json:"token,omitempty"`
	Session string `json:"session,omitempty"`
	// Agent is what a local caller calls itself, for the audit stream alone.
	Agent string `json:"agent,omitempty"`
	// Timeout is the time left to the caller, so that no clocks are compared.
	Timeout events.Duration `json:"timeout,omitempty"`
	// Pin is the catalog that the caller knows.
	Pin          *Pin       `json:"pin,omitempty"`
	LogLevel     string     `json:"logLevel,omitempty"`
	Capabilities events.Raw `json:"capabilities,omitempty"`
	// Headers are those of the client's HTTP request that are to go upstream.
	Headers map[string]string `json:"headers,omitempty"`
	// Listens and Answers say whether the caller takes notify and ask frames.
	Listens bool `json:"listens,omitempty"`
	Answers bool `json:"answers,omitempty"`
	// IfFree has a call answered as Moved unless it can start at once. Its caller has
	// another replica to try.
	IfFree bool `json:"ifFree,omitempty"`
	// IfHeld is set on a call by a sender that knows approvals, if the server has rules.
	IfHeld IfHeld `json:"ifHeld,omitempty"`
	// Task is set on the requests about tasks, and on a call that may become one.
	Task *Task `json:"task,omitempty"`
	// Trace is the caller's span, if it has one.
	Trace tracing.Context `json:"trace,omitzero"`

	ID       string        `json:"id,omitempty"`
	Question uint64        `json:"question,omitempty"`
	Error    *events.Error `json:"error,omitempty"`

	Transfer *Transfer `json:"transfer,omitempty"`
	Body     []byte    `json:"-"`
}

// Pin identifies a catalog as a snapshot had it.
type Pin struct {
	UID       string `json:"uid"`
	Identity  string `json:"identity"`
	Revision  uint64 `json:"revision"`
	Digest    string `json:"digest"`
	Refreshed uint64 `json:"refreshed"`
}

// PinOf returns the pin of a record's catalog.
func PinOf(r *events.Record) Pin {
	p := Pin{UID: r.UID, Identity: r.Identity, Revision: r.Revision, Refreshed: r.Refreshed}
	if r.Catalog != nil {
		p.Digest = r.Catalog.Digest
	}
	return p
}

type pinKey struct{}

// WithPin returns a context for a call that is relayed on behalf of an agent with
// a snapshot of its own, which may be newer or older than the relay's.
func WithPin(ctx context.Context, p Pin) context.Context { return context.WithValue(ctx, pinKey{}, p) }

// PinFor returns the pin given to WithPin, or else that of the record.
func PinFor(ctx context.Context, r *events.Record) Pin {
	if p, ok := ctx.Value(pinKey{}).(Pin); ok {
		return p
	}
	return PinOf(r)
}

// Holds reports whether the record still has the pinned catalog: the same content,
// whoever published it, and no explicit refresh since. A private record that
// expired and was made again counts as the same.
func (p Pin) Holds(r *events.Record) bool {
	now := PinOf(r)
	if p.UID != now.UID {
		return r.Private != nil && p.Digest == now.Digest && now.Refreshed == 0
	}
	return p.Identity == now.Identity && p.Digest == now.Digest && p.Refreshed == now.Refreshed
}

// AheadOf reports whether the pin is of a later state of the same registration.
func (p Pin) AheadOf(r *events.Record) bool {
	return p.UID == r.UID && p.Identity == r.Identity && (p.Revision > r.Revision || p.Refreshed > r.Refreshed)
}

// Subscribed is the method of the first notification of an OpSubscribe, which
// says that the server has accepted it.
const Subscribed = "subscribed"

type frameKind string

const (
	frameResult frameKind = "result"
	frameNotify frameKind = "notify"
	frameAsk    frameKind = "ask"
	// frameAlive is sent every second that a request runs, and is answered with
	// a ping, so that each side notices the loss of the other.
	frameAlive frameKind = "alive"
)

// Reply is the head of a message from a worker, laid out like a Request.
type Reply struct {
	Format int           `json:"v"`
	Kind   frameKind     `json:"kind"`
	Error  *events.Error `json:"error,omitempty"`
	// Moved means that this worker does not own the server, or leaves the call to another
	// replica, and nothing ran.
	Moved bool `json:"moved,omitempty"`
	// Load counts the calls running and waiting at a replica that is Moved only for being busy.
	Load int `json:"load,omitempty"`
	// Child identifies the stdio child that answered. Restarted is set on a
	// caller's first result from one that replaced another.
	Child     string `json:"child,omitempty"`
	Restarted bool   `json:"restarted,omitempty"`
	// Task says that the body is a task, from [EncodeTask]. With Error it says that the call
	// did not run, and would have become a task if it had had [Request.IfHeld].
	Task bool `json:"task,omitempty"`

	Method   string `json:"method,omitempty"`
	Question uint64 `json:"question,omitempty"`

	Transfer *Transfer `json:"transfer,omitempty"`
	Body     []byte    `json:"-"`
}

// Fail returns the reply for an error.
func Fail(code events.Code, format string, args ...any) Reply {
	return Reply{Error: events.Errorf(code, format, args...)}
}

// Open asks for an on-demand server by URL, or with Server for the caller's
// private instance of a registered one.
type Open struct {
	URL       string            `json:"url,omitempty"`
	Headers   map[string]string `json:"headers,omitempty"`
	Transport events.Transport  `json:"transport,omitempty"`
	Server    string            `json:"server,omitempty"`
	// Local is what a local client brings, sealed for the registration of that SpecSum.
	Local   []byte `json:"local,omitempty"`
	SpecSum string `json:"specSum,omitempty"`
}

// Place says where a private record is served.
type Place struct {
	Key   events.Key `json:"key"`
	Owner string     `json:"owner"`
}

// Description is a private record. Its catalog is left out if it is the one
// that the request pinned.
type Description struct {
	Record  *events.Record  `json:"record"`
	Catalog *events.Catalog `json:"catalog,omitempty"`
	// Idle is how long the record lasts unused.
	Idle events.Duration `json:"idle"`
	// Running says, for [OpLook], that the client has an instance.
	Running bool `json:"running,omitempty"`
}

// InInbox reports whether a worker may answer to the subject. Any other could
// name a KV key or a stream, and have the worker write there with its own rights.
func InInbox(subject string) bool {
	return (strings.HasPrefix(subject, "_INBOX.") || strings.HasPrefix(subject, "_INBOX_")) &&
		!strings.ContainsAny(subject, "*> \t\r\n")
}
