// Package workers is a member of a toolberth fleet. A worker owns a share of the
// registered servers: it holds their connections, keeps their catalogs current,
// reconnects them, and serves their calls.
//
// Each server's record in the catalog bucket is the truth. The worker follows
// the records, and for each one that names it as owner runs a reconciler: one loop
// that rereads the record and does what is due. Jobs and notifications only make
// that loop look again, so a lost or doubled message does no harm, and every
// write is a compare-and-swap, so a worker that has been replaced can do none.
package workers

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/goroutines"
	"github.com/toolberth/toolberth/internal/keyring"
	"github.com/toolberth/toolberth/internal/natsapi"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/rules"
	"github.com/toolberth/toolberth/internal/search"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/tenants"
	"github.com/toolberth/toolberth/workers/internal/connections"
	"github.com/toolberth/toolberth/workers/internal/owned"
	"github.com/toolberth/toolberth/workers/internal/placement"
	"github.com/toolberth/toolberth/workers/internal/replicas"
	"github.com/toolberth/toolberth/workers/internal/tasks"
	"github.com/toolberth/toolberth/workers/internal/upkeep"
)

// Worker is one running member of a fleet.
type Worker struct {
	opts   Options
	meters *meters
	keys   *keyring.Holder
	tokens *access.Directory
	audit  *audit.Writer
	budget *budget.Budget

	keeper   *upkeep.Keeper
	members  *placement.Members
	table    *table
	pool     *connections.Pool
	replicas *replicas.Keeper

	server      *rpc.Server
	callsInHand atomic.Int64
	tasks       *tasks.Service
	api         *natsapi.Service
	meaning     search.Meaning // for its search, if the process has embeddings
	clients     *tenants.Cache // the request API's, unless Options.Clients is set
	lookout     *store.Lookout // of those clients

	// drained ends when calls may go on no longer, at the end of a shutdown.
	drained  context.Context
	endDrain context.CancelFunc
	// intake takes work from the fleet, and stops first; services stop last.
	intake, services *goroutines.Group
	failed           chan error
	shutdown         sync.Once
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
	env := &owned.Env{Worker: o.ID, Log: o.Logger.With("worker", o.ID), CheckRules: rules.Check}
	if env.Store, err = store.NewInDomain(nc, o.Namespace, o.JetStreamDomain); err != nil {
		return nil, err
	}
	env.Store.MaxBytes = o.MaxStore
	keys, _, err := keyring.Hold(env.Store, o.Key, keyring.Options{Logger: env.Log})
	if err != nil {
		return nil, err
	}
	keys.AnswerFor(o.ID)
	env.Key = keys.Key
	w := &Worker{opts: o, keys: keys, keeper: upkeep.NewKeeper(env.Store, keys, o.Replicas, env.Log), failed: make(chan error, 1)}
	w.budget = cmp.Or(budget.From(ctx), budget.New(o.MaxInFlight, 0))
	w.meaning = search.MeaningFrom(ctx)
	env.OnStoreError = w.keeper.Notice
	if err := w.keeper.Provision(ctx); err != nil {
		keys.Release()
		return nil, err
	}
	if w.tokens, err = access.Open(ctx, env.Store, env.Key, env.Log); err != nil {
		keys.Release()
		return nil, err
	}
	w.assemble(env)
	if err := w.join(ctx, env); err != nil {
		stopped, cancel := context.WithCancel(ctx)
		cancel()
		w.Shutdown(stopped)
		return nil, err
	}
	return w, nil
}

// ID returns the worker's ID, as records and heartbeats have it.
func (w *Worker) ID() string { return w.opts.ID }

// Ready returns why the worker cannot take on work now, or nil.
func (w *Worker) Ready() error {
	switch {
	case w.members.Draining():
		return errors.New("the worker is shutting down")
	case !w.members.HeartbeatConfirmed():
		return errors.New("the worker's heartbeats are not reaching JetStream")
	}
	return nil
}

// Failed receives an error if the worker can never work again, such as when the
// store was made anew under another key. Call Shutdown then.
func (w *Worker) Failed() <-chan error { return w.failed }

// Shutdown hands the worker's servers to others, lets calls finish for up to
// [Options.Drain], and returns when every connection is closed. Once ctx has
// ended it waits for no call. Only the first call does anything.
func (w *Worker) Shutdown(ctx context.Context) {
	w.shutdown.Do(func() {
		if w.tasks != nil {
			w.tasks.Stop()
		}
		defer w.meters.unregister()
		defer w.endDrain()
		defer context.AfterFunc(ctx, w.endDrain)()
		defer time.AfterFunc(w.opts.Drain, w.endDrain).Stop()

		w.members.Drain(w.drained)
		w.intake.Close()
		if w.api != nil {
			w.api.StopListening()
		}
		w.table.Resign()
		if len(w.members.Live()) > 1 {
			// Callers who have not yet seen the new owners are told that the
			// servers moved. With nobody listening they could not always tell.
			select {
			case <-time.After(store.BeatInterval):
			case <-w.drained.Done():
			}
		}
		if w.api != nil {
			w.api.Close()
		}
		if w.clients != nil {
			w.clients.Close()
			w.lookout.Close()
		}
		if w.server != nil {
			w.server.Close(w.drained)
		}
		if w.tasks != nil {
			w.tasks.Close()
		}
		w.services.Close()
		w.pool.Close()
		w.tokens.Close()
		w.audit.Close()
		w.members.Leave()
		w.keys.Release()
	})
}
