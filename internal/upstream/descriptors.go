package upstream

import (
	"errors"
	"syscall"

	"github.com/toolberth/toolberth/internal/descriptors"
)

// Sockets left idle by a burst of calls must not keep a child from starting.
func init() { descriptors.Process.OnShortage(sharedPool.closeIdle) }

// shortOfDescriptors reports whether a dial failed for this process's own lack, which
// says nothing of the server.
func shortOfDescriptors(err error) bool {
	return errors.Is(err, descriptors.ErrShort) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
