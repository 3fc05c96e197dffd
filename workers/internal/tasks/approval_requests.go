package tasks

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/workers/internal/calls"
)

// A list has the arguments that are no larger than the first of these, of the oldest calls
// only, and within the second in all.
const maxListedArguments, maxListBytes, maxListedWhole = 64 << 10, 4 << 20, 200

// Approvals serves what admins ask about held calls. Any worker can, for any of them.
type Approvals struct {
	bucket
	fleet  Fleet
	tokens *access.Directory
}

// authorize refuses all but an admin who is known by name.
func (s *Approvals) authorize(ctx context.Context, c *access.Caller) error {
	if c.ID == "" {
		return events.Errorf(events.Denied, "held calls are for an admin's token, or the fleet key: a caller with neither could be the one who made the call")
	} else if refusal := access.Authorize(c, access.Decide, access.Target{}); refusal != nil {
		return refusal
	}
	return s.mirror.ready(ctx)
}

func (r *record) decidableBy(c *access.Caller) bool {
	return r.Approval != nil && r.Tenant == c.Tenant && c.May(access.Decide, access.Tool(r.Server, r.Name))
}

// ownTo reports whether an admin may not allow the call because she made it: with any token of
// her name, signed in, or with a token that is named as she is shown when signed in.
func (r *record) ownTo(c *access.Caller) bool {
	names := []string{r.Caller, r.Approval.Person}
	return !r.Approval.SelfApprove && (slices.Contains(names, c.Name) || c.Person != "" && slices.Contains(names, c.Person))
}

// approvalFor returns what an admin is shown, but for the arguments.
func (r *record) approvalFor(c *access.Caller) events.ApprovalRequest {
	a := r.Approval
	return events.ApprovalRequest{
		ID: r.ID, Caller: r.Caller, Person: a.Person, Server: r.Server, Tool: r.Name, Description: a.Description,
		ArgumentsBytes: a.ArgumentsBytes, Reason: a.Reason, Created: r.Created, Expires: a.Expires, Own: r.ownTo(c), Decision: a.Decision,
	}
}

// showRequest adds all that the caller has for the server, but for the values of headers, which may be credentials.
func showRequest(shown *events.ApprovalRequest, req rpc.Request) {
	params := rawjson.View(req.Body)
	meta := rawjson.Remove("_meta")
	if passed := upstream.PassedMeta(params.Get("_meta")); len(passed.Map()) > 0 {
		meta.Value = passed.Raw
	}
	// A requestState is the server's own, from a round after the decision.
	extra := rawjson.With(params, rawjson.Remove("name"), rawjson.Remove("arguments"), rawjson.Remove("requestState"), meta)
	if len(gjson.Parse(extra).Map()) > 0 {
		shown.Extra = events.Raw(extra)
	}
	shown.Arguments, shown.Headers = argumentsOf(req), slices.Sorted(maps.Keys(req.Headers))
}

// find returns the held call that a request names, as the store's leader has it.
func (s *Approvals) find(ctx context.Context, in *calls.Request) (*record, error) {
	if err := s.authorize(ctx, in.Caller); err != nil {
		return nil, err
	} else if in.Task == nil {
		return nil, events.Errorf(events.BadRequest, "the request names no call")
	} else if !isID(in.Task.ID) {
		return nil, rpc.ErrNoApproval(in.Task.ID)
	}
	r, err := s.records.read(ctx, in.Task.ID)
	if err == nil && (r == nil || !r.decidableBy(in.Caller)) {
		return nil, rpc.ErrNoApproval(in.Task.ID)
	}
	return r, err
}

// Get answers with a held call and its arguments.
func (s *Approvals) Get(ctx context.Context, in *calls.Request) rpc.Reply {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	r, err := s.find(ctx, in)
	if err != nil {
		return calls.Refuse(err)
	} else if r.decision() == nil && r.State.Over() {
		return calls.Refuse(r.errSettled())
	}
	req, err := s.records.readRequest(ctx, r, in.Held().Arguments(ctx))
	if err != nil {
		return calls.Refuse(err)
	}
	shown := r.approvalFor(in.Caller)
	showRequest(&shown, req)
	return calls.Answer(shown)
}

// List answers with the calls that await a decision, oldest first.
func (s *Approvals) List(ctx context.Context, in *calls.Request) rpc.Reply {
	if err := s.authorize(ctx, in.Caller); err != nil {
		return calls.Refuse(err)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	s.mirror.catchUp(ctx)
	now := time.Now()
	waiting := slices.DeleteFunc(s.mirror.all(), func(r *record) bool {
		return !r.undecided() || !r.decidableBy(in.Caller) || now.After(r.Approval.Expires)
	})
	slices.SortFunc(waiting, func(a, b *record) int { return a.Created.Compare(b.Created) })
	list, left := []events.ApprovalRequest{}, maxListBytes
	for i, r := range waiting {
		shown := r.approvalFor(in.Caller)
		if i < maxListedWhole && r.Request.Size <= min(maxListedArguments, left) {
			req, err := s.records.readRequest(ctx, r, in.Held().Arguments(ctx))
			if errors.Is(err, store.ErrNoTaskBody) { // its caller is being removed
				continue
			} else if err != nil {
				return calls.Refuse(err)
			}
			showRequest(&shown, req)
			left -= r.Request.Size
		}
		list = append(list, shown)
	}
	return calls.Answer(list)
}
