// Package natsapi is the request API: a NATS micro service through which an agent in
// any language uses the fleet with plain requests. It is a user of package client, like
// any agent, so its calls take the same path as all others.
package natsapi

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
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
}

// Service is one worker's share of the request API.
type Service struct {
	opts      Options
	ctx       context.Context // ends the requests in hand
	service   micro.Service
	cancelSub *nats.Subscription
	cancels   cancels
	pacers    sync.Map // tenant → *pace.Pacer
	serving   sync.WaitGroup

	mu      sync.Mutex
	count   int
	stopped bool
}

// Start starts taking requests. Those in hand are cancelled when ctx ends. If it fails
// with a service all the same, that is still to be closed.
func Start(ctx context.Context, o Options) (*Service, error) {
	s := &Service{opts: o, ctx: ctx}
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

// Close waits for the requests in hand.
func (s *Service) Close() {
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	s.serving.Wait()
	_ = s.cancelSub.Unsubscribe()
}

func (s *Service) receive(req micro.Request, v verb) {
	reply, data := req.Reply(), req.Data()
	if !rpc.InInbox(reply) {
		return
	}
	tenant, err := tenantOf(req.Subject())
	if err != nil {
		s.respond(tenant, reply, response{Error: failureOf(err)})
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped || s.count >= maxRequests {
		s.respond(tenant, reply, response{Error: events.Errorf(events.Busy, "worker %s takes no more requests now", s.opts.Worker)})
		return
	}
	s.count++
	s.serving.Go(func() {
		s.respond(tenant, reply, s.serve(tenant, data, v))
		s.mu.Lock()
		s.count--
		s.mu.Unlock()
	})
}

func (s *Service) serve(tenant string, data []byte, v verb) response {
	req, err := s.decode(data)
	if err != nil {
		return response{Error: failureOf(err)}
	}
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	if req.ID != "" {
		defer s.cancels.enter(cancelKeyOf(tenant, req), cancel)()
	}
	if timeout := cmp.Or(req.timeout, v.timeout); timeout > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, timeout)
		defer stop()
	}

	x := &exchange{request: req, nc: s.opts.Link.Conn, pacers: &s.pacers}
	if x.caller, err = s.opts.Tokens.Verify(ctx, tenant, req.Token); err != nil {
		return response{Error: failureOf(err)}
	}
	var done func()
	if x.client, done, err = s.opts.Clients(ctx, tenant); err != nil {
		return response{Error: failureOf(err)}
	}
	defer done()
	reply, err := v.run(ctx, x)
	if err != nil {
		return response{Error: x.caller.Failure(failureOf(err))}
	}
	return reply
}

// decode reads a request, pulling it first if it was too large for one message.
func (s *Service) decode(data []byte) (request, error) {
	req, err := parseRequest(data)
	if err != nil || req.Transfer == nil {
		return req, err
	}
	data, failure := s.opts.Link.PullFromCaller(s.ctx, req.Transfer, maxRequestBytes)
	if failure != nil {
		return req, failure
	}
	return parseRequest(data)
}

func (s *Service) respond(tenant, subject string, reply response) {
	reply.Format = format
	msg := &nats.Msg{Subject: subject}
	var err error
	if msg.Data, err = rawjson.Marshal(reply); err != nil {
		reply = response{Format: format, Error: events.Errorf(events.OutcomeUnknown, "the answer cannot be encoded: %v", err)}
		msg.Data, _ = rawjson.Marshal(reply)
	}
	if reply.Error != nil {
		msg.Header = nats.Header{micro.ErrorHeader: {string(reply.Error.Code)}, micro.ErrorCodeHeader: {strconv.Itoa(rpc.Status(reply.Error.Code))}}
	}
	if !s.opts.Link.Fits(len(msg.Data)) {
		offer, err := s.opts.Link.OfferTo(tenant, msg.Data)
		if err != nil {
			return
		}
		defer offer.Wait(s.ctx)
		msg.Data, _ = rawjson.Marshal(response{Format: format, Transfer: &offer.Transfer})
	}
	_ = s.opts.Link.Conn.PublishMsg(msg) // the agent times out if this fails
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
		s.respond(tenant, msg.Reply, reply)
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
