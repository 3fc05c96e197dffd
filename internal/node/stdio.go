package node

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/embeddings"
	"github.com/toolberth/toolberth/internal/gateway"
	"github.com/toolberth/toolberth/internal/local"
	"github.com/toolberth/toolberth/internal/node/oneproc"
)

// stdioStores is the pattern of the temporary stores' folders.
const stdioStores = "toolberth-stdio-*"

// DefaultListWait is how long a first list is held for the servers that are starting. Most
// clients give up on a server after 30 s.
const DefaultListWait = 20 * time.Second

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
	// Toolset, if set, names the tool set outside which the client has nothing.
	Toolset string
	// Local is what the client would have given to a server that it started by itself.
	Local local.Options
	In    io.Reader
	Out   io.Writer
	// MaxInFlight and Embeddings are as in [Options].
	MaxInFlight int64
	Embeddings  *embeddings.Endpoint
	// ListWait, if set, stands in for [DefaultListWait], and holds the first list in any fleet.
	ListWait *time.Duration
	// MayBridge says that Gateway and those two are the defaults, so that the gateway of a
	// background serve can stand in for one in this process.
	MayBridge bool
}

func (o *StdioOptions) session() stdioSession {
	return stdioSession{Namespace: o.Fleet.Namespace, Tenant: o.Fleet.Tenant, Endpoint: o.Endpoint, Servers: o.Servers, Toolset: o.Toolset, Local: o.Local}
}

// holdFirstList is for a client whose servers may have been started only just now.
func (o *StdioOptions) holdFirstList() {
	if o.ListWait == nil {
		o.Endpoint.ListWait = DefaultListWait
	}
}

// RunStdio serves the client until its input or ctx ends. The end of abort cuts the
// worker's shutdown short.
func RunStdio(ctx, abort context.Context, o StdioOptions) error {
	o.Endpoint.InstanceWait = DefaultListWait
	if o.ListWait != nil {
		o.Endpoint.ListWait, o.Endpoint.InstanceWait = *o.ListWait, *o.ListWait
	}
	switch {
	case o.Worker != nil:
		o.holdFirstList()
		return runStdioAlone(ctx, abort, o)
	case o.Fleet.NATS.URL == "":
		return runStdioLocal(ctx, o)
	}
	return joinFleet(ctx, o, nil)
}

// joinFleet serves the client from a gateway in this process. Ensure, if set, brings
// back a serve that has gone.
func joinFleet(ctx context.Context, o StdioOptions, ensure func() error) error {
	oneproc.Undo()
	fleet, err := Connect(ctx, o.Fleet)
	if err != nil {
		return err
	}
	defer fleet.Close()
	if ensure != nil {
		o.In = revivingReader{in: o.In, fleet: fleet, ensure: ensure}
	}
	shared := startServices(ctx, fleet, "stdio", o.Version, o.MaxInFlight)
	defer shared.close()
	shared.startEmbeddings(o.Embeddings, o.Fleet.Tenant)
	return serveStdio(ctx, shared, o)
}

func serveStdio(ctx context.Context, s *services, o StdioOptions) error {
	key, err := s.fleet.key()
	if err != nil {
		return err
	}
	// The client goes first, since it has the better words for a missing store.
	if _, err := s.client(ctx, o.Fleet.Tenant); err != nil {
		return err
	}
	if _, err := s.fleet.CheckedKey(ctx); err != nil {
		return err
	}
	tokens, err := access.Open(ctx, s.fleet.Store, key, s.log)
	if err != nil {
		return err
	}
	defer tokens.Close()
	id, err := followFleetID(ctx, s.fleet.Store.State)
	if err != nil {
		return err
	}
	defer id.stop()
	g, closeGateway := s.newGateway(o.Gateway, id)
	defer closeGateway()
	serve, err := stdioGateway{services: s, tokens: tokens, gateway: g}.open(ctx, o.session())
	if err != nil {
		return err
	}
	return serve(ctx, o.In, o.Out)
}

func runStdioAlone(ctx, abort context.Context, o StdioOptions) error {
	oneproc.Undo()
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
	shared.startEmbeddings(o.Embeddings, o.Fleet.Tenant)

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
