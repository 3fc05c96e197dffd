package registry

import (
	"fmt"
	"time"

	"github.com/toolberth/toolberth/events"
)

// StartsOnUse reports whether a record's spec has [events.OnUse]. It goes by the reserved
// label, which a released worker keeps when it records a job, unlike a new field.
func StartsOnUse(r *events.Record) bool { return r.Placement[needPrefix+"start"] != "" }

// MaySleep reports whether a server needs no connection until it is used: it starts on
// use, and has been listed as it is registered now.
func MaySleep(r *events.Record) bool {
	return StartsOnUse(r) && r.Catalog != nil && r.State != events.Pending
}

func checkStart(spec events.Spec) error {
	if spec.Start != "" && spec.Start != events.OnUse {
		return fmt.Errorf("start %q is not known: it is %q, or left out", spec.Start, events.OnUse)
	}
	return nil
}

// ListAgain has a server that may sleep listed once more. Its catalog stays on offer.
func ListAgain(r *events.Record, now time.Time) {
	SetState(r, events.Pending, "", "", now)
	r.Retry, r.DiscoverQueued = nil, true
}
