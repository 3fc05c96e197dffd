package calls

import (
	"context"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rpc"
)

// Authenticate finds out who the caller is. The request ends if the caller's token
// does, and an error comes back with only what that caller may read.
func Authenticate(tokens *access.Directory) Stage {
	return func(ctx context.Context, r *Request, next Handler) rpc.Reply {
		caller, err := tokens.Verify(ctx, r.Tenant, r.Token)
		if err != nil {
			return Refuse(err)
		}
		r.Caller = caller
		r.Identify(caller.Name, caller.Done())
		// A gateway, which sends an assertion, watches the token itself. A task has no gateway.
		if caller.Done() != nil && (r.Run != nil || !access.IsAssertion(r.Token)) {
			var stop func()
			ctx, stop = until(ctx, caller.Done())
			defer stop()
		}
		reply := next(ctx, r)
		reply.Error = caller.Failure(reply.Error)
		return reply
	}
}

// until returns a context that also ends when done is closed.
func until(ctx context.Context, done <-chan struct{}) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		select {
		case <-done:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		cancel()
		<-stopped
	}
}
