package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
)

// An embedded NATS server has a second copy of what people did beside it. Whoever writes
// such a thing asks for it to be copied, and reports success only once it has been.

// CopyServerPrefix and a namespace make the name of a NATS server that has a second copy
// of that namespace. It is how a writer knows to ask.
const CopyServerPrefix = "toolberth-with-copy-of-"

const copyTimeout = 10 * time.Second

// CopySubject returns the subject of requests to copy some of the bucket's keys, with spaces
// between, or with none to look for purged ones. The answer is empty, or says what failed.
func (k Bucket) CopySubject() string { return "_COPY." + k.Name }

// Acts sums up the part of a record that people decide, and that no listing brings back.
// It is "" for no record, and for a private one.
func Acts(r *events.Record) string {
	if r == nil || r.Private != nil {
		return ""
	}
	acts := r.UID + " " + r.SpecSum + " " + r.Source + " " + seal.Under(r.Spec)
	if r.Removed || len(r.Held)+len(r.Approved)+len(r.Callers) > 0 {
		acts += fmt.Sprint(r.Removed, r.Kept != nil, r.Held, r.Approved, r.Callers)
	}
	return acts
}

// server returns the NATS server's name, or "" while it is away.
func (k Bucket) server() string { return k.stream.link.conn.ConnectedServerName() }

// awaitCopy follows a write, and takes the server's name from before it: one that has died
// since has none.
func (k Bucket) awaitCopy(ctx context.Context, server, key string) error {
	namespace := k.Name[:strings.LastIndexByte(k.Name, '_')]
	if cmp.Or(server, k.server()) != CopyServerPrefix+namespace {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, copyTimeout)
	defer cancel()
	if err := Retry(ctx, func() error {
		answer, err := k.stream.link.request(ctx, k.CopySubject(), []byte(key))
		if err == nil && len(answer.Data) > 0 {
			return backoff.Permanent(errors.New(string(answer.Data)))
		}
		return err
	}); err != nil {
		return fmt.Errorf("the change is in the store, but not yet in its second copy: %w", err)
	}
	return nil
}

// Put is [Bucket.Put], and waits for the second copy.
func (s State) Put(ctx context.Context, key string, value []byte) error {
	server := s.server()
	if err := s.Bucket.Put(ctx, key, value); err != nil {
		return err
	}
	return s.awaitCopy(ctx, server, key)
}

// Swap is [Bucket.Swap], and waits for the second copy.
func (s State) Swap(ctx context.Context, key string, value []byte, seq uint64) (uint64, error) {
	server := s.server()
	seq, err := s.Bucket.Swap(ctx, key, value, seq)
	if err != nil {
		return 0, err
	}
	return seq, s.awaitCopy(ctx, server, key)
}

// Update is [Bucket.Update], and waits for the second copy.
func (s State) Update(ctx context.Context, key string, known *Entry, change func(value []byte) ([]byte, error)) (Entry, error) {
	server := s.server()
	entry, err := s.Bucket.Update(ctx, key, known, change)
	if err != nil {
		return entry, err
	}
	return entry, s.awaitCopy(ctx, server, key)
}

// Purge is [Bucket.Purge], and waits for the second copy.
func (s State) Purge(ctx context.Context, pattern string) error {
	server := s.server()
	if err := s.Bucket.Purge(ctx, pattern); err != nil {
		return err
	}
	return s.awaitCopy(ctx, server, "")
}
