package client

import (
	"context"
	"encoding/json"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rpc"
)

// Approvals are the calls that rules have held for a person, as one admin sees them. They
// need a token: a caller with none could be anyone, the maker of the call too.
type Approvals struct{ tasks Tasks }

// Approvals returns the held calls for an admin to decide, and with the zero Caller for the client's own token.
func (c *Client) Approvals(admin Caller) Approvals { return Approvals{c.Tasks(admin)} }

// List returns the calls that await a decision, oldest first. It leaves out large arguments.
func (a Approvals) List(ctx context.Context) ([]events.ApprovalRequest, error) {
	return askAbout[[]events.ApprovalRequest](ctx, a.tasks, rpc.Request{Op: rpc.OpApprovalList})
}

// Get returns a held call with its arguments, and its decision if it has one.
func (a Approvals) Get(ctx context.Context, id string) (events.ApprovalRequest, error) {
	return a.one(ctx, rpc.OpApprovalGet, id, "")
}

// Decide allows or denies a call. The reason goes to the audit stream and to the caller. An admin
// can repeat her decision safely. [events.StaleSnapshot] means that the call awaits none any more.
func (a Approvals) Decide(ctx context.Context, id string, allow bool, reason string) (events.ApprovalRequest, error) {
	if allow {
		return a.one(ctx, rpc.OpApprovalAllow, id, reason)
	}
	return a.one(ctx, rpc.OpApprovalDeny, id, reason)
}

func (a Approvals) one(ctx context.Context, op rpc.Op, id, reason string) (events.ApprovalRequest, error) {
	if len(id) > longerThanAnyID {
		return events.ApprovalRequest{}, rpc.ErrNoApproval(id)
	}
	return askAbout[events.ApprovalRequest](ctx, a.tasks, rpc.Request{Op: op, Task: &rpc.Task{ID: id}, Body: []byte(reason)})
}

func askAbout[T any](ctx context.Context, t Tasks, req rpc.Request) (answer T, err error) {
	body, err := t.request(ctx, rpc.ApprovalsFeature, req)
	if err == nil && json.Unmarshal(body, &answer) != nil {
		err = events.Errorf(events.Unavailable, "a worker's answer could not be read")
	}
	return answer, err
}
