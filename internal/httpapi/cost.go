package httpapi

import (
	"context"

	"github.com/toolberth/toolberth/internal/gateway"
)

func getCost(ctx context.Context, x *exchange) error {
	sets, err := x.toolsets().ToMeasure(ctx)
	if err != nil {
		return err
	}
	cost, err := x.Cost(ctx, x.caller, gateway.CostQuery{Server: x.query.Get("server"), Toolsets: sets})
	if err != nil {
		return err
	}
	return x.replyLarge(ctx, cost)
}
