package tasks

import (
	"context"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/workers/internal/calls"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// lastWrites is how long past the end of a worker's drain its tasks' outcomes may be stored.
const lastWrites = 3 * time.Second

// Options are what tasks need of a worker.
type Options struct {
	*owned.Env
	Budget        *budget.Budget
	Audit         *audit.Writer
	Fleet         Fleet
	Tokens        *access.Directory
	WebhookClient WebhookClient
	// Call is the call pipeline.
	Call calls.Handler
	// Drained ends when a worker that is stopping may wait no longer.
	Drained context.Context
}

// Fleet is what the worker knows of servers and of the other workers.
type Fleet struct {
	// Record returns a server's record as the worker last saw it, or nil.
	Record func(events.Key) *events.Record
	// Owns reports whether this worker takes that server's calls.
	Owns func(events.Key) bool
	// Approvals returns a server's settings, which are known if this worker owns it.
	Approvals func(events.Key) (settings events.ApprovalSettings, known bool)
	// Renew starts the idle time of a private instance over, if this worker owns it.
	Renew func(events.Key)
	Live  func() []events.Worker
	Dead  func(worker string) bool
}

// Service is one worker's part in the fleet's tasks.
type Service struct {
	*runner
	*requests
	Approvals *Approvals
	keeper    *keeper
	held      *heldKeeper
}

// New returns a service that does nothing until Run.
func New(o Options) *Service {
	s, u := records{o.Env}, &usage{limit: store.MaxTaskBytes, callers: map[budget.Owner]amount{}}
	b := bucket{s, newMirror(s, u), u, o.Audit}
	runs := newRunner(b, o)
	return &Service{runs, &requests{b, runs.stopping}, &Approvals{b, o.Fleet, o.Tokens}, newKeeper(b, runs, o.Fleet), newHeldKeeper(b, o)}
}

// Run follows the tasks and does what is due for them, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var parts sync.WaitGroup
	parts.Go(func() { s.keeper.mirror.follow(ctx) })
	parts.Go(func() { s.keeper.run(ctx) })
	parts.Go(func() { s.held.run(ctx) })
	parts.Wait()
}

// bucket is the tasks' bucket as every part of a worker uses it.
type bucket struct {
	records records
	mirror  *mirror
	usage   *usage
	audit   *audit.Writer
}

// end gives a task an outcome from outside the call pipeline, if still says that it is
// called for, and so writes the audit record that the pipeline will not.
func (b bucket) end(ctx context.Context, id string, state events.TaskState, failure *events.Error, still func(*record) bool) (*record, error) {
	ended := false
	r, err := b.records.change(ctx, id, func(r *record) bool {
		if !still(r) {
			return false
		}
		// A run that hears of its task's cancel has the pipeline write one.
		ended = r.Claim == nil || state != events.TaskCancelled
		r.end(state, failure)
		return true
	})
	if err == nil && ended && r.State == state {
		outcome := string(r.Error.Code)
		if state == events.TaskCancelled {
			outcome = audit.Cancelled
		}
		entry := audit.Record{
			Time: r.Created, Tenant: r.Tenant, Caller: r.Caller, Act: r.Method, Server: r.Server, Name: r.Name,
			Outcome: outcome, Duration: events.Duration(r.Updated.Sub(r.Created)), Worker: b.records.Worker,
		}
		if r.Approval != nil {
			entry.Person, entry.Approval, entry.DecidedBy = r.Approval.Person, r.ID, decider(r.Approval.Decision)
		}
		b.audit.Write(entry)
	}
	return r, err
}

// cancel ends a task. Its run, if it has one, sees that and cancels the call.
func (b bucket) cancel(ctx context.Context, id, why string) (*record, error) {
	return b.end(ctx, id, events.TaskCancelled, events.Errorf(events.Unavailable, "%s", why), func(*record) bool { return true })
}

// brief returns the reply that shows a task without its questions or its outcome.
func brief(r *record) rpc.Reply {
	body, err := rpc.EncodeTask(r.task(), nil)
	if err != nil {
		return calls.Refuse(err)
	}
	return rpc.Reply{Task: true, Body: body}
}
