package workers

import (
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/rpc"
)

// usage is how a server is being used. It is kept here and not in the record, so
// that calls and polls write nothing.
type usage struct {
	mu       sync.Mutex
	inHand   int
	lastUsed time.Time
	conn     *connection // the last one that listed
	activity events.Activity
}

func (u *usage) touch() {
	u.enter()
	u.leave()
}

func (u *usage) enter() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.inHand++
}

func (u *usage) leave() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.inHand--
	u.lastUsed = time.Now()
}

// idleAt returns when a private record expires, unless it is used again.
func (u *usage) idleAt(l events.Limits) time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.inHand > 0 {
		return time.Now().Add(l.Idle.Std())
	}
	return u.lastUsed.Add(l.Idle.Std())
}

func (u *usage) noteListing(conn *connection) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.conn, u.activity.Listed = conn, time.Now().UTC()
}

// noteCall counts a call. One that was the caller's mistake or choice says nothing
// of the server's health.
func (u *usage) noteCall(took time.Duration, outcome string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	a := &u.activity
	a.Calls++
	a.Busy += events.Duration(took)
	switch outcome {
	case audit.OK:
		a.Streak = 0
	case audit.ToolError, string(events.ServerError), string(events.OutcomeUnknown), string(events.Unavailable):
		a.Failures++
		a.Streak++
		a.LastFailure = outcome
	}
}

func (t *tenure) activity() events.Activity {
	t.usage.mu.Lock()
	a, conn, inHand := t.usage.activity, t.usage.conn, t.usage.inHand
	t.usage.mu.Unlock()
	a.Server = t.poolKey.Server
	if conn != nil {
		info := conn.Info()
		a.Transport, a.Protocol, a.Streaming = info.Transport, info.Protocol, info.Streaming && !closed(conn.Done())
	}
	if _, terms := t.current(); terms.slots != nil {
		a.Queued = int(terms.slots.queued.Load())
	}
	a.Running = max(inHand-a.Queued, 0)
	return a
}

func (t *tenure) inspect(caller *access.Caller) rpc.Reply {
	a := t.activity()
	if caller.May(access.SeeWithheld, access.Target{}) {
		a.Stderr = t.memory.Stderr()
	}
	return answer([]events.Activity{a})
}

// inspectAll answers for every server of the caller's that this worker owns. A
// private instance adds its calls under its server's name, and nothing else.
func (w *Worker) inspectAll(caller *access.Caller) rpc.Reply {
	found := []events.Activity{}
	for _, t := range w.table.allTenures() {
		r, _ := t.current()
		if r.Tenant != caller.Tenant || onDemand(r) || r.Removed || closed(t.retired) || !caller.May(access.See, access.Server(r.Name)) {
			continue
		}
		a := t.activity()
		if r.Private != nil {
			a.Listed, a.Transport, a.Protocol, a.Streaming = time.Time{}, "", "", false
		}
		found = append(found, a)
	}
	return answer(found)
}
