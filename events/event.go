package events

import "time"

// Type is a type of event.
type Type string

// The types of event.
const (
	CatalogUpdated Type = "catalog-updated"
	Evicted        Type = "evicted"
	Connected      Type = "connected"
	Removed        Type = "removed"
	// Slept and Woke tell of a server that starts on use.
	Slept Type = "slept"
	Woke  Type = "woke"
	// WorkerLost tells that a server's owner died or went silent, and another has taken it.
	WorkerLost Type = "worker-lost"
	// Moved tells that its owner handed it to another, to stop or to even the load.
	Moved Type = "moved"
)

// Event is one committed change to a server. It is written into the server's
// record together with the change, and then copied to the event stream.
type Event struct {
	Format int `json:"v"`
	// ID is the same on the rare repeat of an event.
	ID     string `json:"id"`
	Type   Type   `json:"type"`
	Tenant string `json:"tenant"`
	Server string `json:"server"`
	UID    string `json:"uid"`
	// Seq counts the events of one UID without gaps.
	Seq    uint64    `json:"seq"`
	Time   time.Time `json:"time"`
	Worker string    `json:"worker,omitempty"`

	// With CatalogUpdated: the new revision, and the names of the tools that
	// differ. Long lists are cut short, and More counts the names left out.
	Revision uint64   `json:"revision,omitempty"`
	Digest   string   `json:"digest,omitempty"`
	Added    []string `json:"added,omitempty"`
	Changed  []string `json:"changed,omitempty"`
	Removed  []string `json:"removed,omitempty"`
	More     int      `json:"more,omitempty"`
	// Breaking marks a change that can break an existing caller.
	Breaking bool `json:"breaking,omitempty"`
	// Body locates the revision's catalog.
	Body *Body `json:"body,omitempty"`
	// Review is set if drift: hold had a part in the revision.
	Review *Review `json:"review,omitempty"`

	// From is the former owner, with WorkerLost and Moved. Worker is then the new one.
	From string `json:"from,omitempty"`

	// Task is the ID of the task, in an event of a type that [TaskState.Event] gives. Such
	// an event comes from the task's own record, and has no Seq.
	Task string `json:"task,omitempty"`

	// With Evicted: what failed, for the how-manyth time in a row, and when the
	// server is tried next.
	Cause   Cause     `json:"cause,omitempty"`
	Error   string    `json:"error,omitempty"`
	Attempt int       `json:"attempt,omitempty"`
	NextTry time.Time `json:"nextTry,omitzero"`
}

// JobKind is a kind of job.
type JobKind string

// The kinds of job.
const (
	// Discover has a server that was never listed tried now.
	Discover JobKind = "discover"
	// Refresh has a server listed again.
	Refresh JobKind = "refresh"
	// Reconnect has a server's connection replaced.
	Reconnect JobKind = "reconnect"
)

// Job is the body of a job. An empty body is valid and means the zero Job.
type Job struct {
	Format int `json:"v"`
	// Eviction is the ID of the event that triggered a reconnect job. Such a
	// job respects the backoff, while one that a person sent does not.
	Eviction string `json:"eviction,omitempty"`
	// By names the sender for the audit stream. Nothing verifies it.
	By string `json:"by,omitempty"`
}
