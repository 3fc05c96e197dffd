package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/workers/internal/calls"
)

// Decide allows or denies a held call. The first decision to be stored is the only one.
func (s *Approvals) Decide(ctx context.Context, in *calls.Request) rpc.Reply {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	r, err := s.find(ctx, in)
	if err != nil {
		return calls.Refuse(err)
	}
	reason, failure := in.ReadBody(ctx, maxReasonBytes)
	if failure != nil {
		return rpc.Fail(events.BadRequest, "a reason can have at most %d bytes", maxReasonBytes)
	}
	d := events.Decision{
		Allowed: in.Op == rpc.OpApprovalAllow, By: in.Caller.Name, Person: in.Caller.Person,
		Reason: strings.ToValidUTF8(string(reason), ""), Time: time.Now().UTC(),
	}
	if d.Allowed && r.ownTo(in.Caller) {
		s.auditDecision(ctx, r, d, string(events.Denied))
		return rpc.Fail(events.Denied, `the call is your own, so another admin must allow it; a rule with "selfApprove": true lifts that`)
	}
	if r.undecided() {
		r, err = s.decide(ctx, r, d, in)
	}
	if err != nil {
		return calls.Refuse(err)
	} else if r == nil {
		return calls.Refuse(rpc.ErrNoApproval(in.Task.ID))
	}
	stored := r.decision()
	if stored == nil || stored.By != d.By || stored.Allowed != d.Allowed {
		return calls.Refuse(r.errSettled())
	}
	if stored.Time.Equal(d.Time) { // or else it is a repeat
		s.auditDecision(ctx, r, d, audit.OK)
	}
	return calls.Answer(r.approvalFor(in.Caller))
}

// decide stores a decision, unless the call has one or can no longer run, and returns the task as it then is.
func (s *Approvals) decide(ctx context.Context, r *record, d events.Decision, in *calls.Request) (*record, error) {
	if d.Time.After(r.Approval.Expires) {
		return s.expire(ctx, r)
	} else if !d.Allowed {
		denial := r.denial("the call was denied by %s", decider(&d))
		if d.Reason != "" {
			denial.Message += ": " + d.Reason
		}
		return s.end(ctx, r.ID, events.TaskFailed, denial, func(r *record) bool { return r.take(d) })
	}
	if denial, err := s.outdated(ctx, r, in); err != nil {
		return nil, err
	} else if denial != nil {
		return s.end(ctx, r.ID, events.TaskFailed, denial, (*record).undecided)
	}
	next, err := s.records.change(ctx, r.ID, func(r *record) bool {
		if !r.take(d) {
			return false
		}
		r.Message = "allowed by " + decider(&d)
		return r.attended() || r.release()
	})
	if err != nil {
		return nil, events.Errorf(events.OutcomeUnknown, "the store did not confirm the decision, which is safe to repeat: %v", err)
	}
	return next, nil
}

// take gives the task a decision, if it awaits one.
func (r *record) take(d events.Decision) bool {
	if !r.undecided() {
		return false
	}
	r.Approval.Decision = &d
	return true
}

// outdated returns why a call would be refused if it were allowed now, or nil. The pipeline
// looks again before it sends; this is so that the admin is told.
func (s *Approvals) outdated(ctx context.Context, r *record, in *calls.Request) (*events.Error, error) {
	req, err := s.records.readRequest(ctx, r, in.Held().Arguments(ctx))
	if err != nil {
		return nil, err
	} else if _, err := s.tokens.Verify(ctx, r.Tenant, req.Token); err != nil {
		return r.denial("the caller's token was revoked or expired while the call awaited approval"), nil
	}
	key := r.Key
	if r.Replica {
		key = r.Home
	}
	server := s.fleet.Record(key)
	if server == nil || server.Catalog == nil {
		return nil, nil
	}
	now, err := calls.ReadDefinition(ctx, s.records.Store.Bodies, server, r.Name)
	if errors.Is(err, events.UnknownTool) || err == nil && now.Sum != r.Approval.Definition {
		return calls.ErrDefinitionChanged(r.Server, r.Name), nil
	}
	return nil, nil
}

// expire denies a call that has waited too long.
func (b bucket) expire(ctx context.Context, r *record) (*record, error) {
	denial := r.denial("the call needs a person's approval, and expired with none after %v", r.Approval.Expires.Sub(r.Created).Round(time.Second))
	return b.end(ctx, r.ID, events.TaskFailed, denial, (*record).undecided)
}

func (r *record) denial(format string, args ...any) *events.Error {
	return &events.Error{Code: events.Denied, Message: fmt.Sprintf(format, args...), Rule: r.Approval.Rule}
}

// errSettled says why a call awaits no decision any more.
func (r *record) errSettled() *events.Error {
	d := r.decision()
	switch {
	case d != nil && d.Allowed:
		return events.Errorf(events.StaleSnapshot, "call %s was already allowed, by %s", r.ID, decider(d))
	case d != nil:
		return events.Errorf(events.StaleSnapshot, "call %s was already denied, by %s", r.ID, decider(d))
	case r.State == events.TaskCancelled:
		return events.Errorf(events.StaleSnapshot, "call %s was withdrawn, and did not run", r.ID)
	}
	return events.Errorf(events.StaleSnapshot, "call %s is over, and did not run: %s", r.ID, cmp.Or(r.Error, new(events.Error)).Message)
}

func (s *Approvals) auditDecision(ctx context.Context, r *record, d events.Decision, outcome string) {
	act := audit.DenyCall
	if d.Allowed {
		act = audit.AllowCall
	}
	if err := audit.Log(context.WithoutCancel(ctx), s.records.Store, audit.Record{
		Time: d.Time, Tenant: r.Tenant, Caller: d.By, Person: d.Person, Act: act, Server: r.Server, Name: r.Name,
		Outcome: outcome, Worker: s.records.Worker, Approval: r.ID, Reason: d.Reason,
	}); err != nil {
		s.records.Log.Warn("a decision is missing from the audit stream", "task", r.ID, "error", err)
	}
}
