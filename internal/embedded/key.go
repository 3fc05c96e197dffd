package embedded

import (
	"fmt"
	"path/filepath"

	"github.com/gofrs/flock"
)

const keyLockFile = "fleet.key.lock"

// KeyPath returns the file of a data folder's fleet key.
func KeyPath(dir string) string { return filepath.Join(dir, keyFile) }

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
