// Package tasks runs the calls that outlive their callers. A task's [record] is the truth
// about it, and while it waits it is also its job: every worker's [mirror] follows the
// records, and the [keeper] has the server's owner start those that are due. A [run] takes
// one through the call pipeline, and claims it by compare-and-swap before it sends, so
// that it runs at most once.
package tasks

import (
	"cmp"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/store"
)

const (
	// recordFormat is that of a record, and of the request that it points at.
	recordFormat = 1

	defaultTTL, maxTTL = time.Hour, 7 * 24 * time.Hour
	// maxUnsent bounds the events that a record keeps while the event stream takes none.
	maxUnsent = 32
)

// record is a task in the store. It is only ever written by compare-and-swap.
type record struct {
	Format int    `json:"v"`
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	Caller string `json:"caller"`
	Server string `json:"server"`
	Method string `json:"method"`
	Name   string `json:"name"`
	Label  string `json:"label,omitempty"`
	// Key is the record whose owner runs it. Home and UID are those of the server as its
	// events name it, which for a private instance is the registered one.
	Key  events.Key `json:"key"`
	Home events.Key `json:"home"`
	UID  string     `json:"uid"`
	// Replica says that Key is a replica's, and that the server's owner could run it as well.
	Replica bool `json:"replica,omitempty"`

	State   events.TaskState `json:"state"`
	Version uint64           `json:"version"`
	Created time.Time        `json:"created"`
	Updated time.Time        `json:"updated"`
	TTL     events.Duration  `json:"ttl"`
	// Timeout, if set, is how long after Created it is cancelled.
	Timeout events.Duration `json:"timeout,omitempty"`
	// Unsent has the changes of state that are not yet in the event stream.
	Unsent []change `json:"unsent,omitempty"`

	// Approval is set if a rule held the call.
	Approval *approval `json:"approval,omitempty"`

	// Claim is set from before the request is sent until its answer is stored.
	Claim *claim `json:"claim,omitempty"`
	// Request is what to send next. Round counts the times that a modern server has
	// answered with input_required, each of which gives a new request.
	Request store.TaskBody `json:"request"`
	Round   int            `json:"round,omitempty"`
	// Bytes is the size of all the bodies that were stored for it.
	Bytes int `json:"bytes"`

	Progress  events.Raw          `json:"progress,omitempty"`
	Message   string              `json:"message,omitempty"`
	Questions map[string]question `json:"questions,omitempty"`

	// Outcome is the result, or with Error the server's own error.
	Outcome   *store.TaskBody `json:"outcome,omitempty"`
	ToolError bool            `json:"toolError,omitempty"`
	StateLost bool            `json:"stateLost,omitempty"`
	Error     *events.Error   `json:"error,omitempty"`
}

// claim is one run's sole right to send a task's request.
type claim struct {
	Worker string `json:"worker"`
	Run    string `json:"run"`
}

type change struct {
	State   events.TaskState `json:"state"`
	Version uint64           `json:"version"`
	Time    time.Time        `json:"time"`
	Worker  string           `json:"worker"`
}

type question struct {
	Method string         `json:"method"`
	Params store.TaskBody `json:"params"`
	// ServerKey is a modern server's own key for it.
	ServerKey string `json:"serverKey,omitempty"`
	// Answer is an encoded [events.Answer].
	Answer *store.TaskBody `json:"answer,omitempty"`
}

func ttlOf(asked events.Duration) events.Duration {
	return min(cmp.Or(max(asked, 0), events.Duration(defaultTTL)), events.Duration(maxTTL))
}

// expires is zero until the task is over.
func (r *record) expires() time.Time {
	if !r.State.Over() {
		return time.Time{}
	}
	return r.Updated.Add(r.TTL.Std())
}

func (r *record) expired(now time.Time) bool { return r.State.Over() && !now.Before(r.expires()) }

func (r *record) timedOut(now time.Time) bool {
	return r.Timeout > 0 && now.Sub(r.Created) > r.Timeout.Std()
}

// due reports whether the task has a request to send, which nobody has claimed.
func (r *record) due() bool {
	return r.Claim == nil && (r.State == events.TaskQueued || r.State == events.TaskWorking)
}

// begun reports whether the server may have got the call.
func (r *record) begun() bool { return r.Claim != nil || r.Round > 0 }

// onDemand reports whether the server is one that an agent brought along.
func (r *record) onDemand() bool { return r.Home.Private() }

// leaveReplica leaves an unclaimed task of a replica to the server's owner, and reports
// whether it was one.
func (r *record) leaveReplica() bool {
	if !r.Replica || r.Claim != nil {
		return false
	}
	r.Key, r.Replica = r.Home, false
	return true
}

// goOn sets the state of a task that has begun, by whether it awaits an answer.
func (r *record) goOn() {
	r.State = events.TaskWorking
	for _, q := range r.Questions {
		if q.Answer == nil {
			r.State = events.TaskInputRequired
		}
	}
}

// end gives the task its last state. A failure that says "not run" is restated if the
// call has been begun.
func (r *record) end(state events.TaskState, failure *events.Error) {
	if failure != nil && failure.NotRun() && r.begun() {
		failure = events.Errorf(events.OutcomeUnknown, "%s", failure.Message)
	}
	r.State, r.Error, r.Claim, r.Questions = state, failure, nil, nil
}

// stamp counts a change, and notes its event if the state is no longer the one before.
func (r *record) stamp(before events.TaskState, worker string, now time.Time) {
	r.Version, r.Updated = r.Version+1, now.UTC()
	if r.State != before {
		r.Unsent = append(r.Unsent[max(0, len(r.Unsent)+1-maxUnsent):], change{r.State, r.Version, r.Updated, worker})
	}
}

// task returns what the caller is shown, but for what is in bodies.
func (r *record) task() events.Task {
	return events.Task{
		ID: r.ID, Server: r.Server, Method: r.Method, Name: r.Name, Label: r.Label,
		State: r.State, Version: r.Version, Created: r.Created, Updated: r.Updated, TTL: r.TTL, Expires: r.expires(),
		Progress: r.Progress, Message: r.Message, ToolError: r.ToolError, StateLost: r.StateLost, Error: r.Error,
		Decision: r.decision(),
	}
}
