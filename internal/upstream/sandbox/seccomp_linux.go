package sandbox

import (
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// filter is a piece of a seccomp program.
type filter = []unix.SockFilter

// Where a filter finds the parts of a system call. Of an argument it reads the low half.
const numberAt, archAt, firstArgAt, secondArgAt, thirdArgAt = 0, 4, 16, 24, 32

const (
	// x32Calls marks the numbers of amd64's second set of system calls.
	x32Calls = 0x40000000
	// socketKind masks the flags out of a socket's type.
	socketKind = 0xf
)

// auditArch returns seccomp's name for this machine, or 0 if the filter is not written for it.
func auditArch() uint32 {
	return map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
}

// newFilter returns the program that decides which sockets a child can make. It may have
// Unix sockets only where Landlock keeps those from the sockets of other processes.
func newFilter(network, unixSockets bool) filter {
	allow, deny, absent := verdict(unix.SECCOMP_RET_ALLOW), refuse(unix.EACCES), refuse(unix.ENOSYS)
	sockets := load(firstArgAt)
	if network {
		sockets = slices.Concat(sockets, when(unix.AF_INET, allow), when(unix.AF_INET6, allow))
	}
	if unixSockets {
		sockets = slices.Concat(sockets, when(unix.AF_UNIX, allow))
	}
	// Runtimes list the machine's interfaces as they start.
	sockets = slices.Concat(sockets, when(unix.AF_NETLINK, load(thirdArgAt), when(unix.NETLINK_ROUTE, allow), deny), deny)

	// A pair of datagram sockets can send to any address.
	pairs := slices.Concat(load(secondArgAt), filter{{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: socketKind}},
		when(unix.SOCK_STREAM, allow), when(unix.SOCK_SEQPACKET, allow), deny)

	return slices.Concat(load(archAt), when(auditArch(),
		load(numberAt),
		filter{{Code: unix.BPF_JMP | unix.BPF_JSET | unix.BPF_K, K: x32Calls, Jf: 1}}, absent,
		when(unix.SYS_SOCKET, sockets),
		when(unix.SYS_SOCKETPAIR, load(firstArgAt), when(unix.AF_UNIX, pairs), deny),
		// A ring makes sockets with no system call.
		when(unix.SYS_IO_URING_SETUP, absent),
		// The user's keyring holds secrets, and is no file.
		when(unix.SYS_KEYCTL, absent), when(unix.SYS_ADD_KEY, absent), when(unix.SYS_REQUEST_KEY, absent),
		// It may set its own limits, and not the worker's.
		when(unix.SYS_PRLIMIT64, load(firstArgAt), when(0, allow), deny),
		allow,
	), absent)
}

func load(offset uint32) filter {
	return filter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}}
}

func verdict(action uint32) filter { return filter{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }

func refuse(errno unix.Errno) filter { return verdict(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

// when runs the steps, which must end in a verdict, if the value last loaded is the one given.
func when(value uint32, steps ...filter) filter {
	body := slices.Concat(steps...)
	return append(filter{{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jf: uint8(len(body))}}, body...)
}

// enforceFilter binds the calling thread, and what it starts.
func enforceFilter(f filter) error {
	program := unix.SockFprog{Len: uint16(len(f)), Filter: &f[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 { //nolint:gosec // x/sys has no wrapper
		return errno
	}
	return nil
}
