// Package archive is the file format of backups and of the store's second copy: entries of
// the store's buckets, each with a checksum, behind a header that says how long the file is.
//
//	header  "toolberth archive\n", format (4), committed length (8), CRC-32C of those (4)
//	item    length of the rest but for the CRC (4), CRC-32C (4), kind (1), sequence (8),
//	        length of the key (4), key, value
//
// Numbers are big-endian. A later format keeps the header.
package archive

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"

	"github.com/toolberth/toolberth/internal/store"
)

const (
	magic  = "toolberth archive\n"
	format = 1

	headerBytes = len(magic) + 16
	frameBytes  = 8  // an item's length and checksum
	fixedBytes  = 13 // its kind, its sequence and the length of its key
)

var (
	// ErrDamaged is a file that was cut or altered, or is no archive.
	ErrDamaged = errors.New("it is damaged")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	order      = binary.BigEndian
)

// Kind says what an item is.
type Kind byte

// The kinds of item.
const (
	// Note is JSON about the file, and the others are entries of the bucket of that name.
	Note   Kind = 'n'
	Record Kind = 'r'
	State  Kind = 's'
	Body   Kind = 'b'
)

// Item is one entry. It takes the place of any earlier one with its kind and key.
type Item struct {
	Kind Kind
	store.Entry
}

// Contents has the last entry of each kind and key.
type Contents map[Kind]map[string]store.Entry

// Add puts an item in.
func (c Contents) Add(item Item) {
	if c[item.Kind] == nil {
		c[item.Kind] = map[string]store.Entry{}
	}
	c[item.Kind][item.Key] = item.Entry
}

func header(length int64) []byte {
	h := order.AppendUint64(order.AppendUint32([]byte(magic), format), uint64(length))
	return order.AppendUint32(h, crc32.Checksum(h, castagnoli))
}

func (item Item) encode() []byte {
	data := make([]byte, frameBytes, frameBytes+fixedBytes+len(item.Key)+len(item.Value))
	data = order.AppendUint32(order.AppendUint64(append(data, byte(item.Kind)), item.Seq), uint32(len(item.Key)))
	data = append(append(data, item.Key...), item.Value...)
	order.PutUint32(data, uint32(len(data)-frameBytes))
	order.PutUint32(data[4:], crc32.Checksum(data[frameBytes:], castagnoli))
	return data
}

// Read returns a file's contents. With [ErrDamaged] it also returns what came before the
// damage. A torn item past the committed length is no damage: its write never finished.
func Read(path string) (Contents, error) {
	contents := Contents{}
	file, err := os.Open(path)
	if err != nil {
		return contents, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return contents, err
	}
	r := bufio.NewReaderSize(file, 1<<16)
	committed, err := readHeader(r)
	if err != nil {
		return contents, err
	}
	for offset := int64(headerBytes); ; {
		item, size, err := readItem(r, info.Size()-offset)
		switch {
		case err != nil:
			return contents, err
		case size > 0:
			contents.Add(item)
			offset += size
		case offset >= committed:
			return contents, nil
		case info.Size() < committed:
			return contents, fmt.Errorf("%w: it was cut to %d of its %d bytes", ErrDamaged, info.Size(), committed)
		default:
			return contents, fmt.Errorf("%w: the checksum of the entry at byte %d is wrong", ErrDamaged, offset)
		}
	}
}

func readHeader(r io.Reader) (committed int64, err error) {
	h := make([]byte, headerBytes)
	if _, err := io.ReadFull(r, h); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return 0, err
	}
	fields := h[len(magic):]
	switch {
	case string(h[:len(magic)]) != magic:
		return 0, fmt.Errorf("%w, or is not a file that toolberth wrote", ErrDamaged)
	case order.Uint32(fields[12:]) != crc32.Checksum(h[:headerBytes-4], castagnoli):
		return 0, fmt.Errorf("%w: the checksum of its header is wrong", ErrDamaged)
	case order.Uint32(fields) > format:
		return 0, fmt.Errorf("it has format %d: %w", order.Uint32(fields), store.ErrNewerFormat)
	}
	return int64(order.Uint64(fields[4:])), nil
}

// readItem returns the next item and its size, which is 0 if the bytes left hold no sound one.
func readItem(r io.Reader, left int64) (Item, int64, error) {
	if left < frameBytes+fixedBytes {
		return Item{}, 0, nil
	}
	var frame [frameBytes]byte
	if _, err := io.ReadFull(r, frame[:]); err != nil {
		return Item{}, 0, err
	}
	length := int64(order.Uint32(frame[:]))
	if length < fixedBytes || length > left-frameBytes {
		return Item{}, 0, nil
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(r, data); err != nil {
		return Item{}, 0, err
	}
	keyEnd := fixedBytes + int64(order.Uint32(data[9:]))
	if crc32.Checksum(data, castagnoli) != order.Uint32(frame[4:]) || keyEnd > length {
		return Item{}, 0, nil
	}
	item := Item{Kind(data[0]), store.Entry{Key: string(data[fixedBytes:keyEnd]), Seq: order.Uint64(data[1:])}}
	if keyEnd < length {
		item.Value = data[keyEnd:]
	}
	return item, frameBytes + length, nil
}
