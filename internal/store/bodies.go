package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/cenkalti/backoff/v4"
	"github.com/klauspost/compress/gzip"
	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/seal"
)

// ErrNoBody is a catalog body that has been collected or altered, or that has not
// reached the replica that answered.
var ErrNoBody = errors.New("the catalog is not in the store")

// SealedSlot stands in a body's key where a published one has its revision.
const SealedSlot = "sealed"

var (
	gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

// Bodies is the bucket of catalogs, which records point at.
type Bodies struct{ Bucket }

// BodyPrefix returns what the keys of all of a record's bodies start with.
func BodyPrefix(r *events.Record) string { return string(r.Key()) + "." + r.UID }

// WriteCatalog stores a catalog as a revision of r, for a record to point at.
func (b Bodies) WriteCatalog(ctx context.Context, r *events.Record, revision uint64, c *events.Catalog, digest string) (*events.Manifest, error) {
	return b.writeCatalog(ctx, r, strconv.FormatUint(revision, 10), c, digest, func(data []byte) []byte { return data })
}

// WriteSealedCatalog stores a catalog that only a holder of the key can read.
func (b Bodies) WriteSealedCatalog(ctx context.Context, r *events.Record, c *events.Catalog, key *seal.Key, binding ...string) (*events.Manifest, error) {
	return b.writeCatalog(ctx, r, SealedSlot, c, c.Digest(), func(data []byte) []byte { return key.Seal(data, binding...) })
}

func (b Bodies) writeCatalog(ctx context.Context, r *events.Record, slot string, c *events.Catalog, digest string, wrap func([]byte) []byte) (*events.Manifest, error) {
	plain, err := encodeBody(c)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	zw := gzipWriters.Get().(*gzip.Writer)
	zw.Reset(&packed)
	_, _ = zw.Write(plain) // a Buffer takes everything
	_ = zw.Close()
	gzipWriters.Put(zw)

	data := wrap(packed.Bytes())
	sum := sha256.Sum256(data)
	// The random part means that no key is ever written with two contents.
	body := events.Body{
		Key:  fmt.Sprintf("%s.%s.%d-%s", BodyPrefix(r), slot, r.Epoch, rand.Text()[:8]),
		Size: len(plain), Sum: hex.EncodeToString(sum[:]),
	}
	for key, chunk := range Chunks(body.Key, ChunkSize(b.stream.link.conn), data) {
		if err := Retry(ctx, func() error { return b.putChunk(ctx, body, key, chunk) }); err != nil {
			return nil, fmt.Errorf("storing the catalog of %q: %w", r.Name, err)
		}
		body.Chunks++
	}
	return &events.Manifest{
		Digest: digest, Body: body, Skipped: len(c.Skipped),
		Tools: len(c.Tools), Prompts: len(c.Prompts), Resources: len(c.Resources), Templates: len(c.Templates),
	}, nil
}

// putChunk stores a chunk of a body. If there is no room, it takes back those before it.
func (b Bodies) putChunk(ctx context.Context, body events.Body, key string, chunk []byte) error {
	err := b.Put(ctx, key, chunk)
	if errors.Is(err, errFull) {
		_ = b.Purge(ctx, body.Key+".*") // or the sweep does
		return backoff.Permanent(ErrNoCatalogRoom)
	}
	return err
}

// encodeCatalog gives what rawjson.Marshal does. It splices the tools in, which are
// most of a catalog, because encoding/json copies and scans raw values slowly.
func encodeCatalog(c *events.Catalog) ([]byte, error) {
	const opening = `{"tools":[`
	rest, size := *c, 0
	rest.Tools = []events.Definition{}
	others, err := rawjson.Marshal(&rest)
	if err != nil {
		return nil, err
	}
	for _, tool := range c.Tools {
		size += len(tool.JSON) + 1
	}
	plain := append(make([]byte, 0, size+len(others)), opening...)
	for i, tool := range c.Tools {
		if !gjson.Valid(string(tool.JSON)) {
			return nil, fmt.Errorf("the definition of tool %q is not JSON", tool.Name)
		}
		if i > 0 {
			plain = append(plain, ',')
		}
		plain = append(plain, tool.JSON...)
	}
	return pretty.UglyInPlace(append(plain, others[len(opening):]...)), nil
}

// ReadCatalog reads a published catalog from any replica, and checks it.
func (b Bodies) ReadCatalog(ctx context.Context, body events.Body) (*events.Catalog, error) {
	return readCatalog(ctx, body, b.Get)
}

// ReadLatestCatalog is ReadCatalog from the stream's leader.
func (b Bodies) ReadLatestCatalog(ctx context.Context, body events.Body) (*events.Catalog, error) {
	return readCatalog(ctx, body, b.Latest)
}

func readCatalog(ctx context.Context, body events.Body, get func(context.Context, string) (Entry, error)) (*events.Catalog, error) {
	data, err := readBody(ctx, body, get)
	if err != nil {
		return nil, err
	}
	return unpack(body, data)
}

// ReadSealedCatalog undoes WriteSealedCatalog.
func (b Bodies) ReadSealedCatalog(ctx context.Context, body events.Body, key *seal.Key, binding ...string) (*events.Catalog, error) {
	data, err := readBody(ctx, body, b.Latest)
	if err != nil {
		return nil, err
	}
	if data, err = key.Open(data, binding...); err != nil {
		return nil, fmt.Errorf("opening catalog %s: %w: %w", body.Key, ErrNoBody, err)
	}
	return unpack(body, data)
}

func readBody(ctx context.Context, body events.Body, get func(context.Context, string) (Entry, error)) ([]byte, error) {
	data, err := appendChunks(nil, body.Key, body.Chunks, func(key string) ([]byte, error) {
		entry, err := get(ctx, key)
		if err == nil && entry.Value == nil {
			err = ErrNoBody
		}
		return entry.Value, err
	})
	if err != nil {
		return nil, fmt.Errorf("reading catalog %s: %w", body.Key, err)
	}
	if sum := sha256.Sum256(data); hex.EncodeToString(sum[:]) != body.Sum || body.Size < 0 || body.Size > maxBodyBytes {
		return nil, fmt.Errorf("catalog %s does not match its checksum: %w", body.Key, ErrNoBody)
	}
	return data, nil
}

func unpack(body events.Body, data []byte) (*events.Catalog, error) {
	zr := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(zr)
	plain := make([]byte, body.Size)
	err := zr.Reset(bytes.NewReader(data))
	if err == nil {
		_, err = io.ReadFull(zr, plain)
	}
	if err != nil {
		return nil, fmt.Errorf("unpacking catalog %s: %w", body.Key, err)
	}
	return decodeBody(plain)
}

// IndexKey returns the key at which the event of one of r's revisions is kept.
func IndexKey(r *events.Record, revision uint64) string {
	return fmt.Sprintf("%s.%d.index", BodyPrefix(r), revision)
}

// ReadRevision reads one of r's revisions by its entry in the index. The error is
// ErrNoBody if it is not kept.
func (b Bodies) ReadRevision(ctx context.Context, r *events.Record, revision uint64) (*events.Catalog, error) {
	entry, err := b.Latest(ctx, IndexKey(r, revision))
	if err != nil {
		return nil, err
	}
	var indexed events.Event
	if json.Unmarshal(entry.Value, &indexed) != nil || indexed.Body == nil {
		return nil, ErrNoBody
	}
	return b.ReadLatestCatalog(ctx, *indexed.Body)
}
