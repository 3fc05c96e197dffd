// Package secondcopy guards the embedded store against damage. It keeps what people did
// (registrations, tokens, credentials, logins, approvals) in a file beside the store, and
// before each start holds the one against the other.
//
// files.go and blocks.go read the store's files while NATS is down. check.go decides what to
// trust, compare.go finds what was lost, and repair.go puts it back. While the server runs,
// keep.go adds to the file through journal.go. erase.go blanks what a key rotation left in the blocks.
package secondcopy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/store/archive"
)

const rebuilding = "the second copy of the store is damaged or missing; making it anew from the store"

// Copy is the second copy of one namespace in a data folder.
type Copy struct {
	dir, namespace string
	path           string
	files          storeFiles
	log            *slog.Logger

	// mu keeps a check at a restart apart from the keeping.
	mu      sync.Mutex
	journal *journal // nil after a write has failed
}

// New returns the copy in a data folder. It does no I/O.
func New(dir, namespace string, log *slog.Logger) *Copy {
	namespace = cmp.Or(namespace, string(events.DefaultNamespace))
	return &Copy{
		dir: dir, namespace: namespace, log: log,
		path: filepath.Join(dir, events.Token(namespace)+".copy"), files: storeFiles(filepath.Join(dir, "jetstream")),
	}
}

// ServerName returns the name that the NATS server must have for writers to wait for the copy.
func (c *Copy) ServerName() string { return store.CopyServerPrefix + events.Token(c.namespace) }

// Close closes the file.
func (c *Copy) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closeLocked()
}

func (c *Copy) closeLocked() {
	if c.journal != nil {
		_ = c.journal.file.Close() // all that counts was synced
		c.journal = nil
	}
}

func (c *Copy) rewriteLocked(contents archive.Contents) (err error) {
	c.closeLocked()
	if c.journal, err = writeJournal(c.path, contents); err != nil {
		return fmt.Errorf("%w: %w", errFile, err)
	}
	return nil
}

// unusable tells a file that will never read whole from one that could not be read just now.
func unusable(err error) bool {
	return errors.Is(err, archive.ErrDamaged) || errors.Is(err, fs.ErrNotExist)
}
