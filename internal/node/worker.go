package node

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/search"
	"github.com/toolberth/toolberth/workers"
)

// workerCloseTimeout is how long past its drain a worker gets to close its connections.
const workerCloseTimeout = 10 * time.Second

// WorkerOptions describe a node's worker.
type WorkerOptions struct {
	// Options has its labels and limits. The node fills in what it knows itself: the
	// fleet, the clients, the drain and the telemetry.
	Options workers.Options
	Configs ConfigOptions
}

// worker is a node's worker, with its config files. The methods of a nil one do nothing.
type worker struct {
	options workers.Options
	configs *configFollower
	running *workers.Worker
}

// newWorker reads the config files. With no options it returns nil.
func newWorker(o *WorkerOptions, log *slog.Logger) (*worker, error) {
	if o == nil {
		return nil, nil
	}
	configs, err := loadConfigs(o.Configs, log)
	if err != nil {
		return nil, err
	}
	w := &worker{options: o.Options, configs: configs}
	w.options.SecretFiles = slices.Concat(o.Options.SecretFiles, configs.paths())
	w.options.ID = cmp.Or(w.options.ID, workers.NewID())
	return w, nil
}

// start registers the config files' servers and then starts the worker, so that it
// never starts a server that they no longer have.
func (w *worker) start(ctx context.Context, s *services, replicas int, drain time.Duration) (err error) {
	if w == nil {
		return nil
	}
	if err := w.configs.follow(ctx, s.fleet); err != nil {
		return err
	}
	o := w.options
	o.Namespace, o.Key, o.Logger = s.fleet.options.Namespace, s.fleet.at.Key, s.log
	o.JetStreamDomain, o.MaxStore = s.fleet.Store.Domain, s.fleet.Store.MaxBytes
	o.SecretFiles = slices.Concat(o.SecretFiles, s.fleet.options.SecretFiles())
	o.Replicas, o.Drain, o.Version = replicas, drain, s.version
	o.Metrics, o.Traces, o.Clients = s.metrics, s.traces, s.clients.Borrow
	if s.fleet.embedded != nil {
		o.Predecessors, err = s.fleet.embedded.SwapWorkerID(o.ID)
		if err != nil {
			return err
		}
	}
	ctx = search.WithMeaning(budget.With(ctx, s.budget), s.meaning())
	w.running, err = workers.Start(ctx, s.fleet.Store.Conn, o)
	if err != nil {
		return fmt.Errorf("starting the worker: %w", err)
	}
	return nil
}

func (w *worker) id() string {
	if w == nil {
		return ""
	}
	return w.options.ID
}

func (w *worker) ready() error {
	if w == nil {
		return nil
	}
	return w.running.Ready()
}

func (w *worker) failed() <-chan error {
	if w == nil {
		return nil
	}
	return w.running.Failed()
}

// stop hands the servers over and drains, after the context of start has ended.
func (w *worker) stop(ctx context.Context) {
	if w == nil {
		return
	}
	if w.running != nil {
		w.running.Shutdown(ctx)
	}
	w.configs.wait()
}
