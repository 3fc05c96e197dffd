package calls

import (
	"context"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
)

// updateBacklog bounds the updates that wait for one slow subscriber.
const updateBacklog = 16

func asSubscription(ctx context.Context, r *Request, next Handler) rpc.Reply {
	if r.Notify == nil {
		return rpc.Fail(events.BadRequest, "a subscriber must listen for notifications")
	}
	r.Method = "resources/subscribe"
	return next(ctx, r)
}

// keepAwake keeps a server that starts on use from sleeping under a subscription.
func keepAwake(ctx context.Context, r *Request, next Handler) rpc.Reply {
	defer r.Server.Usage.Subscribe()()
	return next(ctx, r)
}

// subscribe relays a resource's updates until the caller leaves or the connection
// ends, when the caller subscribes again.
func subscribe(ctx context.Context, r *Request) rpc.Reply {
	conn, updates := r.admission.lease.Conn(), make(chan []byte, updateBacklog)
	limited, clock := startClock(ctx, r.Server.Record.Limits())
	err := conn.Subscribers.Add(limited, r.name, updates)
	clock.stop()
	r.admission.release() // or the connection could never drain
	if err != nil {
		return Refuse(classify(err))
	}
	defer conn.Subscribers.Remove(ctx, r.name, updates)
	if record, _ := r.Server.Record.Current(); record.Private != nil && !registry.IsReplica(record) {
		r.Server.Usage.Enter()
		defer r.Server.Usage.Leave()
	}

	r.Notify(rpc.Subscribed, nil)
	for {
		select {
		case params := <-updates:
			if r.Caller.May(access.Use, access.Server(r.Server.Record.Name)) { // its tool set may have changed
				r.Notify("notifications/resources/updated", params)
			}
		case <-conn.Done():
			return rpc.Reply{}
		case <-r.Server.Exit.Retired():
			return rpc.Reply{}
		case <-ctx.Done():
			return rpc.Reply{}
		}
	}
}
