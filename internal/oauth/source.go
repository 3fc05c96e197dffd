package oauth

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
)

// Store keeps one grant.
type Store interface {
	// Update calls f with the stored grant's bytes (nil if none) while holding the
	// sole right to refresh it, and stores what f returns unless that is nil. It
	// fails without calling f when this process is not the owner. f may take as
	// long as 30 seconds, and may be called again after a conflict.
	Update(ctx context.Context, f func(stored []byte) ([]byte, error)) error
}

// Source supplies one server's access token. It is safe for concurrent use.
//
// An error with a method Temporary that returns true is a blip, and its method
// RetryAfter has the wait that was asked for, if any. Any other error, but for
// that of the caller's context, needs a person. None holds a secret.
type Source struct {
	// cached is nil until the store has been read.
	cached atomic.Pointer[cached]

	mu     sync.Mutex
	flight *flight
	// keeper belongs to the flight.
	keeper keeper
}

// cached is all that a request needs to know. A zero time means never.
type cached struct {
	token       string
	usableUntil time.Time
	// due is when there is work to do in the background.
	due time.Time
	// unsaved is set while the store lacks a refresh token.
	unsaved bool
}

// flight is one run of the keeper. It outlives the callers that wait for it,
// since a refresh that is abandoned halfway loses the rotated token.
type flight struct {
	need need
	done chan struct{}
	// token and err are set before done is closed.
	token string
	err   error
}

// NewSource returns the source of e's tokens. It does no I/O. Of hc only the
// transport is used, which decides on TLS, proxies and the addresses that may be
// dialled; it must add no credentials of its own.
func NewSource(e events.Endpoint, hc *http.Client, store Store) *Source {
	settings := settingsOf(e)
	return &Source{keeper: keeper{endpoint: e, settings: settings, hc: hc, store: store, grant: blankGrant(settings)}}
}

// OnNote has f told, once each, of the provider's deviations that the source takes.
// Call it before the source is used.
func (s *Source) OnNote(f func(string)) { s.keeper.onNote = f }

// Token returns the token to send, or "" if there is no grant and no client
// credentials. It waits only when it has no usable token.
func (s *Source) Token(ctx context.Context) (string, error) {
	c := s.cached.Load()
	if c == nil || passed(c.usableUntil) {
		return s.await(ctx, need{})
	}
	if passed(c.due) {
		s.begin(ctx, need{})
	}
	return c.token, nil
}

// Refused handles a 401 or 403 in reply to a request that carried token, and
// reports whether [Source.Token] now has another to try. With neither a retry
// nor an error, the refusal is nothing that OAuth can help with or explain.
func (s *Source) Refused(ctx context.Context, token string, status int, header http.Header) (retry bool, err error) {
	if c := s.cached.Load(); c != nil && c.token != "" && c.token != token && !passed(c.usableUntil) {
		return true, nil
	}
	next, err := s.await(ctx, need{status: status, token: token, challenge: parseChallenge(header)})
	return next != "", err
}

// Flush waits for a refresh that is under way, and stores a refresh token that
// could not be stored earlier. Call it before giving up the right to refresh,
// and before dropping the source. It does no I/O if there is nothing to store.
func (s *Source) Flush(ctx context.Context) error {
	s.mu.Lock()
	f := s.flight
	s.mu.Unlock()
	if f != nil {
		if err := f.wait(ctx); err != nil {
			return err
		}
	}
	if c := s.cached.Load(); c == nil || !c.unsaved {
		return nil
	}
	_, err := s.await(ctx, need{flush: true})
	return err
}

// await returns the outcome of a flight for n, shared with all who need the same.
func (s *Source) await(ctx context.Context, n need) (string, error) {
	for ctx.Err() == nil {
		if f := s.begin(ctx, n); f.wait(ctx) == nil && f.need == n {
			return f.token, f.err
		}
	}
	return "", ctx.Err()
}

// begin returns the flight that is under way, or starts one for n.
func (s *Source) begin(ctx context.Context, n need) *flight {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.flight != nil {
		return s.flight
	}
	f := &flight{need: n, done: make(chan struct{})}
	s.flight = f
	go func() {
		f.token, f.err = s.keeper.run(context.WithoutCancel(ctx), n)
		s.cached.Store(s.keeper.cache())
		s.mu.Lock()
		s.flight = nil
		s.mu.Unlock()
		close(f.done)
	}()
	return f
}

func (f *flight) wait(ctx context.Context) error {
	select {
	case <-f.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
