package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/gateway"
)

// stdioStores is the pattern of the temporary stores' folders.
const stdioStores = "toolberth-stdio-*"

// literalGlob turns a name into the glob that matches it.
var literalGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`)

// StdioOptions describe a gateway for one client on a pair of streams.
type StdioOptions struct {
	Version string
	Fleet   FleetOptions
	// Worker, if set, runs on a temporary store that lasts as long as the client,
	// and no fleet is joined.
	Worker   *WorkerOptions
	Gateway  gateway.Options
	Endpoint gateway.Endpoint
	// Servers, if there are any, are the only ones in the merged view.
	Servers []string
	In      io.Reader
	Out     io.Writer
	// MaxInFlight is as in [Options].
	MaxInFlight int64
}

// RunStdio serves the client until its input or ctx ends. The end of abort cuts the
// worker's shutdown short.
func RunStdio(ctx, abort context.Context, o StdioOptions) error {
	if o.Worker != nil {
		return runStdioAlone(ctx, abort, o)
	}
	fleet, err := Connect(ctx, o.Fleet)
	if err != nil {
		return err
	}
	defer fleet.Close()
	shared := startServices(ctx, fleet, "stdio", o.Version, o.MaxInFlight)
	defer shared.close()
	return serveStdio(ctx, shared, o)
}

func serveStdio(ctx context.Context, s *services, o StdioOptions) error {
	key, err := s.fleet.key()
	if err != nil {
		return err
	}
	// The client goes first, since it has the better words for a missing store.
	c, err := s.client(ctx, o.Fleet.Tenant)
	if err != nil {
		return err
	}
	tokens, err := access.Open(ctx, s.fleet.Store, key, s.log)
	if err != nil {
		return err
	}
	defer tokens.Close()
	caller := *tokens.Local(o.Fleet.Tenant)
	for _, name := range o.Servers {
		if _, ok := c.Snapshot().Server(name); !ok {
			return fmt.Errorf("tenant %q has no server %q", o.Fleet.Tenant, name)
		}
		caller.Servers = append(caller.Servers, literalGlob.Replace(name))
	}
	id, err := followFleetID(ctx, s.fleet.Store.State)
	if err != nil {
		return err
	}
	defer id.stop()
	g, closeGateway := s.newGateway(o.Gateway, id)
	defer closeGateway()
	return g.ServeStdio(ctx, &caller, o.Endpoint, o.In, o.Out)
}

func runStdioAlone(ctx, abort context.Context, o StdioOptions) error {
	work, err := newWorker(o.Worker, o.Fleet.Logger)
	if err != nil {
		return err
	}
	lineage, in, err := readLineage(ctx, o.In)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // it was told to stop, as it may be at any later moment
	} else if err != nil {
		return err
	}
	o.In = in
	if err := checkLineage(lineage, o.Worker.Configs.Paths); err != nil {
		return refuseLineage(ctx, err, o.In, o.Out)
	}
	removeDeadStores()
	dir, err := os.MkdirTemp("", stdioStores)
	if err != nil {
		return fmt.Errorf("making a temporary store: %w", err)
	}
	defer os.RemoveAll(dir)
	fleet, err := embed(o.Fleet, embedded.Options{Dir: dir})
	if err != nil {
		return err
	}
	defer fleet.Close()
	shared := startServices(ctx, fleet, "stdio", o.Version, o.MaxInFlight)
	defer shared.close()
	if err := fleet.Provision(ctx, 1); err != nil {
		return err
	}

	// By the time that the worker stops, its only client has had all its answers.
	const shortDrain = time.Second
	ctx, stop := context.WithCancel(ctx)
	defer func() {
		stop()
		ctx, cancel := context.WithTimeout(abort, shortDrain+workerCloseTimeout)
		defer cancel()
		work.stop(ctx)
	}()
	if err := work.start(ctx, shared, 1, shortDrain); err != nil {
		return err
	}
	served := make(chan error, 1)
	go func() { served <- serveStdio(ctx, shared, o) }()
	select {
	case err = <-served:
		return err
	case err = <-work.failed():
		stop()
		return errors.Join(err, <-served)
	}
}

// removeDeadStores removes the stores of processes that were killed, as desktop
// clients often do. Another user's cannot be read, and so is left alone.
func removeDeadStores() {
	const starting = time.Minute
	dirs, _ := filepath.Glob(filepath.Join(os.TempDir(), stdioStores))
	for _, dir := range dirs {
		info, err := os.Lstat(dir)
		if err != nil || !info.IsDir() || time.Since(info.ModTime()) < starting {
			continue
		}
		if _, err := embedded.ReadKey(dir); err != nil {
			continue
		}
		if _, err := embedded.Find(dir); errors.Is(err, embedded.ErrNotRunning) {
			_ = os.RemoveAll(dir)
		}
	}
}
