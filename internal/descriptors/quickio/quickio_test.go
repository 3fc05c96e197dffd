package quickio

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"regexp"
	"testing"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func sockets(t *testing.T) (near, far *net.TCPConn) {
	ln := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer ln.Close()
	near = must(net.DialTCP("tcp", nil, ln.Addr().(*net.TCPAddr)))
	far = must(ln.AcceptTCP())
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

// The reads are far smaller than the writes, so that buffers fill and writes are partial.
func TestBytesArriveWholeAndInOrder(t *testing.T) {
	near, far := sockets(t)
	r, w := pipe(t)
	for name, ends := range map[string][2]io.ReadWriteCloser{"socket": {NewConn(far), NewConn(near)}, "pipe": {NewPipe(r), NewPipe(w)}} {
		t.Run(name, func(t *testing.T) {
			sent := make([]byte, 8<<20)
			source := rand.NewChaCha8([32]byte{1})
			_, _ = source.Read(sent)
			go func() {
				defer ends[1].Close()
				for rest, sizes := sent, rand.New(source); len(rest) > 0; {
					part := rest[:min(len(rest), sizes.IntN(2*maxQuick))]
					if n, err := ends[1].Write(part); n != len(part) || err != nil {
						t.Errorf("wrote %d of %d bytes: %v", n, len(part), err)
						return
					}
					rest = rest[len(part):]
				}
			}()
			var got bytes.Buffer
			_, err := io.CopyBuffer(struct{ io.Writer }{&got}, struct{ io.Reader }{ends[0]}, make([]byte, 1000))
			if err != nil || !bytes.Equal(got.Bytes(), sent) {
				t.Errorf("read %d bytes and %v, want the %d that were sent", got.Len(), err, len(sent))
			}
		})
	}
}

func readOne(r io.Reader) error {
	_, err := r.Read(make([]byte, 1))
	return err
}

func writeUntilFailure(w io.Writer) (err error) {
	for data := make([]byte, maxQuick); err == nil; {
		_, err = w.Write(data)
	}
	return err
}

// shape is an error's types and text, less its ports.
func shape(err error) string {
	text := regexp.MustCompile(`:\d+`).ReplaceAllString(err.Error(), "")
	for ; err != nil; err = errors.Unwrap(err) {
		text += fmt.Sprintf(" %T", err)
	}
	return text
}

// Whether a call ran, and whether a host is down, are told from these errors.
func TestASocketFailsAsGosOwnDoes(t *testing.T) {
	reset := func(far *net.TCPConn) { _, _ = far.SetLinger(0), far.Close() }
	soon := func() time.Time { return time.Now().Add(10 * time.Millisecond) }
	for name, fail := range map[string]func(c net.Conn, far *net.TCPConn) error{
		"the end":          func(c net.Conn, far *net.TCPConn) error { _ = far.Close(); return readOne(c) },
		"a reset":          func(c net.Conn, far *net.TCPConn) error { reset(far); return readOne(c) },
		"a broken pipe":    func(c net.Conn, far *net.TCPConn) error { reset(far); _ = readOne(c); return writeUntilFailure(c) },
		"a read deadline":  func(c net.Conn, _ *net.TCPConn) error { _ = c.SetReadDeadline(soon()); return readOne(c) },
		"a write deadline": func(c net.Conn, _ *net.TCPConn) error { _ = c.SetWriteDeadline(soon()); return writeUntilFailure(c) },
		"a close during a read": func(c net.Conn, _ *net.TCPConn) error {
			time.AfterFunc(time.Until(soon()), func() { _ = c.Close() })
			return readOne(c)
		},
	} {
		want := shape(fail(sockets(t)))
		near, far := sockets(t)
		if got := shape(fail(NewConn(near), far)); got != want {
			t.Errorf("%s gives %q, want %q", name, got, want)
		}
	}
}

func TestAPipeFailsAsGosOwnDoes(t *testing.T) {
	for name, fail := range map[string]func(r, w io.ReadWriteCloser) error{
		"the end":       func(r, w io.ReadWriteCloser) error { _ = w.Close(); return readOne(r) },
		"a broken pipe": func(r, w io.ReadWriteCloser) error { _ = r.Close(); return writeUntilFailure(w) },
		"a close during a write": func(_, w io.ReadWriteCloser) error {
			time.AfterFunc(10*time.Millisecond, func() { _ = w.Close() })
			return writeUntilFailure(w)
		},
	} {
		want := shape(fail(pipe(t)))
		r, w := pipe(t)
		if got := shape(fail(NewPipe(r), NewPipe(w))); got != want {
			t.Errorf("%s gives %q, want %q", name, got, want)
		}
	}
}
