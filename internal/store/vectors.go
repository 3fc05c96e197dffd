package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
)

const (
	vectorFormat = 1

	// The keys are "<tenant>.=vectors-<model>.<digest>=cache". No server's token starts so,
	// the sweep of bodies passes over keys of three words, and backups leave out these endings.
	vectorsWord = "=vectors-"
	vectorEnd   = "=cache"
	vectorLease = "=lease"
)

// Vectors are the embeddings of one tenant's tools by one model, in the bucket of bodies.
// Each is named by the digest of its text.
type Vectors struct {
	bucket Bucket
	prefix string
}

// Vectors returns a tenant's embeddings by a model. It does no I/O.
func (b Bodies) Vectors(tenant, model string) Vectors {
	sum := sha256.Sum256([]byte(model))
	return Vectors{b.Bucket, events.Token(tenant) + "." + vectorsWord + hex.EncodeToString(sum[:8]) + "."}
}

// VectorDigest is the digest of a vector's text.
type VectorDigest = [16]byte

func (v Vectors) key(d VectorDigest) string { return v.prefix + hex.EncodeToString(d[:]) + vectorEnd }

func (v Vectors) digestOf(key string) (d VectorDigest, ok bool) {
	raw, err := hex.DecodeString(strings.TrimSuffix(strings.TrimPrefix(key, v.prefix), vectorEnd))
	if err != nil || len(raw) != len(d) {
		return d, false
	}
	return VectorDigest(raw), true
}

// decodeVector returns nil for a value of another format.
func decodeVector(value []byte) []byte {
	if len(value) == 0 || value[0] != vectorFormat {
		return nil
	}
	return value[1:]
}

// Put stores a vector.
func (v Vectors) Put(ctx context.Context, d VectorDigest, vector []byte) error {
	return v.bucket.Put(ctx, v.key(d), append([]byte{vectorFormat}, vector...))
}

// Read returns a vector, or nil.
func (v Vectors) Read(ctx context.Context, d VectorDigest) ([]byte, error) {
	entry, err := v.bucket.Latest(ctx, v.key(d))
	return decodeVector(entry.Value), err
}

// Digests returns the digests of all the vectors.
func (v Vectors) Digests(ctx context.Context) (map[VectorDigest]bool, error) {
	keys, err := v.bucket.Keys(ctx, v.prefix+"*")
	digests := make(map[VectorDigest]bool, len(keys))
	for _, key := range keys {
		if d, ok := v.digestOf(key); ok {
			digests[d] = true
		}
	}
	return digests, err
}

// Follow is [Bucket.Follow] for the vectors. It may not tell of one that is dropped.
func (v Vectors) Follow(ctx context.Context, each func(d VectorDigest, vector []byte), synced func()) {
	v.bucket.Follow(ctx, v.prefix+"*", Follower{Synced: synced, Entry: func(e Entry) {
		if d, ok := v.digestOf(e.Key); ok {
			each(d, decodeVector(e.Value))
		}
	}})
}

// Drop removes a vector if it was stored before a time, and reports whether it did.
func (v Vectors) Drop(ctx context.Context, d VectorDigest, before time.Time) (bool, error) {
	return v.bucket.purgeIfOlder(ctx, v.key(d), before, v.key(d))
}

// CheckRoom fails once the bucket is half full, so that vectors never keep a catalog out.
func (v Vectors) CheckRoom(ctx context.Context) error {
	used, limit, err := v.bucket.Usage(ctx)
	if err == nil && limit > 0 && used > limit/2 {
		return errFull
	}
	return err
}

// Lease returns a process's handle on the right to write vectors. Its key stays when it is
// released, and the age of that tells whether the model is still in use.
func (v Vectors) Lease(holder string, term time.Duration) *Lease {
	return &Lease{bucket: v.bucket, swap: v.bucket.Swap, key: v.prefix + vectorLease, holder: holder, term: term}
}

// ExpireVectors drops all the vectors of each tenant and model whose lease was last taken before a time.
func (b Bodies) ExpireVectors(ctx context.Context, before time.Time) error {
	leases, err := b.Keys(ctx, "*.*."+vectorLease)
	for _, key := range leases {
		if strings.Contains(key, "."+vectorsWord) {
			_, failure := b.purgeIfOlder(ctx, key, before, strings.TrimSuffix(key, vectorLease)+"*")
			err = errors.Join(err, failure)
		}
	}
	return err
}

// purgeIfOlder purges a pattern if a key was last written before a time.
func (k Bucket) purgeIfOlder(ctx context.Context, key string, before time.Time, pattern string) (bool, error) {
	m, err := k.stream.Last(ctx, key)
	if err != nil || m.Seq == 0 || !m.Time.Before(before) {
		return false, err
	}
	return true, k.Purge(ctx, pattern)
}
