package tasks

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/workers/internal/calls"
)

// A call that a rule holds is a task in a state that is not due. Only release takes it to one that is.

const (
	defaultApprovalTimeout = 15 * time.Minute
	// attendedTTL keeps the outcome of a call whose caller waits for it, through an outage.
	attendedTTL = 10 * time.Minute
	// attendInterval is how long one request of such a caller waits, and so how often it shows
	// that it is there.
	attendInterval = 2 * time.Second
	// maxReasonBytes bounds a rule's reason, an admin's, and a tool's description, in a record.
	maxReasonBytes = 1 << 10
)

// approval is the part of a task's record that is about its being held.
type approval struct {
	// Person is the caller's, and the next three are of the rule that held it.
	Person      string    `json:"person,omitempty"`
	Rule        int       `json:"rule"`
	Reason      string    `json:"reason,omitempty"`
	SelfApprove bool      `json:"selfApprove,omitempty"`
	Expires     time.Time `json:"expires"`
	// Definition is [calls.Definition.Sum] of the tool when the call was held.
	Definition     string `json:"definition"`
	Description    string `json:"description,omitempty"`
	ArgumentsBytes int    `json:"argumentsBytes"`
	// Attended is set if the caller waits for the outcome, and is when it was last heard from.
	Attended time.Time `json:"attended,omitzero"`
	// Unposted is set until the server's webhook has been told.
	Unposted bool             `json:"unposted,omitempty"`
	Decision *events.Decision `json:"decision,omitempty"`
}

// undecided reports whether the task waits for an admin.
func (r *record) undecided() bool {
	return r.State == events.TaskAwaitingApproval && r.Approval.Decision == nil
}

// attended reports whether the task is wanted only for as long as its caller asks for it.
func (r *record) attended() bool {
	return r.Approval != nil && !r.Approval.Attended.IsZero() && !r.State.Over() && !r.begun()
}

// decision returns the admin's, or nil.
func (r *record) decision() *events.Decision {
	if r.Approval == nil {
		return nil
	}
	return r.Approval.Decision
}

// decider returns what people call the maker of a decision, which may be nil.
func decider(d *events.Decision) string {
	if d == nil {
		return ""
	}
	return cmp.Or(d.Person, d.By)
}

// approved returns what lets the task's call past its rule, or nil.
func (r *record) approved() *calls.Approved {
	d := r.decision()
	if d == nil || !d.Allowed {
		return nil
	}
	return &calls.Approved{Task: r.ID, By: decider(d), Definition: r.Approval.Definition, Attended: !r.Approval.Attended.IsZero()}
}

// release makes a task due if it has been allowed, and reports whether it did.
func (r *record) release() bool {
	if r.State != events.TaskAwaitingApproval || r.approved() == nil {
		return false
	}
	r.State = events.TaskQueued
	return true
}

// Hold stores a call as a task that awaits approval, and answers with that.
func (rn *runner) Hold(ctx context.Context, in *calls.Request, tool calls.Definition) rpc.Reply {
	attended := in.Task == nil && in.IfHeld == rpc.Attend
	switch {
	case attended:
		in.Task = &rpc.Task{TTL: events.Duration(attendedTTL)}
	case in.Task == nil && in.IfHeld == rpc.Detach:
		in.Task = new(rpc.Task)
	case in.Task == nil:
		refusal := events.Errorf(events.Denied, "the call needs a person's approval, and came through a release of toolberth that cannot wait for one")
		return rpc.Reply{Error: refusal, Task: true}
	case len(in.Task.Label) > maxLabelBytes:
		return calls.Refuse(errTaskOptions())
	}
	settings, _ := in.Server.Approvals()
	r, req := rn.describe(in)
	now := time.Now().UTC()
	r.State, r.Approval = events.TaskAwaitingApproval, &approval{
		Person: in.Caller.Person, Rule: in.Hold.Rule, Reason: clip(in.Hold.Reason, maxReasonBytes), SelfApprove: in.Hold.SelfApprove,
		Expires: now.Add(cmp.Or(settings.Timeout.Std(), defaultApprovalTimeout)), Unposted: settings.Webhook != nil,
		Definition: tool.Sum, Description: clip(tool.Description, maxReasonBytes), ArgumentsBytes: len(argumentsOf(req)),
	}
	if attended {
		r.Approval.Attended = now
	}
	r.Message = fmt.Sprintf("awaiting a person's approval, as %s", r.ID)
	if r.Approval.Reason != "" {
		r.Message += ": " + r.Approval.Reason
	}
	if err := rn.accept(ctx, r, req); err != nil {
		return calls.Refuse(err)
	}
	in.HandedOn = true
	return brief(r)
}

func argumentsOf(req rpc.Request) events.Raw {
	return events.Raw(cmp.Or(rawjson.Get(rawjson.View(req.Body), "arguments").Raw, "{}"))
}

// attend notes that a task's caller still waits, and has seen that version. Only this releases an
// attended call, so one whose caller has gone never runs, and the caller knows when it may have.
func (s records) attend(ctx context.Context, r *record, seen uint64) (*record, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	next, err := r, error(nil)
	if r.State == events.TaskAwaitingApproval && r.approved() != nil {
		next, err = s.change(ctx, r.ID, func(r *record) bool { return seen >= r.Version && r.release() })
	} else if time.Since(r.Approval.Attended).Abs() > attendInterval/2 {
		next, err = s.update(ctx, r.ID, func(r *record) bool {
			r.Approval.Attended = time.Now().UTC()
			return r.attended()
		})
	}
	if err == nil && next == nil {
		err = rpc.ErrNoTask(r.ID)
	}
	return next, err
}
