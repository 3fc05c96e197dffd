package upkeep

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

const (
	sweepInterval = 5 * time.Minute
	// unusedVectors is how long the embeddings of a model stay once no process has it.
	unusedVectors = 7 * 24 * time.Hour
)

// Sweeper collects what owners did not: the bodies of a write that lost its swap or
// its worker, and of approvals that were superseded.
type Sweeper struct {
	Store *store.Store
	Key   *seal.Key
	// Mirrored returns a record as the worker last saw it.
	Mirrored func(events.Key) store.Stored
	// OnDuty reports whether this is the one worker that should sweep now.
	OnDuty func() bool
}

// Run sweeps now and then, until ctx ends.
func (s *Sweeper) Run(ctx context.Context) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	var suspects Suspects
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if s.OnDuty() {
			suspects = s.Sweep(ctx, suspects)
			_ = s.Store.Bodies.ExpireVectors(ctx, time.Now().Add(-unusedVectors)) // or the next sweep does
		} else {
			suspects = nil
		}
	}
}

// Suspects is what one sweep took for garbage.
type Suspects map[garbage]bool

// garbage is a pattern of keys that no record needs, and the record that it is under.
type garbage struct {
	bucket  store.Bucket
	record  events.Key
	pattern string
}

// Sweep purges the garbage that the last sweep found too, and returns the rest. A
// body is written before its record points at it, so one look cannot tell.
func (s *Sweeper) Sweep(ctx context.Context, suspects Suspects) Suspects {
	found := Suspects{}
	for bucket, prefix := range map[store.Bucket]string{s.Store.Bodies.Bucket: "", s.Store.State.Bucket: "secret."} {
		keys, err := bucket.Keys(ctx, prefix+">")
		if err != nil {
			return suspects
		}
		kept := map[events.Key]uint64{}
		for _, key := range keys {
			tokens := strings.Split(strings.TrimPrefix(key, prefix), ".")
			if len(tokens) < 4 {
				continue
			}
			owner := events.Key(tokens[0] + "." + tokens[1])
			stored := s.Mirrored(owner)
			if _, ok := kept[owner]; !ok {
				kept[owner] = s.keptBy(stored.Record)
			}
			pattern := unneeded(stored.Record, tokens, kept[owner])
			if g := (garbage{bucket, owner, prefix + pattern}); pattern != "" && !found[g] {
				found[g] = true
				if suspects[g] && s.stillUnneeded(ctx, g, tokens, kept[owner]) {
					_ = bucket.Purge(ctx, g.pattern) // or the next sweep does
				}
			}
		}
	}
	return found
}

// stillUnneeded asks the leader, because a mirror that is cut off would take
// every newer record's bodies for garbage.
func (s *Sweeper) stillUnneeded(ctx context.Context, g garbage, tokens []string, kept uint64) bool {
	stored, err := s.Store.Records.Read(ctx, g.record)
	return err == nil && unneeded(stored.Record, tokens, kept) != ""
}

func (s *Sweeper) keptBy(r *events.Record) uint64 {
	if r == nil || r.Revision <= 1 { // most have nothing to drop, and need no unsealing
		return 0
	}
	spec, err := registry.Spec(s.Key, r)
	if err != nil {
		spec = new(events.Spec)
	}
	return owned.KeptRevisions(r, spec.EffectiveLimits())
}

// unneeded returns the pattern to purge for a key, "<tenant>.<server>.<uid>.<slot>"
// and so on, that r does not need, or "".
func unneeded(r *events.Record, tokens []string, kept uint64) string {
	under := func(n int) string { return strings.Join(tokens[:n], ".") + ".>" }
	if r == nil || r.UID != tokens[2] {
		return under(3)
	}
	if revision, err := strconv.ParseUint(tokens[3], 10, 64); err == nil && kept > 0 && revision+kept <= r.Revision {
		return under(4)
	}
	if tokens[3] != store.SealedSlot || len(tokens) < 6 {
		return ""
	}
	for _, manifests := range []map[string]events.Manifest{r.Held, r.Approved} {
		for _, m := range manifests {
			if m.Body.Key+".>" == under(5) {
				return ""
			}
		}
	}
	return under(5)
}
