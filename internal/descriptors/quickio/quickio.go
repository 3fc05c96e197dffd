// Package quickio reads and writes sockets and pipes without telling Go's scheduler of each
// system call. An ordinary call wakes the runtime's monitor thread, which then polls every 20 µs
// and hands the caller's processor to another thread. These descriptors never block, so that
// work is wasted, and in a process that mostly relays it is about a tenth of a call's cost.
//
// Only Linux gains from it. Waiting, deadlines and closing are Go's own.
package quickio

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// maxQuick is the largest buffer for a quick call. The collector has to wait for one, and long
// work should wake the monitor, which is what makes goroutines take turns.
const maxQuick = 64 << 10

// Conn is a TCP connection with quick reads and writes.
type Conn struct {
	*net.TCPConn
	stream *stream
}

// NewConn takes over a connection.
func NewConn(tcp *net.TCPConn) Conn {
	return Conn{tcp, newStream(tcp, func(op string, err error) error {
		return &net.OpError{Op: op, Net: "tcp", Source: tcp.LocalAddr(), Addr: tcp.RemoteAddr(), Err: os.NewSyscallError(op, err)}
	})}
}

func (c Conn) Read(p []byte) (int, error)  { return c.stream.Read(p) }
func (c Conn) Write(p []byte) (int, error) { return c.stream.Write(p) }

// NewPipe takes over one end of an [os.Pipe].
func NewPipe(f *os.File) io.ReadWriteCloser {
	if f.SetDeadline(time.Time{}) != nil { // Go does not poll it, so it blocks
		return f
	}
	return newStream(f, func(op string, err error) error { return &os.PathError{Op: op, Path: f.Name(), Err: err} })
}

type descriptor interface {
	io.ReadWriteCloser
	syscall.Conn
}

// stream leaves all but the usual case to the descriptor's own methods, so that the end, a
// deadline and a close give their usual errors.
type stream struct {
	descriptor
	raw syscall.RawConn // nil if nothing is quick
	// describe gives a system's error the type that the descriptor's own would have. Asking again
	// would not do, since a socket reports a reset only once.
	describe func(op string, err error) error
	in, out  transfer
}

func newStream(d descriptor, describe func(op string, err error) error) *stream {
	s := &stream{descriptor: d, describe: describe}
	if Supported {
		s.raw, _ = d.SyscallConn() // its own methods will say why not
	}
	s.in.try, s.out.try = s.in.tryRead, s.out.tryWrite
	return s
}

func (s *stream) Read(p []byte) (int, error) {
	if s.raw == nil || len(p) == 0 || len(p) > maxQuick {
		return s.descriptor.Read(p)
	}
	s.in.mu.Lock()
	defer s.in.mu.Unlock()
	switch n, err := s.in.run(s.raw, syscall.RawConn.Read, p); {
	case err != nil:
		return 0, s.describe("read", err)
	case n > 0:
		return n, nil
	}
	return s.descriptor.Read(p)
}

func (s *stream) Write(p []byte) (int, error) {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	if s.raw == nil || len(p) == 0 || len(p) > maxQuick {
		return s.descriptor.Write(p)
	}
	n, err := s.out.run(s.raw, syscall.RawConn.Write, p)
	switch {
	case err != nil:
		return n, s.describe("write", err)
	case n == len(p):
		return n, nil
	}
	rest, err := s.descriptor.Write(p[n:])
	return n + rest, err
}

// transfer is the read or the write in progress. It is kept between them so that neither allocates.
type transfer struct {
	mu sync.Mutex
	// try reports false to be called again when the descriptor is ready.
	try  func(fd uintptr) bool
	data []byte
	done int
	err  error
}

// run returns how many bytes were moved, and the system's error, if any.
func (t *transfer) run(raw syscall.RawConn, wait func(syscall.RawConn, func(uintptr) bool) error, p []byte) (int, error) {
	t.data, t.done, t.err = p, 0, nil
	_ = wait(raw, t.try) // a deadline or a close, which the descriptor's own method will report
	t.data = nil
	return t.done, t.err
}

func (t *transfer) tryRead(fd uintptr) bool { return t.note(ReadNow(fd, t.data)) }

func (t *transfer) tryWrite(fd uintptr) bool { return t.note(writeNow(fd, t.data)) }

func (t *transfer) note(n int, err error) (over bool) {
	switch {
	case err == nil:
		t.done = n
	case errors.Is(err, syscall.EAGAIN):
		return false
	case !errors.Is(err, syscall.EINTR):
		t.err = err
	}
	return true
}
