package store

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/toolberth/toolberth/events"
)

// keysAtOnce is how many keys one request to the second copy names.
const keysAtOnce = 256

// RecordBatch is many updates that wait for the second copy together, and so share its
// syncs. It is safe for concurrent use.
type RecordBatch struct {
	records Records
	server  string

	mu    sync.Mutex
	acted []string
}

// NewBatch returns an empty batch.
func (k Records) NewBatch() *RecordBatch { return &RecordBatch{records: k, server: k.server()} }

// Update is [Records.Update], but nobody may be told of its success before Finish.
func (b *RecordBatch) Update(ctx context.Context, key events.Key, known *Stored, change func(*events.Record) (*events.Record, error)) (Stored, error) {
	stored, acted, err := b.records.update(ctx, key, known, change)
	if err == nil && acted {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.server, b.acted = cmp.Or(b.server, b.records.server()), append(b.acted, string(key))
	}
	return stored, err
}

// Finish waits for the second copy, once every Update has returned.
func (b *RecordBatch) Finish(ctx context.Context) error {
	for keys := range slices.Chunk(b.acted, keysAtOnce) {
		if err := b.records.awaitCopy(ctx, b.server, strings.Join(keys, " ")); err != nil {
			return err
		}
	}
	return nil
}
