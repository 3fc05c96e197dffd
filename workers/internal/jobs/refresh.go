package jobs

import (
	"github.com/toolberth/toolberth/events"
)

// refresh asks the owner to list the server again.
func refresh(r *events.Record, j job) bool { return j.ask(&r.Refresh) }
