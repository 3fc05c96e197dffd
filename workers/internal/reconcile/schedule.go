package reconcile

import (
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/workers/internal/hosts"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

const (
	// forwardEvery is how often waiting calls may bring a reconnect forward.
	forwardEvery = time.Second
	// jobTimeout is how long a discovery or a reconnect waits for its job, which may
	// have been lost or purged, before it starts without one.
	jobTimeout = 5 * time.Second
	// minPoll is the floor under a server's own ttlMs.
	minPoll = 10 * time.Second
	// recheckEvery is the least time between listings that look for tools that have gone.
	recheckEvery = time.Second
	// Notifications get changeBurst new revisions at once, and after that one in each
	// changeEvery, or in each cooldown if that is shorter.
	changeBurst = 20
	changeEvery = 2 * time.Second
	// maxRetryAfter caps the wait that a server can ask for.
	maxRetryAfter = time.Hour
)

type action int

const (
	wait action = iota
	connect
	refresh
	sleep
)

// facts are what a schedule decides on besides its own state.
type facts struct {
	now      time.Time
	record   *events.Record
	notified uint64 // notifications so far
	wanted   bool   // a call is waiting for a connection
	missed   bool   // a call is waiting for a tool that the last revision had
	staged   bool   // an explicit refresh has fetched, and waits to publish
	host     hosts.Standing

	// These decide when a server that starts on use sleeps.
	connected bool
	use       owned.Use
	idle      time.Duration
}

// schedule decides when one server is dialled and listed. It does no I/O and
// reads no clock.
type schedule struct {
	ready      bool // there is a connection, and its last listing succeeded
	readySince time.Time
	attempt    int       // failures since the backoff last started over
	nextTry    time.Time // zero until this owner's first failure
	discoverBy time.Time // when a new server is tried even if its job has not come
	forwardAt  time.Time // when a waiting call may next bring the try forward
	// unlistedUntil is when a server that lists only for its callers is tried again.
	unlistedUntil time.Time

	covered     uint64    // the notifications that the catalog is known to reflect
	quietUntil  time.Time // notifications wait until then
	needless    int       // listings in a row for which a notification changed nothing
	paidUntil   time.Time // when the changes so far will have had their changeEvery each
	pollAt      time.Time
	slowedUntil time.Time // until when it counts as slowed down
	listedAt    time.Time
	changedAt   time.Time // when the connection first listed, or last listed something new

	// A server that is starting may list few of its tools or none, and not say when the
	// rest are there. It had expected of them until lostAt.
	expected int
	lostAt   time.Time
}

// next returns what is due now, or else when to ask again.
func (s *schedule) next(f facts) (action, time.Time) {
	switch r := f.record; {
	case r.Reconnect.Pending():
		return connect, f.now
	case !s.ready && r.Retry == nil && f.now.Before(s.unlistedUntil) && !r.Refresh.Pending():
		return wait, s.unlistedUntil
	case registry.MaySleep(r) && !r.Refresh.Pending() && !f.staged:
		return s.nextOnUse(f)
	}
	return s.nextAwake(f)
}

// nextAwake is next for a server that should have a connection.
func (s *schedule) nextAwake(f facts) (action, time.Time) {
	if !s.ready {
		due := s.retryAt(f)
		if f.now.Before(due) {
			return wait, due
		}
		if f.wanted {
			s.forwardAt = f.now.Add(forwardEvery)
		}
		return connect, f.now
	}
	if f.record.Refresh.Pending() && !f.staged {
		return refresh, f.now
	}
	due := s.pollAt
	if f.notified > s.covered {
		due = s.quietUntil
	}
	if f.missed {
		due = earlier(due, s.listedAt.Add(recheckEvery))
	}
	if f.now.Before(due) {
		return wait, due
	}
	return refresh, f.now
}

func (s *schedule) retryAt(f facts) time.Time {
	if registry.AwaitsDiscovery(f.record) && !f.wanted && !f.record.Refresh.Pending() {
		return s.discoverBy
	}
	retry := f.record.Retry
	if s.nextTry.IsZero() || retry == nil || retry.NextTry.IsZero() || f.record.Refresh.Pending() {
		return f.now
	}
	due := s.nextTry
	switch {
	case f.host == hosts.Waiting:
		due = never
	case !retry.Queued:
		due = due.Add(jobTimeout)
	case f.host == hosts.Recalled:
		due = f.now
	}
	if f.wanted {
		due = earlier(due, s.forwardAt)
	}
	return due
}

// failed notes a failed dial or listing, or a connection that died. Refused
// credentials wait the longest backoff, and neither they nor a server's
// Retry-After are cut short by a waiting call.
func (s *schedule) failed(now time.Time, l events.Limits, cause events.Cause, retryAfter time.Duration) {
	if s.ready && now.Sub(s.readySince) >= l.BackoffReset.Std() {
		s.attempt = 0
	}
	s.ready = false
	s.attempt++
	delay := reconnectDelay(s.attempt, l)
	if cause == events.CauseAuth {
		retryAfter = max(retryAfter, l.BackoffMax.Std())
	}
	if retryAfter > 0 {
		retryAfter = min(retryAfter, maxRetryAfter)
		s.forwardAt, delay = now.Add(retryAfter), max(delay, retryAfter)
	}
	s.nextTry = now.Add(delay)
}

// awaitHost follows failed for a server whose host is down. It has no backoff: it is tried
// when the host answers, which may be at any moment.
func (s *schedule) awaitHost(now time.Time) { s.nextTry = now }

// reconnectDelay is the wait after a failure: none after the first, then doubling.
func reconnectDelay(attempt int, l events.Limits) time.Duration {
	pace := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(l.BackoffMin.Std()), backoff.WithMaxInterval(l.BackoffMax.Std()),
		backoff.WithMultiplier(2), backoff.WithRandomizationFactor(0.2), backoff.WithMaxElapsedTime(0),
	)
	var delay time.Duration
	for range min(attempt-1, 64) {
		delay = pace.NextBackOff()
	}
	return min(delay, l.BackoffMax.Std())
}

// coolDown makes notifications wait, after a refresh that failed or churned.
func (s *schedule) coolDown(now time.Time, l events.Limits) {
	s.quietUntil, s.listedAt = now.Add(l.Cooldown.Std()), now
	if s.pollAt.Before(s.quietUntil) {
		s.pollAt = s.quietUntil
	}
}

// paceChanges counts a change that was notified, and makes the next notification wait
// once the burst is used up.
func (s *schedule) paceChanges(now time.Time, every time.Duration) {
	s.paidUntil = later(s.paidUntil, now).Add(every)
	if next := s.paidUntil.Add(-(changeBurst - 1) * every); next.After(now) {
		s.quietUntil, s.slowedUntil = later(s.quietUntil, next), next.Add(2*every)
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// noteTools takes the number of tools before a listing and after it, ahead of listed.
// To lose all of them, or some with the connection, may be no more than a slow start.
func (s *schedule) noteTools(now time.Time, before, after int) {
	switch {
	case after < before && (after == 0 || !s.ready):
		s.expected, s.lostAt = max(s.expected, before), now
	case after >= s.expected:
		s.expected = 0
	}
}

// listed notes a listing that succeeded, and whether it differed from the last.
func (s *schedule) listed(now time.Time, l events.Limits, got listing, changed bool, jitter float64) {
	switch {
	case changed:
		s.needless = 0
		if s.ready && got.covers > s.covered {
			s.paceChanges(now, min(changeEvery, l.Cooldown.Std()))
		}
	case s.ready && got.covers > s.covered:
		// Many servers notify once after the handshake, so the first costs nothing.
		s.needless++
		if s.needless > 1 {
			s.quietUntil = now.Add(min(50*time.Millisecond<<min(s.needless-1, 16), l.Cooldown.Std()))
		}
	}
	if changed || !s.ready {
		s.changedAt = now
	}
	if !s.ready {
		s.ready, s.readySince, s.forwardAt = true, now, earlier(s.forwardAt, now.Add(forwardEvery))
	}
	s.covered, s.listedAt = got.covers, now

	interval := l.Poll.Std()
	if got.streaming {
		interval = l.PollStreaming.Std()
	}
	if len(got.Catalog.Tools) == 0 {
		interval = min(interval, l.PollEmpty.Std())
	}
	if s.expected > 0 {
		interval = min(interval, max(recheckEvery, now.Sub(s.lostAt)/2))
	}
	// Jitter only shortens, so that each interval is also a limit.
	spread := func(d time.Duration) time.Duration { return time.Duration(jitter * 0.2 * float64(d)) }
	interval -= spread(interval)
	if got.TTL > 0 {
		// At the floor, jitter can only lengthen.
		interval = min(interval, max(got.TTL-spread(got.TTL), minPoll+spread(minPoll)))
	}
	s.pollAt = now.Add(interval)
}
