package store

import (
	"context"
	"encoding/json"
	"time"
)

const leaseFormat = 1

// Lease is one holder's handle on a lock that expires, at a key of a bucket. The holder can
// always take it again, so two users of one name do not exclude each other. It is not safe
// for concurrent use.
type Lease struct {
	bucket      Bucket
	swap        func(ctx context.Context, key string, value []byte, seq uint64) (uint64, error)
	key, holder string
	term        time.Duration
	// dead, if set, ends a holder's claim before its time.
	dead func(holder string) bool
	// bare has the value be the holder's name alone, as the first release reads it.
	bare bool

	// seen is the sequence last read, and since is when it was first read.
	seen  uint64
	since time.Time
}

// claim is the value of a lease that is not bare. It stays when released, with no Until.
type claim struct {
	Format int       `json:"v"`
	Holder string    `json:"holder"`
	Until  time.Time `json:"until"`
}

// Lease returns a worker's handle on a lease, which it loses after the term or by its death.
// The others count the term from when they first see it taken, and so compare no clocks.
func (s State) Lease(key, worker string, term time.Duration, dead func(worker string) bool) *Lease {
	return &Lease{bucket: s.Bucket, swap: s.Swap, key: key, holder: worker, term: term, dead: dead, bare: true}
}

// Take takes or renews the lease, in one try. The error is ErrConflict while another has it.
func (l *Lease) Take(ctx context.Context) error {
	if l.bare {
		return l.write(ctx, []byte(l.holder))
	}
	return l.write(ctx, l.encode(time.Now().Add(l.term).UTC()))
}

// Release gives the lease up, even if ctx has ended. If that fails, the lease runs out.
func (l *Lease) Release(ctx context.Context) {
	var value []byte
	if !l.bare {
		value = l.encode(time.Time{})
	}
	_ = l.write(context.WithoutCancel(ctx), value)
}

// write replaces the value, unless that is another's claim and still holds.
func (l *Lease) write(ctx context.Context, value []byte) error {
	entry, err := l.bucket.Latest(ctx, l.key)
	if err != nil {
		return err
	}
	if entry.Seq != l.seen {
		l.seen, l.since = entry.Seq, time.Now()
	}
	c := l.decode(entry.Value)
	if c.Holder != "" && c.Holder != l.holder && (l.dead == nil || !l.dead(c.Holder)) && time.Now().Before(c.Until) {
		return ErrConflict
	}
	_, err = l.swap(ctx, l.key, value, entry.Seq)
	return err
}

func (l *Lease) encode(until time.Time) []byte {
	value, _ := json.Marshal(claim{leaseFormat, l.holder, until}) // plain data always encodes
	return value
}

// decode gives no holder for a value that cannot be read.
func (l *Lease) decode(value []byte) (c claim) {
	if l.bare {
		return claim{Holder: string(value), Until: l.since.Add(l.term)}
	}
	if json.Unmarshal(value, &c) != nil {
		return claim{}
	}
	return c
}
