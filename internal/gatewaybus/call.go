package gatewaybus

import (
	"context"
	"crypto/rand"
	"math"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/rpc"
)

// callTenant stands where a call to a worker has its tenant.
const callTenant = "any"

// What a sealed part of a call is.
const (
	partMessage = "gateway call"
	partNotice  = "gateway notice"
	partAnswer  = "gateway answer"
)

// Call sends a message to one gateway as a caller would to a worker, with every body sealed.
func (b *Bus) Call(ctx context.Context, c link.Call) ([]byte, error) {
	// The ID comes from a client, and goes into a subject.
	if len(c.Gateway) != len(b.id) || strings.Trim(c.Gateway, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") != "" {
		return nil, link.ErrGone
	}
	nonce := rand.Text() // so that no answer can be passed off as another call's
	var l rpc.Listener
	if c.Notify != nil {
		l.Notify = func(_ string, sealed []byte) {
			if notice, err := b.key.Open(sealed, partNotice, nonce); err == nil {
				c.Notify(notice)
			}
		}
	}
	reply := b.client.Do(ctx, c.Gateway, rpc.Request{
		Op: rpc.OpCall, Method: c.Topic, Token: c.Caller, Session: nonce, Body: b.key.Seal(c.Message, partMessage, c.Gateway, c.Topic, nonce),
	}, l)
	switch {
	case reply.Moved:
		return nil, link.ErrGone
	case reply.Error != nil && reply.Error.Code == events.OutcomeUnknown && ctx.Err() == nil:
		return nil, events.Errorf(events.OutcomeUnknown, "lost contact with the gateway that has the call")
	case reply.Error != nil:
		return nil, reply.Error
	}
	return b.key.Open(reply.Body, partAnswer, nonce)
}

func (b *Bus) serve(ctx context.Context, in *rpc.Incoming) rpc.Reply {
	in.Identify(in.Token, nil)
	sealed, failure := in.ReadBody(ctx, math.MaxInt) // the sender has limited it, and the budget does
	if failure != nil {
		return rpc.Reply{Error: failure}
	}
	nonce := in.Session
	message, err := b.key.Open(sealed, partMessage, b.id, in.Method, nonce)
	if err != nil {
		return rpc.Fail(events.Denied, "the message is not a gateway's")
	}
	answer := b.handle(in.Held().Attach(ctx), in.Method, message, func(notice []byte) {
		if in.Notify != nil {
			in.Notify("", b.key.Seal(notice, partNotice, nonce))
		}
	})
	return rpc.Reply{Body: b.key.Seal(answer, partAnswer, nonce)}
}
