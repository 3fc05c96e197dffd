// Package spell tells the first of a run of failures from the rest, so that a log
// gets one line for a cause that fails every request or every server.
package spell

import (
	"log/slog"
	"sync"
	"time"
)

// Spell is a run of failures. The zero value has had none.
type Spell struct {
	mu   sync.Mutex
	last time.Time
}

// Level notes a failure and returns the level to log it at: a warning if it is the
// first for so long, and otherwise debug.
func (s *Spell) Level(quiet time.Duration) slog.Level {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.last
	if s.last = time.Now(); last.IsZero() || s.last.Sub(last) >= quiet {
		return slog.LevelWarn
	}
	return slog.LevelDebug
}
