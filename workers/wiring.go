package workers

import (
	"context"
	"os"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/goroutines"
	"github.com/toolberth/toolberth/internal/keyring"
	"github.com/toolberth/toolberth/internal/mcpwire/loop"
	"github.com/toolberth/toolberth/internal/natsapi"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/tenants"
	"github.com/toolberth/toolberth/pool"
	"github.com/toolberth/toolberth/workers/internal/connections"
	"github.com/toolberth/toolberth/workers/internal/jobs"
	"github.com/toolberth/toolberth/workers/internal/owned"
	"github.com/toolberth/toolberth/workers/internal/placement"
	"github.com/toolberth/toolberth/workers/internal/quota"
	"github.com/toolberth/toolberth/workers/internal/reconcile"
	"github.com/toolberth/toolberth/workers/internal/replicas"
	"github.com/toolberth/toolberth/workers/internal/upkeep"
)

// assemble makes the worker's parts, and gives each what it needs of the others.
func (w *Worker) assemble(env *owned.Env) {
	o := w.opts
	w.meters, w.audit = newMeters(), audit.NewWriter(env.Store, env.Log)
	w.intake, w.services = goroutines.NewGroup(context.Background()), goroutines.NewGroup(context.Background())
	w.drained, w.endDrain = context.WithCancel(context.Background())

	host, _ := os.Hostname()
	w.members = placement.NewMembers(placement.MemberOptions{
		Store: env.Store, Log: env.Log, OnStoreError: env.OnStoreError,
		Self: events.Worker{
			ID: o.ID, Host: host, Version: o.Version, Started: time.Now().UTC(),
			Labels: o.Labels, AllowStdio: o.AllowStdio, Features: append(registry.Features(), keyring.Feature),
		},
		Describe: func(beat *events.Worker) {
			beat.Store = w.keeper.StoreID()
			beat.Servers, beat.Connections, beat.Calls = w.table.Owned(), w.pool.Stats().Size, int(w.callsInHand.Load())
		},
		OnChange: func() {
			w.table.Review()
			w.replicas.Review()
		},
		OnLapse: func() { w.table.StopExclusive() },
	})
	w.replicas = replicas.NewKeeper(env, w.members, func(key events.Key) bool {
		s, ok := w.table.Server(key)
		return ok && s.calls.Activity().Running > 0
	})
	fleet := func() string { return loop.FleetID(w.keeper.StoreID()) }
	w.pool = connections.NewPool(connections.Options{
		Env: env, Budget: w.budget, Fleet: fleet, Version: o.Version, AllowNetworks: o.AllowNetworks, SecretFiles: o.SecretFiles,
		MaxOnDemand: o.MaxOnDemand, MaxDials: o.MaxDials, MaxDialsPerHost: o.MaxDialsPerHost,
		Drain: o.Drain, Drained: w.drained, Dead: w.members.Dead, OnDial: w.meters.dialed,
		OnRemove: func(key pool.Key, reason pool.Reason) {
			w.meters.removals.Of(string(reason)).Inc()
			expireIdle(w.table, key, reason)
		},
	})
	catalogs := quota.New(o.MaxTenantCatalogs)
	reconciling := &reconcile.Options{Env: env, Fleet: fleet, MayRun: w.members.MayRun, Claim: catalogs.Claim, OnListing: w.meters.listed, OnEviction: w.meters.evicted}
	w.table = placement.NewTable(placement.TableOptions[*server]{
		Env: env, Members: w.members, Drained: w.drained,
		OnRecord: func(key events.Key, r *events.Record) {
			catalogs.Observe(key, r)
			w.replicas.Observe(key, r)
		},
		Busy: func(key events.Key) bool { return w.tasks.RunsAt(key) },
		New:  func(state *owned.Server) *server { return newServer(state, w.pool, reconciling) },
	})
}

// join starts the parts. The worker listens before it beats, and beats before it
// claims, so that whoever learns of it can reach it.
func (w *Worker) join(ctx context.Context, env *owned.Env) (err error) {
	if err := w.listen(env); err != nil {
		return err
	}
	w.meters.set.Read = readings(&w.meters.set, w.table, w.members, w.pool, w.audit, w.tasks)
	if w.meters.unregister, err = w.meters.set.Register(w.opts.Metrics); err != nil {
		return err
	}
	if err := w.members.Join(ctx, w.opts.Predecessors); err != nil {
		return err
	}
	w.services.Start(w.members.Run)
	w.services.Start(w.table.Follow)
	w.services.Start(w.tasks.Run)
	w.services.Start(func(ctx context.Context) {
		if err := w.keeper.Run(ctx); err != nil {
			w.members.Drain(ctx) // it must claim nothing
			w.failed <- err
		}
	})

	for _, consumer := range jobs.Consumers(jobs.Options{
		Worker: w.opts.ID, Store: env.Store, Log: env.Log, Audit: w.audit,
		Mirrored: w.table.Record, OnStoreError: env.OnStoreError, Lag: w.meters.jobLag,
	}) {
		if err := consumer.Open(ctx); err != nil {
			return err
		}
		w.intake.Start(consumer.Run)
	}
	onDuty := func() bool { return upkeep.OnDuty(w.members.Live(), w.opts.ID, "") }
	sweeper := &upkeep.Sweeper{Store: env.Store, Key: env.Key, Mirrored: w.table.Record, OnDuty: onDuty}
	w.intake.Start(sweeper.Run)
	eventSweeper := &upkeep.EventSweeper{Store: env.Store, Log: env.Log, Keep: w.opts.KeepRemoved, Mirrored: w.table.Record, OnDuty: onDuty}
	w.intake.Start(eventSweeper.Run)
	w.intake.Start(w.table.Claim)
	w.intake.Start(func(ctx context.Context) { w.table.Rebalance(ctx, w.opts.RebalanceRate) })
	select {
	case <-w.table.Synced():
		w.intake.Start(w.replicas.Run)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// listen starts serving the requests of clients, and the request API.
func (w *Worker) listen(env *owned.Env) (err error) {
	link := rpc.Link{Conn: env.Store.Conn, Namespace: env.Store.Namespace, Budget: w.budget}
	if w.server, err = rpc.Serve(link, w.opts.ID, dispatch(w.routes(env))); err != nil {
		return err
	}
	lend := w.opts.Clients
	if lend == nil {
		w.lookout = env.Store.Records.StartLookout()
		w.clients = tenants.New(tenants.DefaultLimit, func(ctx context.Context, tenant string) (*client.Client, error) {
			return client.New(store.With(ctx, env.Store), link.Conn, client.Options{Tenant: tenant, Namespace: w.opts.Namespace, JetStreamDomain: w.opts.JetStreamDomain, Logger: env.Log})
		})
		lend = w.clients.Borrow
	}
	w.api, err = natsapi.Start(w.drained, natsapi.Options{Link: link, Worker: w.opts.ID, Tokens: w.tokens, Clients: lend, Meaning: w.meaning})
	return err
}
