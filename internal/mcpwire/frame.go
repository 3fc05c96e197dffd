package mcpwire

import (
	"bytes"
	"errors"
	"io"
)

const (
	maxChunk   = 256 << 10
	maxOutline = 4 << 10
)

// Frame is one line, event or body. Its memory belongs to the receiver.
type Frame struct {
	Data []byte
	// Oversize means that the frame was over the limit, and that Data is only
	// its outline: the top level, with every nested value emptied.
	Oversize bool
}

// collector gathers a frame in chunks and joins them once, so that a large frame
// costs twice its size where a growing slice would cost five times.
type collector struct {
	limit   func() int
	full    [][]byte
	last    []byte
	size    int
	max     int
	outline *outline
}

func (c *collector) write(p []byte) {
	if c.size == 0 {
		c.max = c.limit()
	}
	c.size += len(p)
	if c.outline == nil && c.size > c.max {
		c.outline = new(outline)
		for _, chunk := range append(c.full, c.last) {
			c.outline.write(chunk)
		}
		c.full, c.last = nil, nil
	}
	if c.outline != nil {
		c.outline.write(p)
		return
	}
	room := min(len(p), cap(c.last)-len(c.last))
	c.last, p = append(c.last, p[:room]...), p[room:]
	if len(p) == 0 {
		return
	}
	if c.last != nil {
		c.full = append(c.full, c.last)
	}
	c.last = append(make([]byte, 0, max(len(p), min(c.size/8, maxChunk))), p...)
}

func (c *collector) take() Frame {
	f := Frame{Data: c.last}
	if c.outline != nil {
		f = Frame{Data: c.outline.text, Oversize: true}
	} else if c.full != nil {
		f.Data = bytes.Join(append(c.full, c.last), nil)
	}
	*c = collector{limit: c.limit}
	return f
}

// outline keeps the top level of a JSON text that streams past. Servers put the
// ID before or after the result, so neither end of a message is enough.
type outline struct {
	text              []byte
	depth             int
	inString, escaped bool
}

func (o *outline) write(p []byte) {
	for _, b := range p {
		keep := o.depth <= 1
		switch {
		case o.escaped:
			o.escaped = false
		case o.inString:
			o.escaped, o.inString = b == '\\', b != '"'
		case b == '"':
			o.inString = true
		case b == '{' || b == '[':
			o.depth++
		case b == '}' || b == ']':
			o.depth--
			keep = o.depth <= 1
		}
		if keep && len(o.text) < maxOutline {
			o.text = append(o.text, b)
		}
	}
}

// ErrOversize is returned by ReadBody for a body over the limit.
var ErrOversize = errors.New("the body is over the size limit")

// ReadBody reads a whole body of the given length, which is negative if unknown.
// It stops reading as soon as the body is known to be over the limit.
func ReadBody(r io.Reader, length int64, limit int) ([]byte, error) {
	if length > int64(limit) {
		return nil, ErrOversize
	}
	if length >= 0 {
		data := make([]byte, length)
		_, err := io.ReadFull(r, data)
		return data, err
	}
	s := newScanner(r, false, true)
	defer s.release()
	c := collector{limit: func() int { return limit }}
	for {
		if err := s.fill(); errors.Is(err, io.EOF) {
			return c.take().Data, nil
		} else if err != nil {
			return nil, err
		}
		if c.size+len(s.unread) > limit {
			return nil, ErrOversize
		}
		c.write(s.unread)
		s.unread = nil
	}
}
