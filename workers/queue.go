package workers

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/internal/store"
)

// ackWait is how long a message that a lost worker had taken waits for another.
const ackWait = 5 * time.Second

// queue is a durable consumer that all workers share.
type queue struct {
	w      *Worker
	stream string
	config jetstream.ConsumerConfig
	// handle's message is acknowledged unless it fails, and then comes again.
	handle func(context.Context, store.Message) error
}

func (q *queue) open(ctx context.Context) (consumer jetstream.Consumer, err error) {
	config := q.config
	config.AckPolicy, config.AckWait, config.MaxAckPending = jetstream.AckExplicitPolicy, ackWait, 8192
	err = store.Retry(ctx, func() (err error) {
		attempt, cancel := context.WithTimeout(ctx, ackWait)
		defer cancel()
		stream := q.stream
		if consumer, err = q.w.bus.JetStream.Consumer(attempt, stream, config.Durable); errors.Is(err, jetstream.ErrConsumerNotFound) {
			consumer, err = q.w.bus.JetStream.CreateConsumer(attempt, stream, config)
		}
		const tooManyPending = 10121
		switch {
		case store.Refused(err, tooManyPending):
			config.MaxAckPending = 0 // the next try takes the server's own limit
		case errors.Is(err, jetstream.ErrStreamNotFound):
			q.w.store.missing.raise()
		}
		return err
	})
	return consumer, err
}

// run handles messages until ctx ends, and opens the consumer again when it breaks.
func (q *queue) run(ctx context.Context, consumer jetstream.Consumer) {
	var handlers errgroup.Group
	handlers.SetLimit(writesAtOnce)
	defer func() { _ = handlers.Wait() }()
	for err := error(nil); err == nil; consumer, err = q.open(ctx) {
		q.consume(ctx, consumer, &handlers)
		if !store.Pause(store.Backoff(ctx)) {
			return
		}
	}
}

func (q *queue) consume(ctx context.Context, consumer jetstream.Consumer, handlers *errgroup.Group) {
	messages, err := consumer.Messages(jetstream.PullHeartbeat(time.Second), jetstream.PullMaxMessages(store.Batch(consumer, 2*writesAtOnce)))
	if err != nil {
		return
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for {
		msg, err := messages.Next()
		if err != nil {
			return
		}
		handlers.Go(func() error {
			q.deliver(ctx, msg)
			return nil
		})
	}
}

func (q *queue) deliver(ctx context.Context, msg jetstream.Msg) {
	meta, err := msg.Metadata()
	if err != nil {
		return
	}
	q.w.meters.jobLag.Observe(time.Since(meta.Timestamp))
	attempt, cancel := context.WithTimeout(ctx, ackWait-time.Second)
	defer cancel()
	switch err = q.handle(attempt, store.Message{Subject: msg.Subject(), Seq: meta.Sequence.Stream, Data: msg.Data()}); {
	case errors.Is(err, errDropped):
		q.w.log.Warn(err.Error())
		_ = msg.Ack()
	case err == nil:
		_ = msg.Ack()
	case ctx.Err() != nil:
		_ = msg.Nak() // another worker need not wait for it
	}
}
