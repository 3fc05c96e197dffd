package main

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/node/natsdial"
)

// role is a long-running process: serve, worker or gateway.
type role struct {
	*app
	name string
	// public is set if the listener has the MCP endpoint and the dashboard.
	public   bool
	listen   listenFlags
	endpoint endpointFlags
	replicas int
	drain    time.Duration
	// member is the process's worker and config files, or nil if it has none.
	member *member
	// started, if set, is called once everything runs.
	started func(ctx context.Context, f *fleet) error
	// foreground, if set, runs after that, and the role ends with it.
	foreground func(ctx context.Context, s *site) error
}

func (r *role) addFlags(cmd *cobra.Command, listen string) {
	cmd.Flags().SortFlags = false
	r.listen.addFlags(cmd, listen)
	if r.public {
		r.endpoint.addFlags(cmd, true)
	}
	cmd.Flags().IntVar(&r.replicas, "replicas", 1, "`copies` of each stream, on a NATS cluster")
	cmd.Flags().DurationVar(&r.drain, "drain", 30*time.Second, "how long calls may take to finish on shutdown")
}

// join connects to a fleet that is somewhere else.
func (r *role) join(ctx context.Context) (*fleet, error) { return r.connect(ctx, waitForNATS) }

// run starts the role on the fleet that open returns, and drains it when ctx ends.
func (r *role) run(ctx context.Context, open func(context.Context) (*fleet, error)) error {
	if r.replicas < 1 || r.replicas > 5 {
		return usagef("--replicas must be from 1 to 5")
	} else if r.drain <= 0 {
		return usagef("--drain must be more than 0")
	} else if err := r.endpoint.check(); r.public && err != nil {
		return err
	}
	defer tendHeap()()
	err := r.runUntil(ctx, open)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil // told to stop while starting
	}
	return err
}

func (r *role) runUntil(ctx context.Context, open func(context.Context) (*fleet, error)) (err error) {
	ctx, startDraining := context.WithCancel(ctx)
	defer startDraining()
	// What can fail by itself fails before the fleet is touched.
	if err := r.member.prepare(r.app); err != nil {
		return err
	}
	web := new(listener)
	if r.public || r.listen.addr != "" {
		if web, err = r.listen.open(); err != nil {
			return err
		}
		web.accept(ctx, r.log)
		defer func() {
			startDraining()
			web.stop(ctx) // at once, if the role did not get as far as draining
		}()
	}
	f, err := open(ctx)
	if err != nil {
		return err
	}
	defer f.close()
	defer f.observe(ctx, r.name)()
	if err := f.provision(ctx, r.replicas); err != nil {
		return err
	}
	defer func() {
		startDraining()
		r.stop(web)
	}()
	if err := r.member.start(ctx, f, r.replicas, r.drain); err != nil {
		return err
	}
	if web.Listener != nil {
		f.httpURL = web.url
		if err := web.serve(ctx, &site{fleet: f, endpoint: &r.endpoint, public: r.public, ready: func() error { return r.ready(ctx, f) }}); err != nil {
			return err
		}
	}
	if r.started != nil {
		if err := r.started(ctx, f); err != nil {
			return err
		}
	}
	if r.name == "serve" {
		r.printSnippet(web.site)
	}
	r.announce(f, web)
	return r.wait(ctx, web)
}

// wait returns when it is time to drain.
func (r *role) wait(ctx context.Context, web *listener) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 1)
	if r.foreground != nil {
		running.Go(func() { ended <- r.foreground(ctx, web.site) })
	}
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		r.log.Info("draining; a second signal stops at once")
		return nil
	case err := <-web.failed:
		return err
	case err := <-r.member.failed():
		return err
	}
}

func (r *role) announce(f *fleet, web *listener) {
	attrs := []any{"role", r.name, "version", buildVersion()}
	for _, attr := range [][2]string{
		{"http", web.url}, {"nats", natsdial.Redact(f.natsURL)}, {"worker", r.member.id()}, {"data", f.dataDir},
	} {
		if attr[1] != "" {
			attrs = append(attrs, attr[0], attr[1])
		}
	}
	r.log.Info("toolberth is ready", attrs...)
}

// ready is the answer of /readyz. Anyone may ask, so it names no address.
func (r *role) ready(ctx context.Context, f *fleet) error {
	switch {
	case ctx.Err() != nil:
		return errors.New("draining")
	case !f.conn.IsConnected():
		return errors.New("not connected to NATS")
	}
	return r.member.ready()
}

// stop drains. The listener's calls need the worker, so they go first; a worker's
// own listener stays to the end, for its probes.
func (r *role) stop(web *listener) {
	// The worker holds its calls to the drain itself, and needs a little longer to
	// close its connections.
	const closing = 10 * time.Second
	whole, cancel := context.WithTimeout(r.abort, r.drain+closing)
	defer cancel()
	requests, cancel := context.WithTimeout(whole, r.drain)
	defer cancel()
	if r.public {
		web.stop(requests)
	}
	r.member.stop(whole)
	if !r.public && web.Listener != nil {
		web.stop(requests)
	}
}
