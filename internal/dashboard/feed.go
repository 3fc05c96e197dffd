package dashboard

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	// feedLength is how many lines a feed keeps.
	feedLength = 2000
	// lookBack is how far into the stream, which all tenants share, a tenant's feed starts.
	lookBack = 5000
)

// feed is the latest events of a tenant or of one server.
type feed struct {
	version atomic.Uint64
	waiting waitingCalls

	mu    sync.Mutex
	lines []line // oldest first
}

type line struct {
	*events.Event
	// view is the server's filters, kept since the server may be removed.
	view    events.View
	repeats int
}

// follow adds recent events and then new ones, until ctx ends. The subject is a
// tenant's token, or the key of one of its servers.
func (f *feed) follow(ctx context.Context, b *store.Store, c *client.Client, subject string) {
	tail := store.Tail{Filter: subject + ".>"}
	// One server's events are few enough to read from the start.
	if !strings.Contains(subject, ".") && store.Retry(ctx, func() error {
		newest, err := b.Events.Newest(ctx, tail.Filter)
		tail.After = newest.Seq - min(newest.Seq, lookBack)
		return err
	}) != nil {
		return
	}
	_ = b.Events.Tail(ctx, tail, func(m store.Message) bool { // it fails only when ctx ends
		l := line{Event: new(events.Event), repeats: 1}
		if json.Unmarshal(m.Data, l.Event) == nil && l.ID != "" && l.Task == "" { // a task is its caller's business
			// With its server gone, nothing says which tools were hidden, so all are.
			l.view.Include = []string{}
			if s, ok := c.Snapshot().Server(l.Server); ok {
				l.view = s.Record().View
			}
			f.add(l)
		} else if f.waiting.note(l.Event) {
			f.version.Add(1)
		}
		return true
	})
}

// add appends a line. A failure takes the place of a like one that was the
// server's last event, so that one long outage does not push out all else.
func (f *feed) add(l line) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, last := range slices.Backward(f.lines) {
		if last.Server != l.Server {
			continue
		}
		if last.UID == l.UID && last.Seq >= l.Seq {
			return // a repeat
		}
		if last.Type == events.Evicted && l.Type == events.Evicted && last.Cause == l.Cause {
			l.repeats += last.repeats
			f.lines = slices.Delete(f.lines, i, i+1)
		}
		break
	}
	f.lines = append(f.lines[max(0, len(f.lines)+1-feedLength):], l)
	f.version.Add(1)
}

// addTo adds the newest events that the viewer may see and keep accepts.
func (f *feed) addTo(p parts, v viewer, limit int, keep func(event) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	ids := []string{}
	for _, l := range slices.Backward(f.lines) {
		if len(ids) == limit {
			break
		}
		if !v.seesServer(l.Server) {
			continue
		}
		e := v.event(l.Event, l.view)
		if e.Repeats = l.repeats; keep == nil || keep(e) {
			ids, p["event:"+l.ID] = append(ids, l.ID), e
		}
	}
	p["events"] = ids
}

func (q query) wantsEvent(e event) bool {
	if q.show != "" && q.show != string(e.Type) {
		return false
	}
	text := strings.Join(slices.Concat([]string{e.labels(), e.Server, e.Worker, e.From, e.ApprovedBy, string(e.Cause), e.Error}, e.Added, e.Changed, e.Removed, e.Held, e.Restored), "\n")
	return hasAll(strings.ToLower(text), q.words)
}
