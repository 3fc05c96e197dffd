package natstest

import (
	"maps"
	"net"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
)

type mode int

const (
	flowing mode = iota
	frozen
	cut
)

// Proxy forwards TCP connections to one address, and can play a failing network.
type Proxy struct {
	tb       testing.TB
	listener net.Listener
	target   string
	url      string
	group    sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	mode    mode
	conns   map[net.Conn]bool
	// lost has both ends of each link that BlackHole took.
	lost map[net.Conn]bool
}

// NewProxy starts a proxy to target, a host and port. It ends with the test.
func NewProxy(tb testing.TB, target string) *Proxy {
	tb.Helper()
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatalf("start the test's proxy: %v", err)
	}
	p := &Proxy{
		tb: tb, listener: listener, target: target,
		url: "nats://" + listener.Addr().String(), conns: map[net.Conn]bool{}, lost: map[net.Conn]bool{},
	}
	p.changed = sync.NewCond(&p.mu)
	p.group.Go(p.accept)
	tb.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		p.group.Wait()
	})
	return p
}

// Proxy starts a proxy to the server, whose URL carries the server's credentials.
func (s *Server) Proxy() *Proxy {
	s.tb.Helper()
	p := NewProxy(s.tb, s.addr)
	p.url = s.urlAt(p.Addr())
	return p
}

// Addr returns the proxy's host and port.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// URL returns the NATS URL that leads through the proxy.
func (p *Proxy) URL() string { return p.url }

// Connect is [Server.Connect] through the proxy.
func (p *Proxy) Connect(options ...nats.Option) *nats.Conn {
	p.tb.Helper()
	return connect(p.tb, p.url, options)
}

// Cut closes every link, and new ones as they arrive, until [Proxy.Restore].
func (p *Proxy) Cut() { p.set(cut) }

// Freeze keeps links open but holds back their bytes and their closing, like a
// network that drops every packet, until [Proxy.Restore].
func (p *Proxy) Freeze() { p.set(frozen) }

// BlackHole makes the links that are open now half-open for good: their bytes and their
// closing are lost, as behind a NAT that has forgotten them. New links work.
func (p *Proxy) BlackHole() {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(p.lost, p.conns)
}

// Restore lets new links through and delivers what frozen ones held back.
func (p *Proxy) Restore() { p.set(flowing) }

func (p *Proxy) set(m mode) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mode = m
	if m == cut {
		for conn := range p.conns {
			_ = conn.Close()
		}
		clear(p.conns)
		clear(p.lost)
	}
	p.changed.Broadcast()
}

func (p *Proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.group.Go(func() { p.link(client) })
	}
}

func (p *Proxy) link(client net.Conn) {
	defer p.drop(client)
	if !p.track(client) || !p.await(client) {
		return
	}
	target, err := new(net.Dialer).Dial("tcp", p.target)
	if err != nil {
		return
	}
	if p.track(target) {
		p.group.Go(func() { p.pump(client, target) })
		p.pump(target, client)
	}
	p.drop(target)
}

// pump copies one direction of a link, and closes its far end when it is over.
func (p *Proxy) pump(dst, src net.Conn) {
	defer p.drop(dst)
	buf := make([]byte, 32<<10)
	for {
		n, readErr := src.Read(buf)
		if !p.await(dst) {
			return
		}
		if p.isLost(dst) || p.isLost(src) {
			if readErr != nil {
				return
			}
			continue
		}
		if _, err := dst.Write(buf[:n]); err != nil || readErr != nil {
			return
		}
	}
}

// await waits out a freeze, and reports whether conn is still open.
func (p *Proxy) await(conn net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.mode == frozen && p.conns[conn] {
		p.changed.Wait()
	}
	return p.conns[conn]
}

func (p *Proxy) track(conn net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.mode != cut {
		p.conns[conn] = true
	}
	return p.mode != cut
}

func (p *Proxy) isLost(conn net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lost[conn]
}

// drop closes one end of a link. That of a lost link stays open until [Proxy.Cut].
func (p *Proxy) drop(conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lost[conn] {
		return
	}
	_ = conn.Close()
	delete(p.conns, conn)
}
