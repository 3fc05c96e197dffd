package tasks

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/wake"
	"github.com/toolberth/toolberth/workers/internal/calls"
	"github.com/toolberth/toolberth/workers/internal/connections"
)

// runner has the runs of this worker.
type runner struct {
	bucket
	fleet  Fleet
	budget *budget.Budget
	call   calls.Handler
	// Calls end with drained, and the writing of their outcomes with writes.
	drained, writes context.Context
	endWrites       context.CancelFunc
	// stopping ends when the worker starts no more tasks.
	stopping context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu     sync.Mutex
	runs   map[string]*run // by task
	closed bool
}

func newRunner(b bucket, o Options) *runner {
	rn := &runner{bucket: b, fleet: o.Fleet, budget: o.Budget, call: o.Call, runs: map[string]*run{}}
	rn.writes, rn.endWrites = context.WithCancel(context.Background())
	rn.stopping, rn.stop = context.WithCancel(context.Background())
	// The cause leaves a task that still waits to the next owner, and does not fail it.
	drained, end := context.WithCancelCause(context.Background())
	context.AfterFunc(o.Drained, func() { end(connections.ErrMoved) })
	rn.drained = drained
	return rn
}

// newRun returns a run of a task, with attached one whose caller still waits for it.
func (rn *runner) newRun(r *record, attached bool) *run {
	x := &run{
		bucket: rn.bucket, call: rn.call, writes: rn.writes, stopping: rn.stopping,
		id: r.ID, key: r.Key, owner: r.owner(), round: r.Round, claim: claim{rn.records.Worker, rand.Text()[:10]},
		held: rn.budget.Reserve(r.owner()), replied: make(chan callReply, 1), wanted: wake.NewSignal(), decision: make(chan struct{}), left: make(chan struct{}),
	}
	x.ctx, x.cancel = context.WithCancelCause(rn.drained)
	x.conversation = newConversation(x.bucket, x.id, x.owner, x.claim)
	x.claimed = attached
	if !attached {
		x.decide(true)
	}
	return x
}

// launch starts a run, unless its task has one here already or the worker has stopped.
func (rn *runner) launch(x *run, send func()) bool {
	rn.mu.Lock()
	defer rn.mu.Unlock()
	if rn.closed || rn.runs[x.id] != nil {
		return false
	}
	rn.runs[x.id] = x
	rn.running.Go(send)
	rn.running.Go(func() {
		x.attend()
		x.finish()
		rn.mu.Lock()
		delete(rn.runs, x.id)
		rn.mu.Unlock()
	})
	return true
}

// resume starts a task that is due.
func (rn *runner) resume(r *record) {
	if rn.stopping.Err() != nil || rn.has(r.ID) {
		return
	}
	x := rn.newRun(r, false)
	if !rn.launch(x, x.sendStored) {
		x.finish()
	}
}

func (rn *runner) has(id string) bool {
	rn.mu.Lock()
	defer rn.mu.Unlock()
	return rn.runs[id] != nil
}

// RunsAt reports whether a server has a task under way here, which a move could cut off.
func (rn *runner) RunsAt(key events.Key) bool {
	rn.mu.Lock()
	defer rn.mu.Unlock()
	for _, x := range rn.runs {
		if x.key == key && x.Detached() {
			return true
		}
	}
	return false
}

// Stop leaves the tasks that have not begun to the next owners of their servers.
func (rn *runner) Stop() { rn.stop() }

// Close waits for the runs, which end with the worker's drain at the latest, and a
// little longer for their outcomes to be stored.
func (rn *runner) Close() {
	rn.stop()
	rn.mu.Lock()
	rn.closed = true
	rn.mu.Unlock()
	defer rn.endWrites()
	defer context.AfterFunc(rn.drained, func() { time.AfterFunc(lastWrites, rn.endWrites) })()
	rn.running.Wait()
}
