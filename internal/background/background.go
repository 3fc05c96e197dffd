// Package background keeps a data folder's serve running with no terminal: it starts
// one when a client needs it, and stops it when asked.
package background

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// The entries that this package adds to a data folder.
const (
	serversFile = "servers.json"
	logFile     = "serve.log"
	// errorFile is the standard error of the last serve that was started here: why it failed, or its crash.
	errorFile = "serve.err"
	// startLock is held by the one process that is starting or stopping the serve.
	startLock = "start.lock"
)

// ServersFile returns the path of the config file that a data folder's serve follows
// without being told to. It need not exist.
func ServersFile(dir string) string { return filepath.Join(dir, serversFile) }

// LogFile returns the path of a background serve's log.
func LogFile(dir string) string { return filepath.Join(dir, logFile) }

func makeFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("making the data folder: %w; name another with --data", err)
	}
	return nil
}

// Program returns the absolute path by which to run toolberth later. It is the one that
// this process was started by, links and all: a package manager keeps that one through
// an upgrade, and deletes what it leads to. The first answer stands.
func Program() (string, error) { return program() }

var program = sync.OnceValues(func() (string, error) {
	running, err := os.Executable()
	if err != nil {
		return "", err
	}
	named, err := exec.LookPath(os.Args[0])
	if err != nil || !SameFile(named, running) {
		return running, nil //nolint:nilerr // a parent may give a process any name
	}
	return filepath.Abs(named)
})

// SameFile reports whether two paths lead to one file.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
