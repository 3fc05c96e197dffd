package gatewaybus

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	// usageAge is how long a reading of the bucket's size is good for.
	usageAge = time.Second
	// writers is how many gateways are assumed to write as much as this one between readings.
	writers = 16
	// overhead is about what NATS stores with a record.
	overhead = 200
)

// Records is [link.Records] in a fleet's state bucket.
type Records struct {
	state store.State

	mu                   sync.Mutex
	read                 time.Time
	used, limit, written int64
}

// NewRecords returns the records in a fleet's store.
func NewRecords(s *store.Store) *Records { return &Records{state: s.State} }

// Get returns a session's record.
func (r *Records) Get(ctx context.Context, id string) ([]byte, uint64, error) {
	e, err := r.state.Session(ctx, id)
	return e.Value, e.Seq, err
}

// Swap writes or deletes a session's record.
func (r *Records) Swap(ctx context.Context, id string, value []byte, seq uint64, ttl time.Duration) (uint64, error) {
	if value != nil {
		if err := r.reserve(ctx, int64(len(value)+overhead), seq == 0); err != nil {
			return 0, err
		}
	}
	seq, err := r.state.SwapSession(ctx, id, value, seq, ttl)
	if errors.Is(err, store.ErrConflict) {
		return 0, link.ErrConflict
	}
	return seq, err
}

// reserve keeps sessions from filling a bucket that has a byte limit, where no token could
// then be revoked. New records stop at half of it, and changes at three quarters.
func (r *Records) reserve(ctx context.Context, size int64, isNew bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	fits := func() bool {
		share := r.limit / 4 * 3
		if isNew {
			share = r.limit / 2
		}
		return r.limit <= 0 || r.used+r.written*writers+size <= share
	}
	if time.Since(r.read) > usageAge || r.written > 0 && !fits() {
		used, limit, err := r.state.Usage(ctx)
		if err != nil {
			return err
		}
		r.read, r.used, r.limit, r.written = time.Now(), used, limit, 0
	}
	if !fits() {
		return link.ErrNoRoom
	}
	r.written += size
	return nil
}
