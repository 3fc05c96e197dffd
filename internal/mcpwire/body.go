package mcpwire

import (
	"errors"
	"io"
)

const (
	// An upload of up to trustedLength is taken at its word. A longer one gets all the
	// room that it claims only once the first of earnestParts has arrived.
	trustedLength = 32 << 10
	earnestParts  = 8
)

// ErrOversize is the error for a body over the limit.
var ErrOversize = errors.New("the body is over the size limit")

// NoRoomError is the error for a body that its [Room] refused. It holds none of the room.
type NoRoomError struct {
	// Refusal is the room's error.
	Refusal error
	read    *outline
	left    int
}

func (e *NoRoomError) Error() string { return e.Refusal.Error() }

// Skim reads the rest of the body without keeping it, and returns the outline of the whole.
func (e *NoRoomError) Skim(rest io.Reader) (Frame, error) {
	_, err := io.Copy(e.read, io.LimitReader(rest, int64(e.left)))
	return Frame{Data: e.read.text, Oversize: true, NoRoom: e.Refusal}, err
}

// ReadBody reads a whole body of the given length, which is negative if unknown. It
// stops reading as soon as the body is known to be over the limit, or finds no room.
func ReadBody(r io.Reader, length int64, limit int, room Room) ([]byte, error) {
	return readBody(r, length, 0, limit, room)
}

// ReadUpload is [ReadBody] for a sender that could claim a length only to take up room.
func ReadUpload(r io.Reader, length int64, limit int, room Room) ([]byte, error) {
	if length <= trustedLength {
		return ReadBody(r, length, limit, room)
	}
	return readBody(r, length, length/earnestParts, limit, room)
}

func readBody(r io.Reader, length, earnest int64, limit int, room Room) ([]byte, error) {
	if length > int64(limit) {
		return nil, ErrOversize
	}
	c := collector{max: limit, room: room}
	if length < 0 {
		if err := c.gather(r); err != nil {
			return nil, err
		}
		return c.take().Data, nil
	}
	if room != nil {
		if err := room.Expect(int(length)); err != nil {
			return nil, c.refuse(err)
		}
	}
	if earnest > 0 {
		if err := c.gather(io.LimitReader(r, earnest)); err != nil {
			return nil, err
		}
	}
	if err := c.reserve(int(length) - c.reserved); err != nil {
		return nil, c.refuse(err)
	}
	data := make([]byte, 0, length)
	for _, chunk := range c.full {
		data = append(data, chunk...)
	}
	data = append(data, c.last...)
	c.full, c.last = nil, nil
	_, err := io.ReadFull(r, data[len(data):length])
	return data[:length], err
}

// gather collects all of r, and stops if that turns out not to fit.
func (c *collector) gather(r io.Reader) error {
	s := newScanner(r, false, true)
	defer s.release()
	for {
		if err := s.fill(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if c.size+len(s.unread) > c.max {
			return ErrOversize
		}
		c.write(s.unread)
		s.unread = nil
		if c.noRoom != nil {
			return c.refuse(c.noRoom)
		}
	}
}

func (c *collector) refuse(refusal error) error {
	c.giveUp()
	return &NoRoomError{Refusal: refusal, read: c.outline, left: c.max - c.size}
}
