package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/internal/seal"
)

const (
	// TaskPrefix and a task's ID make the key of its record.
	TaskPrefix = "task."
	// MaxTaskBytes is the bucket's limit, unless the store has one of its own.
	MaxTaskBytes = 512 << 20
)

// ErrNoTaskBody is a part of a task that has been collected, lost or altered.
var ErrNoTaskBody = errors.New("a part of the task is no longer in the store")

// Tasks is the bucket of tasks: a record at "task.<id>", and the bodies that it points
// at under "body.<id>". Both are sealed. It also has each [Spill].
type Tasks struct{ Bucket }

// TaskBody locates arguments, a result, a question or an answer, at "<Key>.0" and on.
type TaskBody struct {
	Key    string `json:"key"`
	Chunks int    `json:"chunks"`
	Size   int    `json:"size"`
}

func (t Tasks) config() jetstream.StreamConfig {
	config := t.Bucket.config()
	config.MaxBytes = MaxTaskBytes
	return config
}

// canWait reports whether a failure to make a stream need not stop a worker. An account or
// a set of permissions from before there were tasks may lack room for this bucket, or
// leave its requests unanswered, and then only tasks are refused.
func (t Tasks) canWait(stream string, err error) bool {
	_, refused := errors.AsType[*backoff.PermanentError](err)
	return stream == t.Stream() && (refused || errors.Is(err, context.DeadlineExceeded))
}

// Limit returns how many bytes the bucket can hold.
func (t Tasks) Limit(ctx context.Context) (int64, error) {
	_, limit, err := t.usage(ctx)
	return limit, err
}

func (t Tasks) usage(ctx context.Context) (used, limit int64, err error) {
	if used, limit, err = t.Usage(ctx); err == nil && limit <= 0 {
		limit = MaxTaskBytes
	}
	return used, limit, err
}

// LastWritten returns the record, or its delete marker, that the leader has stored last.
func (t Tasks) LastWritten(ctx context.Context) (Entry, error) { return t.Latest(ctx, TaskPrefix+"*") }

// WriteBody stores the parts as one body of a task, and waits out an outage.
func (t Tasks) WriteBody(ctx context.Context, key *seal.Key, task string, parts ...[]byte) (TaskBody, error) {
	// The random part means that no key is ever written with two contents.
	return t.writeChunks(key, "body."+task+"."+rand.Text()[:10], parts, func(at string, sealed []byte) error {
		return Retry(ctx, func() error {
			err := t.Put(ctx, at, sealed)
			t.yieldSpills(ctx, err)
			return err
		})
	})
}

// writeChunks seals chunk by chunk, so that it needs no second copy of a large body.
func (t Tasks) writeChunks(key *seal.Key, name string, parts [][]byte, put func(at string, sealed []byte) error) (TaskBody, error) {
	body := TaskBody{Key: name}
	for at, chunk := range Chunks(name, t.chunkSize(), parts...) {
		if err := put(at, key.Seal(chunk, "task-body", at)); err != nil {
			return body, err
		}
		body.Chunks, body.Size = body.Chunks+1, body.Size+len(chunk)
	}
	return body, nil
}

func (t Tasks) chunkSize() int {
	const sealing = 64
	return ChunkSize(t.stream.link.conn) - sealing
}

// AppendBody appends a body to data.
func (t Tasks) AppendBody(ctx context.Context, data []byte, key *seal.Key, body TaskBody) ([]byte, error) {
	return appendChunks(slices.Grow(data, body.Size), body.Key, body.Chunks, func(at string) ([]byte, error) {
		entry, err := t.Get(ctx, at)
		if err != nil || entry.Value == nil { // that replica may be behind
			entry, err = t.Latest(ctx, at)
		}
		if err != nil {
			return nil, fmt.Errorf("reading a task: %w", err)
		}
		chunk, err := key.Open(entry.Value, "task-body", at)
		if err != nil {
			return nil, ErrNoTaskBody
		}
		return chunk, nil
	})
}

// PurgeBodies drops all of a task's bodies.
func (t Tasks) PurgeBodies(ctx context.Context, task string) error {
	return t.Purge(ctx, "body."+task+".>")
}

// loss is the value at lossKey.
type loss struct {
	Format int       `json:"v"`
	Time   time.Time `json:"time"`
}

const lossKey, lossFormat = "loss", 1

// NoteLoss records that the bucket has lost writes. A task from before then may have been
// sent though its record does not say so.
func (t Tasks) NoteLoss(ctx context.Context) error {
	value, _ := json.Marshal(loss{lossFormat, time.Now().UTC()}) // plain data always encodes
	return Retry(ctx, func() error { return t.Put(ctx, lossKey, value) })
}

// LastLoss returns the time of the last NoteLoss, or zero.
func (t Tasks) LastLoss(ctx context.Context) (time.Time, error) {
	var last loss
	entry, err := t.Latest(ctx, lossKey)
	if err == nil && entry.Value != nil {
		err = json.Unmarshal(entry.Value, &last)
	}
	return last.Time, err
}

func (b TaskBody) chunk(n int) string { return ChunkKey(b.Key, n) }
