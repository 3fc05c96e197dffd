package secondcopy

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash"

	"github.com/minio/highwayhash"
)

// NATS cuts a block short at its first bad record and says nothing, or with a sound index
// finds it only later. So the blocks are read here first. A record is, in little-endian:
//
//	length (4), sequence (8), time (8), length of the subject (2), subject,
//	[length of the headers (4), headers,] value, checksum (8)
const (
	recordStart   = 22
	checksumBytes = 8
	hasHeaders    = 1 << 31 // in the length
	// longestSubject only speeds the search for the next sound record.
	longestSubject = 4096
)

var little = binary.LittleEndian

// block is the content of one of a stream's block files.
type block struct {
	data []byte
	hash hash.Hash64
}

func newHash(name string) hash.Hash64 {
	key := sha256.Sum256([]byte(name))
	h, _ := highwayhash.New64(key[:]) // fails only for a key of another length
	return h
}

// firstFault returns where the first unsound record starts, or -1.
func (b block) firstFault() int {
	for at := 0; at < len(b.data); {
		size := b.soundAt(at)
		if size == 0 {
			return at
		}
		at += size
	}
	return -1
}

// salvage returns the sound records.
func (b block) salvage() (sound []byte) {
	for at, searching := 0, false; at+recordStart < len(b.data); {
		size := 0
		if !searching || little.Uint16(b.data[at+20:]) <= longestSubject {
			size = b.soundAt(at)
		}
		sound = append(sound, b.data[at:at+size]...)
		at, searching = at+max(size, 1), size == 0
	}
	return sound
}

// tornAt reports whether the block ends in a write that did not finish, as after a power cut.
func (b block) tornAt(at int) bool {
	rest := b.data[at:]
	if len(rest) < recordStart+checksumBytes {
		return true
	}
	whole := int(little.Uint32(rest)&^hasHeaders) <= len(rest) && !bytes.HasSuffix(rest, make([]byte, checksumBytes))
	onlyLengthIsWrong := b.sound(rest, true) || b.sound(rest, false)
	return !whole && !onlyLengthIsWrong && len(b.salvage()) == at
}

// soundAt returns the size of the sound record that starts there, or 0.
func (b block) soundAt(at int) int {
	rest := b.data[at:]
	if len(rest) < recordStart {
		return 0
	}
	length := little.Uint32(rest)
	size := int(length &^ hasHeaders)
	if size > len(rest) || !b.sound(rest[:size], length&hasHeaders != 0) {
		return 0
	}
	return size
}

func (b block) sound(record []byte, headers bool) bool {
	end := len(record) - checksumBytes
	if end < recordStart {
		return false
	}
	subjectEnd := recordStart + int(little.Uint16(record[20:]))
	if subjectEnd > end || headers && subjectEnd+4 > end {
		return false
	}
	// The checksum leaves the lengths out, so each is held against what it measures.
	subject, payload := record[recordStart:subjectEnd], record[subjectEnd:end]
	if bytes.HasSuffix(subject, []byte(".")) || bytes.ContainsFunc(subject, func(r rune) bool { return r <= ' ' || r == '{' }) {
		return false
	}
	if headers {
		length := int(little.Uint32(payload))
		payload = payload[4:]
		if length != bytes.Index(payload, []byte("\r\n\r\n"))+4 {
			return false
		}
	}
	return b.checksum(record, subject, payload) == little.Uint64(record[end:])
}

func (b block) checksum(record, subject, payload []byte) uint64 {
	b.hash.Reset()
	for _, part := range [][]byte{record[4:20], subject, payload} {
		b.hash.Write(part)
	}
	return b.hash.Sum64()
}
