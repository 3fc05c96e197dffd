package calls

import (
	"context"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rpc"
)

// LimitRate counts a request against its token's rate. It comes after Locate, so that a
// request sent on to another worker counts once, and before every refusal that is
// audited. A gateway, which sends an assertion, has counted the request already.
func LimitRate(ctx context.Context, r *Request, next Handler) rpc.Reply {
	if !access.IsAssertion(r.Token) {
		if refusal := r.Caller.Charge(); refusal != nil {
			return Refuse(refusal)
		}
	}
	return next(ctx, r)
}
