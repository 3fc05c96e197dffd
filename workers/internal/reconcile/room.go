package reconcile

import (
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/upstream"
)

// noRoomPause is how long a server waits whose catalog had no room, since each try
// reads all of it.
const noRoomPause = time.Minute

// claimRoom fails a listing that its tenant has no room for, as one over its own cap fails.
func (rc *Reconciler) claimRoom(c *events.Catalog) error {
	size := len(c.Instructions) + len(c.Capabilities) + len(c.ServerInfo) + len(c.Meta)
	for _, list := range [...][]events.Definition{c.Tools, c.Prompts, c.Resources, c.Templates} {
		for _, definition := range list {
			size += len(definition.JSON) + 1
		}
	}
	for _, skipped := range c.Skipped {
		size += len(skipped.Name) + len(skipped.Reason)
	}
	r, _ := rc.record.Current()
	if err := rc.opts.Claim(r, size); err != nil {
		return &upstream.Error{Cause: events.CauseSizeCap, Message: err.Error(), RetryAfter: noRoomPause}
	}
	return nil
}
