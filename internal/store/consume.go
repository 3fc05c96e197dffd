package store

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Batch returns how many messages to pull at once: want, unless the server allows
// fewer. It refuses a larger pull in a way that the client does not report.
func Batch(consumer jetstream.Consumer, want int) int {
	if most := consumer.CachedInfo().Config.MaxRequestBatch; most > 0 {
		return min(want, most)
	}
	return want
}

// consume feeds handle from a temporary consumer until ctx ends, handle returns
// false, or a message may have been missed. It calls idle whenever it has
// delivered everything there is, and about once a second while nothing comes, unless
// quiet, which may be nil, says that the reader is settled.
func (s Stream) consume(ctx context.Context, config jetstream.ConsumerConfig, quiet *quietRead, handle func(Message) bool, idle func()) error {
	if !s.link.conn.IsConnected() {
		return nats.ErrDisconnected
	}
	config.AckPolicy, config.MemoryStorage, config.Replicas, config.InactiveThreshold = jetstream.AckNonePolicy, true, 1, 10*time.Second
	attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
	consumer, err := s.link.js.CreateConsumer(attempt, s.Name, config)
	cancel()
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return ErrNoStore
	} else if err != nil {
		return err
	}
	// NATS disconnects a client that has too many bytes waiting, and never delivers
	// a message larger than the pull asks for.
	window := jetstream.PullMaxMessagesWithBytesLimit(Batch(consumer, 512), max(4<<20, 2*int(s.link.conn.MaxPayload())))
	messages, err := consumer.Messages(jetstream.PullHeartbeat(quiet.heartbeat()), window)
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()

	backlog := consumer.CachedInfo().NumPending
	if backlog == 0 {
		idle()
	}
	var seen uint64
	for doubted := false; ; {
		msg, err := quiet.next(messages, doubted)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, nats.ErrTimeout) && !doubted && seen >= backlog:
			idle()
			continue
		case errors.Is(err, nats.ErrTimeout), errors.Is(err, jetstream.ErrNoHeartbeat), errors.Is(err, errAlarm):
			// A starved process misses heartbeats too, and starting over would
			// add to its load, so ask first. Messages sent and not yet here get
			// one more wait.
			attempt, cancel := context.WithTimeout(ctx, time.Second)
			info, err := consumer.Info(attempt)
			cancel()
			if err != nil {
				return err
			}
			behind := info.Delivered.Consumer != seen || info.NumPending > 0
			if behind && doubted {
				return errors.New("messages stopped arriving")
			}
			doubted = behind
			if !behind {
				backlog = 0
				idle()
			}
			continue
		case err != nil:
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		seen++
		if meta.Sequence.Consumer != seen {
			return errors.New("a message was lost on the way")
		}
		doubted = false
		if !handle(Message{Subject: msg.Subject(), Seq: meta.Sequence.Stream, Time: meta.Timestamp, Data: msg.Data()}) {
			return nil
		}
		if meta.NumPending == 0 {
			backlog = 0
			idle()
		}
	}
}
