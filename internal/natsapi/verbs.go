package natsapi

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/pace"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/search"
	"github.com/toolberth/toolberth/internal/store"
)

// catchUp is how long this worker gets to learn what an agent has already seen
// through another. It outlasts a client's memory of a private server.
const catchUp = 3 * time.Second

// encodingCost is about how many times longer it takes to encode a catalog than to send it.
const encodingCost = 10

type verb struct {
	run     func(context.Context, *exchange) (response, error)
	timeout time.Duration // of a request that sets none
	// readOnly lets an answer that finds no room be refused as not run.
	readOnly bool
}

var verbs = map[string]verb{
	"catalog": {run: catalogVerb, timeout: defaultTimeout, readOnly: true},
	"search":  {run: searchVerb, timeout: defaultTimeout, readOnly: true},
	"ensure":  {run: ensureVerb, timeout: defaultTimeout},
	"refresh": {run: refreshVerb, timeout: defaultTimeout},
	"call":    {run: callVerb},

	"task":        {run: taskVerb(startTask), timeout: defaultTimeout},
	"task-get":    {run: aboutTask(getTask), timeout: defaultTimeout, readOnly: true},
	"task-answer": {run: aboutTask(answerTask), timeout: defaultTimeout},
	"task-cancel": {run: aboutTask(cancelTask), timeout: defaultTimeout},
	"task-list":   {run: listTasks, timeout: defaultTimeout, readOnly: true},
}

// exchange is a request in hand. Verbs get it once its caller is verified.
type exchange struct {
	request
	tenant  string
	verb    verb
	held    budget.Reservation
	caller  *access.Caller
	client  *client.Client
	nc      *nats.Conn
	pacers  *sync.Map
	indexes *indexes
	meaning search.Meaning
	closing <-chan struct{}
}

func (x *exchange) on() client.Caller { return client.Caller{Token: x.Token, Session: x.Session} }

// show returns a server as the caller may see it.
func (x *exchange) show(s *client.Server) *server {
	shown := &server{Status: s.Status()}
	shown.Error = x.caller.Reason(shown.Error)
	if shown.Listed {
		shown.Snapshot = snapshotOf(s.Record())
		shown.Catalog = s.Filter(func(tool events.Definition) bool { return x.caller.May(access.See, access.Tool(s.Name(), tool.Name)) }).Catalog()
		shown.Tools = len(shown.Catalog.Tools)
		if !x.caller.SeesEveryTool() {
			shown.Catalog.Skipped = nil
		}
	}
	return shown
}

// find returns the server that the request names, waiting a while if the agent
// has seen a later state of it than this worker has.
func (x *exchange) find(ctx context.Context) (s *client.Server, err error) {
	if (x.Server == "") == (x.URL == "") {
		return nil, badRequest(`the request needs either "server" or "url"`)
	}
	wait, cancel := context.WithTimeout(ctx, catchUp)
	defer cancel()
	_ = store.Retry(wait, func() error {
		if s, err = x.lookUp(ctx); x.behind(s, err) {
			return errors.New("this worker is behind")
		}
		return nil
	})
	return s, err
}

func (x *exchange) behind(s *client.Server, err error) bool {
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

func (x *exchange) lookUp(ctx context.Context) (*client.Server, error) {
	if x.URL != "" {
		if refusal := access.Authorize(x.caller, access.BringServer, access.Target{}); refusal != nil {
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
func (x *exchange) own(ctx context.Context, s *client.Server) (*client.Server, error) {
	if s.Record().Callers[x.caller.Name] == "" {
		return s, nil
	}
	return x.client.Instance(ctx, s.Name(), x.on())
}

func catalogVerb(ctx context.Context, x *exchange) (response, error) {
	if x.URL != "" {
		return response{}, badRequest(`catalog takes no "url"; use ensure`)
	} else if x.Server != "" {
		return describeVerb(ctx, x)
	}
	// Instances are fetched first, since paced work must not wait.
	var shows []func() server
	for s := range x.client.Snapshot().Servers() {
		if !x.caller.May(access.See, access.Server(s.Name())) {
			continue
		}
		if own, err := x.own(ctx, s); err != nil {
			status := client.Status{Tenant: x.caller.Tenant, Name: s.Name(), State: events.Reconnecting, Error: x.caller.Reason(err.Error())}
			shows = append(shows, func() server { return server{Status: status} })
		} else {
			shows = append(shows, func() server { return *x.show(own) })
		}
	}
	shown, err := x.paced(ctx, shows...)
	return response{Servers: shown}, err
}

// paced makes the servers of an answer, in the tenant's turn.
func (x *exchange) paced(ctx context.Context, shows ...func() server) ([]server, error) {
	shown := make([]server, len(shows))
	if len(shows) == 0 {
		return shown, nil // or any name of a tenant would leave a pacer behind
	}
	return shown, x.pacer().Do(ctx, x.caller.ID, func() (size int) {
		for i, show := range shows {
			shown[i] = show()
			for _, tool := range cmp.Or(shown[i].Catalog, &events.Catalog{}).Tools {
				size += encodingCost * len(tool.JSON)
			}
		}
		return size
	})
}

func (x *exchange) pacer() *pace.Pacer {
	pacer, _ := x.pacers.LoadOrStore(x.caller.Tenant, new(pace.Pacer))
	return pacer.(*pace.Pacer)
}

func ensureVerb(ctx context.Context, x *exchange) (response, error) {
	if x.URL == "" {
		return response{}, badRequest(`ensure needs a "url"`)
	}
	return describeVerb(ctx, x)
}

func describeVerb(ctx context.Context, x *exchange) (response, error) {
	s, err := x.find(ctx)
	if err != nil {
		return response{}, err
	}
	shown, err := x.paced(ctx, func() server { return *x.show(s) })
	return response{Server: &shown[0]}, err
}

func refreshVerb(ctx context.Context, x *exchange) (response, error) {
	ctx = audit.WithActor(ctx, x.caller.Name)
	s, err := x.find(ctx)
	if err != nil {
		return response{}, err
	}
	// A private server's owner checks for itself, but a job carries no token.
	if s.Record().Private == nil {
		if refusal := x.caller.Charge(); refusal != nil {
			return response{}, refusal
		}
		if refusal := access.Authorize(x.caller, access.Refresh, access.Server(s.Name())); refusal != nil {
			return response{}, refusal
		}
	}
	if s, err = s.Refresh(ctx); err != nil {
		return response{}, err
	}
	return response{Server: x.show(s)}, nil
}
