package upstream

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// streamWait is the longest that Dial waits for the change stream. Some servers
// send a stream's headers only with its first event.
const streamWait = time.Second

// briefGapWait is the longest that a brief gap, just after a listing, goes unreported.
// Little can have been missed, and another listing may well come by itself.
const briefGapWait = 10 * time.Second

// changeStream is the stream on which the server announces changes to its lists.
type changeStream struct {
	life      *lifetime
	protocol  *protocol
	transport transport
	streams   *streams
	announced *announcements
	listeners listeners
	limits    func() events.Limits
	log       *slog.Logger

	isOpen atomic.Bool
	// replaced is when a listing last had the stream replaced.
	replaced atomic.Pointer[time.Time]
}

// start opens the stream and keeps it open, if the server offers one. In a legacy
// session it carries the updates of resources too, so a gap also calls onGap.
func (c *changeStream) start(ctx context.Context, server *profile, onGap func()) {
	w := &watch{afterGap: c.afterGap, open: &c.isOpen}
	overHTTP, isHTTP := c.transport.(*streamable)
	switch {
	case c.protocol.modern():
		filter, needed := changeFilter(server)
		if needed == "" {
			return
		}
		w.listen = c.streams.modern(filter, needed)
	case isHTTP:
		w.listen = c.streams.legacy(overHTTP)
		w.afterGap = func() {
			c.afterGap()
			onGap()
		}
	default:
		c.isOpen.Store(true) // the transport's one stream carries everything
		return
	}
	ctx, cancel := context.WithTimeout(ctx, min(streamWait, c.limits().Probe.Std()))
	defer cancel()
	if err := c.streams.keepOpen(ctx, c.life.alive, w); err != nil {
		c.log.Debug("the change stream is not open", "error", err)
	}
}

// listed replaces the stream if a listing shows that it has missed a change.
func (c *changeStream) listed(catalog *events.Catalog, server *profile, announcedBefore uint64) {
	_, isHTTP := c.transport.(*streamable)
	if !isHTTP || !c.announced.missed(catalog, server, announcedBefore) || !c.isOpen.Load() || c.justReplaced() {
		return
	}
	c.log.Debug("a change was not announced, so the change stream is reopened")
	c.replaced.Store(new(time.Now()))
	c.transport.renew(time.Now())
	c.streams.reopen()
}

func (c *changeStream) justReplaced() bool {
	at := c.replaced.Load()
	return at != nil && time.Since(*at) < streamWait
}

// afterGap has the server listed again.
func (c *changeStream) afterGap() {
	if !c.justReplaced() {
		c.listeners.listChanged()
		return
	}
	begun := c.announced.listings.Load()
	c.life.spawn(func() {
		if sleep(c.life.alive, min(briefGapWait, c.limits().Page.Std())) && c.announced.listings.Load() == begun {
			c.listeners.listChanged()
		}
	})
}

// changeFilter returns the filter for all the changes that a modern server announces,
// and its member that matters most.
func changeFilter(server *profile) (filter, needed string) {
	var members []rawjson.Member
	for _, list := range []string{"resources", "prompts", "tools"} {
		if server.declares(list + ".listChanged") {
			needed = list + "ListChanged"
			members = append(members, rawjson.Set(needed, "true"))
		}
	}
	return rawjson.Object(members...), needed
}
