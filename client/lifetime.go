package client

import (
	"context"
	"errors"
)

var errClosed = errors.New("the client is closed")

// bound returns a context that also ends when the client closes.
func (c *Client) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(c.life.Context(), cancel)
	return ctx, func() { stop(); cancel() }
}
