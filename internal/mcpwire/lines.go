package mcpwire

import (
	"bytes"
	"io"
	"sync"
)

// A stream that mostly idles gets a small buffer of its own; a busy one borrows.
const idleBuffer, busyBuffer = 1 << 10, 32 << 10

var buffers = sync.Pool{New: func() any { return new([busyBuffer]byte) }}

// scanner cuts a stream into pieces of lines.
type scanner struct {
	r           io.Reader
	buf, unread []byte
	err         error
	// cr makes a lone carriage return end a line, as it does in an event stream.
	cr, afterCR bool
}

func newScanner(r io.Reader, cr, busy bool) scanner {
	if busy {
		return scanner{r: r, cr: cr, buf: buffers.Get().(*[busyBuffer]byte)[:]}
	}
	return scanner{r: r, cr: cr, buf: make([]byte, idleBuffer)}
}

func (s *scanner) release() {
	if len(s.buf) == busyBuffer {
		buffers.Put((*[busyBuffer]byte)(s.buf))
	}
	s.buf, s.unread, s.err = nil, nil, io.ErrClosedPipe
}

func (s *scanner) fill() error {
	for len(s.unread) == 0 {
		if s.err != nil {
			return s.err
		}
		var n int
		n, s.err = s.r.Read(s.buf)
		s.unread = s.buf[:n]
		if s.afterCR && n > 0 {
			s.unread, s.afterCR = bytes.TrimPrefix(s.unread, []byte("\n")), false
		}
	}
	return nil
}

// piece returns more of the current line, and whether the line ends there.
func (s *scanner) piece() (p []byte, ends bool, err error) {
	if err := s.fill(); err != nil {
		return nil, false, err
	}
	p, s.unread, ends = bytes.Cut(s.unread, []byte("\n"))
	if !s.cr {
		return p, ends, nil
	}
	switch i := bytes.IndexByte(p, '\r'); {
	case i < 0:
		return p, ends, nil
	case i == len(p)-1:
		s.afterCR = !ends
		return p[:i], true, nil
	default:
		rest := len(p) + len(s.unread)
		if ends {
			rest++
		}
		s.unread = p[i+1 : rest]
		return p[:i], true, nil
	}
}

// ReadLines passes each line of r that is not empty to handle, until reading
// fails, with io.EOF at the end, or until handle returns false, with no error. It asks
// for the limit anew at the start of each line.
func ReadLines(r io.Reader, limit func() int, room Room, handle func(Frame) bool) error {
	s := newScanner(r, false, true)
	defer s.release()
	c := collector{limit: limit, room: room}
	for {
		p, ends, err := s.piece()
		c.write(p)
		if (ends || err != nil) && c.size > 0 && !handle(c.take()) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
