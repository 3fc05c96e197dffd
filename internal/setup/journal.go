package setup

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/toolberth/toolberth/internal/setup/edit"
)

const journalFormat = 1

// journal is what setup has done, or was about to do, and has not undone. It holds secrets.
type journal struct {
	Format int `json:"v"`
	// Servers are those that it added to toolberth's file.
	Servers []string `json:"servers"`
	// Edits are in the order in which they were made.
	Edits []entryEdit `json:"edits"`
}

// entryEdit is the change of one entry in a client's file.
type entryEdit struct {
	Client string   `json:"client"`
	Path   string   `json:"path"`
	At     []string `json:"at"`
	Server string   `json:"server"`
	// Before has the keys that were changed, as they were.
	Before []edit.Member `json:"before"`
	Patch  edit.Patch    `json:"patch"`
}

// Folder returns the folder that holds the journal and the backups.
func Folder(dataDir string) string { return filepath.Join(dataDir, "setup") }

func journalPath(dataDir string) string { return filepath.Join(Folder(dataDir), "journal.json") }

// Lock keeps other runs out until the function that it returns is called.
func Lock(dataDir string) (unlock func(), err error) {
	if err := os.MkdirAll(Folder(dataDir), 0o700); err != nil {
		return nil, fmt.Errorf("making the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(Folder(dataDir), "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	} else if !locked {
		return nil, errors.New("another `toolberth setup` is running")
	}
	return func() { _ = lock.Close() }, nil
}

func readJournal(dataDir string) (*journal, error) {
	j, path := &journal{}, journalPath(dataDir)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &journal{Format: journalFormat}, nil
	} else if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(j)
	if j.Format > journalFormat {
		return nil, fmt.Errorf("%s was written by a newer toolberth; use that one", path)
	}
	unusable := func(e entryEdit) bool { return len(e.At) == 0 || clientNamed(e.Client) == nil }
	if err != nil || j.Format != journalFormat || slices.ContainsFunc(j.Edits, unusable) {
		return nil, fmt.Errorf("%s is damaged; the folder beside it has backups of the clients' files, and with it removed setup starts afresh", path)
	}
	return j, nil
}

func (j *journal) write(dataDir string) error {
	data, _ := json.MarshalIndent(j, "", "  ") // it was read from JSON
	return replaceFile(journalPath(dataDir), append(data, '\n'), nil)
}

// knows reports whether setup added a server, or pointed an entry at it.
func (j *journal) knows(server string) bool {
	return slices.Contains(j.Servers, server) || j.uses(server)
}

func (j *journal) uses(server string) bool {
	return slices.ContainsFunc(j.Edits, func(e entryEdit) bool { return e.Server == server })
}

// backUp keeps a file's content under a name that says when and whose it was.
func backUp(dataDir, whose, path string, data []byte) error {
	dir := filepath.Join(Folder(dataDir), "backups")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, time.Now().UTC().Format("20060102T150405Z")+"-"+whose+"-*-"+serverName(filepath.Base(path)))
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Sync(), f.Close())
}
