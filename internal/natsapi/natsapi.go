// Package natsapi is the request API: a NATS micro service through which an agent in
// any language uses the fleet with plain requests. It is a user of package client, like
// any agent, so its calls take the same path as all others.
package natsapi

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/search"
)

const (
	// format is the version of the requests, responses and notifications.
	format = 1

	maxRequests     = 4096
	maxRequestBytes = 64 << 20
	// defaultTimeout bounds a request that sets no timeout, unless it is a call, which
	// its server's limits bound.
	defaultTimeout = 2 * time.Minute
)

// Options configure a [Service].
type Options struct {
	Link   rpc.Link
	Worker string // the ID of the worker that serves it
	Tokens *access.Directory
	// Clients lends a tenant's client until done is called.
	Clients func(ctx context.Context, tenant string) (c *client.Client, done func(), err error)
	// Meaning, if set, has search go by meaning as well as by words.
	Meaning search.Meaning
}

// Service is one worker's share of the request API.
type Service struct {
	opts      Options
	ctx       context.Context // ends the requests in hand
	service   micro.Service
	cancelSub *nats.Subscription
	cancels   cancels
	pacers    sync.Map // tenant → *pace.Pacer
	indexes   indexes
	serving   sync.WaitGroup
	closing   chan struct{} // closed by Close

	mu      sync.Mutex
	places  *budget.Places
	stopped bool
}

// Start starts taking requests. Those in hand are cancelled when ctx ends. If it fails
// with a service all the same, that is still to be closed.
func Start(ctx context.Context, o Options) (*Service, error) {
	s := &Service{opts: o, ctx: ctx, places: budget.NewPlaces(maxRequests), closing: make(chan struct{})}
	var err error
	if s.service, err = micro.AddService(o.Link.Conn, micro.Config{
		Name: string(o.Link.Namespace), Version: "1.0.0", Description: "MCP catalogs and calls",
		Metadata: map[string]string{"worker": o.Worker},
	}); err != nil {
		return nil, err
	}
	// Every worker hears a cancel, since the agent cannot know which has its call.
	// It is outside the service, which stops while calls are still draining.
	s.cancelSub, err = o.Link.Conn.Subscribe(o.Link.Subject("api.*.cancel"), s.cancel)
	for name, v := range verbs {
		handler := micro.HandlerFunc(func(req micro.Request) { s.receive(req, v) })
		err = errors.Join(err, s.service.AddEndpoint(name, handler, micro.WithEndpointSubject(o.Link.Subject("api.*."+name))))
	}
	return s, err
}

// StopListening leaves new requests to the other workers.
func (s *Service) StopListening() { _ = s.service.Stop() }

// Close withdraws the calls that await approval, and waits for the other requests in hand.
func (s *Service) Close() {
	s.mu.Lock()
	if !s.stopped {
		close(s.closing)
	}
	s.stopped = true
	s.mu.Unlock()
	s.serving.Wait()
	_ = s.cancelSub.Unsubscribe()
}

func (s *Service) cancel(msg *nats.Msg) {
	tenant, err := tenantOf(msg.Subject)
	req, malformed := parseRequest(msg.Data)
	if err = cmp.Or(err, malformed); err == nil && req.ID == "" {
		err = badRequest(`a cancel needs the "id" of a request`)
	}
	var reply response
	if err != nil {
		reply.Error = failureOf(err)
	} else {
		s.cancels.cancel(cancelKeyOf(tenant, req))
	}
	if rpc.InInbox(msg.Reply) {
		s.respond(&exchange{tenant: tenant}, msg.Reply, reply)
	}
}

func tenantOf(subject string) (string, error) {
	tenant, err := events.ParseToken(strings.Split(subject, ".")[2])
	if err == nil {
		err = events.CheckName(tenant)
	}
	if err != nil {
		return "", badRequest("the subject's tenant: %v", err)
	}
	return tenant, nil
}

// failureOf gives an error a code, if it has none of its own.
func failureOf(err error) *events.Error {
	if failure, ok := errors.AsType[*events.Error](err); ok {
		return failure
	}
	return events.Errorf(events.Unavailable, "%v", err)
}
