package calls

import (
	"context"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/rules"
	"github.com/toolberth/toolberth/internal/store"
)

// judge applies the server's rules to a tool call. It refuses one that they deny, and leaves
// [Request.Hold] on one that they hold.
func judge(bodies store.Bodies) Stage {
	return func(ctx context.Context, r *Request, next Handler) rpc.Reply {
		hold, err := applyRules(ctx, r, bodies)
		if err != nil {
			return Refuse(err)
		}
		r.Hold = hold
		return next(ctx, r)
	}
}

// judgeAgain applies the rules to a call that has its turn, if they or the catalog changed while it waited.
func judgeAgain(bodies store.Bodies) Stage {
	return func(ctx context.Context, r *Request, next Handler) rpc.Reply {
		hold, err := applyRules(ctx, r, bodies)
		if err != nil {
			return Refuse(err)
		}
		if hold != nil && r.Hold == nil {
			hold.Reason = "it has come to need approval while it waited for its turn, so send it again"
			return Refuse(hold.Denial(r.Server.Record.Name))
		}
		return next(ctx, r)
	}
}

// applyRules returns the verdict if it is to hold the call, and an error if it is to deny it.
// It returns neither for a call that has passed these same rules before.
func applyRules(ctx context.Context, r *Request, bodies store.Bodies) (hold *rules.Verdict, err error) {
	if r.kind != events.Tool {
		return nil, nil
	}
	book, err := r.Server.currentRules(ctx, bodies)
	if err != nil || book == nil || book == r.passed {
		return nil, err
	}
	verdict := book.set.Judge(rules.Call{
		Tool: r.name, Annotations: book.annotations[r.name], Params: r.params, Caller: r.Caller.Name, Groups: r.Caller.Groups,
	})
	switch verdict.Action {
	case events.RuleAllow:
		r.passed = book
		return nil, nil
	case events.RuleApprove:
		r.passed = book
		return new(verdict), nil
	}
	return nil, verdict.Denial(r.Server.Record.Name)
}
