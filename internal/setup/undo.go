package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/toolberth/toolberth/internal/setup/edit"
)

// Undone is what [Undo] did, or would do.
type Undone struct {
	Files []UndoneFile
	// Dropped are the servers that leave toolberth's file, and Kept those that an entry still starts.
	Dropped, Kept []string
}

// UndoneFile is a client's file, with the names of the entries that are put back.
type UndoneFile struct {
	Client, Path string
	Entries      []string
}

// Undo puts back every entry that still starts the server that it was moved to, and drops the servers
// that no entry needs. Only o's folders and Clients count. A file that fails costs no other, and stays in the journal.
func Undo(o Options, dryRun bool) (*Undone, error) {
	j, err := readJournal(o.DataDir)
	if err != nil {
		return nil, err
	}
	files, err := findFiles(o)
	if err != nil {
		return nil, err
	}
	u := new(Undone)
	var failures []error
	var needed []string
	for _, f := range j.files() {
		files = slices.DeleteFunc(files, func(other clientFile) bool { return sameFile(other.path, f.path) })
		if !o.takes(f.client) {
			continue
		}
		var undone UndoneFile
		var remaining []string
		restore := func(doc *edit.Document) (err error) {
			undone, err = j.restore(f, doc)
			remaining = f.serversStarted(doc)
			return err
		}
		if dryRun {
			err = lookAtFile(f.path, restore)
		} else {
			err = editFile(o.DataDir, f.client.flag, f.path, restore)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			failures = append(failures, fmt.Errorf("restoring %s: %w", f.path, err))
			continue
		}
		if len(undone.Entries) > 0 {
			u.Files = append(u.Files, undone)
		}
		needed = append(needed, remaining...)
		j.Edits = slices.DeleteFunc(j.Edits, func(e entryEdit) bool { return e.Path == f.path })
	}
	// The user may have copied an entry into a file that setup never edited.
	for _, f := range files {
		if doc, err := readDocument(f.path); err == nil {
			needed = append(needed, f.serversStarted(doc)...)
		}
	}
	for _, name := range j.Servers {
		if j.uses(name) || slices.Contains(needed, name) {
			u.Kept = append(u.Kept, name)
		} else {
			u.Dropped = append(u.Dropped, name)
		}
	}
	if !dryRun {
		// The user may have edited them.
		if err := j.dropServers(o.DataDir, "toolberth", u.Dropped); err != nil {
			u.Dropped, failures = nil, append(failures, err)
		}
	}
	return u, errors.Join(failures...)
}

func lookAtFile(path string, look func(*edit.Document) error) error {
	doc, err := readDocument(path)
	if err != nil {
		return err
	}
	return look(doc)
}

// files returns the files that have edits.
func (j *journal) files() (files []clientFile) {
	for _, e := range j.Edits {
		if !slices.ContainsFunc(files, func(f clientFile) bool { return f.path == e.Path }) {
			files = append(files, clientFile{client: clientNamed(e.Client), path: e.Path})
		}
	}
	return files
}

// restore reverts a file's edits, from the last to the first. One whose entry does not start its
// server was never written, or the user has had the last word.
func (j *journal) restore(f clientFile, doc *edit.Document) (UndoneFile, error) {
	undone := UndoneFile{Client: f.client.name, Path: f.path}
	for _, e := range slices.Backward(j.Edits) {
		if _, server := f.client.pointsAt(doc.Object(e.At...)); e.Path != f.path || server != e.Server {
			continue
		}
		name := place{at: e.At}.name()
		if err := doc.Revert(e.Patch, e.At, e.Before); err != nil {
			return undone, fmt.Errorf("%s: %w", name, err)
		}
		undone.Entries = append(undone.Entries, name)
	}
	slices.Sort(undone.Entries)
	undone.Entries = slices.Compact(undone.Entries)
	return undone, nil
}

// serversStarted returns the servers of toolberth's that a file's entries start.
func (f clientFile) serversStarted(doc *edit.Document) (servers []string) {
	for _, p := range f.places(doc) {
		if _, server := f.client.pointsAt(doc.Object(p.at...)); server != "" {
			servers = append(servers, server)
		}
	}
	return servers
}
