package upstream

import (
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/wake"
)

// maxJoined bounds the lines that share a write. It is what any pipe takes at once.
const maxJoined = 4 << 10

// stdin has the lines that wait for a child to read them, at most one for each sender.
type stdin struct {
	// added has a value while lines may be waiting.
	added wake.Signal

	mu      sync.Mutex
	waiting []*line
}

type line struct {
	// text is the whole line, unless there are pieces.
	text   []byte
	pieces *mcpwire.Outgoing
	// among says that other requests are under way, so more lines may soon follow.
	among bool
	// done is closed after its write, and whole then says that the child may have the whole message.
	done  chan struct{}
	whole bool
}

func (l *line) finish(whole bool) {
	l.whole = whole
	close(l.done)
}

// failed reports whether the line is known to have been cut short.
func (l *line) failed() bool {
	select {
	case <-l.done:
		return !l.whole
	default:
		return false
	}
}

func newStdin() *stdin { return &stdin{added: wake.NewSignal()} }

func (s *stdin) add(l *line) {
	l.done = make(chan struct{})
	s.mu.Lock()
	s.waiting = append(s.waiting, l)
	s.mu.Unlock()
	s.added.Raise()
}

// withdraw reports whether a line was still waiting, and so will never be sent.
func (s *stdin) withdraw(l *line) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.waiting, l)
	if i >= 0 {
		s.waiting = slices.Delete(s.waiting, i, i+1)
	}
	return i >= 0
}

// writeTo alone blocks on a child that has stopped reading. It finishes a line even if its
// sender has left, since half a line would spoil the next. It ends with stop or a failed write.
func (s *stdin) writeTo(w io.Writer, stop <-chan struct{}) {
	for {
		select {
		case <-s.added:
		case <-stop:
			return
		}
		for lines := s.take(); lines != nil; lines = s.take() {
			if writeLines(w, lines) != nil {
				return
			}
		}
	}
}

// take returns the lines of the next write, or nil.
func (s *stdin) take() []*line {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) == 1 && s.waiting[0].among {
		s.mu.Unlock()
		runtime.Gosched() // so that the calls which are ready to run add their lines
		s.mu.Lock()
	}
	if len(s.waiting) == 0 {
		return nil
	}
	n, size := 1, s.waiting[0].size()
	for ; n < len(s.waiting) && size+s.waiting[n].size() <= maxJoined; n++ {
		size += s.waiting[n].size()
	}
	lines := slices.Clone(s.waiting[:n])
	s.waiting = slices.Delete(s.waiting, 0, n)
	return lines
}

// size is too much for a line in pieces to share a write.
func (l *line) size() int {
	if l.pieces != nil {
		return maxJoined + 1
	}
	return len(l.text)
}

// writeLines tells each line whether all of it was written but, at most, its end.
func writeLines(w io.Writer, lines []*line) error {
	first := lines[0]
	if first.pieces != nil {
		counted := countingWriter{w: w}
		err := first.pieces.WriteLine(&counted)
		first.finish(counted.n >= first.pieces.Size())
		return err
	}
	text := slices.Clip(first.text)
	for _, l := range lines[1:] {
		text = append(text, l.text...)
	}
	n, err := w.Write(text)
	for _, l := range lines {
		n -= len(l.text)
		l.finish(n >= -1)
	}
	return err
}

type countingWriter struct {
	w io.Writer
	n int
}

func (c *countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.n += n
	return n, err
}
