package upstream

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"
)

// Guard confines connections to untrusted URLs. They share a transport that uses
// no proxy and checks each address as it is dialled, after any name is resolved.
type Guard struct {
	allow []netip.Prefix
	pool  *socketPool
}

// NewGuard returns a guard that refuses every address that is not public, unless
// it lies in allow.
func NewGuard(allow []netip.Prefix) *Guard {
	g := &Guard{allow: slices.Clone(allow)}
	g.pool = newSocketPool(g, nil)
	return g
}

// Close closes the guard's idle sockets.
func (g *Guard) Close() { g.pool.closeIdle() }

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

func (g *Guard) permits(addr netip.Addr) bool {
	addr = addr.WithZone("").Unmap() // no prefix contains an address with a zone
	contains := func(p netip.Prefix) bool { return p.Contains(addr) }
	switch b := addr.As16(); {
	case slices.ContainsFunc(g.allow, contains):
		return true
	case nat64.Contains(addr):
		return g.permits(netip.AddrFrom4([4]byte(b[12:])))
	case sixToFour.Contains(addr):
		return g.permits(netip.AddrFrom4([4]byte(b[2:6])))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !slices.ContainsFunc(reserved, contains)
}

func (g *Guard) control(_, address string, _ syscall.RawConn) error {
	if target, err := netip.ParseAddrPort(address); err != nil || !g.permits(target.Addr()) {
		return &forbiddenError{}
	}
	return nil
}

// forbiddenError does not name the address, which would tell an untrusted caller
// what an internal name resolves to.
type forbiddenError struct{}

func (*forbiddenError) Error() string {
	return "the server's address is loopback, private or otherwise not public, and the operator has not allowed its range"
}

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

// withoutAddresses keeps what a name resolves to, and the resolver's address, out of a dial's errors.
func withoutAddresses(dial dialFunc) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if refusal, ok := errors.AsType[*forbiddenError](err); ok {
			return nil, refusal
		} else if lookup, ok := errors.AsType[*net.DNSError](err); ok {
			return nil, &net.DNSError{Err: "it could not be resolved", Name: lookup.Name}
		}
		return conn, err
	}
}
