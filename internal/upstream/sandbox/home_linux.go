package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// home is one child's private folder. It is locked while it is in use, so that one which a
// killed worker left can be told from the rest.
type home struct {
	path string
	lock *os.File
}

// homesFolder returns where all this user's private homes are, or "" if there is no such place.
// It is not in /tmp, which could then be given to a child only entry by entry.
func homesFolder() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, "toolberth-sandbox")
}

func newHome() (*home, error) {
	parent := homesFolder()
	if os.MkdirAll(parent, 0o700) != nil { // a container's user may have nowhere else to write
		return makeHome(os.TempDir())
	}
	// This lock keeps a new home from being taken for a leftover.
	all, err := lockFolder(parent, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer all.Close()
	names, _ := all.Readdirnames(0) // leftovers can wait for the next start
	for _, name := range names {
		path := filepath.Join(parent, name)
		if lock, err := lockFolder(path, unix.LOCK_EX|unix.LOCK_NB); err == nil {
			(&home{path, lock}).remove()
		}
	}
	return makeHome(parent)
}

func makeHome(parent string) (*home, error) {
	parent, _ = follow(parent)
	path, err := os.MkdirTemp(parent, "home-")
	if err != nil {
		return nil, err
	}
	h := &home{path: path}
	if h.lock, err = lockFolder(path, unix.LOCK_EX); err == nil {
		err = os.Mkdir(h.temp(), 0o700)
	}
	if err != nil {
		h.remove()
		return nil, err
	}
	return h, nil
}

func lockFolder(path string, how int) (*os.File, error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(folder.Fd()), how); err != nil {
		_ = folder.Close()
		return nil, err
	}
	return folder, nil
}

func (h *home) temp() string { return filepath.Join(h.path, "tmp") }

// remove ignores errors: what stays is a leftover, which the next start tries again.
func (h *home) remove() {
	defer h.lock.Close()
	if os.RemoveAll(h.path) == nil {
		return
	}
	// The child has left folders that are read-only.
	_ = os.Chmod(h.path, 0o700) //nolint:gosec // it is a folder
	root, err := os.OpenRoot(h.path)
	if err != nil {
		return
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(h.path)
}
