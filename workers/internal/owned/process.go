package owned

import (
	"errors"
	"os"
	"syscall"
)

// ProcessRuns reports whether this machine has a process of that ID.
func ProcessRuns(pid int) bool {
	if pid <= 0 {
		return false
	}
	p, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer p.Release() //nolint:errcheck // it only closes a handle
	return !errors.Is(p.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
