package httpapi

import (
	"context"
	"net/http"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
)

// DecisionNote goes with a decision on a held call. The body may also be empty.
type DecisionNote struct {
	Reason string `json:"reason,omitempty" jsonschema:"Up to 1 KiB, for the audit stream and the caller"`
}

func (x *exchange) approvals() client.Approvals {
	return x.client.Approvals(client.Caller{Assertion: x.caller.Signed()})
}

func (x *exchange) replyApproval(a events.ApprovalRequest, err error) error {
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, a)
}

func listApprovals(ctx context.Context, x *exchange) error {
	all, err := x.approvals().List(ctx)
	return replyList(ctx, x, all, err)
}

func getApproval(ctx context.Context, x *exchange) error {
	return x.replyApproval(x.approvals().Get(ctx, x.r.PathValue("id")))
}

func decideApproval(allow bool) func(context.Context, *exchange) error {
	const maxNoteBytes = 8 << 10
	return func(ctx context.Context, x *exchange) (err error) {
		var note DecisionNote
		if x.r.ContentLength != 0 {
			if note, err = decode[DecisionNote](ctx, x, maxNoteBytes); err != nil {
				return err
			}
		}
		return x.replyApproval(x.approvals().Decide(ctx, x.r.PathValue("id"), allow, note.Reason))
	}
}
