// Package atomicfile replaces a file so that a reader or a crash finds the old content or the new.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/cenkalti/backoff/v4"
)

// Write replaces a file with one that has data, and mode 0600.
func Write(path string, data []byte) error {
	return Replace(path, func(f *os.File) error {
		_, err := f.Write(data)
		return err
	}, nil)
}

// Replace replaces a file with one that fill writes, and that starts with mode 0600. If check is
// not nil, it is called at the last moment, and an error from it leaves the old file in place.
func Replace(path string, fill func(*os.File) error, check func() error) error {
	dir := filepath.Dir(path)
	temp, err := os.CreateTemp(dir, TempPrefix(path)+"*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := errors.Join(fill(temp), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := rename(temp.Name(), path, check); err != nil {
		return err
	}
	// This makes the rename durable, on the systems that can sync a folder.
	if d, err := os.Open(dir); err == nil {
		_, _ = d.Sync(), d.Close()
	}
	return nil
}

// TempPrefix returns what the name of a file starts with that a killed [Replace] leaves behind.
func TempPrefix(path string) string { return "." + filepath.Base(path) + "." }

func rename(from, to string, check func() error) error {
	var retries uint64
	if runtime.GOOS == "windows" { // which refuses to replace a file while another process is reading it
		retries = 4
	}
	return backoff.Retry(func() error {
		if check != nil {
			if err := check(); err != nil {
				return backoff.Permanent(err)
			}
		}
		return os.Rename(from, to)
	}, backoff.WithMaxRetries(backoff.NewExponentialBackOff(), retries))
}
