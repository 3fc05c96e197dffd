package mcpwire

import (
	"bytes"
	"sync"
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
	// NoRoom is the refusal of its [Room], if that and not the limit made it Oversize.
	NoRoom error
}

// Room counts the memory of the frames that are read, and may refuse it. A frame that
// has been read stays counted for the length of its Data, unless it is Oversize.
type Room interface {
	// Expect tells of a frame's length ahead of its bytes.
	Expect(n int) error
	Grow(n int) error
	Shrink(n int)
}

// joining lets one large frame at a time be joined, since no Room counts that copy.
var joining sync.Mutex

// collector gathers a frame in chunks and joins them once, so that a large frame
// costs twice its size where a growing slice would cost five times.
type collector struct {
	limit func() int // if set, it gives max anew for each frame
	room  Room       // may be nil

	full                [][]byte
	last                []byte
	size, max, reserved int
	outline             *outline
	noRoom              error
}

func (c *collector) write(p []byte) {
	if c.size == 0 && c.limit != nil {
		c.max = c.limit()
	}
	c.size += len(p)
	if c.size > c.max {
		c.giveUp()
	}
	if c.outline != nil {
		c.outline.write(p)
		return
	}
	fits := min(len(p), cap(c.last)-len(c.last))
	c.last, p = append(c.last, p[:fits]...), p[fits:]
	if len(p) == 0 {
		return
	}
	next := max(len(p), min(c.size/8, maxChunk))
	c.noRoom = c.reserve(next)
	if c.noRoom != nil {
		c.giveUp()
		c.outline.write(p)
		return
	}
	if c.last != nil {
		c.full = append(c.full, c.last)
	}
	c.last = append(make([]byte, 0, next), p...)
}

func (c *collector) reserve(n int) error {
	if c.room == nil {
		return nil
	}
	err := c.room.Grow(n)
	if err == nil {
		c.reserved += n
	}
	return err
}

// keep gives back all the room but n bytes.
func (c *collector) keep(n int) {
	if c.reserved > n {
		c.room.Shrink(c.reserved - n)
		c.reserved = n
	}
}

// giveUp keeps only the outline from here on.
func (c *collector) giveUp() {
	if c.outline != nil {
		return
	}
	c.outline = new(outline)
	for _, chunk := range append(c.full, c.last) {
		c.outline.write(chunk)
	}
	c.full, c.last = nil, nil
	c.keep(0)
}

func (c *collector) take() Frame {
	f := Frame{Data: c.last}
	if c.outline != nil {
		f = Frame{Data: c.outline.text, Oversize: true}
		if c.size <= c.max {
			f.NoRoom = c.noRoom
		}
	} else if c.full != nil {
		if c.size > maxChunk {
			joining.Lock()
			defer joining.Unlock()
		}
		f.Data = bytes.Join(append(c.full, c.last), nil)
	}
	c.keep(c.size)
	*c = collector{limit: c.limit, room: c.room}
	return f
}

// outline keeps the top level of a JSON text that streams past. Servers put the
// ID before or after the result, so neither end of a message is enough.
type outline struct {
	text              []byte
	depth             int
	inString, escaped bool
}

// Write is write for [io.Copy].
func (o *outline) Write(p []byte) (int, error) {
	o.write(p)
	return len(p), nil
}

func (o *outline) write(p []byte) {
	// Nearly all of a large frame is the inside of one string.
	if o.inString && !o.escaped && o.depth > 1 && bytes.IndexByte(p, '"') < 0 && bytes.IndexByte(p, '\\') < 0 {
		return
	}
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
