package workers

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
)

// catchUp is how long this worker gets to learn what an agent has already seen
// through another. It outlasts a client's memory of a private server.
const catchUp = 3 * time.Second

type verb struct {
	run     func(context.Context, *apiExchange) (apiReply, error)
	timeout time.Duration // of a request that sets none
}

var verbs = map[string]verb{
	"catalog": {catalogVerb, apiTimeout},
	"ensure":  {ensureVerb, apiTimeout},
	"refresh": {refreshVerb, apiTimeout},
	"call":    {run: callVerb},
}

// apiExchange is a request from a verified caller.
type apiExchange struct {
	apiRequest
	caller *access.Caller
	client *client.Client
	nc     *nats.Conn
}

func (x *apiExchange) on() client.Caller { return client.Caller{Token: x.Token, Session: x.Session} }

// show returns a server as the caller may see it.
func (x *apiExchange) show(s *client.Server) *apiServer {
	shown := &apiServer{Status: s.Status()}
	shown.Error = x.caller.Reason(shown.Error)
	if shown.Listed {
		shown.Snapshot = snapshotOf(s.Record())
		shown.Catalog = s.Filter(func(tool events.Definition) bool { return x.caller.May(access.See, access.Tool(s.Name(), tool.Name)) }).Catalog()
		if shown.Tools = len(shown.Catalog.Tools); x.caller.Tools != nil {
			shown.Catalog.Skipped = nil
		}
	}
	return shown
}

// find returns the server that the request names, waiting a while if the agent
// has seen a later state of it than this worker has.
func (x *apiExchange) find(ctx context.Context) (s *client.Server, err error) {
	if (x.Server == "") == (x.URL == "") {
		return nil, badRequest(`the request needs either "server" or "url"`)
	}
	patience, cancel := context.WithTimeout(ctx, catchUp)
	defer cancel()
	_ = store.Retry(patience, func() error {
		if s, err = x.lookUp(ctx); x.behind(s, err) {
			return errors.New("this worker is behind")
		}
		return nil
	})
	return s, err
}

func (x *apiExchange) behind(s *client.Server, err error) bool {
	switch {
	case x.Revision == 0 && x.pin == nil:
		return false
	case err != nil:
		return errors.Is(err, events.UnknownServer)
	}
	r := s.Record()
	if r.Private != nil {
		return false // no watch brings it up to date, and its owner judges the pin
	}
	return r.Revision < x.Revision || x.pin != nil && (x.pin.AheadOf(r) || r.Revision < x.pin.Revision)
}

func (x *apiExchange) lookUp(ctx context.Context) (*client.Server, error) {
	if x.URL != "" {
		if refusal := mayEnsure(x.caller); refusal != nil {
			return nil, refusal
		}
		return x.client.Ensure(ctx, client.OnDemand{URL: x.URL, Headers: x.Headers, Transport: x.Transport})
	}
	s, ok := x.client.Snapshot().Server(x.Server)
	if !ok || !x.caller.May(access.See, access.Server(x.Server)) {
		return nil, rpc.ErrNoServer(x.caller.Tenant, x.Server)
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
	if x.URL != "" {
		return apiReply{}, badRequest(`catalog takes no "url"; use ensure`)
	} else if x.Server != "" {
		return describeVerb(ctx, x)
	}
	reply := apiReply{Servers: []apiServer{}}
	for s := range x.client.Snapshot().Servers() {
		if !x.caller.May(access.See, access.Server(s.Name())) {
			continue
		}
		if own, err := x.own(ctx, s); err != nil {
			status := client.Status{Tenant: x.caller.Tenant, Name: s.Name(), State: events.Reconnecting, Error: x.caller.Reason(err.Error())}
			reply.Servers = append(reply.Servers, apiServer{Status: status})
		} else {
			reply.Servers = append(reply.Servers, *x.show(own))
		}
	}
	return reply, nil
}

func ensureVerb(ctx context.Context, x *apiExchange) (apiReply, error) {
	if x.URL == "" {
		return apiReply{}, badRequest(`ensure needs a "url"`)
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
	ctx = audit.WithActor(ctx, x.caller.Name)
	s, err := x.find(ctx)
	if err != nil {
		return apiReply{}, err
	}
	if s.Record().Private == nil && !x.caller.May(access.SeeWithheld, access.Target{}) {
		return apiReply{}, events.Errorf(events.Denied, "only an admin's token may refresh a registered server")
	}
	if s, err = s.Refresh(ctx); err != nil {
		return apiReply{}, err
	}
	return apiReply{Server: x.show(s)}, nil
}

func callVerb(ctx context.Context, x *apiExchange) (apiReply, error) {
	var req client.Request
	switch {
	case x.Tool != "" && x.Method == "" && x.Params == "":
		req = client.ToolCall(x.Tool, []byte(x.Arguments))
	case x.Method != "" && x.Tool == "" && x.Arguments == "":
		req = client.Request{Method: x.Method, Params: []byte(x.Params)}
	default:
		return apiReply{}, badRequest(`a call needs either "tool" with its "arguments", or "method" with its "params"`)
	}
	req.Caller, req.AnyCatalog, req.LogLevel = x.on(), x.pin == nil, x.LogLevel
	if x.Progress != "" {
		if !rpc.InInbox(x.Progress) {
			return apiReply{}, badRequest(`"progress" must be a subject under the caller's inbox`)
		}
		req.OnNotify = func(method string, params []byte) {
			if note, err := rawjson.Marshal(apiNote{events.Format, method, events.Raw(params)}); err == nil {
				_ = x.nc.Publish(x.Progress, note) // progress may be lost
			}
		}
	}
	s, err := x.find(ctx)
	if err != nil {
		return apiReply{}, err
	}
	if x.pin != nil {
		ctx = rpc.WithPin(ctx, *x.pin)
	}
	result, err := s.Do(ctx, req)
	return apiReply{Result: result.JSON, StateLost: result.StateLost}, err
}
