// Package logthrottle tells the first of a run of failures from the rest, so that a
// log gets one line for a cause that fails every request or every server.
package logthrottle

import (
	"log/slog"
	"sync"
	"time"
)

// Throttle follows one kind of failure. The zero value has seen none.
type Throttle struct {
	mu   sync.Mutex
	last time.Time
}

// Level notes a failure and returns the level to log it at: a warning if it is the
// first for so long, and otherwise debug.
func (t *Throttle) Level(quiet time.Duration) slog.Level {
	t.mu.Lock()
	defer t.mu.Unlock()
	last := t.last
	t.last = time.Now()
	if last.IsZero() || t.last.Sub(last) >= quiet {
		return slog.LevelWarn
	}
	return slog.LevelDebug
}
