package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	fastjson "github.com/segmentio/encoding/json"
)

// ErrNoStore means that the fleet's streams do not exist.
var ErrNoStore = errors.New("no toolberth store on this NATS server: start `toolberth serve` or `toolberth worker`, or check --nats and --namespace")

// Message is a stored message. Its Seq is 0 if there was none.
type Message struct {
	Subject string    `json:"subject"`
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	Data    []byte    `json:"data"`
}

// api makes a JetStream API request. The jetstream package offers these only on
// a stream handle, which takes a STREAM.INFO to get: a round trip more, and a
// permission that would show an agent the key names of other tenants.
func (b *Bus) api(ctx context.Context, subject string, request, response any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	msg, err := b.request(ctx, jetstream.DefaultAPIPrefix+subject, body)
	if err != nil {
		return err
	}
	reply := struct {
		Error *jetstream.APIError `json:"error"`
	}{}
	if err := fastjson.Unmarshal(msg.Data, &reply); err != nil {
		return err
	}
	switch {
	case reply.Error != nil && reply.Error.ErrorCode == jetstream.JSErrCodeStreamNotFound:
		return ErrNoStore
	case reply.Error != nil:
		return reply.Error
	case response == nil:
		return nil
	}
	return fastjson.Unmarshal(msg.Data, response)
}

// Last asks a stream's leader for the last message on a subject.
func (b *Bus) Last(ctx context.Context, stream, subject string) (Message, error) {
	var reply struct {
		Message Message `json:"message"`
	}
	err := b.api(ctx, "STREAM.MSG.GET."+stream, map[string]string{"last_by_subj": subject}, &reply)
	if Refused(err, jetstream.JSErrCodeMessageNotFound) {
		err = nil
	}
	return reply.Message, err
}

// direct reads from any replica of a stream, which may be behind.
func (b *Bus) direct(ctx context.Context, target string, request []byte) (Message, error) {
	msg, err := b.request(ctx, jetstream.DefaultAPIPrefix+"DIRECT.GET."+target, request)
	if err != nil {
		return Message{}, err
	}
	switch status := msg.Header.Get("Status"); status {
	case "":
	case "404":
		return Message{}, nil
	default:
		return Message{}, fmt.Errorf("reading %s: %s %s", target, status, msg.Header.Get("Description"))
	}
	m := Message{Subject: msg.Header.Get(nats.JSSubject), Data: msg.Data}
	m.Time, _ = time.Parse(time.RFC3339Nano, msg.Header.Get(nats.JSTimeStamp))
	m.Seq, err = strconv.ParseUint(msg.Header.Get(nats.JSSequence), 10, 64)
	return m, err
}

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
// delivered everything there is, and about once a second while nothing comes.
func (b *Bus) consume(ctx context.Context, stream string, config jetstream.ConsumerConfig, handle func(Message) bool, idle func()) error {
	if !b.Conn.IsConnected() {
		return nats.ErrDisconnected
	}
	config.AckPolicy, config.MemoryStorage, config.Replicas, config.InactiveThreshold = jetstream.AckNonePolicy, true, 1, 10*time.Second
	attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
	consumer, err := b.JetStream.CreateConsumer(attempt, stream, config)
	cancel()
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return ErrNoStore
	} else if err != nil {
		return err
	}
	// NATS disconnects a client that has too many bytes waiting, and never delivers
	// a message larger than the pull asks for.
	window := jetstream.PullMaxMessagesWithBytesLimit(Batch(consumer, 512), max(4<<20, 2*int(b.Conn.MaxPayload())))
	messages, err := consumer.Messages(jetstream.PullHeartbeat(BeatInterval), window)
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
		msg, err := messages.Next(jetstream.NextMaxWait(3 * BeatInterval))
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, nats.ErrTimeout) && !doubted && seen >= backlog:
			idle()
			continue
		case errors.Is(err, nats.ErrTimeout), errors.Is(err, jetstream.ErrNoHeartbeat):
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
			if doubted = behind; !behind {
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
		if seen++; meta.Sequence.Consumer != seen {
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
