package gateway

import (
	"context"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
)

type (
	// Cost is what tools take of a model's context.
	Cost = catalog.Cost
	// Size is one amount in a Cost.
	Size = catalog.Size
	// CostQuery says which tools to measure.
	CostQuery = catalog.CostQuery
)

// Cost measures the tools that a caller may see, as this gateway offers them.
func (g *Gateway) Cost(ctx context.Context, caller *access.Caller, q CostQuery) (Cost, error) {
	tenant, err := g.tenants.Get(ctx, caller.Tenant)
	if err != nil {
		return Cost{}, err
	}
	return tenant.View(caller, "").Cost(ctx, q)
}

// CostOf measures a client's tools, as a gateway with the default options would offer them to a caller.
func CostOf(ctx context.Context, c *client.Client, caller *access.Caller, q CostQuery) (Cost, error) {
	return catalog.Standalone(c).View(caller, "").Cost(ctx, q)
}
