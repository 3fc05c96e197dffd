package jobs

import (
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
)

// discover starts the first try of a server that has just been registered. One that a
// person sends, with an empty body, also cuts short the backoff of a server that has
// never been listed.
func discover(r *events.Record, j job) bool {
	switch {
	case registry.AwaitsDiscovery(r):
		r.DiscoverQueued = true
	case !j.byFleet() && r.Retry != nil && r.Catalog == nil && r.State != events.NeedsAuth:
		r.Retry.NextTry = time.Time{}
	default:
		return false
	}
	return true
}
