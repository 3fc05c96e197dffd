package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/seal"
)

// ChangeRing is [Bucket.Update] for the ring in the store's identity.
func (s State) ChangeRing(ctx context.Context, change func(seal.Ring) (seal.Ring, error)) error {
	_, err := s.Update(ctx, fleetKey, nil, func(value []byte) ([]byte, error) {
		var fleet Fleet
		if err := json.Unmarshal(value, &fleet); err != nil {
			return nil, ErrNoStore
		}
		if err := fleet.Admit(fleet.KeyID); err != nil {
			return nil, err
		}
		ring, err := change(fleet.Ring)
		if err != nil {
			return nil, err
		}
		fleet.Format, fleet.Ring = rotatedFleetFormat, ring
		next, err := json.Marshal(fleet)
		return rawjson.KeepUnknown[Fleet](value, next, nil), err
	})
	return err
}

// Reseal puts a key's value under the fleet key that now seals, by compare-and-swap. Unlike
// after [Bucket.Update], a value that expires still does so.
func (k Bucket) Reseal(ctx context.Context, name string, key *seal.Key) error {
	return Retry(ctx, func() error {
		var reply struct {
			Message struct {
				Message
				Header []byte `json:"hdrs"`
			} `json:"message"`
		}
		err := k.stream.link.api(ctx, "STREAM.MSG.GET."+k.Stream(), map[string]string{"last_by_subj": k.Subject(name)}, &reply)
		if Refused(err, jetstream.JSErrCodeMessageNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		m := reply.Message
		value, changed := key.Reseal(m.Data)
		if !changed {
			return nil
		}
		opts := []jetstream.PublishOpt{jetstream.WithExpectLastSequencePerSubject(m.Seq)}
		header, _ := nats.DecodeHeadersMsg(m.Header) // it may have none
		if ttl, err := time.ParseDuration(header.Get(jetstream.MsgTTLHeader)); err == nil {
			opts = append(opts, jetstream.WithMsgTTL(max(ttl-max(time.Since(m.Time), 0), time.Second)))
		}
		_, err = k.stream.Publish(ctx, name, value, opts...)
		if errors.Is(err, nats.ErrMaxPayload) || errors.Is(err, errFull) {
			return backoff.Permanent(fmt.Errorf("resealing %s in bucket %s: %w", name, k.Name, err))
		}
		return err
	})
}

// Reseal is [Bucket.Reseal], and waits for the second copy.
func (s State) Reseal(ctx context.Context, name string, key *seal.Key) error {
	server := s.server()
	if err := s.Bucket.Reseal(ctx, name, key); err != nil {
		return err
	}
	return s.awaitCopy(ctx, server, name)
}

// ResealBody returns a copy of a sealed body under the fleet key that now seals, as chunks of
// at most size bytes. There are none if it needs no copy, or is not whole.
func ResealBody(ctx context.Context, body events.Body, key *seal.Key, size int, get func(context.Context, string) (Entry, error)) (events.Body, []Entry, error) {
	data, err := readBody(ctx, body, get)
	if errors.Is(err, ErrNoBody) {
		return body, nil, nil
	} else if err != nil {
		return body, nil, err
	}
	data, changed := key.Reseal(data)
	if !changed {
		return body, nil, nil
	}
	sum := sha256.Sum256(data)
	next := events.Body{Size: body.Size, Sum: hex.EncodeToString(sum[:])}
	next.Key = body.Key[:max(len(body.Key)-8, 0)] + next.Sum[:8] // in place of the random part
	var chunks []Entry
	for at, chunk := range Chunks(next.Key, size, data) {
		chunks = append(chunks, Entry{Key: at, Value: chunk})
		next.Chunks++
	}
	return next, chunks, nil
}
