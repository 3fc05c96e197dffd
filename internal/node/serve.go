package node

import (
	"context"

	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/node/natsdial"
	"github.com/toolberth/toolberth/internal/secondcopy"
)

// ServeOptions describe the NATS server that a node embeds in its data folder,
// unless its [FleetOptions] name an outside one.
type ServeOptions struct {
	// NATSListen is the server's address.
	NATSListen string
	// SyncAlways syncs the store before each acknowledgement, and not once a second.
	SyncAlways bool
	// Background says that it was started for the folder's stdio clients, and not by hand.
	Background bool
}

// openFleet returns the fleet of a long-running process, which waits for NATS.
func openFleet(ctx context.Context, o FleetOptions, serve *ServeOptions) (*Fleet, error) {
	switch {
	case serve == nil:
		return connect(ctx, o, waitForNATS)
	case o.NATS.URL != "":
		return serveOutside(ctx, o)
	}
	dir, err := DataDir(o.DataDir)
	if err != nil {
		return nil, err
	}
	return embedWithCopy(o, embedded.Options{Dir: dir, Listen: serve.NATSListen, SyncAlways: serve.SyncAlways, Background: serve.Background})
}

// embedWithCopy is embed for a store that lasts, and so has a second copy.
func embedWithCopy(o FleetOptions, store embedded.Options) (*Fleet, error) {
	second := secondcopy.New(store.Dir, o.Namespace, o.Logger)
	store.Name, store.Check, store.CheckBytes = second.ServerName(), second.Check, second.Size
	fleet, err := embed(o, store)
	if err != nil {
		second.Close()
		return nil, err
	}
	if fleet.stopCopy, err = second.Keep(fleet.Store); err != nil {
		second.Close()
		fleet.Close()
		return nil, err
	}
	return fleet, nil
}

// embed starts a NATS server, which ends when the fleet is closed.
func embed(o FleetOptions, store embedded.Options) (_ *Fleet, err error) {
	store.Logger, store.Key = o.Logger, o.Key
	server, err := embedded.Start(store)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			server.Shutdown()
		}
	}()
	nc, err := server.Connect(natsdial.Logging(o.Logger)...)
	if err != nil {
		return nil, err
	}
	fleet, err := newFleet(nc, o, Location{NATS: natsdial.Options{URL: server.URL()}, Key: server.Key(), DataDir: store.Dir})
	if err != nil {
		return nil, err
	}
	fleet.embedded = server
	return fleet, nil
}

// serveOutside connects to an outside NATS. With no key given, the data folder keeps one.
func serveOutside(ctx context.Context, o FleetOptions) (*Fleet, error) {
	key := o.Key
	dir, err := DataDir(o.DataDir)
	if key == "" && err == nil {
		key, err = embedded.MakeKey(dir)
	}
	if key == "" {
		return nil, err
	}
	return dial(ctx, o, Location{NATS: o.NATS, Key: key, DataDir: dir}, waitForNATS)
}
