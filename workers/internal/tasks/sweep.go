package tasks

import (
	"context"
	"strings"

	"github.com/toolberth/toolberth/internal/store"
)

// sweep drops the bodies that had no record at the last sweep either, and returns the
// tasks of the rest. A body is written before its record, so one look cannot tell.
func (k *keeper) sweep(ctx context.Context, suspects map[string]bool) map[string]bool {
	bucket, found := k.records.Store.Tasks, map[string]bool{}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if k.mirror.ready(ctx) != nil {
		return nil
	}
	k.usage.readLimit(ctx, bucket) // which another worker's --max-store may have changed
	if !k.onDuty() {
		return nil
	}
	keys, err := bucket.Keys(ctx, "body.*.*.0")
	if err != nil {
		return suspects
	}
	for _, key := range keys {
		id := strings.Split(key, ".")[1]
		if r, _ := k.mirror.watch(id); r != nil || found[id] {
			continue
		}
		found[id] = true
		if !suspects[id] {
			continue
		}
		if entry, err := bucket.Latest(ctx, store.TaskPrefix+id); err == nil && entry.Value == nil {
			_ = bucket.PurgeBodies(ctx, id) // or the next sweep does
		}
	}
	return found
}
