package owned

import (
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/internal/wake"
)

// Usage is how a server is being used. It is kept here and not in the record, so
// that calls and polls write nothing.
type Usage struct {
	mu          sync.Mutex
	inHand      int
	lastUsed    time.Time
	slowedUntil time.Time
	conn        described // the last one that listed
	activity    events.Activity
	failures    *failures // nil unless a call has failed since one succeeded

	// These are for a server that starts on use: see use.go.
	subscribed int
	lastNeeded time.Time
	newUsers   []string
	noted      wake.Signal
}

// described is a connection that can say what it is.
type described interface {
	Info() upstream.Info
	Done() <-chan struct{}
}

// Enter counts a request in.
func (u *Usage) Enter() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.inHand++
}

// Leave counts it out.
func (u *Usage) Leave() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.inHand--
	u.lastUsed = time.Now()
}

// IdleAt returns when a private record expires, unless it is used again.
func (u *Usage) IdleAt(l events.Limits) time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.inHand > 0 {
		return time.Now().Add(l.Idle.Std())
	}
	return u.lastUsed.Add(l.Idle.Std())
}

// Starting notes that a connection is being made, until done is called.
func (u *Usage) Starting() (done func()) {
	set := func(starting bool) {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.activity.Starting = starting
	}
	set(true)
	return func() { set(false) }
}

// NoteListing notes a listing that succeeded, and until when the server counts as slowed down.
func (u *Usage) NoteListing(conn described, slowedUntil time.Time) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.conn, u.activity.Listed, u.slowedUntil = conn, time.Now().UTC(), slowedUntil
}

// NoteCall counts a call that succeeded, or that says nothing of the server's health.
func (u *Usage) NoteCall(took time.Duration, outcome string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.countLocked(took)
	if outcome == audit.OK {
		u.activity.Streak, u.failures = 0, nil
	}
}

// NoteFailure counts a call that failed.
func (u *Usage) NoteFailure(took time.Duration, outcome string, f Failure) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.countLocked(took)
	u.activity.Failures++
	if u.failures == nil {
		u.failures = new(failures)
	}
	u.failures.note(&u.activity, outcome, f)
}

func (u *Usage) countLocked(took time.Duration) {
	u.lastNeeded = time.Now()
	u.activity.Calls++
	u.activity.Busy += events.Duration(took)
}

// Activity returns the counts, with so many of the requests in hand as queued.
func (u *Usage) Activity(queued int) events.Activity {
	u.mu.Lock()
	a, conn, inHand := u.activity, u.conn, u.inHand
	a.Slowed = time.Now().Before(u.slowedUntil)
	u.mu.Unlock()
	if conn != nil {
		info := conn.Info()
		a.Transport, a.Protocol, a.Streaming = info.Transport, info.Protocol, info.Streaming && !wake.Closed(conn.Done())
	}
	a.Queued, a.Running = queued, max(inHand-queued, 0)
	return a
}
