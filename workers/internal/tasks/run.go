package tasks

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/wake"
	"github.com/toolberth/toolberth/workers/internal/calls"
	"github.com/toolberth/toolberth/workers/internal/connections"
)

// progressInterval is the least time between two writes of a task's progress.
const progressInterval = 500 * time.Millisecond

// run is one pass of a task through the call pipeline. It is the pipeline's [calls.TaskRun].
type run struct {
	bucket
	call             calls.Handler
	writes, stopping context.Context

	id    string
	key   events.Key
	owner budget.Owner
	round int
	claim claim

	ctx          context.Context // ends the call
	cancel       context.CancelCauseFunc
	held         budget.Reservation
	conversation *conversation
	request      rpc.Request     // set before the call is sent
	approved     *calls.Approved // set with it, if the call was held
	replied      chan callReply

	// A run that starts with a caller is a task only if its record is stored. It raises
	// wanted to ask for that, and decision is closed once stored says how that went.
	wanted   wake.Signal
	decision chan struct{}
	stored   bool
	left     chan struct{} // closed when the caller has its answer

	mu sync.Mutex
	// claimed is set once the record has the run's claim, or will have it if it is stored.
	claimed bool
	begun   bool // it has been let through to be sent
}

// callReply is what the pipeline made of a run.
type callReply struct {
	rpc.Reply
	interactive bool // the server may ask questions
}

// sendStored sends the request that the store has for a task.
func (x *run) sendStored() {
	ctx, cancel := context.WithTimeout(x.ctx, time.Minute)
	defer cancel()
	err := x.load(ctx)
	if err == nil {
		x.send(x.request)
		return
	}
	if lasting(err) {
		_, _ = x.end(ctx, x.id, events.TaskFailed, calls.Refuse(err).Error, x.mayClaim) // or the next run does
	}
	x.replied <- callReply{Reply: calls.Moved}
}

// load reads the task's request, if it is still this run's to send. The mirror may be behind.
func (x *run) load(ctx context.Context) error {
	r, err := x.records.read(ctx, x.id)
	if err != nil {
		return err
	} else if r == nil || !x.mayClaim(r) {
		return connections.ErrMoved
	}
	lost, err := x.records.Store.Tasks.LastLoss(ctx)
	if err != nil {
		return err
	} else if r.Created.Before(lost) {
		return events.Errorf(events.OutcomeUnknown, "the store has lost writes since the task was made, and cannot tell whether it was sent")
	}
	x.approved = r.approved()
	x.request, err = x.records.nextRequest(ctx, r, x.held.Arguments(ctx))
	return err
}

// lasting reports whether another load would fail in the same way.
func lasting(err error) bool {
	return errors.Is(err, store.ErrNoTaskBody) || errors.Is(err, events.TooLarge) || errors.Is(err, events.OutcomeUnknown)
}

func (x *run) send(req rpc.Request) {
	req.Key = x.key
	listener := rpc.Listener{Notify: x.conversation.notify, Ask: x.ask}
	r := &calls.Request{Incoming: rpc.NewIncoming(req, x.owner.Tenant, listener, &x.held), Run: x, Approved: x.approved}
	reply := callReply{Reply: x.call(x.ctx, r)}
	if r.Server != nil {
		_, settings := r.Server.Record.Current()
		reply.interactive = settings.Spec != nil && settings.Spec.Endpoint.Interactive
	}
	x.replied <- reply
}

// Begin claims the task. Only a run that has the claim may send.
func (x *run) Begin(ctx context.Context) error {
	x.mu.Lock()
	claimed, gone := x.claimed, !x.begun && x.Detached() && x.stopping.Err() != nil
	x.begun = !gone
	x.mu.Unlock()
	if gone {
		return connections.ErrMoved
	} else if claimed {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	r, err := x.records.change(ctx, x.id, func(r *record) bool {
		if !x.mayClaim(r) {
			return false
		}
		r.State, r.Claim, r.Questions = events.TaskWorking, &x.claim, nil
		return true
	})
	// After an error the claim may be there, and is given back: nothing has been sent.
	if err != nil || !x.claim.on(r) {
		return connections.ErrMoved
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.claimed = true
	return nil
}

func (x *run) mayClaim(r *record) bool { return r.due() && r.Round == x.round && r.Key == x.key }

// on reports whether a task, which may be nil, has this claim.
func (c claim) on(r *record) bool { return r != nil && r.Claim != nil && *r.Claim == c }

// Detached reports whether the run is a task's, and has no caller.
func (x *run) Detached() bool { return x.decided() && x.stored }

func (x *run) decided() bool { return wake.Closed(x.decision) }

// decide says whether the run is a task's. Only the first call counts.
func (x *run) decide(stored bool) {
	if !x.decided() {
		x.stored = stored
		close(x.decision)
	}
}

// Status tells of a task that the server has made of the call, which then becomes one here too.
func (x *run) Status(message string) {
	x.conversation.setMessage(message)
	x.wanted.Raise()
}

// ask puts a server's question to the caller, or else leaves it in the task.
func (x *run) ask(ctx context.Context, method string, params []byte) ([]byte, error) {
	if answer, asked, err := x.conversation.askCaller(ctx, method, params); asked {
		return answer, err
	}
	if refusal := cannotAnswer(string(x.request.Capabilities), method, rawjson.Text(params)); refusal != nil {
		return nil, refusal
	}
	x.wanted.Raise()
	select {
	case <-x.decision:
	case <-ctx.Done():
	}
	if x.Detached() {
		return x.conversation.askTask(ctx, method, params, x.held.Result(ctx))
	}
	if answer, asked, err := x.conversation.askCaller(ctx, method, params); asked {
		return answer, err
	}
	return nil, events.Errorf(events.Unavailable, "the call could not become a task")
}

// attend looks after a task's record for as long as its call runs, and stores the outcome.
// For a call that does not become a task, it only waits until its caller has the reply.
func (x *run) attend() {
	<-x.decision
	if !x.stored {
		<-x.left
		return
	}
	var paced <-chan time.Time
	reported, stopping, seen := x.conversation.reported, x.stopping.Done(), false
	for {
		r, changed := x.mirror.watch(x.id)
		seen = seen || r != nil
		if seen && (r == nil || r.State.Over()) {
			x.abandon()
		}
		select {
		case reply := <-x.replied:
			x.settle(reply)
			return
		case <-changed:
		case <-stopping:
			x.yield()
			stopping = nil
		case <-reported:
			x.conversation.saveProgress(x.ctx)
			reported, paced = nil, time.After(progressInterval)
		case <-paced:
			reported = x.conversation.reported
		}
	}
}

// abandon ends the call of a task that is over. Unless it was claimed, whoever ended the
// task has audited it.
func (x *run) abandon() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.claimed {
		x.cancel(nil)
	} else {
		x.cancel(connections.ErrMoved)
	}
}

// yield ends the wait of a call that has not been sent, for another worker to take it.
func (x *run) yield() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.begun {
		x.cancel(connections.ErrMoved)
	}
}

func (x *run) finish() {
	x.cancel(nil)
	x.held.Release()
}
