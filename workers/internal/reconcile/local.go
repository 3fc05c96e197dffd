package reconcile

import (
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// clientPoll is how often the process that an instance ends with is looked for.
const clientPoll = time.Second

// lostItsClient reports whether a local client's instance has come to another worker, which
// may not have its folder, or has outlived the process that it was for.
func (rc *Reconciler) lostItsClient(r *events.Record) bool {
	p := r.Private
	return p != nil && p.Worker != "" && (p.Worker != rc.opts.Worker || p.PID != 0 && !owned.ProcessRuns(p.PID))
}
