package sandbox

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The system calls are made here because go-landlock confines every thread of a process.

// version is that of a kernel's Landlock, or 0 if it has none.
type version int

// The versions that first confined each thing.
const (
	withTruncate    version = 3
	withDevices     version = 5
	withSignals     version = 6
	withUnixSockets version = 9
)

// access is a set of Landlock's rights.
type access uint64

const (
	listAccess   access = unix.LANDLOCK_ACCESS_FS_READ_DIR
	socketAccess access = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	readAccess          = listAccess | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_EXECUTE

	changeAccess access = unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	writeAccess         = changeAccess | unix.LANDLOCK_ACCESS_FS_REFER | unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO

	// fileAccess has the rights that mean something for what is no folder.
	fileAccess = readAccess&^listAccess | changeAccess | socketAccess
)

// rule gives access to a path that has no symbolic link in it, and to all below it.
type rule struct {
	path   string
	access access
}

func kernelVersion() version {
	v, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return version(v)
}

// newRuleset returns the descriptor of a ruleset that denies all that it can, but for the rules.
func newRuleset(v version, rules []rule) (int, error) {
	handled := readAccess | writeAccess | unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
	if v < withDevices {
		handled &^= unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
	}
	if v >= withUnixSockets {
		handled |= socketAccess
	}
	attr := unix.LandlockRulesetAttr{Handled_access_fs: uint64(handled)}
	if v >= withSignals {
		attr.Scoped = unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0) //nolint:gosec // x/sys has no wrapper
	if errno != 0 {
		return 0, errno
	}
	for _, r := range rules {
		if err := addRule(int(fd), r.path, r.access&handled); err != nil {
			_ = unix.Close(int(fd))
			return 0, fmt.Errorf("%s: %w", r.path, err)
		}
	}
	return int(fd), nil
}

// addRule passes over a path that has gone or is out of reach, or that has become a link since it was judged.
func addRule(ruleset int, path string, allowed access) error {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOSYS) {
		return err
	} else if err != nil {
		return nil //nolint:nilerr // with no rule, the child is denied
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		allowed &= fileAccess
	}
	if allowed == 0 {
		return nil
	}
	attr := unix.LandlockPathBeneathAttr{Allowed_access: uint64(allowed), Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(ruleset), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&attr)), 0, 0, 0) //nolint:gosec // x/sys has no wrapper
	if errno != 0 && errno != unix.EBADFD {                                                                                                              // a namespace's file takes no rule
		return errno
	}
	return nil
}

// enforceRuleset confines the calling thread, and what it starts.
func enforceRuleset(ruleset int) error {
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(ruleset), 0, 0); errno != 0 {
		return errno
	}
	return nil
}
