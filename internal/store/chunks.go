package store

import (
	"iter"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
)

// A value that is larger than a NATS message is stored as chunks, at "<name>.0" and on.
// Whatever points at it has the name and the number of chunks.

// maxBodyBytes bounds what a forged pointer can make a reader allocate.
const maxBodyBytes = 1 << 30

// ChunkSize is the most that one NATS message carries, leaving room for its headers.
func ChunkSize(nc *nats.Conn) int { return max(min(int(nc.MaxPayload()), 1<<20)-2048, 512) }

// ChunkKey returns the key of one of a value's chunks.
func ChunkKey(name string, n int) string { return name + "." + strconv.Itoa(n) }

// Chunks cuts the parts of one value into chunks of at most size bytes, and yields each with
// its key. It copies nothing.
func Chunks(name string, size int, parts ...[]byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		n := 0
		for _, part := range parts {
			for chunk := range slices.Chunk(part, size) {
				if !yield(ChunkKey(name, n), chunk) {
					return
				}
				n++
			}
		}
	}
}

// appendChunks appends a value to data, and stops early at maxBodyBytes.
func appendChunks(data []byte, name string, chunks int, read func(key string) ([]byte, error)) ([]byte, error) {
	for n := 0; n < chunks && len(data) < maxBodyBytes; n++ {
		chunk, err := read(ChunkKey(name, n))
		if err != nil {
			return nil, err
		}
		data = append(data, chunk...)
	}
	return data, nil
}
