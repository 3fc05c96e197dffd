package rpc

import (
	"context"
	"crypto/rand"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
)

// pullTimeout is how long each side of a transfer waits for the other.
const pullTimeout = 10 * time.Second

// Transfer stands in for a body too large for one message. The receiver pulls it:
// a request to Subject with a decimal offset is answered with bytes from there.
// Pushing would overrun a slow receiver, and NATS would drop chunks.
type Transfer struct {
	Subject string `json:"subject"`
	Size    int    `json:"size"`
	// Chunk, if set, is the most bytes that an answer has. The offset may then be followed by a
	// space and a length, which lets the receiver ask for several chunks at once.
	Chunk int `json:"chunk,omitempty"`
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
	// body is nil once the offer is closed. The subscription outlives that for a moment,
	// which would keep it from the collection that follows a large call.
	body atomic.Pointer[[]byte]
}

// OfferTo offers a worker's answer to an agent of the tenant.
func (l Link) OfferTo(tenant string, body []byte) (*Offer, error) {
	return l.offer(l.Subject("pull."+events.Token(tenant)+"."+rand.Text()), body)
}

func (l Link) offer(subject string, body []byte) (*Offer, error) {
	o := &Offer{Transfer: Transfer{Subject: subject, Size: len(body), Chunk: store.ChunkSize(l.Conn)}, pulled: make(chan int, 1)}
	o.body.Store(&body)
	var err error
	o.sub, err = l.Conn.Subscribe(subject, o.answer)
	return o, err
}

func (o *Offer) answer(msg *nats.Msg) {
	body := o.body.Load()
	from, to, ok := o.span(string(msg.Data))
	if body == nil || !ok || !InInbox(msg.Reply) {
		return
	}
	_ = msg.Respond((*body)[from:to]) // the receiver times out if this fails
	select {
	case <-o.pulled:
	default:
	}
	o.pulled <- to
}

// span returns the part of the body that answers a request.
func (t Transfer) span(request string) (from, to int, ok bool) {
	offset, length, hasLength := strings.Cut(request, " ")
	from, err := strconv.Atoi(offset)
	n := t.Chunk
	if err == nil && hasLength {
		n, err = strconv.Atoi(length)
	}
	if err != nil || from < 0 || from >= t.Size || n <= 0 {
		return 0, 0, false
	}
	return from, from + min(n, t.Chunk, t.Size-from), true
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
func (o *Offer) Close() {
	o.body.Store(nil)
	_ = o.sub.Unsubscribe()
}
