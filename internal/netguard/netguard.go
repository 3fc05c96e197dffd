// Package netguard keeps connections to URLs that an untrusted party chose away from
// addresses that are not public.
package netguard

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"syscall"

	"github.com/toolberth/toolberth/internal/netaddr"
	"github.com/toolberth/toolberth/internal/upstream/sockets"
)

// ErrForbidden is a guard's refusal. It does not name the address, which would tell an
// untrusted caller what an internal name resolves to.
var ErrForbidden = errors.New("the server's address is loopback, private or otherwise not public, and the operator has not allowed its range")

// Guard confines connections to untrusted URLs. They share a transport that uses
// no proxy and checks each address as it is dialled, after any name is resolved.
type Guard struct {
	allow []netip.Prefix
	pool  *sockets.Pool
}

// New returns a guard that refuses every address that is not public, unless
// it lies in allow.
func New(allow []netip.Prefix) *Guard {
	g := &Guard{allow: slices.Clone(allow)}
	g.pool = sockets.NewPool(g.check, nil)
	return g
}

// Close closes the guard's idle sockets.
func (g *Guard) Close() { g.pool.CloseIdle() }

// RoundTrip sends a request of any kind to an address that the guard permits.
func (g *Guard) RoundTrip(r *http.Request) (*http.Response, error) {
	return g.pool.Transport.RoundTrip(r)
}

// Pool returns the guard's sockets, or new ones under it if config is not nil.
func (g *Guard) Pool(config *tls.Config) *sockets.Pool {
	if config == nil {
		return g.pool
	}
	return sockets.NewPool(g.check, config)
}

// NewTransport returns a transport under the guard. Its errors have neither what a name
// resolves to, nor the resolver's address.
func (g *Guard) NewTransport(config *tls.Config) *http.Transport {
	t := sockets.NewTransport(g.check, config)
	dial := t.DialContext
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if errors.Is(err, ErrForbidden) {
			return nil, ErrForbidden
		} else if lookup, ok := errors.AsType[*net.DNSError](err); ok {
			return nil, &net.DNSError{Err: "it could not be resolved", Name: lookup.Name}
		}
		return conn, err
	}
	return t
}

func (g *Guard) check(_, address string, _ syscall.RawConn) error {
	if target, err := netip.ParseAddrPort(address); err != nil || !g.permits(target.Addr()) {
		return ErrForbidden
	}
	return nil
}

func (g *Guard) permits(addr netip.Addr) bool {
	return netaddr.IsPublic(addr) || netaddr.Within(addr, g.allow)
}
