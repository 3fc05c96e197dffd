package rpc

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/toolberth/toolberth/internal/store"
)

// maxAnswerBytes bounds a caller's answer to a server's question.
const maxAnswerBytes = 32 << 20

// remote is the worker's end of one request that came over NATS.
type remote struct {
	link    Link
	request *Incoming
	reply   string
	cancel  context.CancelFunc

	mu        sync.Mutex
	alive     *time.Timer // nil once stopped
	unpinged  int
	asked     uint64
	questions map[uint64]chan *Incoming
}

// start returns the request's context, and wires in to the caller.
func (r *remote) start(ctx context.Context, in *Incoming) context.Context {
	if in.Timeout > 0 {
		ctx, r.cancel = context.WithTimeout(ctx, in.Timeout.Std())
	} else {
		ctx, r.cancel = context.WithCancel(ctx)
	}
	if in.Listens {
		in.Notify = func(method string, params []byte) {
			r.send(ctx, Reply{Kind: frameNotify, Method: method, Body: params})
		}
	}
	if in.Answers {
		in.Ask = r.ask
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.alive = time.AfterFunc(aliveInterval, r.sendAlive)
	return ctx
}

func (r *remote) sendAlive() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.alive == nil {
		return
	}
	r.unpinged++
	if r.unpinged > abandonIntervals {
		r.cancel()
	}
	if r.link.Conn.IsConnected() {
		r.send(context.Background(), Reply{Kind: frameAlive})
	}
	r.alive.Reset(aliveInterval)
}

func (r *remote) stop() {
	r.cancel()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.alive.Stop()
	r.alive = nil
}

func (r *remote) followUp(in *Incoming) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch in.Op {
	case opCancel:
		r.cancel()
	case opPing:
		r.unpinged = 0
	case opAnswer:
		if answer := r.questions[in.Question]; answer != nil {
			delete(r.questions, in.Question)
			answer <- in
		}
	}
}

func (r *remote) ask(ctx context.Context, method string, params []byte) ([]byte, error) {
	answer := make(chan *Incoming, 1)
	r.mu.Lock()
	if r.questions == nil {
		r.questions = map[uint64]chan *Incoming{}
	}
	r.asked++
	n := r.asked
	r.questions[n] = answer
	r.mu.Unlock()

	r.send(ctx, Reply{Kind: frameAsk, Method: method, Question: n, Body: params})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case in := <-answer:
		if in.Error != nil {
			return nil, in.Error
		}
		body, failure := in.readBody(ctx, maxAnswerBytes, r.request.Held().Result(ctx))
		if failure != nil {
			return nil, failure
		}
		return body, nil
	}
}

func (r *remote) result(ctx context.Context, reply Reply) {
	reply.Kind = frameResult
	// A server's error can be as large as a result, and only bodies are chunked.
	if reply.Error != nil {
		failure := *reply.Error
		if !r.link.Inline(len(failure.Server)) {
			reply.Body, failure.Server = []byte(failure.Server), ""
		}
		// In JSON a byte can take six, and a head that does not fit is never sent.
		if room := store.ChunkSize(r.link.Conn) / 12; len(failure.Message) > room {
			failure.Message = strings.ToValidUTF8(failure.Message[:room], "") + "..."
		}
		reply.Error = &failure
	}
	r.send(ctx, reply)
}

// send publishes a frame, and waits until a large body has been pulled. A frame
// that cannot be sent is lost, which the caller notices by the silence.
func (r *remote) send(ctx context.Context, reply Reply) {
	reply.Format = frameFormat
	if !r.link.Inline(len(reply.Body)) {
		offer, err := r.link.OfferTo(r.request.Tenant, reply.Body)
		if err != nil {
			return
		}
		defer offer.Wait(ctx, r.request.revoked)
		reply.Transfer, reply.Body = &offer.Transfer, nil
	}
	if data, err := encodeFrame(&reply, reply.Body); err == nil {
		_ = r.link.Conn.Publish(r.reply, data)
	}
}
