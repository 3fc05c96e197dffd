package store

import (
	"context"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
)

// A NATS server notes on disk that a message was purged or has expired, but not that a
// newer one replaced it. After a crash it reads its files again, and takes each key's last
// message that has no such note. So once a key's last message is gone, an earlier value can
// return, on that one replica. Only a delete marker that stays keeps it away.

const (
	// ReplicaPrefix starts the handle of a replica's private record.
	ReplicaPrefix = "replica-"
	// TokenPrefix starts the state bucket's keys of tokens.
	TokenPrefix = "token."
	// briefMarker is the life of a marker that need not stay.
	briefMarker = time.Minute
)

// contents says what a bucket holds, as far as that decides which of its markers stay.
type contents int

const (
	// ofPassing is what expires or is collected, and would be again if it returned.
	ofPassing contents = iota
	ofRecords
	ofState
)

// keepsMarker reports whether a key's delete marker stays. It does for all that people
// remove. Calls and clients make keys without end, and the return of those does no harm: a
// token is only deleted once it has expired.
func (k Bucket) keepsMarker(key string) bool {
	switch k.contents {
	case ofRecords:
		return !events.Key(key).Private() || strings.HasPrefix(key, string(events.PrivateKey(ReplicaPrefix)))
	case ofState:
		return !strings.HasPrefix(key, TokenPrefix) && !strings.HasPrefix(key, SessionPrefix)
	default:
		return false
	}
}

// write stores a key's value, or for nil its delete marker.
func (k Bucket) write(ctx context.Context, key string, value []byte, opts ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	msg := &nats.Msg{Subject: k.Subject(key), Data: value}
	if value == nil {
		msg.Header = nats.Header{"KV-Operation": {"PURGE"}}
		if !k.keepsMarker(key) {
			opts = append(opts, jetstream.WithMsgTTL(briefMarker))
		}
	}
	return k.stream.link.publish(ctx, msg, opts...)
}
