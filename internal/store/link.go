package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	fastjson "github.com/segmentio/encoding/json"
)

// ErrNoStore means that the fleet's streams do not exist.
var ErrNoStore = errors.New("no toolberth store on this NATS server: start `toolberth serve` or `toolberth worker`, or check --nats and --namespace")

// attemptTimeout bounds one request to JetStream. A request sent to a leader
// that has just died gets no answer, so waiting longer only delays the retry.
const attemptTimeout = 2500 * time.Millisecond

// link makes single requests to JetStream. It makes none while NATS is away: the
// NATS client would buffer them, and deliver them at some later time.
type link struct {
	conn   *nats.Conn
	js     jetstream.JetStream
	domain string
}

func (l link) publish(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	if !l.conn.IsConnected() {
		return nil, nats.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	msg.Subject = InDomain(l.domain, msg.Subject)
	ack, err := l.js.PublishMsg(ctx, msg, append(opts, jetstream.WithRetryAttempts(0))...)
	return ack, asFull(err)
}

func (l link) request(ctx context.Context, subject string, data []byte) (*nats.Msg, error) {
	if !l.conn.IsConnected() {
		return nil, nats.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	return l.conn.RequestWithContext(ctx, InDomain(l.domain, subject), data)
}

// api makes a JetStream API request. The jetstream package offers these only on
// a stream handle, which takes a STREAM.INFO to get: a round trip more, and a
// permission that would show an agent the key names of other tenants.
func (l link) api(ctx context.Context, subject string, request, response any) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	msg, err := l.request(ctx, jetstream.DefaultAPIPrefix+subject, body)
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

// direct reads from any replica of a stream, which may be behind.
func (l link) direct(ctx context.Context, target string, request []byte) (Message, error) {
	msg, err := l.request(ctx, jetstream.DefaultAPIPrefix+"DIRECT.GET."+target, request)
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

// Refused reports whether err is JetStream's answer with one of the codes.
func Refused(err error, codes ...jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(codes, api.ErrorCode)
}
