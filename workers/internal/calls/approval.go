package calls

import (
	"context"

	"github.com/toolberth/toolberth/internal/rpc"
)

// approval refuses a call that a rule holds for a person.
func approval(ctx context.Context, r *Request, next Handler) rpc.Reply {
	if r.Hold != nil {
		return Refuse(r.Hold.Denial(r.Server.Record.Name))
	}
	return next(ctx, r)
}
