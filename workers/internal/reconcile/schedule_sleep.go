package reconcile

import (
	"time"

	"github.com/toolberth/toolberth/events"
)

// This is the part of the schedule for a server with start: on-use.

const (
	// settleTime is how long a server that nobody calls stays after its catalog last
	// changed, since many add tools just after the handshake. slowStartLimit bounds that,
	// and is what one gets that lists no tools, or fewer than it had.
	settleTime     = 2 * time.Second
	slowStartLimit = 30 * time.Second
	// maxUnlistedDelay caps the wait between the tries of a server that has never listed.
	maxUnlistedDelay = time.Hour
)

// never is the due time of a server that only a request or a job can give work.
var never = time.Unix(1<<40, 0)

// nextOnUse is next for a server that may sleep and has no explicit work. With no
// connection, only a waiting call gets it one: no poll, no retry and no new owner does.
func (s *schedule) nextOnUse(f facts) (action, time.Time) {
	switch {
	case f.connected:
		sleepAt := s.sleepAt(f)
		if !f.now.Before(sleepAt) {
			return sleep, f.now
		}
		act, due := s.nextAwake(f)
		return act, earlier(due, sleepAt)
	case !f.record.Asleep:
		return sleep, f.now
	case !f.wanted:
		return wait, never
	case f.now.Before(s.forwardAt):
		return wait, s.forwardAt
	}
	return connect, f.now
}

// sleepAt returns when a connected server is stopped, or while it is busy when to ask again.
func (s *schedule) sleepAt(f facts) time.Time {
	settled := s.readySince.Add(min(slowStartLimit, f.idle))
	if f.record.Catalog.Tools > 0 && s.expected == 0 && f.notified <= s.covered {
		settled = earlier(settled, s.changedAt.Add(settleTime))
	}
	at := later(settled, f.use.Last.Add(f.idle))
	if f.use.Busy {
		return later(at, f.now.Add(min(settleTime, f.idle)))
	}
	return at
}

// slept notes that the server has no connection, through no failure of a try.
func (s *schedule) slept() {
	if s.ready {
		s.attempt, s.forwardAt = 0, time.Time{}
	}
	s.ready, s.expected = false, 0
}

// awaitCall follows failed for a server that stays asleep: nextTry is then when a call
// may try again. The calls that waited for this try have left by then.
func (s *schedule) awaitCall(now time.Time) {
	s.forwardAt = later(s.forwardAt, now.Add(forwardEvery))
	s.nextTry = s.forwardAt
}

// slowDown follows failed for a server that has no catalog, through which a call could
// come. It has to be tried unasked, so the waits grow fourfold, and far past backoffMax.
func (s *schedule) slowDown(now time.Time, l events.Limits) {
	delay := l.BackoffMin.Std()
	for i := 1; i < s.attempt && delay < maxUnlistedDelay; i++ {
		delay *= 4
	}
	if s.attempt > 1 {
		s.nextTry = later(s.nextTry, now.Add(min(delay, maxUnlistedDelay)))
	}
}
