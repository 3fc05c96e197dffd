package workers

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/bus"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// catchUp is how long the API's mirror gets to reach what an agent has already seen.
const catchUp = 2 * time.Second

// apiRequest is the body of every verb. docs/protocol.md says which takes what.
type apiRequest struct {
	Token   string          `json:"token"`
	Session string          `json:"session"`
	Timeout events.Duration `json:"timeout"`
	ID      string          `json:"id"`

	Server    string            `json:"server"`
	URL       string            `json:"url"`
	Headers   map[string]string `json:"headers"`
	Transport events.Transport  `json:"transport"`
	Revision  uint64            `json:"revision"`

	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Method    string          `json:"method"`
	Params    json.RawMessage `json:"params"`
	Snapshot  *bus.Pin        `json:"snapshot"`
	Progress  string          `json:"progress"`
	LogLevel  string          `json:"logLevel"`

	Transfer *bus.Transfer `json:"transfer"`
}

type apiReply struct {
	Format    int             `json:"v"`
	Error     *events.Error   `json:"error,omitempty"`
	Servers   []apiServer     `json:"servers,omitzero"`
	Server    *apiServer      `json:"server,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
	StateLost bool            `json:"stateLost,omitempty"`
	Transfer  *bus.Transfer   `json:"transfer,omitempty"`
}

type apiServer struct {
	client.Status
	Snapshot bus.Pin         `json:"snapshot"`
	Catalog  *events.Catalog `json:"catalog"` // null until it has been listed
}

// apiExchange is a request from a verified caller.
type apiExchange struct {
	apiRequest
	caller *access.Caller
	client *client.Client
	nc     *nats.Conn
}

type verb func(context.Context, *apiExchange) (apiReply, error)

func (x *apiExchange) on() client.Caller { return client.Caller{Token: x.Token, Session: x.Session} }

// show returns a server as the caller may see it.
func (x *apiExchange) show(s *client.Server) *apiServer {
	shown := &apiServer{Status: s.Status(), Snapshot: bus.PinOf(s.Record())}
	if shown.Listed {
		shown.Catalog = s.Filter(func(tool events.Definition) bool { return x.caller.SeesTool(s.Name(), tool.Name) }).Catalog()
		if shown.Tools = len(shown.Catalog.Tools); x.caller.Tools != nil {
			shown.Catalog.Skipped = nil
		}
	}
	return shown
}

// find returns the server that the request names, by name or by URL.
func (x *apiExchange) find(ctx context.Context) (*client.Server, error) {
	switch {
	case (x.Server == "") == (x.URL == ""):
		return nil, events.Errorf(events.BadRequest, `the request needs either "server" or "url"`)
	case x.URL != "":
		if refusal := mayEnsure(x.caller); refusal != nil {
			return nil, refusal
		}
		return x.client.Ensure(ctx, client.OnDemand{URL: x.URL, Headers: x.Headers, Transport: x.Transport})
	}
	var seen bus.Pin
	if x.Snapshot != nil {
		seen = *x.Snapshot
	}
	seen.Revision = max(seen.Revision, x.Revision)
	var s *client.Server
	patience, cancel := context.WithTimeout(ctx, catchUp)
	defer cancel()
	_ = bus.Retry(patience, func() error {
		s, _ = x.client.Snapshot().Server(x.Server)
		if seen.Revision > 0 && (s == nil || s.Status().Revision < seen.Revision || seen.AheadOf(s.Record())) {
			return errors.New("the mirror is behind")
		}
		return nil
	})
	if s == nil || !x.caller.SeesServer(x.Server) {
		return nil, events.Errorf(events.UnknownServer, "tenant %q has no server %q", x.caller.Tenant, x.Server)
	}
	return x.own(ctx, s)
}

// own returns the caller's instance of a server for which it has its own credential.
func (x *apiExchange) own(ctx context.Context, s *client.Server) (*client.Server, error) {
	if s.Record().Callers[x.caller.Name] == "" {
		return s, nil
	}
	return x.client.Instance(ctx, s.Name(), x.on())
}

func catalogVerb(ctx context.Context, x *apiExchange) (apiReply, error) {
	if x.Server != "" || x.URL != "" {
		return describeVerb(ctx, x)
	}
	reply := apiReply{Servers: []apiServer{}}
	for s := range x.client.Snapshot().Servers() {
		if !x.caller.SeesServer(s.Name()) {
			continue
		}
		if own, err := x.own(ctx, s); err != nil {
			status := client.Status{Tenant: x.caller.Tenant, Name: s.Name(), State: events.Reconnecting, Error: err.Error()}
			reply.Servers = append(reply.Servers, apiServer{Status: status})
		} else {
			reply.Servers = append(reply.Servers, *x.show(own))
		}
	}
	return reply, nil
}

func ensureVerb(ctx context.Context, x *apiExchange) (apiReply, error) {
	if x.URL == "" {
		return apiReply{}, events.Errorf(events.BadRequest, `ensure needs a "url"`)
	}
	return describeVerb(ctx, x)
}

func describeVerb(ctx context.Context, x *apiExchange) (apiReply, error) {
	s, err := x.find(ctx)
	if err != nil {
		return apiReply{}, err
	}
	return apiReply{Server: x.show(s)}, nil
}

func refreshVerb(ctx context.Context, x *apiExchange) (apiReply, error) {
	ctx, cancel := context.WithTimeout(audit.WithActor(ctx, x.caller.Name), apiTimeout)
	defer cancel()
	s, err := x.find(ctx)
	if err != nil {
		return apiReply{}, err
	}
	if s.Record().Private == nil && !x.caller.Has(access.Admin) {
		return apiReply{}, events.Errorf(events.Denied, "only an admin's token may refresh a registered server")
	}
	if s, err = s.Refresh(ctx); err != nil {
		return apiReply{}, err
	}
	return apiReply{Server: x.show(s)}, nil
}

func callVerb(ctx context.Context, x *apiExchange) (apiReply, error) {
	req := client.Request{Method: x.Method, Params: x.Params}
	if (x.Tool == "") == (x.Method == "") {
		return apiReply{}, events.Errorf(events.BadRequest, `a call needs either "tool" or "method"`)
	} else if x.Tool != "" {
		req = client.ToolCall(x.Tool, x.Arguments)
	}
	req.Caller, req.AnyCatalog, req.LogLevel = x.on(), x.Snapshot == nil, x.LogLevel
	if x.Progress != "" {
		if !bus.InInbox(x.Progress) {
			return apiReply{}, events.Errorf(events.BadRequest, `"progress" must be a subject under the caller's inbox`)
		}
		req.OnNotify = func(method string, params []byte) {
			note := rawjson.AppendString([]byte(`{"v":1,"method":`), method)
			_ = x.nc.Publish(x.Progress, append(append(append(note, `,"params":`...), params...), '}')) // progress may be lost
		}
	}
	s, err := x.find(ctx)
	if err != nil {
		return apiReply{}, err
	}
	if x.Snapshot != nil && !x.Snapshot.Holds(s.Record()) {
		return apiReply{}, bus.ErrStale(s.Name())
	}
	result, err := s.Do(ctx, req)
	return apiReply{Result: result.JSON, StateLost: result.StateLost}, err
}
