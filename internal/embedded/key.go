package embedded

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/toolberth/toolberth/internal/seal"
)

const keyLockFile = "fleet.key.lock"

// KeyPath returns the file of a data folder's fleet key.
func KeyPath(dir string) string { return filepath.Join(dir, keyFile) }

// HasKey reports whether a data folder keeps one of the keys in a text.
func HasKey(dir, text string) bool {
	stored, err := ReadKey(dir)
	return err == nil && sharesKey(stored, text)
}

func sharesKey(stored, text string) bool {
	return text != "" && slices.ContainsFunc(seal.Split(text), func(key string) bool { return strings.Contains(stored, key) })
}

// LockKey keeps other processes from changing a data folder's fleet key, until unlock.
func LockKey(dir string) (unlock func(), err error) {
	lock := flock.New(filepath.Join(dir, keyLockFile))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the fleet key: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another `toolberth key rotate` is running on %s; let it finish", dir)
	}
	return func() { _ = lock.Close() }, nil
}

// WriteKey replaces a data folder's fleet key, whole or not at all. If its file is a link,
// the key stays where that leads.
func WriteKey(dir, text string) error {
	path, err := filepath.EvalSymlinks(KeyPath(dir))
	if err != nil {
		return fmt.Errorf("write the fleet key: %w", err)
	}
	return writeFile(filepath.Dir(path), filepath.Base(path), []byte(text+"\n"))
}
