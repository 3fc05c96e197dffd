package store

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// SessionPrefix starts the state bucket's keys of MCP sessions. No key of another
// bucket starts so, whatever a tenant is called.
const SessionPrefix = "=session."

// Session reads an MCP session's record from the stream's leader.
func (s State) Session(ctx context.Context, id string) (Entry, error) {
	return s.Latest(ctx, SessionPrefix+id)
}

// SwapSession is [Bucket.Swap] for a session's record, which NATS drops once it has not been
// written for ttl, a second or more. Sessions have no second copy.
func (s State) SwapSession(ctx context.Context, id string, value []byte, seq uint64, ttl time.Duration) (uint64, error) {
	if value == nil {
		return s.Bucket.Swap(ctx, SessionPrefix+id, nil, seq)
	}
	ack, err := s.stream.Publish(ctx, SessionPrefix+id, value, jetstream.WithExpectLastSequencePerSubject(seq), jetstream.WithMsgTTL(ttl))
	if err != nil {
		return 0, asConflict(err)
	}
	return ack.Sequence, nil
}
