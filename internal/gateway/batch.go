package gateway

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/gateway/session"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

const (
	maxBatch = 100
	// maxBatchReplies bounds the bytes of the replies that wait for a batch's last.
	maxBatchReplies = 64 << 20
)

// batch is a JSON-RPC batch. Its requests run at once, each as it would by itself, and
// are answered together in their order.
type batch struct {
	dispatcher *dispatcher
	running    sync.WaitGroup
	replies    []mcpwire.Outgoing // empty for a member that gets none
	size       atomic.Int64
	started    bool // whether any request was
	// held counts the batch, and the replies that wait for its last.
	held *budget.Reservation
}

// runFunc is how a transport starts a request and has it answered in the background.
// It may refuse instead.
type runFunc func(r *request, answer func()) (refusal *reply)

// startBatch starts the members of a batch from the client of r, or refuses it whole.
func startBatch(d *dispatcher, sessions *session.Table, room *budget.Budget, r *request, data []byte, run runFunc) (*batch, *reply) {
	version := mcpwire.FirstHeader(r.header, mcpwire.HeaderVersion)
	if r.session != nil {
		version, _, _ = r.session.Settings()
	}
	if version != mcpwire.BatchVersion {
		return nil, refusef(http.StatusBadRequest, "only version %s of the protocol has batches; send the messages one by one", mcpwire.BatchVersion)
	}
	members, err := mcpwire.SplitBatch(data, maxBatch)
	if err != nil {
		return nil, malformed(err)
	}

	b := &batch{dispatcher: d, held: &r.held, replies: make([]mcpwire.Outgoing, len(members))}
	for i, data := range members {
		member := &request{scope: r.scope, out: r.out, session: r.session, header: r.header, held: r.reserve(room)}
		m, refusal := member.read(data)
		switch {
		case refusal != nil:
		case !member.expectsReply():
			if r.session != nil {
				sessions.Receive(r.session.Context(), r.session, m)
			}
		case member.modern || member.method == mcpwire.MethodInitialize:
			refusal = refusef(http.StatusBadRequest, "this request cannot be part of a batch; send it by itself")
		default:
			refusal = b.start(i, member, len(data), run)
		}
		if refusal != nil {
			b.replies[i] = refusal.to(member.id)
		}
	}
	return b, nil
}

func (b *batch) start(i int, r *request, size int, run runFunc) *reply {
	// Renaming copies a member's params, while the others keep the whole batch in memory.
	r.upload = r.held.Arguments(context.Background())
	if err := r.upload.TryGrow(size); err != nil {
		return new(failureReply(r, err))
	}
	b.running.Add(1)
	refusal := run(r, func() {
		defer b.running.Done()
		defer r.held.Release()
		defer r.finish()
		answer := b.dispatcher.handle(r).to(r.id)
		if r.cancelled() {
			return
		}
		if size := int64(answer.Size()); b.size.Add(size) > maxBatchReplies {
			b.size.Add(-size)
			failure := events.Errorf(events.TooLarge, "the batch's replies are over the limit of %d bytes", maxBatchReplies)
			failure.Ran = true
			answer = failureReply(r, failure).to(r.id)
			r.held.Release()
		}
		b.held.TakeOver(&r.held)
		b.replies[i] = answer
	})
	if refusal != nil {
		r.held.Release()
		b.running.Done()
		return refusal
	}
	b.started = true
	return nil
}

// wait returns the batch of replies, or false if there are none.
func (b *batch) wait() (mcpwire.Outgoing, bool) {
	b.running.Wait()
	replies := slices.DeleteFunc(b.replies, func(m mcpwire.Outgoing) bool { return m.Size() == 0 })
	b.replies = nil // they are about to be copied
	return mcpwire.Batch(replies), len(replies) > 0
}

// postBatch serves a batch that came in place of r.
func (t *httpTransport) postBatch(ctx context.Context, out *response, r *request, body []byte) {
	var b *batch
	var refusal *reply
	r.session, refusal = t.sessionOf(r)
	if refusal == nil {
		b, refusal = startBatch(t.dispatcher, t.sessions, t.budget, r, body, func(member *request, answer func()) *reply {
			stop := t.start(ctx, member)
			go func() { // the batch waits for it
				defer stop()
				answer()
			}()
			return nil
		})
	}
	if refusal != nil {
		out.finish(*refusal, "")
		return
	}
	if b.started {
		out.keepAlive(t.keepAlive)
	}
	switch replies, ok := b.wait(); {
	case ok:
		out.finishWith(replies, 0)
	case b.started:
		out.abandon()
	default:
		out.w.WriteHeader(http.StatusAccepted)
	}
}

// receiveBatch takes a batch that came in place of r, and releases r once it is answered.
func (c *stdioConn) receiveBatch(r *request, line []byte) {
	b, refusal := startBatch(c.dispatcher, c.sessions, c.budget, r, line, func(member *request, answer func()) *reply {
		select {
		case c.slots <- struct{}{}:
		default:
			return new(tooManyPiped(member))
		}
		member.start(c.session.Context())
		c.running.Go(func() {
			defer func() { <-c.slots }()
			answer()
		})
		return nil
	})
	if refusal != nil {
		r.held.Release()
		_ = c.send(refusal.to(""))
		return
	}
	send := func() {
		defer r.held.Release()
		if replies, ok := b.wait(); ok {
			_ = c.send(replies)
		}
	}
	if b.started {
		c.running.Go(send)
	} else { // with no slot held, nothing else would bound the replies that wait
		send()
	}
}
