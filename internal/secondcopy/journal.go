package secondcopy

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/backup"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/store/archive"
)

const (
	// slack is how much the file may grow beyond twice its written size.
	slack = 1 << 20
	// stepEntries bounds one step of following, so that no writer waits long for its turn.
	stepEntries = 128

	fleetKey    = "fleet"
	floorKey    = "floor"
	tokenPrefix = store.TokenPrefix
)

var seed = maphash.MakeSeed()

// journal is the copy's file, open for more entries. After an error it must be written anew.
type journal struct {
	file *archive.Writer
	// written is the file's size when it was written whole, and committed when last synced.
	written, committed int64
	marks              marks
	// rekeyed says that the store's identity has changed, so that the file may have values under a former key.
	rekeyed bool
	// known has a hash of the essence of each key that has a value, so no value stays in memory.
	known map[archive.Kind]map[string]uint64
}

// writeJournal replaces the file.
func writeJournal(path string, c archive.Contents) (*journal, error) {
	j := &journal{marks: marksOf(c), known: map[archive.Kind]map[string]uint64{archive.Record: {}, archive.State: {}, archive.Body: {}}}
	err := archive.Write(path, func(w *archive.Writer) error {
		for kind, known := range j.known {
			for key, e := range c[kind] {
				if e.Value != nil {
					known[key] = maphash.String(seed, essence(kind, e))
				}
				if err := w.Add(archive.Item{Kind: kind, Entry: e}); err != nil {
					return err
				}
			}
		}
		return w.Add(j.marks.item())
	})
	if err != nil {
		return nil, err
	}
	if j.file, err = archive.Append(path); err != nil {
		return nil, err
	}
	j.written, j.committed = j.file.Size(), j.file.Size()
	return j, nil
}

func (j *journal) overgrown() bool { return j.rekeyed || j.committed > 2*j.written+slack }

func (j *journal) commit() error {
	if j.file.Size() == j.committed {
		return nil
	}
	j.committed = j.file.Size()
	return j.file.Commit()
}

// take adds an entry if its essence has changed, after any bodies that it needs.
func (j *journal) take(ctx context.Context, s *store.Store, kind archive.Kind, e store.Entry) error {
	if backup.Fleeting(e.Key) {
		return nil
	}
	old, had := j.known[kind][e.Key]
	sum := maphash.String(seed, essence(kind, e))
	if had && old == sum || !had && e.Value == nil {
		return nil
	}
	if kind == archive.Record {
		if err := j.takeBodies(ctx, s, sealedKeys(e)); err != nil {
			return err
		}
	}
	j.rekeyed = j.rekeyed || had && kind == archive.State && e.Key == fleetKey
	j.known[kind][e.Key] = sum
	if e.Value == nil {
		delete(j.known[kind], e.Key)
	}
	return j.file.Add(archive.Item{Kind: kind, Entry: e})
}

func (j *journal) takeBodies(ctx context.Context, s *store.Store, keys []string) error {
	for _, key := range keys {
		if _, had := j.known[archive.Body][key]; had {
			continue
		}
		body, err := s.Bodies.Latest(ctx, key)
		if err == nil && body.Value != nil {
			err = j.take(ctx, s, archive.Body, body)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeKey copies one key as the store has it now.
func (j *journal) takeKey(ctx context.Context, s *store.Store, kind archive.Kind, key string) error {
	e, err := copied(s)[kind].Get(ctx, key)
	if err != nil || e.Seq == 0 {
		return err
	}
	return j.take(ctx, s, kind, e)
}

// takePurges drops the keys that have left the state bucket without a marker. Nothing
// purges a token, the floor or the fleet's ID, so those stay, to be put back.
func (j *journal) takePurges(ctx context.Context, s *store.Store) error {
	// Whatever is written after this sequence is newer than the purge.
	stream, err := s.JetStream.Stream(ctx, s.State.Stream())
	if err != nil {
		return err
	}
	last := stream.CachedInfo().State.LastSeq
	listed := map[string][]string{} // by first word, which leaves out the many sessions
	for key := range j.known[archive.State] {
		if key == fleetKey || key == floorKey || strings.HasPrefix(key, tokenPrefix) {
			continue
		}
		pattern := key
		if word, _, ok := strings.Cut(key, "."); ok {
			pattern = word + ".>"
		}
		if listed[pattern] == nil {
			if listed[pattern], err = s.State.Keys(ctx, pattern); err != nil {
				return err
			}
			slices.Sort(listed[pattern])
		}
		if _, there := slices.BinarySearch(listed[pattern], key); there {
			continue
		}
		if err := j.take(ctx, s, archive.State, store.Entry{Key: key, Seq: last}); err != nil {
			return err
		}
	}
	return nil
}

// wiped reports whether a copied bucket has been made anew.
func (j *journal) wiped(s *store.Store, now marks) bool {
	for _, bucket := range copied(s) {
		if m, ok := now[bucket.Stream()]; ok && m.Created != j.marks[bucket.Stream()].Created {
			return true
		}
	}
	return false
}

// follow copies some of what was written since the marks, and reports whether there is more.
func (j *journal) follow(ctx context.Context, s *store.Store, now marks) (more bool, err error) {
	next := maps.Clone(j.marks)
	maps.Copy(next, now)
	for kind, bucket := range copied(s) {
		name := bucket.Stream()
		at, m := j.marks[name].Last, next[name]
		for taken := 0; at < m.Last; taken++ {
			if taken == stepEntries {
				more = true
				break
			}
			e, err := bucket.Next(ctx, at)
			if err != nil {
				return false, err
			}
			if e.Seq == 0 {
				break // the rest was purged, or NATS cannot read it just now
			}
			if err := j.take(ctx, s, kind, e); err != nil {
				return false, err
			}
			at = e.Seq
		}
		m.Last = at
		next[name] = m
	}
	if m, ok := now[s.State.Stream()]; ok && m.Messages != uint64(len(j.known[archive.State])) {
		if err := j.takePurges(ctx, s); err != nil {
			return false, err
		}
	}
	if maps.Equal(next, j.marks) {
		return more, nil
	}
	j.marks = next
	return more, j.file.Add(next.item())
}
