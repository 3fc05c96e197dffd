package bus

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Tail describes a read of an append-only stream.
type Tail struct {
	// Stream is "events" or "audit", and Filter a subject pattern in the namespace.
	Stream, Filter string
	// After is the sequence to start after. If it is 0, Since is the time to
	// start at, and if that is zero too the read starts at the oldest message.
	After uint64
	Since time.Time
	// Stop ends the read at the last message there is.
	Stop bool
}

// Tail passes a stream's messages to handle in order, through any outage, until
// ctx ends or handle returns false. Messages are pulled, so a slow handle builds
// no queue.
func (b *Bus) Tail(ctx context.Context, t Tail, handle func(Message) bool) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	finished := false
	err := Retry(ctx, func() error {
		config := jetstream.ConsumerConfig{FilterSubject: b.Subject(t.Filter)}
		if !t.Since.IsZero() {
			config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &t.Since
		}
		if t.After > 0 && t.Since.IsZero() {
			config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, t.After+1
		}
		// Resuming goes by the store's own timestamps, which unlike sequences
		// keep their meaning across a wipe.
		resumed := t
		return b.consume(ctx, b.StreamName(t.Stream), config, func(m Message) bool {
			if m.Seq <= resumed.After && !m.Time.After(resumed.Since) {
				return true
			}
			t.After, t.Since = m.Seq, m.Time
			return handle(m)
		}, func() {
			if finished = t.Stop; finished {
				stop()
			}
		})
	})
	if finished {
		return nil
	}
	return err
}

// Next returns the first message at or after seq on a subject pattern of an
// append-only stream, as any replica has it.
func (b *Bus) Next(ctx context.Context, stream, filter string, seq uint64) (Message, error) {
	return b.direct(ctx, b.StreamName(stream), fmt.Appendf(nil, `{"seq":%d,"next_by_subj":%q}`, seq, b.Subject(filter)))
}

// Newest returns the last message on a subject pattern of an append-only stream,
// as any replica has it.
func (b *Bus) Newest(ctx context.Context, stream, filter string) (Message, error) {
	return b.direct(ctx, b.StreamName(stream)+"."+b.Subject(filter), nil)
}
