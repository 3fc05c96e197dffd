package bus

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go/jetstream"
)

// vanishGrace is how long a key is kept after a fresh read of the bucket did not
// have it. It covers a replica that is behind, and a wiped store until its
// servers are registered again.
const vanishGrace = 10 * time.Second

// Follower receives a bucket's entries. Its functions are called one at a time.
type Follower struct {
	// Entry gets each key's current value and then its changes, never an older
	// one after a newer. Value is nil when the key has gone.
	Entry func(Entry)
	// Synced, if set, is told when every key has been delivered: at the start,
	// and again after each break.
	Synced func()
	// Broken, if set, is told why following broke off, before it starts again.
	Broken func(error)
}

type version struct {
	seq  uint64
	time time.Time
	pass int // the last read of the bucket that had the key
}

// Follow keeps f current with the keys that match pattern until ctx ends.
//
// It stands in for kv.Watch, which goes silent for many seconds after a server
// restart and for good if the bucket is made anew. After any break it reads the
// whole bucket again, since sequences mean nothing across a wipe, and passes on
// only what differs.
func (k Bucket) Follow(ctx context.Context, pattern string, f Follower) {
	known := map[string]version{}
	pace := Backoff(ctx)
	for pass := 1; ; pass++ {
		var syncedAt time.Time
		swept := false
		handle := func(m Message) bool {
			e := k.entry(m)
			old, had := known[e.Key]
			switch {
			case had && m.Seq <= old.seq && !m.Time.After(old.time):
				old.pass = pass
				known[e.Key] = old
				return true
			case e.Value == nil:
				delete(known, e.Key)
			default:
				known[e.Key] = version{m.Seq, m.Time, pass}
			}
			if had || e.Value != nil {
				f.Entry(e)
			}
			return true
		}
		idle := func() {
			if syncedAt.IsZero() {
				syncedAt = time.Now()
				pace.Reset()
				if f.Synced != nil {
					f.Synced()
				}
			}
			if !swept && time.Since(syncedAt) >= vanishGrace {
				swept = true
				for key, v := range known {
					if v.pass != pass {
						delete(known, key)
						f.Entry(Entry{Key: key})
					}
				}
			}
		}
		err := k.bus.consume(ctx, k.Stream(), jetstream.ConsumerConfig{FilterSubject: k.Subject(pattern)}, handle, idle)
		if ctx.Err() == nil && f.Broken != nil {
			f.Broken(err)
		}
		if !Pause(pace) {
			return
		}
	}
}

// Pause waits out the next delay of pace, and reports whether its context lives.
func Pause(pace backoff.BackOffContext) bool {
	timer := time.NewTimer(pace.NextBackOff())
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-pace.Context().Done():
	}
	return pace.Context().Err() == nil
}
