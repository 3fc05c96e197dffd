package upstream

import (
	"io"
	"slices"
	"strings"
	"testing"
)

// shortPipe takes so many bytes, and then breaks.
type shortPipe struct {
	room   int
	writes []string
}

func (p *shortPipe) Write(b []byte) (int, error) {
	n := min(len(b), p.room)
	p.room, p.writes = p.room-n, append(p.writes, string(b[:n]))
	if n < len(b) {
		return n, io.ErrClosedPipe
	}
	return n, nil
}

func TestLinesThatShareAWriteEachLearnTheirOwnFate(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", maxJoined) + "\n"
	for room, want := range map[int][]bool{0: {false, false, false}, 3: {true, false, false}, 6: {true, false, false}, 7: {true, true, false}, 12: {true, true, true}} {
		s, pipe := newStdin(), &shortPipe{room: room}
		var lines []*line
		for _, text := range []string{"one\n", "two\n", "gone\n", "six\n", long} {
			lines = append(lines, &line{text: []byte(text)})
			s.add(lines[len(lines)-1])
		}
		if !s.withdraw(lines[2]) {
			t.Fatal("a line that waits could not be withdrawn")
		}
		s.writeTo(pipe, nil)
		if got := []bool{lines[0].whole, lines[1].whole, lines[3].whole}; !slices.Equal(got, want) || pipe.writes[0] != "one\ntwo\nsix\n"[:room] {
			t.Errorf("with room for %d bytes the writes were %q, and whole were %v, want %v", room, pipe.writes, got, want)
		}
		if s.withdraw(lines[0]) || s.withdraw(lines[4]) != (room < 12) {
			t.Errorf("with room for %d bytes, only a line that no write had may be withdrawn", room)
		}
	}
}
