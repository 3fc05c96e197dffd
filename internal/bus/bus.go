// Package bus is toolberth's use of NATS: its buckets and streams, following
// them, heartbeats, and requests of any size between callers and workers.
package bus

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
)

// attemptTimeout bounds one request to JetStream. A request sent to a leader
// that has just died gets no answer, so waiting longer only delays the retry.
const attemptTimeout = 2500 * time.Millisecond

// Bus is one fleet's part of a NATS connection. It owns no goroutine.
type Bus struct {
	Conn      *nats.Conn
	JetStream jetstream.JetStream
	Namespace events.Namespace

	// Records is the catalog bucket, Bodies holds catalogs and their index, and
	// State holds the fleet's ID, tokens and credentials.
	Records, Bodies, State Bucket
}

// New returns the bus of a namespace; "" is the default one. It does no I/O.
func New(nc *nats.Conn, namespace string) (*Bus, error) {
	ns := cmp.Or(events.Namespace(namespace), events.DefaultNamespace)
	if events.Token(string(ns)) != string(ns) {
		return nil, fmt.Errorf("namespace %q may have only letters, digits, - and _", namespace)
	}
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	b := &Bus{Conn: nc, JetStream: js, Namespace: ns}
	b.Records = Bucket{bus: b, Name: ns.CatalogBucket()}
	b.Bodies = Bucket{bus: b, Name: b.StreamName("bodies")}
	b.State = Bucket{bus: b, Name: b.StreamName("state")}
	return b, nil
}

// StreamName returns the name of one of the fleet's streams: jobs, events,
// audit or beats.
func (b *Bus) StreamName(stream string) string { return string(b.Namespace) + "_" + stream }

// Subject returns a subject in the fleet's namespace.
func (b *Bus) Subject(rest string) string { return string(b.Namespace) + "." + rest }

// Backoff paces retries of requests to NATS until ctx ends.
func Backoff(ctx context.Context) backoff.BackOffContext {
	return backoff.WithContext(backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(20*time.Millisecond),
		backoff.WithMultiplier(2),
		backoff.WithMaxInterval(500*time.Millisecond),
		backoff.WithMaxElapsedTime(0),
	), ctx)
}

// Retry calls try until it succeeds, returns a backoff.Permanent error, or ctx
// ends, when the error also names the last failure.
func Retry(ctx context.Context, try func() error) error {
	var last error
	err := backoff.RetryNotify(try, Backoff(ctx), func(err error, _ time.Duration) { last = err })
	if err != nil && ctx.Err() != nil && last != nil {
		return fmt.Errorf("%w (last failure: %w)", err, last)
	}
	return err
}

// Publish stores a message in the stream that takes its subject.
func (b *Bus) Publish(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	if !b.Conn.IsConnected() {
		// The client would buffer it, and deliver it at some later time.
		return nil, nats.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	return b.JetStream.PublishMsg(ctx, msg, append(opts, jetstream.WithRetryAttempts(0))...)
}

func (b *Bus) request(ctx context.Context, subject string, data []byte) (*nats.Msg, error) {
	if !b.Conn.IsConnected() {
		return nil, nats.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	return b.Conn.RequestWithContext(ctx, subject, data)
}
