package workers

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/bus"
	"github.com/toolberth/toolberth/internal/rawjson"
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
	w       *Worker
	service micro.Service
	tenants tenantClients
	serving sync.WaitGroup

	mu      sync.Mutex
	count   int
	stopped bool
	cancels map[[2]string]context.CancelFunc // by tenant and the request's own ID
}

func startAPI(w *Worker) (*api, error) {
	a := &api{w: w, tenants: tenantClients{w: w, clients: map[string]*tenantClient{}}, cancels: map[[2]string]context.CancelFunc{}}
	var err error
	if a.service, err = micro.AddService(w.bus.Conn, micro.Config{
		Name: string(w.bus.Namespace), Version: "1.0.0", Description: "MCP catalogs and calls",
		Metadata: map[string]string{"worker": w.opts.ID},
	}); err != nil {
		return nil, err
	}
	verbs := map[string]verb{"catalog": catalogVerb, "call": callVerb, "refresh": refreshVerb, "ensure": ensureVerb}
	for name, v := range verbs {
		handler := micro.HandlerFunc(func(req micro.Request) { a.receive(req, v) })
		err = errors.Join(err, a.service.AddEndpoint(name, handler, micro.WithEndpointSubject(w.bus.Subject("api.*."+name))))
	}
	// Every worker hears a cancel, since the agent cannot know which has its call.
	err = errors.Join(err, a.service.AddEndpoint("cancel", micro.HandlerFunc(a.cancel),
		micro.WithEndpointSubject(w.bus.Subject("api.*.cancel")), micro.WithEndpointQueueGroupDisabled()))
	w.services.start(a.tenants.expire)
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
	a.tenants.closeIdle(0)
}

func (a *api) receive(req micro.Request, v verb) {
	reply, data := req.Reply(), req.Data()
	if !bus.InInbox(reply) {
		return
	}
	tenant, err := events.ParseToken(strings.Split(req.Subject(), ".")[2])
	if err != nil {
		a.respond(tenant, reply, apiReply{Error: events.Errorf(events.BadRequest, "%v", err)})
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
	if req.Timeout > 0 {
		defer time.AfterFunc(req.Timeout.Std(), cancel).Stop()
	}
	if id := [2]string{tenant, req.ID}; req.ID != "" {
		a.mu.Lock()
		a.cancels[id] = cancel
		a.mu.Unlock()
		defer func() {
			a.mu.Lock()
			delete(a.cancels, id)
			a.mu.Unlock()
		}()
	}

	x := &apiExchange{apiRequest: req, nc: a.w.bus.Conn}
	if x.caller, err = a.w.tokens.Verify(ctx, tenant, req.Token); err != nil {
		return apiReply{Error: refuse(err).Error}
	}
	var done func()
	if x.client, done, err = a.tenants.get(tenant); err != nil {
		return apiReply{Error: refuse(err).Error}
	}
	defer done()
	reply, err := v(ctx, x)
	if err != nil {
		return apiReply{Error: refuse(err).Error}
	}
	return reply
}

// decode reads a request, pulling it first if it was too large for one message.
func (a *api) decode(data []byte) (req apiRequest, err error) {
	for pulled := false; len(data) > 0; pulled = true {
		req = apiRequest{}
		if err := json.Unmarshal(data, &req); err != nil {
			return req, events.Errorf(events.BadRequest, "the request cannot be read: %v", err)
		}
		if req.Transfer == nil || pulled {
			break
		}
		var failure *events.Error
		if data, failure = a.w.bus.PullFromCaller(a.w.drained, req.Transfer, maxAPIRequestBytes); failure != nil {
			return req, failure
		}
	}
	return req, nil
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
		msg.Header = nats.Header{micro.ErrorHeader: {string(reply.Error.Code)}, micro.ErrorCodeHeader: {statusOf(reply.Error.Code)}}
	}
	if !a.w.bus.Fits(len(msg.Data)) {
		offer, err := a.w.bus.OfferTo(tenant, msg.Data)
		if err != nil {
			return
		}
		defer offer.Wait(a.w.drained)
		msg.Data, _ = rawjson.Marshal(apiReply{Format: events.Format, Transfer: &offer.Transfer})
	}
	_ = a.w.bus.Conn.PublishMsg(msg) // the agent times out if this fails
}

// statusOf returns the number that micro's convention wants beside an error.
func statusOf(code events.Code) string {
	switch code {
	case events.BadRequest:
		return "400"
	case events.Denied:
		return "403"
	case events.UnknownServer, events.UnknownTool:
		return "404"
	case events.StaleSnapshot:
		return "409"
	case events.TooLarge:
		return "413"
	case events.Busy:
		return "429"
	case events.Unavailable:
		return "503"
	}
	return "502"
}

func (a *api) cancel(req micro.Request) {
	var target apiRequest
	tenant, err := events.ParseToken(strings.Split(req.Subject(), ".")[2])
	if err != nil || json.Unmarshal(req.Data(), &target) != nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if cancel := a.cancels[[2]string{tenant, target.ID}]; cancel != nil {
		cancel()
	}
}
