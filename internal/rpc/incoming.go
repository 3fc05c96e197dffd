package rpc

import (
	"bytes"
	"context"
	"errors"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
)

// Incoming is a request as its handler sees it. The Listener's functions are
// nil unless the caller asked for them.
type Incoming struct {
	Request
	// Tenant comes from the subject, never from the payload.
	Tenant string
	Listener

	link  Link
	local bool // its body is the caller's own memory
	// shared is the reservation of a front door in this process, which counts the body
	// already. Any other request has its own.
	shared  *budget.Reservation
	own     budget.Reservation
	revoked <-chan struct{}
}

// Identify says who the caller is. From then on the request's bytes count against that
// caller, and the closing of revoked withdraws an answer that is still being pulled.
func (in *Incoming) Identify(caller string, revoked <-chan struct{}) {
	in.own, in.revoked = in.link.Budget.Reserve(budget.Owner{Tenant: in.Tenant, Caller: caller}), revoked
}

// Held returns the request's reservation, which lasts until its answer has been taken.
func (in *Incoming) Held() *budget.Reservation {
	if in.shared != nil {
		return in.shared
	}
	return &in.own
}

// ReadBody returns the body if it is within limit and there is room for it. One that
// is refused is not fetched.
func (in *Incoming) ReadBody(ctx context.Context, limit int) ([]byte, *events.Error) {
	return in.readBody(ctx, limit, in.Held().Arguments(ctx))
}

func (in *Incoming) readBody(ctx context.Context, limit int, room budget.Meter) ([]byte, *events.Error) {
	switch {
	case in.Transfer != nil:
		return in.link.PullFromCaller(ctx, in.Transfer, limit, room)
	case len(in.Body) > limit:
		return nil, tooLarge(len(in.Body), limit)
	case in.shared != nil:
		return in.Body, nil
	}
	count := room.TryGrow
	if in.local {
		count = room.Grow
	}
	if refusal, ok := errors.AsType[*events.Error](count(len(in.Body))); ok {
		return nil, refusal
	}
	if in.local && len(in.Body) > budget.Uncounted {
		// It may still be on its way to the server when the caller has left and uses it again.
		return bytes.Clone(in.Body), nil
	}
	return in.Body, nil
}

func (in *Incoming) claimant() budget.Claimant {
	return budget.Claimant{Tenant: in.Tenant, Token: in.Token}
}
