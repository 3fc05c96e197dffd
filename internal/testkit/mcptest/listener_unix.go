//go:build unix

package mcptest

import (
	"net"
	"syscall"
)

// stopListening makes a socket refuse connections at once. Closing it is not
// enough: a child that another test is starting holds a copy until it has exec'd.
func stopListening(listener net.Listener) {
	if raw, err := listener.(*net.TCPListener).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RDWR) })
	}
}
