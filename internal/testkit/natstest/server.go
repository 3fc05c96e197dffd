// Package natstest runs real NATS servers for tests, and a TCP proxy whose
// links can be cut and frozen. Everything listens on loopback and ends with the
// test.
package natstest

import (
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// patience bounds waits that only a badly loaded machine comes near.
const patience = time.Minute

// Option changes a server's options. Any func(*server.Options) is one.
type Option = func(*server.Options)

// MaxPayload sets the largest message that the server accepts.
func MaxPayload(bytes int32) Option {
	return func(o *server.Options) { o.MaxPayload = bytes }
}

// Auth has the server ask for a user and a password, which [Server.URL] carries.
func Auth(user, password string) Option {
	return func(o *server.Options) { o.Username, o.Password = user, password }
}

// Server is a NATS server with JetStream. It keeps its address and its store
// across restarts.
type Server struct {
	tb   testing.TB
	opts *server.Options
	addr string

	mu      sync.Mutex
	running *server.Server
}

// Start starts a server that stops when the test ends.
func Start(tb testing.TB, options ...Option) *Server {
	tb.Helper()
	s := &Server{tb: tb, opts: &server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true,
		JetStream: true, StoreDir: tb.TempDir(),
		// Streams reserve their caps, which must not depend on the free disk.
		JetStreamMaxStore: 1 << 50,
	}}
	for _, option := range options {
		option(s.opts)
	}
	tb.Cleanup(s.Stop)
	s.Restart()
	addr := s.NATS().Addr().(*net.TCPAddr)
	s.addr, s.opts.Port = addr.String(), addr.Port
	return s
}

// Addr returns the server's host and port.
func (s *Server) Addr() string { return s.addr }

// URL returns the server's URL, with the credentials given to [Auth].
func (s *Server) URL() string { return s.urlAt(s.addr) }

func (s *Server) urlAt(addr string) string {
	u := url.URL{Scheme: "nats", Host: addr}
	if s.opts.Username != "" {
		u.User = url.UserPassword(s.opts.Username, s.opts.Password)
	}
	return u.String()
}

// NATS returns the running server, or nil while it is stopped.
func (s *Server) NATS() *server.Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running
}

// Connect returns a connection that reconnects quickly and for ever, and closes
// when the test ends.
func (s *Server) Connect(options ...nats.Option) *nats.Conn {
	s.tb.Helper()
	return connect(s.tb, s.URL(), options)
}

func connect(tb testing.TB, url string, options []nats.Option) *nats.Conn {
	tb.Helper()
	nc, err := nats.Connect(url, append([]nats.Option{
		nats.MaxReconnects(-1), nats.ReconnectWait(20 * time.Millisecond),
		nats.ReconnectJitter(0, 0), nats.Timeout(10 * time.Second),
	}, options...)...)
	if err != nil {
		tb.Fatalf("connect to the test's NATS server: %v", err)
	}
	tb.Cleanup(nc.Close)
	return nc
}

// Stop stops the server if it is running.
func (s *Server) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopLocked()
}

func (s *Server) stopLocked() {
	if s.running != nil {
		s.running.Shutdown()
		s.running.WaitForShutdown()
		s.running = nil
	}
}

// Restart stops the server if it is running, and starts it on the same port
// and store.
func (s *Server) Restart() {
	s.tb.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	// An outgoing connection of another test may have the port for a moment.
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		s.stopLocked()
		running, err := server.NewServer(s.opts.Clone())
		if err != nil {
			s.tb.Fatalf("configure the test's NATS server: %v", err)
		}
		s.running = running
		running.Start()
		if running.Addr() != nil && running.ReadyForConnections(patience) {
			return
		}
		if time.Now().After(deadline) {
			s.tb.Fatalf("the test's NATS server did not start on port %d", s.opts.Port)
		}
	}
}

// Wipe stops the server, deletes its store, and starts it again, empty.
func (s *Server) Wipe() {
	s.tb.Helper()
	s.Stop()
	if err := os.RemoveAll(s.opts.StoreDir); err != nil {
		s.tb.Fatalf("wipe the test's NATS store: %v", err)
	}
	s.Restart()
}

// Crash restarts the server without its indexes, which it cannot use after kill -9 either.
func (s *Server) Crash() {
	s.tb.Helper()
	s.Stop()
	indexes, err := filepath.Glob(filepath.Join(s.opts.StoreDir, "jetstream", "*", "streams", "*", "msgs", "index.db"))
	for _, index := range indexes {
		err = errors.Join(err, os.Remove(index))
	}
	if err != nil || len(indexes) == 0 {
		s.tb.Fatalf("remove the %d indexes of the test's NATS store: %v", len(indexes), err)
	}
	s.Restart()
}

// Backup restarts the server to copy its store. The function returned restarts it
// on that copy, which loses every write since, as a power cut may.
func (s *Server) Backup() (restore func()) {
	s.tb.Helper()
	swap := func(from, to string) {
		s.Stop()
		if err := errors.Join(os.RemoveAll(to), os.CopyFS(to, os.DirFS(from))); err != nil {
			s.tb.Fatalf("copy the test's NATS store: %v", err)
		}
		s.Restart()
	}
	backup := s.tb.TempDir()
	swap(s.opts.StoreDir, backup)
	return func() { swap(backup, s.opts.StoreDir) }
}
