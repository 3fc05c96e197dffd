package descriptors

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
)

type connKey struct{}

// Track makes a server on a [Listener] tell which of its connections are idle, and
// makes [AdmitRequest] work for its requests.
func Track(server *http.Server) {
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, counted(conn))
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		counted(conn).idle.Store(state == http.StateIdle)
	}
}

func counted(conn net.Conn) *Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return conn.(*Conn)
}

// AdmitRequest is [Conn.Admit] for the connection of a request that has authenticated.
// It does nothing on a server that is not tracked.
func AdmitRequest(r *http.Request) error {
	if c, ok := r.Context().Value(connKey{}).(*Conn); ok {
		return c.Admit()
	}
	return nil
}
