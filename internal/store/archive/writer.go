package archive

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/toolberth/toolberth/internal/atomicfile"
)

// Writer adds items to a file. After an error it can only be closed.
type Writer struct {
	file   *os.File
	buffer *bufio.Writer
	size   int64
}

// Write replaces the file at path, whole or not at all, with the items that fill adds. Only
// its owner can read it.
func Write(path string, fill func(*Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is there already, and is not a plain file", path)
	}
	return atomicfile.Replace(path, func(temp *os.File) error {
		w := &Writer{temp, bufio.NewWriterSize(temp, 1<<16), int64(headerBytes)}
		_, _ = w.buffer.Write(header(0)) // Flush repeats any error
		err := fill(w)
		if err == nil {
			err = w.buffer.Flush()
		}
		if err == nil {
			_, err = temp.WriteAt(header(w.size), 0)
		}
		return err
	}, nil)
}

// Append opens a file that [Write] has just made, for more items.
func Append(path string) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Writer{file, bufio.NewWriter(file), size}, nil
}

// Add adds an item.
func (w *Writer) Add(item Item) error {
	n, err := w.buffer.Write(item.encode())
	w.size += int64(n)
	return err
}

// Size returns the file's length with all that was added.
func (w *Writer) Size() int64 { return w.size }

// Commit makes the appended items durable. The header follows them, so it never claims
// more than a power cut leaves.
func (w *Writer) Commit() error {
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	if err := w.file.Sync(); err != nil {
		return err
	}
	_, err := w.file.WriteAt(header(w.size), 0)
	return err
}

// Close closes a file that [Append] opened.
func (w *Writer) Close() error { return w.file.Close() }
