package mcptest

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

// Farm hosts any number of servers on one loopback listener, each under /NAME.
type Farm struct {
	addr    string
	power   sync.Mutex     // serialises Up and Down
	running sync.WaitGroup // the accept loop and every handler

	mu       sync.RWMutex
	http     *http.Server // nil while down
	listener net.Listener
	servers  map[string]*Server
}

// NewFarm listens on a free loopback port. Call Close when done.
func NewFarm() (*Farm, error) {
	f := &Farm{addr: "127.0.0.1:0", servers: map[string]*Server{}}
	listener, err := f.listen()
	if err != nil {
		return nil, err
	}
	f.addr = listener.Addr().String()
	f.serve(listener)
	return f, nil
}

// StartFarm returns a farm that is closed when the test ends.
func StartFarm(t TB) *Farm {
	t.Helper()
	f, err := NewFarm()
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(f.Close)
	return f
}

// URL is the farm's root; a server is at URL() + "/" + name.
func (f *Farm) URL() string { return "http://" + f.addr }

// Add hosts a new server. Its name must be new, and one plain path segment.
func (f *Farm) Add(name string, opts Options) *Server {
	s := New(opts)
	s.url = f.URL() + "/" + name
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.servers[name] != nil {
		panic("mcptest: the farm already has a server called " + name)
	}
	f.servers[name] = s
	return s
}

// Server returns the server added under name, or nil.
func (f *Farm) Server(name string) *Server {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.servers[name]
}

// Down closes the listener and every connection, and crashes every server.
func (f *Farm) Down() {
	f.power.Lock()
	defer f.power.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.http == nil {
		return
	}
	// Refuse first, so that a client that is cut off cannot get back in. Crash
	// before closing connections, or their calls would count as cancelled.
	stopListening(f.listener)
	_ = f.listener.Close()
	for _, s := range f.servers {
		s.crash()
	}
	_ = f.http.Close()
	f.http = nil
}

// Up listens again on the same address, and brings every server up. It fails if
// the system has given the port to someone else meanwhile.
func (f *Farm) Up() error {
	f.power.Lock()
	defer f.power.Unlock()
	if f.http != nil {
		return nil
	}
	listener, err := f.listen()
	if err != nil {
		return err
	}
	f.serve(listener)
	return nil
}

// Close is Down, and then waits for every handler. A hook that blocks must
// therefore watch its request's context.
func (f *Farm) Close() {
	f.Down()
	f.running.Wait()
}

func (f *Farm) listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", f.addr)
	if err != nil {
		return nil, fmt.Errorf("starting scripted MCP servers: %w", err)
	}
	return listener, nil
}

func (f *Farm) serve(listener net.Listener) {
	server := &http.Server{Handler: http.HandlerFunc(f.route), ReadHeaderTimeout: time.Minute}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.http, f.listener = server, listener
	for _, s := range f.servers {
		s.set(func() { s.down = false })
	}
	f.running.Go(func() { _ = server.Serve(listener) })
}

func (f *Farm) route(w http.ResponseWriter, req *http.Request) {
	name, _, _ := strings.Cut(strings.TrimPrefix(req.URL.Path, "/"), "/")
	f.mu.RLock()
	if f.http == nil {
		f.mu.RUnlock()
		panic(http.ErrAbortHandler)
	}
	s := f.servers[name]
	f.running.Add(1) // under the lock, so never after Close has begun to wait
	f.mu.RUnlock()
	defer f.running.Done()
	if s == nil {
		http.NotFound(w, req)
		return
	}
	s.ServeHTTP(w, req)
}
