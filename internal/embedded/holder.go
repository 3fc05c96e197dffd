package embedded

import (
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

// Process is the one that holds a data folder.
type Process struct {
	PID     int
	Host    string
	Started time.Time
	// HTTP is the URL given to [Server.Announce], or "" while the process is starting.
	HTTP string
	// Background is as in its [Options].
	Background bool

	pidNamespace string
}

// Holder returns the process that holds a data folder, or [ErrNotRunning].
func Holder(dir string) (Process, error) {
	h, err := liveHolder(dir)
	return Process{PID: h.PID, Host: h.Host, Started: h.Started, HTTP: h.HTTP, Background: h.Background, pidNamespace: h.PIDNamespace}, err
}

// Reachable reports whether the PID means that process here, which it does not if the
// folder is shared with a container or another machine.
func (p Process) Reachable() bool {
	host, _ := os.Hostname()
	// A Mac changes its name with the network.
	return (p.Host == host || runtime.GOOS == "darwin") && (p.pidNamespace == "" || p.pidNamespace == pidNamespace())
}

// pidNamespace is "" on a system that has none.
func pidNamespace() string {
	name, _ := os.Readlink("/proc/self/ns/pid")
	return name
}

// Locked reports whether a process has the folder's lock, as one does for a moment before
// and after it is the [Holder]. The test takes the lock, and so may fail a server's start.
func Locked(dir string) bool {
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}
