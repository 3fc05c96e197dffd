package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/internal/seal"
)

const (
	spillPrefix = "spill."
	spillStamp  = "%d-%d-%d" // the expiry in nanoseconds, the size and the number of chunks
)

// ErrNoSpillRoom is a result that the caps on stored results refused.
var ErrNoSpillRoom = errors.New("there is no room for the result; start a worker with a larger --max-store")

// Spills are the stored results, which live in the room that tasks leave in their bucket.
type Spills struct{ tasks Tasks }

// Spill is a large result in the bucket of tasks: a body at "spill.<owner>.<id>.<stamp>", which
// NATS drops when it expires. It has no record, since its keys say all that the caps need.
type Spill struct {
	// Owner is from [SpillOwner].
	Owner, ID string
	Expires   time.Time
	Size      int

	chunks int
	// stored counts the chunks that are there.
	stored int
}

// SpillOwner stands for a caller in the keys of its results.
func SpillOwner(key *seal.Key, tenant, caller string) string {
	return key.Sum("spill-owner", tenant, caller)
}

func (s Spill) body() TaskBody {
	key := spillPrefix + s.Owner + "." + s.ID + "." + fmt.Sprintf(spillStamp, s.Expires.UnixNano(), s.Size, s.chunks)
	return TaskBody{Key: key, Chunks: s.chunks, Size: s.Size}
}

// list lists the results under a pattern of owner and ID, oldest first.
func (b Spills) list(ctx context.Context, pattern string) (found []Spill, err error) {
	var keys []string
	err = Retry(ctx, func() (err error) {
		keys, err = b.tasks.Keys(ctx, spillPrefix+pattern+".*.*")
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return backoff.Permanent(err)
		}
		return err
	})
	chunks := map[Spill]int{}
	for _, key := range keys {
		words := strings.Split(key, ".")
		s, expires := Spill{Owner: words[1], ID: words[2]}, int64(0)
		if _, err := fmt.Sscanf(words[3], spillStamp, &expires, &s.Size, &s.chunks); err == nil {
			s.Expires = time.Unix(0, expires)
			chunks[s]++
		}
	}
	for s, n := range chunks {
		s.stored = n
		found = append(found, s)
	}
	slices.SortFunc(found, func(a, b Spill) int { return a.Expires.Compare(b.Expires) })
	return found, err
}

// Put stores a result, unless it is there already and will be for as long as enough. It
// drops older ones if it must.
func (b Spills) Put(ctx context.Context, key *seal.Key, s Spill, data []byte, enough time.Duration) error {
	all, err := b.list(ctx, "*.*")
	if err != nil {
		return err
	}
	for _, old := range all {
		if old.Owner == s.Owner && old.ID == s.ID && old.stored == old.chunks && time.Until(old.Expires) > enough {
			if gone, err := b.dropped(ctx, old); err != nil || !gone {
				return err
			}
		}
	}
	if err := b.makeRoom(ctx, all, s); err != nil {
		return err
	}
	s.chunks = (len(data) + b.tasks.chunkSize() - 1) / b.tasks.chunkSize()
	_, err = b.tasks.writeChunks(key, s.body().Key, [][]byte{data}, func(at string, sealed []byte) error {
		return b.putExpiring(ctx, at, sealed, time.Until(s.Expires))
	})
	return err
}

func (b Spills) putExpiring(ctx context.Context, at string, value []byte, ttl time.Duration) error {
	return Retry(ctx, func() error {
		_, err := b.tasks.stream.Publish(ctx, at, value, jetstream.WithMsgTTL(max(ttl, time.Second)))
		if errors.Is(err, errFull) {
			return backoff.Permanent(ErrNoSpillRoom)
		}
		return err
	})
}

func (b Spills) makeRoom(ctx context.Context, all []Spill, s Spill) error {
	used, limit, err := b.tasks.usage(ctx)
	if err != nil {
		return err
	}
	drop, ok := spillsToDrop(all, s, limit)
	for _, old := range drop {
		used -= int64(old.Size)
	}
	if !ok || used+int64(s.Size) > limit/8*7 { // the last eighth is for the records of tasks
		return ErrNoSpillRoom
	}
	return b.drop(ctx, drop)
}

// spillsToDrop picks what must go for a new result to fit. One caller's may take an eighth of the
// bucket, and all of them a quarter. Whoever has the most loses its oldest.
func spillsToDrop(all []Spill, next Spill, limit int64) (drop []Spill, ok bool) {
	const mostResults = 2048
	weight := func(s Spill) int64 { return max(int64(s.Size), limit/4/mostResults) }
	held, total := map[string]int64{next.Owner: weight(next)}, weight(next)
	for _, s := range all {
		held[s.Owner], total = held[s.Owner]+weight(s), total+weight(s)
	}
	for all = slices.Clone(all); held[next.Owner] > limit/8 || total > limit/4; {
		i := -1
		for j, s := range all {
			if (s.Owner == next.Owner || held[next.Owner] <= limit/8) && (i < 0 || held[s.Owner] > held[all[i].Owner]) {
				i = j
			}
		}
		if i < 0 {
			return nil, false
		}
		held[all[i].Owner], total = held[all[i].Owner]-weight(all[i]), total-weight(all[i])
		drop = append(drop, all[i])
		all = slices.Delete(all, i, i+1)
	}
	return drop, true
}

// dropped reports whether a result's keys are only the markers that last a second after drop.
func (b Spills) dropped(ctx context.Context, s Spill) (bool, error) {
	first, err := b.tasks.Latest(ctx, s.body().chunk(0))
	return first.Value == nil, err
}

// drop writes over each chunk, since a gateway's permissions allow no purge.
func (b Spills) drop(ctx context.Context, spills []Spill) error {
	for _, s := range spills {
		if gone, err := b.dropped(ctx, s); err != nil {
			return err
		} else if gone { // or a flood would keep its markers alive
			continue
		}
		for i := range s.chunks {
			if err := b.putExpiring(ctx, s.body().chunk(i), nil, 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// Read returns a stored result, if reserve allows its size. The error is [ErrNoTaskBody] if there is none.
func (b Spills) Read(ctx context.Context, key *seal.Key, owner, id string, reserve func(size int) error) ([]byte, error) {
	copies, err := b.list(ctx, owner+"."+id)
	if err != nil {
		return nil, err
	}
	for _, s := range slices.Backward(copies) {
		if s.stored == s.chunks && time.Now().Before(s.Expires) {
			if err := reserve(s.Size); err != nil {
				return nil, err
			}
			return b.tasks.AppendBody(ctx, nil, key, s.body())
		}
	}
	return nil, ErrNoTaskBody
}

// Update is [Bucket.Update], for which stored results make way.
func (t Tasks) Update(ctx context.Context, key string, known *Entry, change func(value []byte) ([]byte, error)) (Entry, error) {
	entry, err := t.Bucket.Update(ctx, key, known, change)
	if t.yieldSpills(ctx, err) {
		return t.Bucket.Update(ctx, key, nil, change)
	}
	return entry, err
}

// yieldSpills drops every stored result if a task's write found the bucket full, and reports
// whether it did. Tasks are promised their room, and do not count these.
func (t Tasks) yieldSpills(ctx context.Context, err error) bool {
	return errors.Is(err, errFull) && t.Purge(ctx, spillPrefix+">") == nil
}
