package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/telemetry/logthrottle"
)

const (
	// ackWait is how long a message waits for another delivery, after its handler has
	// failed or its worker was lost.
	ackWait = 5 * time.Second
	// maxDeliveries, about ten minutes' worth, is when a message that keeps failing is
	// given up. Nothing is delivered while NATS is away, so an outage uses up none.
	maxDeliveries  = 120
	handlersAtOnce = 32
)

// errDropped marks a message that no retry could make sense of.
var errDropped = errors.New("dropping a job")

// Consumer is this worker's share of a durable consumer that all workers read.
type Consumer struct {
	opts     Options
	stream   string
	config   jetstream.ConsumerConfig
	consumer jetstream.Consumer
	// handle's message is acknowledged unless it fails, and then comes again.
	handle   func(context.Context, store.Message) error
	failures logthrottle.Throttle
}

func newConsumer(o Options, stream string, config jetstream.ConsumerConfig, handle func(context.Context, store.Message) error) *Consumer {
	config.AckPolicy, config.AckWait, config.MaxAckPending = jetstream.AckExplicitPolicy, ackWait, 8192
	return &Consumer{opts: o, stream: stream, config: config, handle: handle}
}

// Open finds the durable consumer, or makes it.
func (c *Consumer) Open(ctx context.Context) error {
	config, js := c.config, c.opts.Store.JetStream
	return store.Retry(ctx, func() (err error) {
		attempt, cancel := context.WithTimeout(ctx, ackWait)
		defer cancel()
		c.consumer, err = js.Consumer(attempt, c.stream, config.Durable)
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			c.consumer, err = js.CreateConsumer(attempt, c.stream, config)
		}
		const tooManyPending = 10121
		if store.Refused(err, tooManyPending) {
			config.MaxAckPending = 0 // the next try takes the server's own limit
		}
		c.opts.OnStoreError(err)
		return err
	})
}

// Run handles messages until ctx ends, and opens the consumer again when it breaks.
func (c *Consumer) Run(ctx context.Context) {
	var handlers errgroup.Group
	handlers.SetLimit(handlersAtOnce)
	defer func() { _ = handlers.Wait() }()
	for {
		c.consume(ctx, &handlers)
		if !store.Pause(store.Backoff(ctx)) || c.Open(ctx) != nil {
			return
		}
	}
}

func (c *Consumer) consume(ctx context.Context, handlers *errgroup.Group) {
	messages, err := c.consumer.Messages(jetstream.PullHeartbeat(time.Second), jetstream.PullMaxMessages(store.Batch(c.consumer, 2*handlersAtOnce)))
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
			c.deliver(ctx, msg)
			return nil
		})
	}
}

func (c *Consumer) deliver(ctx context.Context, msg jetstream.Msg) {
	meta, err := msg.Metadata()
	if err != nil {
		return
	}
	c.opts.Lag.Observe(time.Since(meta.Timestamp))
	attempt, cancel := context.WithTimeout(ctx, ackWait-time.Second)
	defer cancel()
	err = c.handle(attempt, store.Message{Subject: msg.Subject(), Seq: meta.Sequence.Stream, Time: meta.Timestamp, Data: msg.Data()})
	c.opts.OnStoreError(err)
	switch {
	case err == nil:
		_ = msg.Ack()
	case errors.Is(err, errDropped):
		c.opts.Log.Warn(err.Error())
		_ = msg.Ack()
	case ctx.Err() != nil:
		_ = msg.Nak() // another worker need not wait for it
	case meta.NumDelivered >= maxDeliveries:
		c.opts.Log.Error("giving up a job that keeps failing", "subject", msg.Subject(), "tries", meta.NumDelivered, "error", err)
		_ = msg.Ack()
	default:
		c.opts.Log.Log(ctx, c.failures.Level(time.Minute), "a job failed, and will be tried again", "subject", msg.Subject(), "error", err)
	}
}
