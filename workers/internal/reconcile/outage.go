package reconcile

import (
	"log/slog"
	"time"

	"github.com/toolberth/toolberth/events"
)

// steadyResets is how long a server must stay ready to be steady, in units of the
// time that resets its backoff: a minute by default.
const steadyResets = 6

// outageLog tells the log of one server's failures. An outage takes two lines however
// many tries it lasts, and a server that keeps failing and recovering takes two more.
type outageLog struct {
	down, flapping bool
	steadyAt       time.Time // when the last recovery will have held
	failures       int       // since the last line
}

// failed notes a failure. With known, an earlier owner has told of this outage.
func (o *outageLog) failed(log *slog.Logger, now time.Time, known bool, cause events.Cause, reason string) {
	o.failures++
	switch {
	case o.down || o.flapping || known:
	case now.Before(o.steadyAt):
		o.flapping = true
		log.Warn("server is flapping; no more is logged until it is steady", "cause", cause, "error", reason)
	default:
		log.Warn("server is down", "cause", cause, "error", reason)
	}
	o.down = true
}

// recovered notes that the server is ready, after the given tries if it was down.
func (o *outageLog) recovered(log *slog.Logger, now time.Time, l events.Limits, retry *events.Retry) {
	if retry == nil {
		log.Debug("server is ready")
		return
	}
	o.down, o.steadyAt = false, now.Add(steadyResets*l.BackoffReset.Std())
	if !o.flapping {
		o.failures = 0
		log.Info("server is back", "attempts", retry.Attempt)
	}
}

// settle ends a run of flapping that is over, and returns when to look again:
// at due, or sooner.
func (o *outageLog) settle(log func() *slog.Logger, now, due time.Time) time.Time {
	switch {
	case !o.flapping || o.down:
	case now.Before(o.steadyAt):
		return earlier(due, o.steadyAt)
	default:
		log().Info("server is steady again", "failures", o.failures)
		*o = outageLog{}
	}
	return due
}
