//go:build chaos && unix

package chaos_test

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
)

// history is all that was done and seen in a run.
type history struct {
	mu       sync.Mutex
	stored   []sighting // versions of records, in the store's order
	events   []published
	position uint64    // of the last of those in its stream
	readAt   time.Time // when the reading of those last began
	watched  [watcherCount][]sighting
	heard    [watcherCount][]events.Event
	calls    []call
	tasks    []task
	held     []heldCall
	starts   []start
	pauses   []*pause

	adds, jobs int
	removes    map[string]int
}

// sighting is a server as someone saw it. Its record is nil if it had none.
type sighting struct {
	name   string
	record *events.Record
	time   time.Time
}

type published struct {
	events.Event
	stored time.Time
}

type call struct {
	id, server string
	err        error
	ended      time.Time
	// runs asks the MCP server, at the time of the check: a call may run late.
	runs func() int
}

func (c call) notRun() bool {
	failure, ok := errors.AsType[*events.Error](c.err)
	return ok && failure.NotRun()
}

// start is the handshake of an exclusive server's child.
type start struct {
	server   string
	children int // alive then, itself included
	time     time.Time
}

// pause is a worker's time under SIGSTOP.
type pause struct{ from, to time.Time }

func newHistory() *history { return &history{removes: map[string]int{}} }

func (h *history) update(f func(*history)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f(h)
}

func (h *history) noteCall(c call) { h.update(func(h *history) { h.calls = append(h.calls, c) }) }

func (h *history) noteStart(server string, children int) {
	h.update(func(h *history) { h.starts = append(h.starts, start{server, children, time.Now()}) })
}

func (h *history) notePause() (resumed func()) {
	p := &pause{from: time.Now()}
	h.update(func(h *history) { h.pauses = append(h.pauses, p) })
	return func() { h.update(func(*history) { p.to = time.Now() }) }
}

// tally counts what a run exercised.
type tally struct {
	answered, notRun, unknown, owners, removes int
	// late counts the events that reached the stream over 2 s after they were made.
	late  int
	tasks taskTally
	held  heldTally
}

func (h *history) tally() (n tally) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range h.calls {
		switch {
		case c.err == nil:
			n.answered++
		case c.notRun():
			n.notRun++
		default:
			n.unknown++
		}
	}
	for _, t := range h.tasks {
		n.tasks.add(t)
	}
	for _, c := range h.held {
		n.held.add(c)
	}
	owner := map[string]string{}
	for _, e := range h.events {
		if e.Type == events.Connected {
			if owner[e.UID] != "" && owner[e.UID] != e.Worker {
				n.owners++
			}
			owner[e.UID] = e.Worker
		}
		if e.stored.Sub(e.Time) > 2*time.Second {
			n.late++
		}
	}
	for _, count := range h.removes {
		n.removes += count
	}
	return n
}

func (h *history) summary() string {
	n := h.tally()
	h.mu.Lock()
	defer h.mu.Unlock()
	return fmt.Sprintf("%d calls (%d answered, %d not run, %d of unknown outcome), %v, %v, %d record versions, %d events (%d over 2 s late), "+
		"%d changes of owner, %d jobs, %d adds, %d removes, %d starts of exclusive servers",
		len(h.calls), n.answered, n.notRun, n.unknown, n.tasks, n.held, len(h.stored), len(h.events), n.late, n.owners, h.jobs, h.adds, n.removes, len(h.starts))
}

// logLines returns the versions of the records, and the failed calls, as lines of a log.
func (h *history) logLines() (lines []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.stored {
		lines = append(lines, fmt.Sprintf(`{"time":%q,"level":"RECORD","server":%q,"msg":%q}`, s.time.Format(time.RFC3339Nano), s.name, brief(s.record)))
	}
	for _, c := range h.calls {
		if c.err != nil {
			lines = append(lines, fmt.Sprintf(`{"time":%q,"level":"CALL","server":%q,"msg":%q}`, c.ended.Format(time.RFC3339Nano), c.server, c.err))
		}
	}
	return lines
}

func brief(r *events.Record) string {
	if r == nil {
		return "{}"
	}
	var last uint64
	for _, e := range r.Events {
		last = e.Seq
	}
	return fmt.Sprintf("{uid %s, %s, removed %t, owner %s, epoch %d, revision %d, event %d, sent %d, %s}",
		r.UID, r.State, r.Removed, r.Owner, r.Epoch, r.Revision, last, r.Sent, r.Error)
}
