package mcpwire

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"time"
)

const (
	maxFieldName  = 16
	maxFieldValue = 2 << 10
)

// Event is a server-sent event that has data. Type is empty for "message".
type Event struct {
	Type string
	Frame
}

// Position is what a server has said about resuming an event stream.
type Position struct {
	LastID string
	Retry  time.Duration
}

// Events reads server-sent events.
type Events struct {
	Position
	scanner        scanner
	data           collector
	typ, id        string
	hasData, begun bool
}

// NewEvents reads events from r, which continues a stream at the given position.
// A busy reader holds a large buffer until it is released.
func NewEvents(r io.Reader, from Position, busy bool, limit func() int) *Events {
	return &Events{Position: from, id: from.LastID, scanner: newScanner(r, true, busy), data: collector{limit: limit}}
}

// CountIn has the events counted in room. It returns e.
func (e *Events) CountIn(room Room) *Events {
	e.data.room = room
	return e
}

// Release ends the use of e, and gives back the room of an event that was cut short.
func (e *Events) Release() {
	e.scanner.release()
	e.data.keep(0)
}

// Ended reports whether the end of the stream has already been read.
func (e *Events) Ended() bool { return e.scanner.err != nil }

// Next returns the next event. Some servers leave out the blank line after their
// last event, so one that a clean end of stream cuts short is returned too, but
// its ID does not count. JSON that was only labelled as a stream is one event.
func (e *Events) Next() (Event, error) {
	if !e.begun {
		e.begun = true
		if e.scanner.fill() == nil && (e.scanner.unread[0] == '{' || e.scanner.unread[0] == '[') {
			return e.whole()
		}
	}
	for {
		blank, err := e.line()
		if err != nil && (!errors.Is(err, io.EOF) || !e.hasData) {
			return Event{}, err
		}
		if err == nil && !blank {
			continue
		}
		event := Event{Type: e.typ, Frame: e.data.take()}
		e.typ, e.hasData = "", false
		if err == nil {
			e.LastID = e.id
		}
		if len(event.Data) > 0 {
			return event, nil
		}
	}
}

// whole returns all the rest as one event.
func (e *Events) whole() (Event, error) {
	for {
		if err := e.scanner.fill(); errors.Is(err, io.EOF) {
			return Event{Frame: e.data.take()}, nil
		} else if err != nil {
			return Event{}, err
		}
		e.data.write(e.scanner.unread)
		e.scanner.unread = nil
	}
}

// line reads one line into the event under way.
func (e *Events) line() (blank bool, err error) {
	var (
		space       [maxFieldName]byte
		name        = space[:0]
		p           []byte
		ends, colon bool
	)
	for !ends && !colon {
		if p, ends, err = e.scanner.piece(); err != nil {
			return false, err
		}
		var part []byte
		part, p, colon = bytes.Cut(p, []byte(":"))
		name = append(name, part[:min(len(part), maxFieldName-len(name))]...)
	}
	if len(name) == 0 && !colon {
		return true, nil
	}
	name = bytes.TrimPrefix(name, []byte(byteOrderMark))
	isData := string(name) == "data"
	if isData && e.hasData {
		e.data.write([]byte("\n"))
	}
	e.hasData = e.hasData || isData

	var short [64]byte
	value := short[:0]
	for first := true; ; {
		if first && len(p) > 0 {
			p, first = bytes.TrimPrefix(p, []byte(" ")), false
		}
		if isData {
			e.data.write(p)
		} else if len(value) <= maxFieldValue {
			value = append(value, p...)
		}
		if ends {
			break
		}
		if p, ends, err = e.scanner.piece(); err != nil {
			return false, err
		}
	}
	if len(value) <= maxFieldValue {
		e.set(name, value)
	}
	return false, nil
}

func (e *Events) set(name, value []byte) {
	switch string(name) {
	case "event":
		if e.typ = ""; string(value) != "message" {
			e.typ = string(value)
		}
	case "id":
		// The ID goes back in a header, which cannot hold control characters.
		if !bytes.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == 0x7f }) {
			e.id = string(value)
		}
	case "retry":
		if ms, err := strconv.ParseUint(string(value), 10, 31); err == nil {
			e.Retry = time.Duration(ms) * time.Millisecond
		}
	}
}
