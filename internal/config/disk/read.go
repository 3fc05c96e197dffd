// Package disk reads files of a bounded size, and resolves the paths that a config file
// has for any system.
package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 16 << 20

var errTooLarge = errors.New("the file is larger than 16 MiB")

// Read reads a file or a pipe. Its errors leave the path to the caller,
// who knows whether it can be shown.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, MaxBytes+1))
	if err != nil {
		return nil, withoutPath(err)
	}
	if len(data) > MaxBytes {
		return nil, errTooLarge
	}
	return data, nil
}

// ReadRegular refuses pipes and devices, on which a reload could block for ever.
func ReadRegular(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return Read(path)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// Exists reports whether path leads to a file or a folder.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
