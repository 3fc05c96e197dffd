package natsapi

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
)

func (s *Service) receive(req micro.Request, v verb) {
	reply, data := req.Reply(), req.Data()
	if !rpc.InInbox(reply) {
		return
	}
	tenant, err := tenantOf(req.Subject())
	x := &exchange{tenant: tenant, verb: v, nc: s.opts.Link.Conn, pacers: &s.pacers, indexes: &s.indexes, meaning: s.opts.Meaning, closing: s.closing}
	if err != nil {
		s.respond(x, reply, response{Error: failureOf(err)})
		return
	}
	from := budget.Claimant{Tenant: tenant, Token: gjson.GetBytes(data, "token").Str}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped || !s.places.Take(from) {
		busy := events.Errorf(events.Busy, "worker %s takes no more requests from this caller now", s.opts.Worker)
		busy.RetryAfter = events.Duration(time.Second)
		s.respond(x, reply, response{Error: busy})
		return
	}
	s.serving.Go(func() {
		s.respond(x, reply, s.serve(x, data))
		x.held.Release()
		s.mu.Lock()
		s.places.Leave(from)
		s.mu.Unlock()
	})
}

func (s *Service) serve(x *exchange, data []byte) response {
	// Only the request says whose it is, so until it is read it counts as the bus caller's.
	unread := s.opts.Link.Budget.Reserve(budget.Owner{Tenant: x.tenant, Caller: access.BusName})
	defer unread.Release()
	var err error
	x.request, err = s.decode(data, unread.Arguments(s.ctx))
	if err != nil {
		return response{Error: failureOf(err)}
	}
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	if x.ID != "" {
		defer s.cancels.enter(cancelKeyOf(x.tenant, x.request), cancel)()
	}
	if timeout := cmp.Or(x.timeout, x.verb.timeout); timeout > 0 {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeout(ctx, timeout)
		defer stop()
	}

	if x.caller, err = s.opts.Tokens.Verify(ctx, x.tenant, x.Token); err != nil {
		return response{Error: failureOf(err)}
	}
	unread.Release()
	x.held = s.opts.Link.Budget.Reserve(budget.Owner{Tenant: x.tenant, Caller: x.caller.Name})
	room := x.held.Arguments(ctx)
	// The message stays in memory beside what was copied out of it, or pulled.
	if err := room.TryGrow(len(data) + len(x.text)); err != nil {
		return response{Error: failureOf(err)}
	}
	var done func()
	if x.client, done, err = s.opts.Clients(ctx, x.tenant); err != nil {
		return response{Error: failureOf(err)}
	}
	defer done()
	reply, err := x.verb.run(x.held.Attach(ctx), x)
	if err != nil {
		return response{Error: x.caller.Failure(failureOf(err))}
	}
	return reply
}

// decode reads a request, pulling it first if it was too large for one message.
func (s *Service) decode(data []byte, room budget.Meter) (request, error) {
	req, err := parseRequest(data)
	if err != nil || req.Transfer == nil {
		return req, err
	}
	data, failure := s.opts.Link.PullFromCaller(s.ctx, req.Transfer, maxRequestBytes, room)
	if failure != nil {
		return req, failure
	}
	return parseRequest(data)
}

func (s *Service) respond(x *exchange, subject string, reply response) {
	reply.Format = format
	msg := &nats.Msg{Subject: subject}
	var err error
	if msg.Data, err = rawjson.Marshal(reply); err != nil {
		reply = response{Format: format, Error: events.Errorf(events.OutcomeUnknown, "the answer cannot be encoded: %v", err)}
		msg.Data, _ = rawjson.Marshal(reply)
	}
	if reply.Error == nil && reply.Result == nil { // a call's answer is counted already
		room := x.held.Result(s.ctx)
		if x.verb.readOnly {
			room = x.held.Arguments(s.ctx)
		}
		if err := room.TryGrow(len(msg.Data)); err != nil {
			reply = response{Format: format, Error: failureOf(err)}
			msg.Data, _ = rawjson.Marshal(reply)
		}
	}
	if reply.Error != nil {
		msg.Header = nats.Header{micro.ErrorHeader: {string(reply.Error.Code)}, micro.ErrorCodeHeader: {strconv.Itoa(rpc.Status(reply.Error.Code))}}
	}
	if !s.opts.Link.Fits(len(msg.Data)) {
		offer, err := s.opts.Link.OfferTo(x.tenant, msg.Data)
		if err != nil {
			return
		}
		var revoked <-chan struct{}
		if x.caller != nil {
			revoked = x.caller.Done()
		}
		defer offer.Wait(s.ctx, revoked)
		msg.Data, _ = rawjson.Marshal(response{Format: format, Transfer: &offer.Transfer})
	}
	_ = s.opts.Link.Conn.PublishMsg(msg) // the agent times out if this fails
}
