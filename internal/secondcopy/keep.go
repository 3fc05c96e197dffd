package secondcopy

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/store/archive"
	"github.com/toolberth/toolberth/internal/telemetry/logthrottle"
	"github.com/toolberth/toolberth/internal/wake"
)

const (
	followInterval = time.Second
	stepTimeout    = 10 * time.Second
	// waitingRequests may queue. NATS drops any more, and their writers ask again.
	waitingRequests = 4096
)

// Keep keeps the copy current until stop, which closes it, and must come before the connection
// ends. It answers writers that wait for the copy. It also follows the store, for the
// first release's writers, which do not ask.
func (c *Copy) Keep(s *store.Store) (stop func(), err error) {
	requests, acts := make(chan *nats.Msg, waitingRequests), wake.NewSignal()
	for _, bucket := range copied(s) {
		if _, err := s.Conn.ChanSubscribe(bucket.CopySubject(), requests); err != nil {
			return nil, err
		}
	}
	// Every act of a person is followed by its audit record.
	if _, err := s.Conn.Subscribe(s.Audit.Subject("*.admin"), func(*nats.Msg) { acts.Raise() }); err != nil {
		return nil, err
	}
	stopping, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		c.keep(s, requests, acts, stopping)
	}()
	return func() {
		close(stopping)
		<-done
		c.Close()
	}, nil
}

func (c *Copy) keep(s *store.Store, requests <-chan *nats.Msg, behind wake.Signal, stopping <-chan struct{}) {
	ticker := time.NewTicker(followInterval)
	defer ticker.Stop()
	var failures logthrottle.Throttle
	follow := func() (more bool) {
		err := c.update(s, func(ctx context.Context, j *journal) (err error) {
			more, err = c.follow(ctx, s, j)
			return err
		})
		if err != nil && s.Conn.IsConnected() {
			c.log.Log(context.Background(), failures.Level(time.Minute), "the second copy of the store is falling behind", "error", err)
		}
		return more && err == nil
	}
	for {
		select {
		case <-stopping:
			for more := true; more; {
				more = follow()
			}
			return
		case first := <-requests:
			c.answer(s, first, requests)
		case <-ticker.C:
			behind.Raise()
		case <-behind:
			if follow() {
				behind.Raise()
			}
		}
	}
}

// answer copies what the waiting writers ask for, with one sync for them all.
func (c *Copy) answer(s *store.Store, first *nats.Msg, requests <-chan *nats.Msg) {
	batch := []*nats.Msg{first}
	for range min(len(requests), stepEntries) {
		batch = append(batch, <-requests)
	}
	err := c.update(s, func(ctx context.Context, j *journal) error {
		purged := false
		for _, request := range batch {
			kind, keys := archive.State, strings.Fields(string(request.Data))
			if request.Subject == s.Records.CopySubject() {
				kind = archive.Record
			}
			purged = purged || len(keys) == 0
			for _, key := range keys {
				if err := j.takeKey(ctx, s, kind, key); err != nil {
					return err
				}
			}
		}
		if purged {
			return j.takePurges(ctx, s)
		}
		return nil
	})
	var answer []byte
	if errors.Is(err, errFile) {
		answer = []byte(err.Error())
	} else if err != nil {
		return // the store could not be read, and the writers ask again
	}
	for _, request := range batch {
		_ = request.Respond(answer) // or its writer asks again
	}
}

func (c *Copy) follow(ctx context.Context, s *store.Store, j *journal) (more bool, err error) {
	now, err := readMarks(ctx, s)
	switch {
	case err != nil:
		return false, err
	case !j.wiped(s, now):
		return j.follow(ctx, s, now)
	}
	contents, err := readStore(ctx, s)
	if err != nil {
		return false, err
	}
	prune(contents, s)
	return false, c.rewriteLocked(contents)
}

var errFile = errors.New("its file cannot be written")

// update runs change on the journal, and makes what it added durable.
func (c *Copy) update(s *store.Store, change func(context.Context, *journal) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !s.Conn.IsConnected() {
		return nats.ErrDisconnected
	}
	ctx, cancel := context.WithTimeout(context.Background(), stepTimeout)
	defer cancel()
	// A server that is restarting answers no request, and its check waits for this lock.
	lost := s.Conn.StatusChanged(nats.RECONNECTING)
	defer s.Conn.RemoveStatusListener(lost)
	go func() {
		select {
		case <-lost:
			cancel()
		case <-ctx.Done():
		}
	}()
	if c.journal == nil || c.journal.overgrown() {
		if err := c.compactLocked(ctx, s); err != nil {
			return err
		}
	}
	err := change(ctx, c.journal)
	if c.journal == nil {
		return err
	}
	if err := c.journal.commit(); err != nil {
		c.closeLocked()
		return fmt.Errorf("%w: %w", errFile, err)
	}
	return err
}

// compactLocked writes the file anew from what it has, or else from the store.
func (c *Copy) compactLocked(ctx context.Context, s *store.Store) error {
	contents, err := archive.Read(c.path)
	if unusable(err) {
		c.log.Warn(rebuilding, "file", c.path, "error", err)
		contents, err = readStore(ctx, s)
	}
	if err != nil {
		return err
	}
	prune(contents, s)
	return c.rewriteLocked(contents)
}
