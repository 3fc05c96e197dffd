package netaddr

import (
	"net/netip"
	"strings"
)

// There are two tests for this machine, since a wrong yes is the danger where it earns
// trust, and a wrong no where it calls for care. Both take a URL's host with no port.

// IsLoopback reports whether a host is this machine on every system. Use it to grant something.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

// MayBeLoopback is [IsLoopback] with the hosts that only most systems take for this machine:
// other spellings of localhost, the names below it, and the unspecified addresses.
func MayBeLoopback(host string) bool {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	addr, _ := netip.ParseAddr(host) // a name gives an address that is of no kind
	return IsLoopback(host) || addr.Unmap().IsUnspecified() || strings.HasSuffix(host, ".localhost")
}
