package rpc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/store"
)

// pullTimeout is how long each side of a transfer waits for the other.
const pullTimeout = 10 * time.Second

// maxTransferBytes bounds what a forged transfer can make its receiver allocate.
const maxTransferBytes = 1 << 30

// Transfer stands in for a body too large for one message. The receiver pulls it:
// a request to Subject with a decimal offset is answered with bytes from there.
// Pushing would overrun a slow receiver, and NATS would drop chunks.
type Transfer struct {
	Subject string `json:"subject"`
	Size    int    `json:"size"`
}

// Inline reports whether a body of n bytes travels in the message itself. The
// limit is well under max_payload, so that many results at once stay within what
// NATS buffers for one client.
func (l Link) Inline(n int) bool { return n <= min(store.ChunkSize(l.Conn)/2, 128<<10) }

// Fits reports whether n bytes fit in one message at all.
func (l Link) Fits(n int) bool { return n <= store.ChunkSize(l.Conn) }

// Offer is a body waiting to be pulled.
type Offer struct {
	Transfer
	sub    *nats.Subscription
	pulled chan int // how far the receiver has come
}

// OfferTo offers a worker's answer to an agent of the tenant.
func (l Link) OfferTo(tenant string, body []byte) (*Offer, error) {
	return l.offer(l.Subject("pull."+events.Token(tenant)+"."+rand.Text()), body)
}

func (l Link) offer(subject string, body []byte) (*Offer, error) {
	o := &Offer{Transfer: Transfer{Subject: subject, Size: len(body)}, pulled: make(chan int, 1)}
	var err error
	o.sub, err = l.Conn.Subscribe(subject, func(msg *nats.Msg) {
		from, err := strconv.Atoi(string(msg.Data))
		if err != nil || from < 0 || from >= len(body) || !InInbox(msg.Reply) {
			return
		}
		to := min(from+store.ChunkSize(l.Conn), len(body))
		_ = msg.Respond(body[from:to]) // the receiver times out if this fails
		select {
		case <-o.pulled:
		default:
		}
		o.pulled <- to
	})
	return o, err
}

// Wait keeps the offer open until it has been pulled, the receiver has gone
// quiet, revoked is closed or ctx ends. Asking for the same bytes again is no progress.
func (o *Offer) Wait(ctx context.Context, revoked <-chan struct{}) {
	defer o.Close()
	quiet := time.NewTimer(pullTimeout)
	defer quiet.Stop()
	for furthest := 0; ; {
		select {
		case n := <-o.pulled:
			if n == o.Size {
				return
			}
			if n > furthest {
				furthest = n
				quiet.Reset(pullTimeout)
			}
		case <-quiet.C:
			return
		case <-revoked:
			return
		case <-ctx.Done():
			return
		}
	}
}

// Close withdraws the offer.
func (o *Offer) Close() { _ = o.sub.Unsubscribe() }

// Pull fetches an offered body into room. The caller has checked that Size is acceptable.
// An error of type [*events.Error] is room's refusal.
func (l Link) Pull(ctx context.Context, t *Transfer, room budget.Meter) ([]byte, error) {
	if t.Size <= 0 || t.Size > maxTransferBytes {
		return nil, fmt.Errorf("a transfer of %d bytes is not possible", t.Size)
	}
	if err := room.Grow(t.Size); err != nil {
		return nil, err
	}
	body := make([]byte, 0, t.Size)
	for len(body) < t.Size {
		attempt, cancel := context.WithTimeout(ctx, pullTimeout)
		msg, err := l.Conn.RequestWithContext(attempt, t.Subject, strconv.AppendInt(nil, int64(len(body)), 10))
		cancel()
		if err != nil {
			return nil, fmt.Errorf("pulling byte %d of %d: %w", len(body), t.Size, err)
		}
		if len(msg.Data) == 0 || len(body)+len(msg.Data) > t.Size {
			return nil, fmt.Errorf("pulling byte %d of %d: got a chunk of %d bytes", len(body), t.Size, len(msg.Data))
		}
		body = append(body, msg.Data...)
	}
	return body, nil
}

// decline ends an offer that will not be pulled, by asking for its last byte.
func (l Link) decline(t *Transfer) {
	_ = l.Conn.PublishRequest(t.Subject, l.Conn.NewInbox(), []byte(strconv.Itoa(t.Size-1))) // or else it times out
}

// PullFromCaller is Pull for a transfer that a caller named, and so might have
// aimed at any subject.
func (l Link) PullFromCaller(ctx context.Context, t *Transfer, limit int, room budget.Meter) ([]byte, *events.Error) {
	if t.Size > limit {
		return nil, tooLarge(t.Size, limit)
	}
	if !l.inInbox(t.Subject) {
		return nil, events.Errorf(events.BadRequest, "a transfer's subject must be under the caller's inbox")
	}
	body, err := l.Pull(ctx, t, room)
	if refusal, ok := errors.AsType[*events.Error](err); ok {
		return nil, refusal
	}
	if err != nil {
		return nil, events.Errorf(events.Unavailable, "receiving the request: %v", err)
	}
	return body, nil
}

func tooLarge(size, limit int) *events.Error {
	return events.Errorf(events.TooLarge, "the request is %d bytes, and the limit is %d", size, limit)
}
