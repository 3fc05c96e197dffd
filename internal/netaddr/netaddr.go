// Package netaddr says what kind of place an address or a host name stands for. It resolves nothing.
package netaddr

import (
	"net/netip"
	"slices"
)

var (
	// reserved has the ranges that netip takes for public and that are not.
	reserved = prefixes("0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"::/96", "::ffff:0:0:0/96", "64:ff9b:1::/48", "100::/64", "2001::/32", "fec0::/10")
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
)

func prefixes(texts ...string) []netip.Prefix {
	list := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		list[i] = netip.MustParsePrefix(text)
	}
	return list
}

// IsPublic reports whether an address leads to the open internet.
func IsPublic(addr netip.Addr) bool {
	addr = destination(addr)
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !Within(addr, reserved)
}

// Within reports whether an address, or the IPv4 address that it stands for, is in one of the ranges.
func Within(addr netip.Addr, ranges []netip.Prefix) bool {
	written, reached := bare(addr), destination(addr)
	return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(written) || p.Contains(reached) })
}

// bare returns the form that a prefix can contain: none contains an address with a zone.
func bare(addr netip.Addr) netip.Addr { return addr.WithZone("").Unmap() }

// destination returns the IPv4 address that a translator would pass a packet on to, or else addr.
func destination(addr netip.Addr) netip.Addr {
	addr = bare(addr)
	switch b := addr.As16(); {
	case nat64.Contains(addr):
		return netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr
}
