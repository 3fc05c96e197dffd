//go:build !race

package quickio

import (
	"syscall"
	"unsafe"
)

// Supported says whether [ReadNow] works on this system.
const Supported = true

// ReadNow reads from a descriptor that never blocks. It fails with EAGAIN if there is nothing to read.
func ReadNow(fd uintptr, p []byte) (int, error) { return call(syscall.SYS_READ, fd, p) }

func writeNow(fd uintptr, p []byte) (int, error) { return call(syscall.SYS_WRITE, fd, p) }

func call(number, fd uintptr, p []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(number, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p))) //nolint:gosec // as syscall.Read does
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
