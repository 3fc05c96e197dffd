package workers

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
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/tenants"
)

const (
	maxAPIRequests     = 4096
	maxAPIRequestBytes = 64 << 20
	// apiTimeout bounds a request that sets no timeout, unless it is a call, which
	// its server's limits bound.
	apiTimeout = 2 * time.Minute
)

// api is the micro service through which an agent in any language uses the fleet
// with plain NATS requests. It is a user of the client package, like any agent.
type api struct {
	w         *Worker
	service   micro.Service
	cancelSub *nats.Subscription
	tenants   *tenants.Cache
	cancels   cancels
	serving   sync.WaitGroup

	mu      sync.Mutex
	count   int
	stopped bool
}

func startAPI(w *Worker) (*api, error) {
	a := &api{w: w}
	a.tenants = tenants.New(tenants.DefaultLimit, func(ctx context.Context, tenant string) (*client.Client, error) {
		return client.New(ctx, w.bus.Conn, client.Options{Tenant: tenant, Namespace: w.opts.Namespace, Logger: w.log})
	})
	var err error
	if a.service, err = micro.AddService(w.bus.Conn, micro.Config{
		Name: string(w.bus.Namespace), Version: "1.0.0", Description: "MCP catalogs and calls",
		Metadata: map[string]string{"worker": w.opts.ID},
	}); err != nil {
		return nil, err
	}
	// Every worker hears a cancel, since the agent cannot know which has its call.
	// It is outside the service, which stops while calls are still draining.
	a.cancelSub, err = w.bus.Conn.Subscribe(w.bus.Subject("api.*.cancel"), a.cancel)
	for name, v := range verbs {
		handler := micro.HandlerFunc(func(req micro.Request) { a.receive(req, v) })
		err = errors.Join(err, a.service.AddEndpoint(name, handler, micro.WithEndpointSubject(w.bus.Subject("api.*."+name))))
	}
	return a, err
}

// stopListening leaves new requests to the other workers.
func (a *api) stopListening() { _ = a.service.Stop() }

// close waits for the requests in hand.
func (a *api) close() {
	a.mu.Lock()
	a.stopped = true
	a.mu.Unlock()
	a.serving.Wait()
	_ = a.cancelSub.Unsubscribe()
	a.tenants.Close()
}

func (a *api) receive(req micro.Request, v verb) {
	reply, data := req.Reply(), req.Data()
	if !rpc.InInbox(reply) {
		return
	}
	tenant, err := tenantOf(req.Subject())
	if err != nil {
		a.respond(tenant, reply, apiReply{Error: refuse(err).Error})
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped || a.count >= maxAPIRequests {
		a.respond(tenant, reply, apiReply{Error: events.Errorf(events.Busy, "worker %s takes no more requests now", a.w.opts.ID)})
		return
	}
	a.count++
	a.serving.Go(func() {
		a.respond(tenant, reply, a.serve(tenant, data, v))
		a.mu.Lock()
		a.count--
		a.mu.Unlock()
	})
}

func (a *api) serve(tenant string, data []byte, v verb) apiReply {
	req, err := a.decode(data)
	if err != nil {
		return apiReply{Error: refuse(err).Error}
	}
	ctx, cancel := context.WithCancel(a.w.drained)
	defer cancel()
	if req.ID != "" {
		defer a.cancels.enter(cancelKeyOf(tenant, req), cancel)()
	}
	if timeout := cmp.Or(req.timeout, v.timeout); timeout > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, timeout)
		defer stop()
	}

	x := &apiExchange{apiRequest: req, nc: a.w.bus.Conn}
	if x.caller, err = a.w.tokens.Verify(ctx, tenant, req.Token); err != nil {
		return apiReply{Error: refuse(err).Error}
	}
	var done func()
	if x.client, done, err = a.tenants.Borrow(ctx, tenant); err != nil {
		return apiReply{Error: refuse(err).Error}
	}
	defer done()
	reply, err := v.run(ctx, x)
	if err != nil {
		return apiReply{Error: x.caller.Failure(refuse(err).Error)}
	}
	return reply
}

// decode reads a request, pulling it first if it was too large for one message.
func (a *api) decode(data []byte) (apiRequest, error) {
	req, err := parseAPIRequest(data)
	if err != nil || req.Transfer == nil {
		return req, err
	}
	data, failure := a.w.link.PullFromCaller(a.w.drained, req.Transfer, maxAPIRequestBytes)
	if failure != nil {
		return req, failure
	}
	return parseAPIRequest(data)
}

func (a *api) respond(tenant, subject string, reply apiReply) {
	reply.Format = events.Format
	msg := &nats.Msg{Subject: subject}
	var err error
	if msg.Data, err = rawjson.Marshal(reply); err != nil {
		reply = apiReply{Format: events.Format, Error: events.Errorf(events.OutcomeUnknown, "the answer cannot be encoded: %v", err)}
		msg.Data, _ = rawjson.Marshal(reply)
	}
	if reply.Error != nil {
		msg.Header = nats.Header{micro.ErrorHeader: {string(reply.Error.Code)}, micro.ErrorCodeHeader: {strconv.Itoa(rpc.Status(reply.Error.Code))}}
	}
	if !a.w.link.Fits(len(msg.Data)) {
		offer, err := a.w.link.OfferTo(tenant, msg.Data)
		if err != nil {
			return
		}
		defer offer.Wait(a.w.drained)
		msg.Data, _ = rawjson.Marshal(apiReply{Format: events.Format, Transfer: &offer.Transfer})
	}
	_ = a.w.bus.Conn.PublishMsg(msg) // the agent times out if this fails
}

func (a *api) cancel(msg *nats.Msg) {
	tenant, err := tenantOf(msg.Subject)
	req, malformed := parseAPIRequest(msg.Data)
	if err = cmp.Or(err, malformed); err == nil && req.ID == "" {
		err = badRequest(`a cancel needs the "id" of a request`)
	}
	var reply apiReply
	if err != nil {
		reply.Error = refuse(err).Error
	} else {
		a.cancels.cancel(cancelKeyOf(tenant, req))
	}
	if rpc.InInbox(msg.Reply) {
		a.respond(tenant, msg.Reply, reply)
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
