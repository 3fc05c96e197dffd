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

// changeStream is the stream on which the server announces changes to its lists.
type changeStream struct {
	life      *lifetime
	protocol  *protocol
	transport transport
	streams   *streams
	listeners listeners
	limits    func() events.Limits
	log       *slog.Logger

	isOpen atomic.Bool
}

// start opens the stream and keeps it open, if the server offers one. In a legacy
// session it carries the updates of resources too, so a gap also calls onGap.
func (c *changeStream) start(ctx context.Context, server *profile, onGap func()) {
	w := &watch{afterGap: c.listeners.listChanged, open: &c.isOpen}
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
			c.listeners.listChanged()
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
