package gateway

import (
	"context"

	"github.com/toolberth/toolberth/internal/access"
)

// Search returns the best matches among the tools that a caller may see, as search_tools would.
func (g *Gateway) Search(ctx context.Context, caller *access.Caller, query string, limit int) ([]Found, error) {
	tenant, err := g.tenants.Get(ctx, caller.Tenant)
	if err != nil {
		return nil, err
	}
	found, _ := tenant.View(caller, "").Searcher().Search(ctx, g.meaning, query, limit)
	return found, ctx.Err()
}
