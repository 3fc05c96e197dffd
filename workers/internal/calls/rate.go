package calls

import (
	"context"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rpc"
)

// LimitRate counts a request against its token's rate. It comes before every other
// check, so that refused requests are limited too. A gateway, which sends an
// assertion, has counted the request already.
func LimitRate(ctx context.Context, r *Request, next Handler) rpc.Reply {
	if !access.IsAssertion(r.Token) {
		if refusal := r.Caller.Charge(); refusal != nil {
			return Refuse(refusal)
		}
	}
	return next(ctx, r)
}
