package remote

import (
	"context"
	"net/url"

	"github.com/toolberth/toolberth/internal/gateway"
)

// Cost returns what the tools of a server, or with "" of all, take of a model's context.
func (c *Client) Cost(ctx context.Context, server string) (gateway.Cost, error) {
	query := url.Values{}
	if server != "" {
		query.Set("server", server)
	}
	return fetch[gateway.Cost](ctx, c, get("/cost", c.narrowed(query)))
}
