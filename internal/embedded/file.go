package embedded

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/cenkalti/backoff/v4"
)

func readJSON(dir, name string, v any) error {
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}

func writeJSON(dir, name string, v any) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return writeFile(dir, name, append(data, '\n'))
}

// writeFile replaces a file with mode 0600, so that a reader or a crash finds
// either the old content or the new.
func writeFile(dir, name string, data []byte) error {
	path := filepath.Join(dir, name)
	temp, err := os.CreateTemp(dir, "."+name+".*")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Sync(), temp.Close()); err == nil {
		err = rename(temp.Name(), path)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
		return fmt.Errorf("write %s: %w", path, err)
	}
	// This makes the rename durable, on the systems that can sync a folder.
	if d, err := os.Open(dir); err == nil {
		_, _ = d.Sync(), d.Close()
	}
	return nil
}

func rename(from, to string) error {
	if runtime.GOOS != "windows" {
		return os.Rename(from, to)
	}
	// Windows refuses to replace a file while another process is reading it.
	return backoff.Retry(func() error { return os.Rename(from, to) }, backoff.WithMaxRetries(backoff.NewExponentialBackOff(), 4))
}
