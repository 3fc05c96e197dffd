package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Stream is one of the fleet's streams. Its methods take subjects and patterns
// without the words that all its subjects start with.
type Stream struct {
	Name   string
	prefix string
	link   link
}

// Message is a stored message. Its Seq is 0 if there was none.
type Message struct {
	Subject string    `json:"subject"`
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	Data    []byte    `json:"data"`
}

// Subject returns a whole subject or pattern of the stream.
func (s Stream) Subject(rest string) string { return s.prefix + rest }

// Publish stores a message, in one try.
func (s Stream) Publish(ctx context.Context, subject string, data []byte, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	return s.link.publish(ctx, &nats.Msg{Subject: s.Subject(subject), Data: data}, opts...)
}

// Last asks the stream's leader for the last message on a subject.
func (s Stream) Last(ctx context.Context, subject string) (Message, error) {
	var reply struct {
		Message Message `json:"message"`
	}
	err := s.link.api(ctx, "STREAM.MSG.GET."+s.Name, map[string]string{"last_by_subj": s.Subject(subject)}, &reply)
	if Refused(err, jetstream.JSErrCodeMessageNotFound) {
		err = nil
	}
	return reply.Message, err
}

// Newest is Last as any replica has it.
func (s Stream) Newest(ctx context.Context, filter string) (Message, error) {
	return s.link.direct(ctx, s.Name+"."+s.Subject(filter), nil)
}

// next returns the first message at or after seq, as any replica has it.
func (s Stream) next(ctx context.Context, filter string, seq uint64) (Message, error) {
	return s.link.direct(ctx, s.Name, fmt.Appendf(nil, `{"seq":%d,"next_by_subj":%q}`, seq, s.Subject(filter)))
}

// subjects lists the subjects that match a pattern and have messages.
func (s Stream) subjects(ctx context.Context, pattern string) ([]string, error) {
	stream, err := s.link.js.Stream(ctx, s.Name)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(s.Subject(pattern)))
	if err != nil {
		return nil, err
	}
	subjects := make([]string, 0, len(info.State.Subjects))
	for subject := range info.State.Subjects {
		subjects = append(subjects, strings.TrimPrefix(subject, s.prefix))
	}
	return subjects, nil
}

// purge drops the messages that match a pattern and come before a sequence, or with 0 all of them.
func (s Stream) purge(ctx context.Context, pattern string, before uint64) error {
	return s.link.api(ctx, "STREAM.PURGE."+s.Name, jetstream.StreamPurgeRequest{Subject: s.Subject(pattern), Sequence: before}, nil)
}

// Tail describes a read of an append-only stream.
type Tail struct {
	// Filter is a subject pattern.
	Filter string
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
func (s Stream) Tail(ctx context.Context, t Tail, handle func(Message) bool) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	finished := false
	err := Retry(ctx, func() error {
		config := jetstream.ConsumerConfig{FilterSubject: s.Subject(t.Filter)}
		if !t.Since.IsZero() {
			config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &t.Since
		}
		if t.After > 0 && t.Since.IsZero() {
			config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, t.After+1
		}
		// Resuming goes by the store's own timestamps, which unlike sequences
		// keep their meaning across a wipe.
		resumed := t
		return s.consume(ctx, config, nil, func(m Message) bool {
			if m.Seq <= resumed.After && !m.Time.After(resumed.Since) {
				return true
			}
			t.After, t.Since = m.Seq, m.Time
			return handle(m)
		}, func() {
			finished = t.Stop
			if finished {
				stop()
			}
		})
	})
	if finished {
		return nil
	}
	return err
}
