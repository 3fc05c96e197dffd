package inline

import (
	"errors"
	"net"
	"syscall"

	"github.com/toolberth/toolberth/internal/descriptors/quickio"
)

// Where an idle socket cannot be looked at without waiting, every request is left to net/http.
const canPeek = quickio.Supported

// peeker returns a function that reports, without waiting, whether a read of conn
// would have to wait. It may take a byte, after which the socket is of no use anyway.
func peeker(conn net.Conn) func() bool {
	var raw syscall.RawConn
	if c, ok := conn.(syscall.Conn); ok {
		raw, _ = c.SyscallConn()
	}
	var space [1]byte
	var err error
	read := func(fd uintptr) { _, err = quickio.ReadNow(fd, space[:]) }
	return func() bool { return raw != nil && raw.Control(read) == nil && errors.Is(err, syscall.EAGAIN) }
}
