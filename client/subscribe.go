package client

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
)

// Subscribe subscribes to one of a server's resources, and returns once the
// server has accepted that. Until ctx ends or the client closes, updated is then
// called with the params of each notifications/resources/updated. The
// subscription follows the server through reconnects and changes of owner, and
// reports an update after each, since one may have been missed.
func (c *Client) Subscribe(ctx context.Context, server, uri string, caller Caller, updated func(params []byte)) error {
	params := append(rawjson.AppendString([]byte(`{"uri":`), uri), '}')
	first := make(chan error, 1)
	run := func(context.Context) {
		ctx, cancel := c.bound(ctx)
		defer cancel()
		pace := store.Backoff(ctx)
		var accepted atomic.Bool
		req := Request{Params: params, Caller: caller, OnNotify: func(method string, update []byte) {
			switch {
			case method != rpc.Subscribed:
				updated(update)
			case accepted.Swap(true):
				updated(params)
			default:
				first <- nil
			}
		}}
		for {
			_, err := c.do(ctx, server, nil, rpc.OpSubscribe, req)
			if !accepted.Load() {
				first <- cmp.Or[error](err, events.Errorf(events.Unavailable, "server %q lost its connection", server))
				return
			}
			if errors.Is(err, events.Denied) || !store.Pause(pace) {
				return
			}
			if errors.Is(err, events.ServerError) || errors.Is(err, events.UnknownServer) {
				select { // not worth asking twice a second
				case <-c.mirror.changed(server):
				case <-time.After(time.Minute):
				case <-ctx.Done():
				}
			}
		}
	}
	if !c.life.Start(run) {
		return errClosed
	}
	return <-first
}
