package harness

import (
	"net"
	"slices"
	"testing"
)

// RequireOnlyLoopback fails a test that would run other people's clients with a network.
func RequireOnlyLoopback(tb testing.TB) {
	tb.Helper()
	interfaces, err := net.Interfaces()
	if err != nil || slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 }) {
		tb.Fatalf("other people's clients may run only in a network namespace with just loopback, as this test's task makes: %v, %v", interfaces, err)
	}
}
