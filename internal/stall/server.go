package stall

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"syscall"
)

// maxUnsent is what the kernel may hold for a client beyond what is on its way. By itself
// it takes megabytes, and a slow reader's progress would not show until much of that had gone.
const maxUnsent = 128 << 10

// Configure readies a server for guards, and bounds what they cannot see: a body that no
// handler reads, and an HTTP/2 connection that has stalled as a whole.
func Configure(server *http.Server) {
	server.ReadTimeout = DefaultLimit
	server.HTTP2 = &http.HTTP2Config{WriteByteTimeout: DefaultLimit}
	next := server.ConnContext
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		limitUnsent(conn)
		if next == nil {
			return ctx
		}
		return next(ctx, conn)
	}
}

// limitUnsent may fail, and progress then shows in larger steps.
func limitUnsent(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(setMaxUnsent)
	}
}
