package calls

import (
	"context"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/glob"
	"github.com/toolberth/toolberth/internal/rpc"
)

// maxSends bounds how often a call that provably did not run is sent again.
const maxSends = 3

// resend tries the call until it has run, or may have. It is sent again only when it
// provably did not run, or once when the operator has opted its tool in.
func resend(ctx context.Context, r *Request, next Handler) rpc.Reply {
	for sends, repeated := 1, false; ; sends++ {
		r.connLost = false
		reply := next(ctx, r)
		switch {
		case repeated && (reply.Moved || reply.Error != nil && reply.Error.NotRun()):
			return rpc.Fail(events.OutcomeUnknown, "the call was cut off, and could not be sent again")
		case reply.Error == nil || !r.connLost || sends >= maxSends || ctx.Err() != nil:
			return reply
		case reply.Error.NotRun():
			continue
		case !repeated && mayRepeat(r):
			repeated = true
		default:
			return reply
		}
	}
}

// mayRepeat is never so for an approved call: an approval is for one.
func mayRepeat(r *Request) bool {
	_, settings := r.Server.Record.Current()
	return r.kind == events.Tool && r.Approved == nil && settings.Spec != nil && glob.Match(settings.Spec.RetryTools, r.name)
}
