package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/access"
)

const defaultListen = "127.0.0.1:8722"

// listenFlags describe the HTTP listener.
type listenFlags struct {
	addr, cert, key string
	noAuth          bool
	names           access.Site
}

func (l *listenFlags) addFlags(cmd *cobra.Command, fallback string) {
	flags := cmd.Flags()
	flags.StringVar(&l.addr, "listen", fallback, "`address` of the HTTP listener; port 0 picks a free one")
	flags.BoolVar(&l.noAuth, "no-auth", false, "ask for no token on the HTTP listener (loopback only)")
	flags.StringSliceVar(&l.names.Hosts, "allow-host", nil, "`globs` of the host names to answer to, besides localhost and IP addresses")
	flags.StringSliceVar(&l.names.Origins, "allow-origin", nil, "`globs` of the origins whose web pages may call the listener")
	flags.StringVar(&l.cert, "tls-cert", "", "certificate `file`, to serve HTTPS")
	flags.StringVar(&l.key, "tls-key", "", "key `file` of --tls-cert")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
}

// check refuses what is wrong before anything has been opened.
func (l *listenFlags) check() error {
	host, err := listenHost("--listen", l.addr, defaultListen)
	if err != nil {
		return err
	}
	if ip, _ := netip.ParseAddr(host); l.noAuth && host != "localhost" && !ip.IsLoopback() {
		return usagef("--no-auth is refused on %s, which is not a loopback address; listen on 127.0.0.1, or give clients a token from `toolberth token create`", l.addr)
	}
	if err := l.names.Check(); err != nil {
		return usagef("%w", err)
	}
	return nil
}

// listenHost returns the host of a flag's address.
func listenHost(flag, addr, example string) (string, error) {
	host, port, err := net.SplitHostPort(addr)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return "", usagef("%s %q is not a host and a port, such as %s", flag, addr, example)
	}
	return host, nil
}

// listener is the HTTP listener of a role.
type listener struct {
	net.Listener
	url    string
	noAuth bool
	names  access.Site
	server *http.Server
	lobby  *lobby
	// failed gets the error that ends serving, and is closed after it.
	failed chan error
	site   *site
}

// open binds the address. Connections wait until [listener.accept].
func (l *listenFlags) open() (*listener, error) {
	if err := l.check(); err != nil {
		return nil, err
	}
	scheme, server := "http", &http.Server{ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	if l.cert != "" {
		pair, err := tls.LoadX509KeyPair(l.cert, l.key)
		if err != nil {
			return nil, fmt.Errorf("reading --tls-cert and --tls-key: %w", err)
		}
		scheme, server.TLSConfig = "https", &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	ln, err := net.Listen("tcp", l.addr)
	if err != nil {
		return nil, fmt.Errorf("opening the HTTP listener: %w; free that address, or choose another with --listen", err)
	}
	bound, ok := ln.Addr().(*net.TCPAddr)
	if l.names.Loopback = ok && bound.IP.IsLoopback(); l.noAuth && !l.names.Loopback {
		_ = ln.Close()
		return nil, usagef("--no-auth is refused: %s is %s here, which is not a loopback address", l.addr, ln.Addr())
	}
	return &listener{Listener: ln, url: scheme + "://" + ln.Addr().String(), noAuth: l.noAuth, names: l.names, server: server}, nil
}

// accept starts answering probes. Other requests wait until [listener.serve].
func (l *listener) accept(ctx context.Context, log *slog.Logger) {
	log.Debug("listening", "http", l.url)
	l.lobby = newLobby(ctx)
	l.server.Handler = l.lobby
	l.server.ErrorLog = slog.NewLogLogger(log.Handler(), slog.LevelWarn)
	l.failed = make(chan error, 1)
	go func() {
		defer close(l.failed)
		if l.server.TLSConfig != nil {
			l.failed <- l.server.ServeTLS(l.Listener, "", "")
		} else {
			l.failed <- l.server.Serve(l.Listener)
		}
	}()
}

// serve starts answering everything. The context ends when the process starts to drain.
func (l *listener) serve(ctx context.Context, s *site) error {
	s.url, s.noAuth, l.site = l.url, l.noAuth, s
	if err := s.openGuard(ctx); err != nil {
		return err
	}
	routes, err := s.routes(ctx)
	if err != nil {
		return err
	}
	l.lobby.open(l.names.Guard(endingStreams(ctx, routes)))
	return nil
}

// endingStreams cancels GET requests when draining starts. The long ones are event
// streams, which would otherwise hold every drain to its full length.
func endingStreams(draining context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(draining, cancel)()
			r = r.WithContext(ctx)
		}
		next.ServeHTTP(w, r)
	})
}

// stop waits for the requests in flight until ctx ends, and then cuts them.
func (l *listener) stop(ctx context.Context) {
	if l.failed != nil {
		if err := l.server.Shutdown(ctx); err != nil && !errors.Is(err, net.ErrClosed) {
			_ = l.server.Close()
		}
		for range l.failed {
		}
	}
	_ = l.Close()
	if l.site != nil {
		for _, closer := range slices.Backward(l.site.closers) {
			closer()
		}
		l.site = nil
	}
}
