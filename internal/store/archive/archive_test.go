package archive

import (
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/toolberth/toolberth/internal/store"
)

// stored is a file of format 1.
const stored = "toolberth archive\x0a\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x5f\x5a\xf4\x0e\xd0" +
	"\x00\x00\x00\x1a\x3a\x7f\x07\x57s\x00\x00\x00\x00\x00\x00\x00\x07\x00\x00\x00\x07token.asealed" +
	"\x00\x00\x00\x13\x06\xed\xce\x98r\x00\x00\x00\x00\x00\x00\x00\x09\x00\x00\x00\x06t.gone"

var items = []Item{{State, store.Entry{Key: "token.a", Value: []byte("sealed"), Seq: 7}}, {Record, store.Entry{Key: "t.gone", Seq: 9}}}

func readBytes(t *testing.T, path string, data []byte) (Contents, error) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func TestFormat1IsWrittenAndRead(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), "f"), Contents{}
	err := Write(path, func(w *Writer) error { return errors.Join(w.Add(items[0]), w.Add(items[1])) })
	if data, _ := os.ReadFile(path); err != nil || string(data) != stored {
		t.Errorf("wrote %q: %v", data, err)
	}
	want.Add(items[0])
	want.Add(items[1])
	torn := items[0].encode()[:25]
	if got, err := readBytes(t, path, append([]byte(stored), torn...)); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %v: %v", got, err)
	}
}

func TestEveryFlipAndEveryCutIsNoticed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	for bit := range 8 * len(stored) {
		data := []byte(stored)
		data[bit/8] ^= 1 << (bit % 8)
		if _, err := readBytes(t, path, data); !errors.Is(err, ErrDamaged) {
			t.Fatalf("bit %d: %v", bit, err)
		}
	}
	for length := range len(stored) {
		if _, err := readBytes(t, path, []byte(stored[:length])); !errors.Is(err, ErrDamaged) {
			t.Fatalf("cut to %d: %v", length, err)
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	h := slices.Clone([]byte(stored[:headerBytes-4]))
	h[len(magic)+3]++
	h = order.AppendUint32(h, crc32.Checksum(h, castagnoli))
	if _, err := readBytes(t, filepath.Join(t.TempDir(), "f"), h); !errors.Is(err, store.ErrNewerFormat) {
		t.Fatal(err)
	}
}

func TestAFailedWriteLeavesTheOldFileAlone(t *testing.T) {
	dir := t.TempDir()
	path, failure := filepath.Join(dir, "f"), errors.New("failed")
	if _, err := readBytes(t, path, []byte(stored)); err != nil {
		t.Fatal(err)
	}
	err := Write(path, func(w *Writer) error { return errors.Join(w.Add(items[0]), failure) })
	left, _ := os.ReadDir(dir)
	if data, _ := os.ReadFile(path); !errors.Is(err, failure) || string(data) != stored || len(left) != 1 {
		t.Errorf("%v, leaving %q among %v", err, data, left)
	}
}
