package placement

import (
	"context"
	"errors"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// Why ownership ends, besides the reasons in package owned.
var (
	errRewound     = errors.New("the store went back to an earlier record")
	errUnconfirmed = errors.New("the worker cannot be sure that it owns the server")
)

// handOverTimeout bounds a hand-over during shutdown. One that fails is made up for by
// the worker's last beat, after which the others claim the server.
const handOverTimeout = 5 * time.Second

// Server is what a worker runs for a record that it owns.
type Server interface {
	State() *owned.Server
	// Run looks after the server until ctx or the ownership ends, and returns why.
	Run(ctx context.Context) error
	// SaveTokens stores what the next owner needs to log in.
	SaveTokens()
	// Disconnect closes the connection, with drain only once its calls have ended.
	Disconnect(drain bool)
}

// ownership is this worker's ownership of one record, for one epoch.
type ownership[S Server] struct {
	server  S
	record  *owned.Record
	members *Members
	ctx     context.Context // ends it, and says why
	end     context.CancelCauseFunc
	done    chan struct{} // closed when its connection is
}

func newOwnership[S Server](server S, members *Members) *ownership[S] {
	o := &ownership[S]{server: server, record: server.State().Record, members: members, done: make(chan struct{})}
	o.ctx, o.end = context.WithCancelCause(context.Background())
	return o
}

func (o *ownership[S]) exclusive() bool {
	_, settings := o.record.Current()
	return settings.Spec != nil && settings.Spec.Exclusive
}

// run is the ownership's whole life. An exclusive server and a tombstone first wait
// for the previous ownership here to have closed its connection. The worker's drain
// ends with drained.
func (o *ownership[S]) run(drained context.Context, previous <-chan struct{}, exclusiveAfter time.Time) {
	defer close(o.done)
	if r, _ := o.record.Current(); previous != nil && (r.Removed || o.exclusive()) {
		<-previous
	}
	if o.exclusive() {
		// Nothing cuts this short: whoever is handed the server starts it at once.
		time.Sleep(time.Until(exclusiveAfter))
		if !o.members.HeartbeatConfirmed() {
			o.end(errUnconfirmed)
		}
	}
	o.end(o.server.Run(o.ctx))

	// Calls are served until the record names another owner, and an exclusive
	// server must have stopped by then.
	cause, exclusive, state := context.Cause(o.ctx), o.exclusive(), o.server.State()
	handOver, fenced := errors.Is(cause, owned.ErrHandOver), errors.Is(cause, owned.ErrFenced)
	if handOver && !exclusive {
		o.server.SaveTokens()
		o.handOver(drained)
	}
	if r, _ := o.record.Current(); fenced || registry.IsReplica(r) || r.Owner != "" && r.Owner != o.members.id() {
		state.Exit.Replace()
	}
	state.Exit.Retire()
	state.Gate.Open()
	o.server.Disconnect(handOver || fenced && !exclusive)
	o.server.SaveTokens()
	if handOver && exclusive {
		o.handOver(drained)
	}
}

// handOver passes the record to the worker that should have it, or to none.
func (o *ownership[S]) handOver(drained context.Context) {
	ctx := drained
	if o.members.Draining() {
		var cancel context.CancelFunc
		// Past the drain there is still time for a write that goes through at once.
		ctx, cancel = context.WithTimeout(context.Background(), handOverTimeout)
		defer cancel()
		defer context.AfterFunc(drained, func() { time.AfterFunc(store.BeatInterval, cancel) })()
	}
	_ = o.record.SendEvents(ctx) // or the next owner does
	err := o.record.Commit(ctx, func(r *events.Record) { move(r, o.members.Choose(r), events.Moved, time.Now()) })
	if err != nil && !errors.Is(err, owned.ErrFenced) {
		o.record.Log().Debug("could not hand the server over", "error", err)
	}
}

func (o *ownership[S]) belongsElsewhere() bool {
	r, settings := o.record.Current()
	if o.ctx.Err() != nil || !movable(r, settings.Spec) || !o.members.HeartbeatConfirmed() {
		return false
	}
	owner := o.members.Choose(r)
	return owner != "" && owner != o.members.id()
}
