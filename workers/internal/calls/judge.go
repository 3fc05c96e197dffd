package calls

import (
	"context"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/rules"
)

// judge applies the server's rules to a tool call. It refuses one that they deny, and leaves
// [Request.Hold] on one that they hold.
func judge(ctx context.Context, r *Request, next Handler) rpc.Reply {
	_, settings := r.Server.Record.Current()
	if r.kind != events.Tool || settings.Spec == nil || len(settings.Spec.Rules) == 0 {
		return next(ctx, r)
	}
	switch verdict := rules.Judge(settings.Spec.Rules, r.name); verdict.Action {
	case events.RuleAllow:
	case events.RuleApprove:
		r.Hold = &verdict
	default:
		return Refuse(verdict.Denial(r.Server.Record.Name))
	}
	return next(ctx, r)
}
