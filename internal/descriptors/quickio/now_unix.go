//go:build unix && (!linux || race)

package quickio

import "syscall"

// These are ordinary calls. The race detector needs them to see that a read follows a write.

// Supported says whether [ReadNow] works on this system.
const Supported = true

// ReadNow reads from a descriptor that never blocks. It fails with EAGAIN if there is nothing to read.
func ReadNow(fd uintptr, p []byte) (int, error) { return syscall.Read(int(fd), p) }

func writeNow(fd uintptr, p []byte) (int, error) { return syscall.Write(int(fd), p) }
