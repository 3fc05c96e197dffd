package remote

import (
	"context"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/httpapi"
)

// Approvals is the Go client's Approvals, for the token's caller.
type Approvals struct{ c *Client }

// Approvals returns the held calls that the caller may decide.
func (c *Client) Approvals() Approvals { return Approvals{c} }

// List returns the calls that await a decision.
func (a Approvals) List(ctx context.Context) ([]events.ApprovalRequest, error) {
	return fetch[[]events.ApprovalRequest](ctx, a.c, get("/approvals", nil))
}

// Get returns a held call with its arguments.
func (a Approvals) Get(ctx context.Context, id string) (events.ApprovalRequest, error) {
	return fetch[events.ApprovalRequest](ctx, a.c, get("/approvals"+segment(id), nil))
}

// Decide allows or denies a call.
func (a Approvals) Decide(ctx context.Context, id string, allow bool, reason string) (events.ApprovalRequest, error) {
	verb := "/deny"
	if allow {
		verb = "/allow"
	}
	return fetch[events.ApprovalRequest](ctx, a.c, post("/approvals"+segment(id)+verb, httpapi.DecisionNote{Reason: reason}))
}
