package dashboard

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
)

const (
	// pace is the least time between frames, however fast the fleet changes, and
	// pulse the most, however still it is.
	pace  = 250 * time.Millisecond
	pulse = 2 * time.Second
)

// query is the page that a viewer has open.
type query struct {
	view, name  string
	words       []string
	show, owner string
	page        int
}

func queryOf(r *http.Request) query {
	get := r.URL.Query().Get
	search := strings.ToLower(get("q"))
	page, _ := strconv.Atoi(get("page")) // anything else is the first page
	return query{
		view: get("view"), name: get("name"), words: strings.Fields(search[:min(len(search), 200)]),
		show: get("show"), owner: get("owner"), page: page,
	}
}

// parts is a page's content by name, each a value to encode as JSON. A part is
// sent again only when it differs.
type parts map[string]any

// stream is one open page.
type stream struct {
	viewer viewer
	query  query
	hub    *hub
	feed   *feed
	output atomic.Pointer[events.Activity] // for an admin
	sent   map[string]json.RawMessage
}

func (d *Dashboard) live(w http.ResponseWriter, r *http.Request) {
	v := viewerOf(r)
	c, err := d.options.Clients(r.Context(), v.Tenant)
	if err != nil {
		fail(w, err)
		return
	}
	h, leave, err := d.join(v.Tenant, c)
	if err != nil {
		fail(w, err)
		return
	}
	defer leave()

	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, stop := context.WithCancel(r.Context())
	defer stop()
	s := &stream{viewer: v, query: queryOf(r), hub: h, feed: &h.feed}
	if name := s.query.name; s.query.view == "server" {
		// The tenant's feed may have little of one server among thousands.
		s.feed = new(feed)
		if events.CheckName(name) == nil && v.seesServer(name) {
			helpers.Go(func() { s.feed.follow(ctx, d.options.Store, c, string(events.KeyOf(v.Tenant, name))) })
			helpers.Go(func() { s.followOutput(ctx, d.step) })
		}
	}

	// Without the first sample, a server that fails its calls would show as ready.
	select {
	case <-h.sampled:
	case <-time.After(time.Second):
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	s.run(ctx, w, d.options.Store.Conn.IsConnected)
}

// run sends frames until the viewer leaves, its token ends or the hub does. Each
// is made from the present state, so a slow viewer skips ahead and builds no queue.
func (s *stream) run(ctx context.Context, w http.ResponseWriter, connected func() bool) {
	out := http.NewResponseController(w)
	tick := time.NewTicker(pace)
	defer tick.Stop()
	var shown uint64
	var last time.Time
	for {
		if version := s.hub.version.Load() + s.feed.version.Load(); version != shown || time.Since(last) >= pulse {
			shown, last = version, time.Now()
			frame, err := s.frame(s.parts(connected()))
			if err != nil {
				return
			}
			if _, err := fmt.Fprintf(w, "data: %s\n\n", frame); err != nil || out.Flush() != nil {
				return
			}
		}
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		case <-s.viewer.Done():
			return
		case <-s.hub.done:
			return
		}
	}
}

func (s *stream) parts(connected bool) parts {
	q := s.query
	p := parts{"place": map[string]string{"view": q.view, "name": q.name}}
	s.hub.addTo(p, s.viewer, q)
	switch q.view {
	case "servers":
		s.feed.addTo(p, s.viewer, 12, nil)
	case "events":
		s.feed.addTo(p, s.viewer, 200, q.wantsEvent)
		p["unowned"] = s.hub.unowned(s.viewer)
	case "server":
		s.feed.addTo(p, s.viewer, 100, nil)
		if a := s.output.Load(); a != nil {
			p["stderr"], p["endpoint"], p["loginLink"] = a.Stderr, a.Endpoint, a.LoginLink
		}
	}
	if changes := s.hub.feed.waiting.changes.Load(); changes > 0 && s.viewer.May(access.Decide, access.Target{}) {
		p["approvals"] = changes
	}
	if !connected {
		p["warning"] = "this gateway has lost its connection to NATS, and shows what it last knew"
	}
	return p
}

// frame encodes the parts that differ from those last sent, and null for those gone.
func (s *stream) frame(p parts) ([]byte, error) {
	changed, sent := map[string]json.RawMessage{}, make(map[string]json.RawMessage, len(p))
	for name, value := range p {
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		if sent[name] = encoded; !bytes.Equal(encoded, s.sent[name]) {
			changed[name] = encoded
		}
	}
	for name := range s.sent {
		if sent[name] == nil {
			changed[name] = nil
		}
	}
	s.sent = sent
	return json.Marshal(struct {
		Now   int64                      `json:"now"`
		Parts map[string]json.RawMessage `json:"parts"`
	}{time.Now().UnixMilli(), changed})
}

// followOutput keeps the page's command or URL, and what its child has printed, for an
// admin. It asks in the viewer's name, so that the owner checks the role as well.
func (s *stream) followOutput(ctx context.Context, step time.Duration) {
	c := s.hub.client
	for s.viewer.seesOutput() && ctx.Err() == nil {
		if _, ok := c.Snapshot().Server(s.query.name); ok {
			ask, cancel := context.WithTimeout(ctx, askTimeout)
			a, err := c.Activity(ask, s.query.name, client.Caller{Token: s.viewer.Assertion()})
			cancel()
			if err == nil { // otherwise the page already says that the owner is away
				s.output.Store(&a)
				s.feed.version.Add(1)
			}
		}
		select {
		case <-time.After(step):
		case <-ctx.Done():
		}
	}
}
