package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/descriptors"
	"github.com/toolberth/toolberth/internal/stall"
)

// ListenOptions describe the HTTP listener.
type ListenOptions struct {
	Addr string
	// CertFile and KeyFile, if set, have it serve HTTPS.
	CertFile, KeyFile string
	// NoAuth asks for no token, which only a loopback address may do.
	NoAuth bool
	// AllowAPIStdio lets the HTTP API register stdio servers.
	AllowAPIStdio bool
	// Hosts and Origins are as in [access.Site].
	Hosts, Origins []string
	// PublicURL and SignInFile are a gateway's, and may be empty.
	PublicURL  access.PublicURL
	SignInFile string
	// NoClientDocuments has OAuth clients register, so that nothing of theirs is fetched.
	NoClientDocuments bool
}

// ErrNotLoopback refuses NoAuth on an address that other machines can reach.
var ErrNotLoopback = errors.New("not a loopback address")

// listener is a node's HTTP listener. A nil one never fails, and has nothing to stop.
type listener struct {
	url     string
	site    access.Site
	socket  net.Listener
	server  *http.Server
	startup *startupHandler
	// ended gets the error that ends serving, and is closed after it.
	ended chan error
	// lingering is set once the socket is closed, while open connections are still served.
	lingering atomic.Bool
	// keptAlive counts the requests in hand whose connections will stay open after them.
	keptAlive atomic.Int64
	// routes is nil until serve.
	routes *routes
}

// listen binds the address and starts answering probes. Other requests wait until
// [listener.serve]. With no options it returns nil.
func listen(ctx context.Context, o *ListenOptions, log *slog.Logger) (*listener, error) {
	if o == nil {
		return nil, nil
	}
	startup := newStartupHandler(ctx)
	scheme, server := "http", &http.Server{
		Handler: startup, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	descriptors.Track(server)
	stall.Configure(server)
	if o.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(o.CertFile, o.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("reading --tls-cert and --tls-key: %w", err)
		}
		scheme, server.TLSConfig = "https", &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	ln, err := descriptors.Process.Listen(o.Addr, descriptors.HTTPClient)
	if err != nil {
		return nil, fmt.Errorf("opening the HTTP listener: %w; free that address, or choose another with --listen", err)
	}
	bound, ok := ln.Addr().(*net.TCPAddr)
	loopback := ok && bound.IP.IsLoopback()
	if o.NoAuth && !loopback {
		_ = ln.Close()
		return nil, fmt.Errorf("--no-auth is refused: %s is %s here, which is %w", o.Addr, ln.Addr(), ErrNotLoopback)
	}
	l := &listener{
		url: scheme + "://" + ln.Addr().String(), site: access.Site{Loopback: loopback, Hosts: o.Hosts, Origins: o.Origins, Public: o.PublicURL},
		socket: ln, server: server, startup: startup, ended: make(chan error, 1),
	}
	log.Debug("listening", "http", l.url)
	go func() {
		defer close(l.ended)
		defer ln.Close()
		if server.TLSConfig != nil {
			l.ended <- server.ServeTLS(ln, "", "")
		} else {
			l.ended <- server.Serve(ln)
		}
	}()
	return l, nil
}

// serve starts answering everything, and takes over the routes. The context ends
// when the process starts to drain.
func (l *listener) serve(ctx context.Context, r *routes) {
	l.routes = r
	l.startup.open(r.fleetID.tell(l.site.Guard(l.endingStreams(ctx, r.mux))))
}

func (l *listener) failed() <-chan error {
	if l == nil {
		return nil
	}
	return l.ended
}

// endingStreams cancels GET requests when draining starts. The long ones are event
// streams, which would otherwise hold every drain to its full length. While it lingers each
// answer also ends its connection. Before that it must not: the next one would be made just as
// the socket closes, which resets those that wait to be accepted.
func (l *listener) endingStreams(draining context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if l.lingering.Load() {
			w.Header().Set("Connection", "close")
		} else {
			l.keptAlive.Add(1)
			defer l.keptAlive.Add(-1)
		}
		if r.Method == http.MethodGet {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(draining, cancel)()
			r = r.WithContext(ctx)
		}
		next.ServeHTTP(w, r)
	})
}

// stop waits for the requests in flight until ctx ends, and then cuts them. It may
// be called again.
func (l *listener) stop(ctx context.Context) {
	if l == nil {
		return
	}
	balanced := l.routes != nil && l.routes.peers != nil && l.routes.peers.Any()
	if balanced {
		l.linger(ctx)
	}
	if err := l.server.Shutdown(ctx); err != nil && !errors.Is(err, net.ErrClosed) {
		_ = l.server.Close()
	}
	for range l.ended {
	}
	if balanced {
		l.routes.gateway.AwaitSuspended(ctx)
	}
	if l.routes != nil {
		l.routes.close()
	}
}

// linger refuses new connections, and serves the open ones for a moment. A load balancer
// tries another gateway after a refusal, but cannot repeat a request whose connection is
// closed under it, as Shutdown would do to one that is on its way.
func (l *listener) linger(ctx context.Context) {
	const moment = 500 * time.Millisecond
	if l.socket.Close() != nil {
		return // it has been here before
	}
	l.lingering.Store(true)
	// The balancer will use those connections again, so the moment starts after the last of them.
	for l.keptAlive.Load() > 0 && ctx.Err() == nil {
		time.Sleep(moment / 50)
	}
	select {
	case <-ctx.Done():
	case <-time.After(moment):
	}
}
