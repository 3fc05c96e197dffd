package audit

import (
	"time"

	"github.com/toolberth/toolberth/events"
)

// refusalWindow is the time over which a caller's refusals are counted.
const refusalWindow = time.Minute

// keptRefusals is how many records of an outcome one caller gets in a window. These
// are the refusals that no rate limit bounds, and with a record each they could push
// real calls out of the stream.
var keptRefusals = map[string]uint64{string(events.Denied): 5, string(events.Busy): 1}

// refusals counts the refused calls of the present window.
type refusals map[refusalKey]uint64

type refusalKey struct{ tenant, caller, outcome string }

// fold reports whether the record is only counted, and not to be stored.
func (f refusals) fold(r *Record) bool {
	kept, limited := keptRefusals[r.Outcome]
	if !limited || r.Rule > 0 { // what a rule denies has passed the rate limit, as any call
		return false
	}
	key := refusalKey{r.Tenant, r.Caller, r.Outcome}
	f[key]++
	return f[key] > kept
}

// close starts a new window, and returns a record for each count of the last.
func (f refusals) close() (counts []Record) {
	for key, n := range f {
		if kept := keptRefusals[key.outcome]; n > kept {
			counts = append(counts, Record{Time: time.Now(), Tenant: key.tenant, Caller: key.caller, Act: Refused, Outcome: key.outcome, Count: n - kept})
		}
	}
	clear(f)
	return counts
}
