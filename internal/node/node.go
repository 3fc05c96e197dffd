// Package node is a running toolberth process: its connection to a fleet, its worker,
// its HTTP listener and its telemetry. It prints nothing, and reads no flags.
package node

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/embeddings"
	"github.com/toolberth/toolberth/internal/gateway"
	"github.com/toolberth/toolberth/internal/node/natsdial"
)

// Options say which parts a node has. A part that is nil is left out.
type Options struct {
	// Role and Version name the process in logs, metrics and traces.
	Role, Version string
	Fleet         FleetOptions
	// Serve has the node keep the data folder, in place of joining the serve that does.
	Serve  *ServeOptions
	Worker *WorkerOptions
	Listen *ListenOptions
	// Gateway adds the MCP endpoint and the dashboard to the listener, which otherwise
	// has only probes and metrics. The node fills in its clients, audit and telemetry.
	Gateway *gateway.Options
	// Embeddings, if set, has search go by meaning too.
	Embeddings *embeddings.Endpoint
	// Replicas is the number of copies of each stream.
	Replicas int
	// MaxStore, if set, is what the byte limits of the store's streams add up to.
	MaxStore int64
	// Drain is how long calls may take to finish on shutdown.
	Drain time.Duration
	// MaxInFlight is the budget for the bytes of calls, which all its parts share.
	MaxInFlight int64

	// Started, if set, is called once everything runs, before the log says so.
	Started func(context.Context, Running) error
	// Foreground, if set, runs after that, and the node ends with it.
	Foreground func(context.Context, Running) error
}

// Running is what a node has once it has started.
type Running struct {
	Fleet *Fleet
	// Client returns a tenant's client, which the node closes.
	Client func(ctx context.Context, tenant string) (*client.Client, error)
	// URL is the listener's, with the port that it really got.
	URL string
	// FirstToken is the data folder's, or "" if there is none or it was revoked.
	FirstToken string
}

// Run starts a node, and drains it when ctx ends. The end of abort cuts the drain short.
func Run(ctx, abort context.Context, o Options) error {
	err := run(ctx, abort, o)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil // told to stop while starting
	}
	return err
}

func run(ctx, abort context.Context, o Options) error {
	log := o.Fleet.Logger
	ctx, startDraining := context.WithCancel(ctx)
	defer startDraining()

	// What can fail by itself fails before the fleet is touched.
	work, err := newWorker(o.Worker, log)
	if err != nil {
		return err
	}
	web, err := listen(ctx, o.Listen, log)
	if err != nil {
		return err
	}
	defer func() {
		startDraining()
		web.stop(ctx) // at once, if the node did not get as far as draining
	}()
	signIn, err := readSignIn(o, web)
	if err != nil {
		return err
	}

	o.Fleet.maxStore = o.MaxStore
	fleet, err := openFleet(ctx, o.Fleet, o.Serve)
	if err != nil {
		return err
	}
	defer fleet.Close()
	shared := startServices(ctx, fleet, o.Role, o.Version, o.MaxInFlight)
	defer shared.close()
	if err := fleet.Provision(ctx, o.Replicas); err != nil {
		return err
	}
	shared.startEmbeddings(o.Embeddings, "")

	awaitServersFile, err := followServersFile(ctx, fleet, o.Worker)
	if err != nil {
		return err
	}
	stopBridges := func(context.Context) {}
	defer func() {
		startDraining()
		drain(abort, o, work, web, stopBridges)
		awaitServersFile()
	}()
	if err := work.start(ctx, shared, o.Replicas, o.Drain); err != nil {
		return err
	}
	health, stopWatching := watchStore(ctx, fleet, work)
	defer stopWatching()
	running := Running{Fleet: fleet, Client: shared.client}
	if web != nil {
		routes, err := newRoutes(ctx, shared, routeOptions{
			url: web.url, public: o.Listen.PublicURL, signIn: signIn, noAuth: o.Listen.NoAuth, allowAPIStdio: o.Listen.AllowAPIStdio, gateway: o.Gateway,
			ready: func() error { return ready(ctx, fleet, health, work) }, health: health,
		})
		if err != nil {
			return err
		}
		stopBridges = listenForBridges(shared, routes)
		web.serve(ctx, routes)
		running.URL, running.FirstToken = web.url, routes.firstToken
	}
	if fleet.embedded != nil {
		if err := fleet.embedded.Announce(running.URL); err != nil {
			return err
		}
	}
	if o.Started != nil {
		if err := o.Started(ctx, running); err != nil {
			return err
		}
	}
	logReady(log, o, running, work.id())
	return wait(ctx, o, running, work, web)
}

func logReady(log *slog.Logger, o Options, r Running, workerID string) {
	attrs := []any{"role", o.Role, "version", o.Version}
	for _, attr := range [][2]string{
		{"http", r.URL}, {"nats", natsdial.Redact(r.Fleet.at.NATS.URL)}, {"worker", workerID}, {"data", r.Fleet.DataDir()},
	} {
		if attr[1] != "" {
			attrs = append(attrs, attr[0], attr[1])
		}
	}
	log.Info("toolberth is ready", attrs...)
}

// ready is the answer of /readyz. Anyone may ask, so it names no address.
func ready(ctx context.Context, fleet *Fleet, health *storeHealth, work *worker) error {
	switch failure := health.err(); {
	case ctx.Err() != nil:
		return errors.New("draining")
	case failure != nil:
		return failure
	case !fleet.Store.Conn.IsConnected():
		return errors.New("not connected to NATS")
	}
	return work.ready()
}

// wait returns when it is time to drain.
func wait(ctx context.Context, o Options, r Running, work *worker, web *listener) error {
	var foreground sync.WaitGroup
	defer foreground.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 1)
	if o.Foreground != nil {
		foreground.Go(func() { ended <- o.Foreground(ctx, r) })
	}
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		o.Fleet.Logger.Info("draining; a second signal stops at once")
		return nil
	case err := <-web.failed():
		return err
	case err := <-r.Fleet.keys.Failed():
		return err
	case err := <-work.failed():
		return err
	}
}

// drain lets calls finish. A gateway's calls need the worker, so they go first; a
// listener with only probes stays to the end.
func drain(abort context.Context, o Options, work *worker, web *listener, stopBridges func(context.Context)) {
	whole, cancel := context.WithTimeout(abort, o.Drain+workerCloseTimeout)
	defer cancel()
	requests, cancel := context.WithTimeout(whole, o.Drain)
	defer cancel()
	stopBridges(requests)
	if o.Gateway != nil {
		web.stop(requests)
	}
	work.stop(whole)
	web.stop(requests)
}
