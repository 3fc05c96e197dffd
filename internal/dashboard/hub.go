package dashboard

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
)

// askTimeout is how long workers get to say how calls are going.
const askTimeout = 5 * time.Second

// hub is what all the viewers of one tenant look at.
type hub struct {
	client *client.Client
	feed   feed
	// version rises whenever a server or a sample changes.
	version atomic.Uint64
	// sampled is closed after the first sample, and done when the hub has ended.
	sampled, done chan struct{}

	viewers int       // guarded by Dashboard.mu
	left    time.Time // guarded by Dashboard.mu

	mu      sync.Mutex
	entries map[string]*entry
	taken   int  // samples so far
	partial bool // some worker did not answer the last one
}

// entry is a server, with what is worth working out only once for all viewers.
type entry struct {
	server *client.Server
	record *events.Record
	// tools counts those on offer.
	tools int
	// offered and held are what the search reads.
	offered []toolText
	held    heldTools
	meter
}

func newHub(c *client.Client) *hub {
	return &hub{client: c, entries: map[string]*entry{}, sampled: make(chan struct{}), done: make(chan struct{})}
}

// watch notes changes until ctx ends or the client closes.
func (h *hub) watch(ctx context.Context) {
	for change := range h.client.Watch(ctx) {
		if change.Server == nil {
			h.mu.Lock()
			delete(h.entries, change.Name)
			h.mu.Unlock()
		}
		h.version.Add(1)
	}
}

// entryLocked returns the entry of a server from a snapshot taken under the lock.
func (h *hub) entryLocked(s *client.Server) *entry {
	e := h.entries[s.Name()]
	if e != nil && e.server == s {
		return e
	}
	record := s.Record()
	record.Events, record.Spec = nil, nil
	if e == nil || e.record.UID != record.UID {
		e = new(entry)
		h.entries[s.Name()] = e
	}
	e.server, e.record, e.tools, e.offered = s, record, countTools(s), nil
	return e
}

// sample asks the workers how calls are going, every step until ctx ends.
func (h *hub) sample(ctx context.Context, step time.Duration) {
	tick := time.NewTicker(step)
	defer tick.Stop()
	h.sampleOnce(ctx)
	close(h.sampled)
	for {
		h.readHeld(ctx)
		select {
		case <-tick.C:
			h.sampleOnce(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (h *hub) sampleOnce(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var asked strings.Builder
	for _, w := range h.client.Workers() {
		asked.WriteString(w.ID + " ")
	}
	// The answer is for all viewers, so it is asked for in the gateway's own name.
	activities, err := h.client.Activities(ctx, client.Caller{})
	round := answers{activities: activities, workers: asked.String(), partial: err != nil, time: time.Now()}

	h.mu.Lock()
	defer h.mu.Unlock()
	snapshot := h.client.Snapshot()
	for s := range snapshot.Servers() {
		e := h.entryLocked(s)
		if a, answered := activities[s.Name()]; answered {
			e.activity = a
		}
		e.meter.record(h.taken, round.reading(e.record))
	}
	if len(h.entries) > snapshot.Len() { // one came and went between two steps of the watch
		for name := range h.entries {
			if _, ok := snapshot.Server(name); !ok {
				delete(h.entries, name)
			}
		}
	}
	h.taken++
	h.partial = round.partial
	h.version.Add(1)
}
