package config

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/toolberth/toolberth/internal/config/disk"
)

const (
	// settle is how long files must stay as they are to count as saved.
	settle = 150 * time.Millisecond
	// recheckEvery covers what raises no event: network file systems, a folder that
	// could not be watched, and a change in what paths returns.
	recheckEvery = 2 * time.Second
)

// Watch calls changed whenever the content of one of the files has changed and
// settled, a file's appearing or going included. It follows saves by rename and
// swapped symbolic links. It blocks until ctx ends, and then returns nil.
//
// It also calls changed once at the start, and when paths has returned a new
// file, since either may have changed after the caller read it. Both functions
// are called on the goroutine that called Watch.
func Watch(ctx context.Context, paths func() []string, changed func()) error {
	return watch(ctx, paths, changed, recheckEvery)
}

func watch(ctx context.Context, paths func() []string, changed func(), recheck time.Duration) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watching config files: %w", err)
	}
	defer func() { _ = watcher.Close() }()
	var relevant map[string]bool
	var reported, previous contents
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case event := <-watcher.Events:
			if relevant[filepath.Clean(event.Name)] {
				timer.Reset(settle)
			}
		case <-watcher.Errors: //nolint:errcheck // Events were lost, and reading the files makes up for that.
			timer.Reset(settle)
		case <-timer.C:
			files := paths()
			// Watching comes before reading, so that no write falls between.
			relevant = follow(watcher, files)
			now := readContents(files)
			switch {
			case reported != nil && maps.Equal(now, reported):
				timer.Reset(recheck)
			case previous != nil && maps.Equal(now, previous):
				reported = now
				changed()
				timer.Reset(0)
			default:
				timer.Reset(settle)
			}
			previous = now
		}
	}
}

// contents has a digest of each file, which is zero if it cannot be read.
type contents map[string][sha256.Size]byte

func readContents(paths []string) contents {
	c := contents{}
	for _, path := range paths {
		c[path] = [sha256.Size]byte{}
		if data, err := disk.ReadRegular(path); err == nil {
			c[path] = sha256.Sum256(data)
		}
	}
	return c
}

// follow watches the folders in which a change could alter what the paths lead
// to, and returns the names that matter there. A watch on a file itself would
// end with the first save by rename.
func follow(watcher *fsnotify.Watcher, paths []string) map[string]bool {
	names := map[string]bool{}
	for _, path := range paths {
		if abs, err := filepath.Abs(path); err == nil {
			trace(abs, names)
		}
	}
	folders := map[string]bool{}
	for name := range names {
		folders[filepath.Dir(name)] = true
	}
	// A folder that cannot be watched, or has gone, is left to the next recheck.
	for _, folder := range watcher.WatchList() {
		if !folders[folder] {
			_ = watcher.Remove(folder)
		}
	}
	for folder := range folders {
		_ = watcher.Add(folder)
		names[folder] = true
	}
	return names
}

// trace adds path to names, with every link and missing folder on the way to it.
func trace(path string, names map[string]bool) {
	for step := path; step != filepath.Dir(step); step = filepath.Dir(step) {
		parent, err := filepath.EvalSymlinks(filepath.Dir(step))
		if err != nil {
			continue
		}
		name := filepath.Join(parent, filepath.Base(step))
		target, err := os.Readlink(name)
		switch {
		case names[name]:
		case err == nil:
			names[name] = true
			trace(disk.Resolve(parent, target), names)
		case step == path || !disk.Exists(name):
			names[name] = true
		}
	}
}
