package netguard

import (
	"net/netip"
	"strings"
	"testing"
)

// No address here is dialled.
func TestGuardPermitsOnlyPublicOrAllowedAddresses(t *testing.T) {
	t.Parallel()
	g := New([]netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")})
	for want, addresses := range map[bool]string{
		true: "203.0.113.1 2001:db8::1 ::ffff:203.0.113.1 64:ff9b::203.0.113.1 2002:cb00:7101:: 10.1.2.3 ::ffff:10.1.2.3 64:ff9b::10.1.2.3",
		false: `127.0.0.1 127.9.9.9 ::1 0.0.0.0 0.1.2.3 :: 10.2.0.1 172.16.0.1 192.168.0.1 fd00::1 169.254.1.1 fe80::1%eth0 fec0::1%eth0
			100.64.0.1 224.0.0.1 ff02::1 255.255.255.255 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::10.2.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := g.permits(netip.MustParseAddr(address)); got != want {
				t.Errorf("%s: permitted is %v", address, got)
			}
		}
	}
}
