package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
)

// natsLog passes the NATS server's log on to slog. Its notices, a banner among
// them, are of no use to someone who never asked for NATS, so they are debug lines.
type natsLog struct {
	log *slog.Logger
	// fatal is the first fatal line, which is the only way NATS reports a failed start.
	fatal   atomic.Pointer[fatalError]
	started atomic.Bool
	// writeFailures gets the cause of the first failed write, which NATS also reports in
	// no other way.
	writeFailures chan string
}

// fatalError is a fatal line, with the error that it quotes, if any.
type fatalError struct {
	line  string
	cause error
}

func (e *fatalError) Error() string { return e.line }
func (e *fatalError) Unwrap() error { return e.cause }

func (l *natsLog) Tracef(string, ...any)           {}
func (l *natsLog) Debugf(string, ...any)           {}
func (l *natsLog) Noticef(format string, v ...any) { l.write(slog.LevelDebug, format, v) }
func (l *natsLog) Errorf(format string, v ...any)  { l.write(slog.LevelError, format, v) }

func (l *natsLog) Warnf(format string, v ...any) {
	// The password is a random one, and in a file that only this user can read. The times at
	// which sessions expire are read from the stream again after any kill, with no loss.
	if strings.HasPrefix(format, "Plaintext passwords detected") || strings.Contains(format, "TTL state is outdated") {
		l.write(slog.LevelDebug, format, v)
		return
	}
	l.write(slog.LevelWarn, format, v)
}

func (l *natsLog) Fatalf(format string, v ...any) {
	if l.started.Load() {
		l.write(slog.LevelError, format, v)
		return
	}
	e := &fatalError{line: fmt.Sprintf(format, v...)}
	for _, arg := range v {
		if err, ok := arg.(error); ok {
			e.cause = err
		}
	}
	l.fatal.CompareAndSwap(nil, e)
}

// stopsWrites matches the lines with which JetStream gives up a stream, or all of them.
var stopsWrites = regexp.MustCompile(`(?i)critical write error|disabling JetStream|will be DISABLED`)

// writeCause returns the system's words in such a line, without the path before them.
func writeCause(format string, v []any) string {
	for _, arg := range v {
		err, _ := arg.(error)
		if errno, ok := errors.AsType[syscall.Errno](err); ok {
			return errno.Error()
		}
	}
	words := strings.Split(fmt.Sprintf(format, v...), ": ")
	return words[len(words)-1]
}

func (l *natsLog) write(level slog.Level, format string, v []any) {
	if level >= slog.LevelWarn && stopsWrites.MatchString(format) {
		select {
		case l.writeFailures <- writeCause(format, v):
		default:
		}
	}
	if ctx := context.Background(); l.log.Enabled(ctx, level) {
		l.log.Log(ctx, level, fmt.Sprintf(format, v...))
	}
}
