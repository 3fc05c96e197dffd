package store

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/events"
)

// vanishGrace is how long a key is kept as it was after a fresh read of the bucket
// lacked it, or had an older value. It covers a replica that is behind, and a wiped
// store until its servers are registered again.
const vanishGrace = 10 * time.Second

// Follower receives a bucket's entries. Its functions are called one at a time.
type Follower struct {
	// Entry gets each key's current value and then its changes. Value is nil when
	// the key has gone. An older value follows a newer only if the store itself
	// has gone back, as after a power cut.
	Entry func(Entry)
	// Synced, if set, is told when every key has been delivered: at the start,
	// and again after each break.
	Synced func()
	// Broken, if set, is told why following broke off, before it starts again.
	Broken func(error)
}

// version places a message in the store's history. A wipe takes sequences back,
// and a new leader's clock may take time back, but nothing new is behind in both.
type version struct {
	seq  uint64
	time time.Time
}

func (v version) after(other version) bool { return v.seq > other.seq || v.time.After(other.time) }

func (v version) equal(other version) bool { return v.seq == other.seq && v.time.Equal(other.time) }

// follow is what one Follow has passed on.
type follow struct {
	Follower
	known  map[string]version // of the keys that have a value
	newest version

	// These belong to one read of the bucket. doubted has the keys for which it
	// has not yet shown what was passed on, each with what it did show.
	doubted  map[string]pastEntry
	syncedAt time.Time
}

type pastEntry struct {
	Entry
	version
}

func (f *follow) begin() {
	f.doubted, f.syncedAt = make(map[string]pastEntry, len(f.known)), time.Time{}
	for key := range f.known {
		f.doubted[key] = pastEntry{Entry: Entry{Key: key}}
	}
}

// take passes on an entry unless it is from the past. A read goes in the store's
// order, so one that is not after the newest has been seen or has been replaced,
// even if its key is not known: a replica that is behind still has removed keys.
func (f *follow) take(e Entry, v version) {
	switch {
	case v.equal(f.known[e.Key]):
		delete(f.doubted, e.Key)
	case v.after(f.newest):
		f.newest = v
		f.pass(e, v)
	default:
		f.doubted[e.Key] = pastEntry{e, v}
	}
}

func (f *follow) pass(e Entry, v version) {
	_, had := f.known[e.Key]
	delete(f.doubted, e.Key)
	delete(f.known, e.Key)
	if e.Value != nil {
		f.known[e.Key] = v
	}
	if had || e.Value != nil {
		f.Entry(e)
	}
}

// caughtUp is told that the read has delivered all there is. What is still in
// doubt after the grace is the truth: the store has lost its latest writes.
func (f *follow) caughtUp(now time.Time) {
	if f.syncedAt.IsZero() {
		f.syncedAt = now
		if f.Synced != nil {
			f.Synced()
		}
	}
	if now.Sub(f.syncedAt) >= vanishGrace {
		for _, past := range f.doubted {
			f.pass(past.Entry, past.version)
		}
	}
}

// Follow keeps f current with the keys that match pattern until ctx ends.
//
// It stands in for kv.Watch, which goes silent for many seconds after a server
// restart and for good if the bucket is made anew. After any break it reads the
// whole bucket again, since sequences mean nothing across a wipe, and passes on
// only what differs.
func (k Bucket) Follow(ctx context.Context, pattern string, f Follower) {
	k.follow(ctx, pattern, f, func() *quietRead { return nil })
}

// FollowTenant is [Bucket.Follow] for one tenant's records. It leaves the checking of its
// consumer to the store's [Lookout], if there is one.
func (k Records) FollowTenant(ctx context.Context, tenant string, f Follower) {
	token := events.Token(tenant)
	k.follow(ctx, token+".*", f, func() *quietRead { return k.lookout.Load().enter(token) })
}

func (k Bucket) follow(ctx context.Context, pattern string, f Follower, enter func() *quietRead) {
	state := &follow{Follower: f, known: map[string]version{}}
	pace := Backoff(ctx)
	for {
		state.begin()
		quiet := enter()
		err := k.stream.consume(ctx, jetstream.ConsumerConfig{FilterSubject: k.Subject(pattern)}, quiet, func(m Message) bool {
			quiet.took(m.Seq)
			state.take(k.entry(m), version{m.Seq, m.Time})
			return true
		}, func() {
			pace.Reset()
			state.caughtUp(time.Now())
			quiet.settle(len(state.doubted) == 0)
		})
		quiet.leave()
		if ctx.Err() == nil && f.Broken != nil {
			f.Broken(err)
		}
		if !Pause(pace) {
			return
		}
	}
}
