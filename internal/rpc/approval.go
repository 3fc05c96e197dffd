package rpc

import "github.com/toolberth/toolberth/events"

// ApprovalsFeature is in the heartbeat of a worker that serves the requests below, and [Task.Attends].
const ApprovalsFeature = "approvals"

// The requests of admins about calls that await approval. Any worker with the feature serves them.
const (
	// OpApprovalList is answered with a JSON list of [events.ApprovalRequest].
	OpApprovalList Op = "approval-list"
	// These name a task, and are answered with one [events.ApprovalRequest].
	OpApprovalGet   Op = "approval-get"
	OpApprovalAllow Op = "approval-allow"
	OpApprovalDeny  Op = "approval-deny"
)

// IfHeld says what the sender of an OpCall will do with the task that it gets if a rule
// holds the call. One that says nothing could not read that answer, and is refused.
type IfHeld string

const (
	// Attend has the task run only while its caller keeps asking for it, with [Task.Attends].
	Attend IfHeld = "attend"
	// Detach leaves the task to run whether or not its caller is there.
	Detach IfHeld = "detach"
)

// ErrNoApproval is the one refusal for a held call that is unknown, long over, or not the admin's to see.
func ErrNoApproval(id string) *events.Error {
	return events.Errorf(events.UnknownTask, "no call %.40q awaits approval here", id)
}

// MetaApproval is in the _meta of the progress reports of a call that awaits approval, with its ID.
const MetaApproval = "toolberth/approval"
