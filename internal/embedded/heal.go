package embedded

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v4"
)

const (
	roomInterval = 250 * time.Millisecond
	// Restarts that follow each other within calmAfter are spaced ever wider, up to
	// maxRestartGap.
	maxRestartGap = 8 * time.Second
	calmAfter     = time.Minute
	// maxFailedRestarts in a row show that waiting will not mend the store.
	maxFailedRestarts = 3

	// roomFile exists only while [checkRoom] runs.
	roomFile = ".room"
)

// Failure says why the store takes no writes.
type Failure struct {
	// Cause is in the system's words, such as "no space left on device".
	Cause string
	// Stuck means that the disk and the descriptors are there, and that restarting the
	// server has not helped.
	Stuck bool
}

// Failure returns nil while the store works.
func (s *Server) Failure() *Failure { return s.failure.Load() }

// heal restarts the server after each failed write, until ctx ends. JetStream never
// writes again to a stream that has had one.
func (s *Server) heal(ctx context.Context) {
	gaps := backoff.NewExponentialBackOff(backoff.WithInitialInterval(time.Second), backoff.WithMultiplier(2),
		backoff.WithRandomizationFactor(0), backoff.WithMaxInterval(maxRestartGap), backoff.WithMaxElapsedTime(0))
	var earliest time.Time
	for {
		var cause string
		select {
		case <-ctx.Done():
			return
		case cause = <-s.writeFailures:
		}
		began := time.Now()
		s.failure.Store(&Failure{Cause: cause})
		s.log.Error("the store cannot write; it restarts by itself once the cause has ended", "cause", cause, "data", s.folder.dir)
		if began.Sub(earliest) > calmAfter {
			gaps.Reset()
		}
		for failed := 1; ; failed++ {
			if !s.awaitRoom(ctx, earliest) {
				return
			}
			err := s.restart()
			earliest = time.Now().Add(gaps.NextBackOff())
			if err == nil {
				break
			}
			s.failure.Store(&Failure{Cause: cause, Stuck: failed >= maxFailedRestarts && s.canRestart()})
			s.log.Error("the store did not restart; trying again", "error", err)
		}
		s.failure.Store(nil)
		s.log.Info("the store writes again", "after", time.Since(began).Round(time.Millisecond).String())
	}
}

// restart replaces the server. Only one that has loaded every stream gets clients: a
// worker would take a missing stream for a wipe.
func (s *Server) restart() error {
	s.stopServer()
	next, failures, err := s.boot()
	if err != nil {
		return err
	}
	// Without descriptors the health check finds no stream to miss.
	if health := next.Healthz(nil); health.Error != "" {
		err = errors.New(health.Error)
	} else {
		err = checkRoom(s.folder.dir, 0)
	}
	if err != nil {
		stop(next)
		return err
	}
	s.setServer(next, failures)
	return nil
}

// awaitRoom waits for a time, and then for room to restart. It reports whether ctx lives.
func (s *Server) awaitRoom(ctx context.Context, earliest time.Time) bool {
	for wait := max(time.Until(earliest), roomInterval); ; wait = roomInterval {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(wait):
		}
		if s.canRestart() {
			return true
		}
	}
}

// canRestart counts what the check will write, since a server that cannot write still
// serves reads, and one that fails to start serves nothing.
func (s *Server) canRestart() bool {
	var extra int64
	if s.checkBytes != nil {
		extra = s.checkBytes()
	}
	return checkRoom(s.folder.dir, extra) == nil
}

// checkRoom tries what the store needs: to have a few files open at once, and to write
// and sync the end of a file as long as its longest. It writes extra bytes more.
func checkRoom(dir string, extra int64) error {
	const files, written, longest = 16, 256 << 10, 8 << 20
	path := filepath.Join(dir, roomFile)
	defer os.Remove(path)
	var open []*os.File
	defer func() {
		for _, f := range open {
			_ = f.Close()
		}
	}()
	for range files {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return fmt.Errorf("try the data folder: %w", err)
		}
		open = append(open, f)
	}
	// Zeros would take no room on a disk that compresses.
	if _, err := io.CopyN(io.NewOffsetWriter(open[0], max(longest-written-extra, 0)), rand.Reader, written+extra); err != nil {
		return fmt.Errorf("try the data folder: %w", err)
	}
	return open[0].Sync()
}
