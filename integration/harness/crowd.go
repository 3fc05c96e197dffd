package harness

import (
	"net"
	"testing"
)

// Crowd opens n connections to a listener of the test's own, and sends nothing. They
// stay until leave is called, or the test ends.
func Crowd(tb testing.TB, address string, n int) (leave func()) {
	tb.Helper()
	var conns []net.Conn
	leave = func() {
		for _, conn := range conns {
			_ = conn.Close()
		}
	}
	tb.Cleanup(leave)
	for range n {
		conn, err := net.DialTimeout("tcp", address, Patience)
		if err != nil {
			tb.Fatalf("connection %d to %s: %v", len(conns), address, err)
		}
		conns = append(conns, conn)
	}
	return leave
}
