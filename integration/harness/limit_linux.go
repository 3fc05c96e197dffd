package harness

import (
	"testing"

	"golang.org/x/sys/unix"
)

// FillDisk makes every write of a process to a file fail, until free is called.
func FillDisk(tb testing.TB, pid int) (free func()) { return LimitFiles(tb, pid, 0) }

// LimitFiles makes a process's writes past so many bytes of a file fail, until free is called.
func LimitFiles(tb testing.TB, pid int, bytes uint64) (free func()) {
	return lower(tb, pid, unix.RLIMIT_FSIZE, bytes)
}

// LimitDescriptors lowers a process's limit of open files, until restore is called.
func LimitDescriptors(tb testing.TB, pid int, most uint64) (restore func()) {
	return lower(tb, pid, unix.RLIMIT_NOFILE, most)
}

// lower changes only the soft limit, which any user may raise again.
func lower(tb testing.TB, pid, resource int, to uint64) (restore func()) {
	tb.Helper()
	var old unix.Rlimit
	prlimit := func(set, get *unix.Rlimit) {
		if err := unix.Prlimit(pid, resource, set, get); err != nil {
			tb.Fatalf("changing a limit of process %d: %v", pid, err)
		}
	}
	prlimit(nil, &old)
	prlimit(&unix.Rlimit{Cur: to, Max: old.Max}, nil)
	return func() { prlimit(&old, nil) }
}
