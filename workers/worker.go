// Package workers is a member of a toolberth fleet. A worker owns a share of the
// registered servers: it holds their connections, keeps their catalogs current,
// reconnects them, and serves their calls.
//
// Each server's record in the catalog bucket is the truth. The worker follows
// the records, and for each one that names it as owner runs a tenure: one loop
// that rereads the record and does what is due. Jobs and notifications only make
// that loop look again, so a lost or doubled message does no harm, and every
// write is a compare-and-swap, so a worker that has been replaced can do none.
package workers

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"go.opentelemetry.io/otel/trace"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/telemetry/tracing"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/pool"
)

// Worker is one running member of a fleet.
type Worker struct {
	opts Options
	log  *slog.Logger
	bus  *store.Store
	link rpc.Link
	key  *seal.Key

	members             *membership
	table               *table
	store               *storeKeeper
	pool                *pool.Pool[*connection]
	dials, awaitedDials *dialLimiter
	guard               *upstream.Guard
	grants              grantLocks
	tokens              *access.Directory
	audit               *audit.Writer
	server              *rpc.Server
	api                 *api
	calls               atomic.Int64 // in hand
	meters              *meters
	tracer              trace.Tracer // nil without Options.Traces

	// drained ends when calls may go on no longer, at the end of a shutdown.
	drained  context.Context
	endDrain context.CancelFunc
	// jobs take work from the fleet, and stop first; services stop last.
	jobs, services group
	shutdown       sync.Once
}

// group is goroutines that stop together.
type group struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (g *group) init() { g.ctx, g.cancel = context.WithCancel(context.Background()) }

func (g *group) start(f func(context.Context)) { g.running.Go(func() { f(g.ctx) }) }

func (g *group) stop() {
	g.cancel()
	g.running.Wait()
}

// Start makes the fleet's store if it is missing, joins the fleet, and returns
// once the worker is taking servers. The context bounds only that. The connection
// stays the caller's; give it nats.MaxReconnects(-1). A client on the same
// connection calls this worker without going through NATS.
func Start(ctx context.Context, nc *nats.Conn, o Options) (*Worker, error) {
	o, err := o.withDefaults()
	if err != nil {
		return nil, err
	}
	w := &Worker{opts: o, log: o.Logger.With("worker", o.ID), dials: newDialLimiter(o.MaxDials, o.MaxDialsPerHost)}
	w.awaitedDials = newDialLimiter(o.MaxDials, o.MaxDialsPerHost)
	if w.key, err = seal.Parse(o.Key); err != nil {
		return nil, err
	}
	if w.bus, err = store.New(nc, o.Namespace); err != nil {
		return nil, err
	}
	w.link = rpc.Link{Conn: nc, Namespace: w.bus.Namespace}
	w.store = newStoreKeeper(w)
	if err := w.store.provision(ctx); err != nil {
		return nil, err
	}
	if w.tokens, err = access.Open(ctx, w.bus, w.key, w.log); err != nil {
		return nil, err
	}

	w.meters, w.tracer = newMeters(w), tracing.Tracer(o.Traces, "workers")
	w.jobs.init()
	w.services.init()
	w.drained, w.endDrain = context.WithCancel(context.Background())
	w.audit = audit.NewWriter(w.bus, w.log)
	w.guard = upstream.NewGuard(o.AllowNetworks)
	w.members, w.table = newMembership(w), newTable(w)
	w.pool = pool.New[*connection](pool.Options{MaxOnDemand: o.MaxOnDemand, Drain: o.Drain, OnRemove: w.leftPool})
	if err := w.join(ctx); err != nil {
		stopped, cancel := context.WithCancel(ctx)
		cancel()
		w.Shutdown(stopped)
		return nil, err
	}
	return w, nil
}

func (w *Worker) join(ctx context.Context) (err error) {
	if w.meters.unregister, err = w.meters.set.Register(w.opts.Metrics); err != nil {
		return err
	}
	// The worker listens before it beats, and beats before it claims, so that
	// whoever learns of it can reach it.
	if w.server, err = rpc.Serve(w.link, w.opts.ID, w.handle); err != nil {
		return err
	}
	if w.api, err = startAPI(w); err != nil {
		return err
	}
	if err := w.members.join(ctx); err != nil {
		return err
	}
	w.services.start(w.members.run)
	w.services.start(w.store.run)
	w.services.start(w.table.follow)
	for _, q := range w.queues() {
		consumer, err := q.open(ctx)
		if err != nil {
			return err
		}
		w.jobs.start(func(ctx context.Context) { q.run(ctx, consumer) })
	}
	w.jobs.start(w.table.claimOrphans)
	w.jobs.start(w.table.rebalance)
	w.jobs.start(w.sweepBodies)
	select {
	case <-w.table.synced:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ID returns the worker's ID, as records and heartbeats have it.
func (w *Worker) ID() string { return w.opts.ID }

// Ready returns why the worker cannot take on work now, or nil.
func (w *Worker) Ready() error {
	switch {
	case w.members.draining.Load():
		return errors.New("the worker is shutting down")
	case !w.members.proven():
		return errors.New("the worker's heartbeats are not reaching JetStream")
	}
	return nil
}

// Failed receives an error if the worker can never work again, such as when the
// store was made anew under another key. Call Shutdown then.
func (w *Worker) Failed() <-chan error { return w.store.failed }

// Shutdown hands the worker's servers to others, lets calls finish for up to
// [Options.Drain], and returns when every connection is closed. Once ctx has
// ended it waits for no call. Only the first call does anything.
func (w *Worker) Shutdown(ctx context.Context) {
	w.shutdown.Do(func() {
		defer w.meters.unregister()
		defer w.endDrain()
		defer context.AfterFunc(ctx, w.endDrain)()
		defer time.AfterFunc(w.opts.Drain, w.endDrain).Stop()

		w.members.drain(w.drained)
		w.jobs.stop()
		if w.api != nil {
			w.api.stopListening()
		}
		w.table.resign()
		if len(w.members.roster.Live()) > 1 {
			// Callers who have not yet seen the new owners are told that the
			// servers moved. With nobody listening they could not always tell.
			select {
			case <-time.After(store.BeatInterval):
			case <-w.drained.Done():
			}
		}
		if w.api != nil {
			w.api.close()
		}
		if w.server != nil {
			w.server.Close(w.drained)
		}
		w.services.stop()
		_ = w.pool.Close(w.drained) // the tenures have emptied it
		w.guard.Close()
		w.tokens.Close()
		w.audit.Close()
		w.members.leave()
	})
}
