package descriptors

import (
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
)

func fixed(limit int) *Budget { return New(func() int { return limit }) }

// fill takes all that a use can get.
func fill(b *Budget, use Use) (n int) {
	for b.Take(use, 1) == nil {
		n++
	}
	return n
}

func TestNoUseTakesTheReserveOrAnothersShare(t *testing.T) {
	for limit, reserve := range map[int]int{64: 32, 256: 64, 1024: 128, 20_000: 1024} {
		for _, order := range [][]Use{{HTTPClient, NATSClient, Upstream}, {Upstream, HTTPClient, NATSClient}} {
			b, sure := fixed(limit), (limit-reserve)/16
			total := sure // the strangers'
			for _, use := range order {
				got := fill(b, use)
				if total += got; got < sure {
					t.Errorf("of %d, use %d got only %d", limit, use, got)
				}
			}
			if err := b.Take(Upstream, 1); total != limit-reserve || !errors.Is(err, ErrShort) {
				t.Errorf("of %d, %d were given out, and then %v", limit, total, err)
			}
		}
	}
}

// accept returns the server's end of a new connection.
func accept(t *testing.T, ln *Listener) *Conn {
	t.Helper()
	client, err := net.Dial("tcp", ln.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	c, err := ln.AcceptConn()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func listen(t *testing.T, b *Budget) *Listener {
	t.Helper()
	ln, err := b.Listen("127.0.0.1:0", HTTPClient)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = ln.Close() })
	return ln
}

func TestStrangersGoFirstThenIdleSocketsThenIdleClients(t *testing.T) {
	b := fixed(32) // a budget of 16, with shares of 1
	ln := listen(t, b)
	busy, idle, older, newer := accept(t, ln), accept(t, ln), accept(t, ln), accept(t, ln)
	if err := errors.Join(busy.Admit(), idle.Admit(), b.Take(Upstream, 11)); err != nil {
		t.Fatal(err)
	}
	idle.idle.Store(true)
	idleSockets := 1
	b.OnShortage(func() {
		b.Release(Upstream, idleSockets)
		idleSockets = 0
	})
	for step, want := range [][3]bool{{true, false, false}, {true, true, false}, {true, true, true}} {
		err := b.Take(Upstream, 1)
		if got := [3]bool{older.closed, idleSockets == 0, idle.closed}; err != nil || got != want {
			t.Errorf("step %d closed %v, want %v: %v", step, got, want, err)
		}
	}
	if err := b.Take(Upstream, 1); err == nil || busy.closed || newer.closed {
		t.Errorf("a busy client or the strangers' share was taken: %v", err)
	}
	_, _, _ = busy.Close(), busy.Close(), newer.Close()
	if want := [uses]int{Upstream: 13}; b.held != want {
		t.Errorf("%v are held, want %v", b.held, want)
	}
}

func TestWithNoRoomForClientsAProbeIsAnsweredAndATokenRefused(t *testing.T) {
	b := fixed(64)
	ln := listen(t, b)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			if err := AdmitRequest(r); err != nil {
				_, _ = io.WriteString(w, "refused")
			}
		}
	})}
	Track(server)
	go func() { _ = server.Serve(ln) }()
	defer server.Close()
	get := func(path string) string {
		resp, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + ln.Addr().String() + path)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		body, _ := io.ReadAll(resp.Body)
		return string(body)
	}
	fill(b, HTTPClient)
	if probe, token := get("/probe"), get("/token"); probe != "" || token != "refused" {
		t.Errorf("a probe got %q, and a token %q", probe, token)
	}
	b.Release(HTTPClient, 2)
	if got := get("/token"); got != "" {
		t.Errorf("with room, a token got %q", got)
	}
}
