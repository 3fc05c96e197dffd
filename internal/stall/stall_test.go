package stall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

// pipes is a listener of connections in memory, whose deadlines follow fake time.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

const size = 20 * step

// exchange runs a client against a handler that takes size bytes, thinks for an hour and
// gives as many. It returns how long the handler took, but for that hour, and its error.
func exchange(token context.Context, client func(net.Conn)) (took time.Duration, err error) {
	listener, done := make(pipes), make(chan struct{})
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer close(done)
		began := time.Now()
		defer func() { took += time.Since(began) }()
		var g Guard
		g.Start(token, w, r, 0)
		defer g.Stop()
		if _, err = io.Copy(io.Discard, &g); err != nil {
			return
		}
		time.Sleep(time.Hour)
		took = -time.Hour
		if err = r.Context().Err(); err == nil {
			_, err = g.Write(make([]byte, size))
			err = errors.Join(err, g.Flush())
		}
	})}
	Configure(server)
	go func() { _ = server.Serve(listener) }()
	defer time.Sleep(time.Second) // of fake time, for which net/http lingers on a connection
	defer server.Close()
	near, far := net.Pipe()
	defer near.Close()
	listener <- far
	fmt.Fprintf(near, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n", size)
	client(near)
	<-done
	return took, err
}

func TestOnlyAClientThatMakesNoProgressIsCutOff(t *testing.T) {
	const pause = DefaultLimit / 3
	for name, c := range map[string]struct {
		client func(net.Conn)
		cut    bool
	}{
		"stops sending": {func(c net.Conn) { _, _ = c.Write(make([]byte, size/2)) }, true},
		"never reads":   {func(c net.Conn) { _, _ = c.Write(make([]byte, size)) }, true},
		"slow": {func(c net.Conn) {
			for range size / step {
				time.Sleep(pause)
				_, _ = c.Write(make([]byte, step))
			}
			for range size / step {
				_, _ = io.CopyN(io.Discard, c, step)
				time.Sleep(pause)
			}
			go func() { _, _ = io.Copy(io.Discard, c) }()
		}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			took, err := exchange(t.Context(), c.client)
			if c.cut != (err != nil) || c.cut != (took == DefaultLimit) {
				t.Errorf("%s: after %v, %v", name, took, err)
			}
		})
	}
}

func TestAClientIsCutOffWhenItsTokenEnds(t *testing.T) {
	for sent, after := range map[int]time.Duration{0: 0, size / 2: 0, size: time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			token, cancel := context.WithTimeout(t.Context(), after+time.Second)
			defer cancel()
			took, err := exchange(token, func(c net.Conn) { _, _ = c.Write(make([]byte, sent)) })
			if err == nil || took != time.Second+grace {
				t.Errorf("having sent %d bytes: after %v, %v", sent, took, err)
			}
		})
	}
}
