package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/keyring"
	"github.com/toolberth/toolberth/internal/node/natsdial"
	"github.com/toolberth/toolberth/internal/store"
)

// SyncTimeout bounds a client's first read of its tenant's catalogs.
const SyncTimeout = 30 * time.Second

// FleetOptions say which fleet a process belongs to, and as whom.
type FleetOptions struct {
	// NATS is an outside server. With no URL, the fleet is that of the data folder's serve.
	NATS natsdial.Options
	// DataDir is the data folder, or "" for the user's state folder.
	DataDir string
	// Key is the fleet key, or "" for the data folder's.
	Key string
	// KeyFile is where Key came from, if anywhere. It is read again at a rotation.
	KeyFile   string
	Namespace string
	// Domain is that of a [store.Store].
	Domain string
	// Tenant gets the config files' servers, and is that of a caller with no token.
	Tenant string
	// Actor names this process's own acts in the audit stream.
	Actor string
	// Logger is required.
	Logger *slog.Logger

	// maxStore is [Options.MaxStore]. Only a node makes the store with limits.
	maxStore int64
}

// Fleet is a process's one connection to a fleet. Everything in the process
// shares it, which is what lets a call to a local worker skip the bus.
type Fleet struct {
	Store *store.Store

	options FleetOptions
	at      Location
	// keys is nil if the process has no fleet key.
	keys *keyring.Holder
	// embedded is the NATS server, if it is in this process.
	embedded *embedded.Server
	// stopCopy, if set, ends the keeping of the store's second copy.
	stopCopy func()
}

// newFleet takes over a connection.
func newFleet(nc *nats.Conn, o FleetOptions, at Location) (*Fleet, error) {
	s, err := store.NewInDomain(nc, o.Namespace, o.Domain)
	if err != nil {
		nc.Close()
		return nil, err
	}
	s.MaxBytes = o.maxStore
	f := &Fleet{Store: s, options: o, at: at}
	if at.Key == "" {
		return f, nil
	}
	if f.keys, _, err = keyring.Hold(s, at.Key, keyring.Options{Reread: o.rereadKeys, Logger: o.Logger}); err != nil {
		nc.Close()
		return nil, err
	}
	return f, nil
}

// Close ends the connection, and the NATS server if it is embedded.
func (f *Fleet) Close() {
	if f.keys != nil {
		f.keys.Release()
	}
	if f.stopCopy != nil {
		f.stopCopy()
	}
	nc := f.Store.Conn
	if nc.IsConnected() {
		_ = nc.FlushTimeout(time.Second) // a last cancellation or heartbeat may be waiting
	}
	nc.Close()
	if f.embedded != nil {
		f.embedded.Shutdown()
	}
}

// DataDir returns the data folder of the fleet's serve, or "" if none is known.
func (f *Fleet) DataDir() string { return f.at.DataDir }

// Provision checks the server and the key, and makes the store if there is none.
func (f *Fleet) Provision(ctx context.Context, replicas int) error {
	keys, err := f.Keys()
	if err != nil {
		return err
	}
	var once sync.Once
	_, err = keys.Provision(ctx, f.Store, replicas, func(err error) {
		once.Do(func() { f.options.Logger.Warn("waiting for JetStream", "error", err) })
	})
	return err
}

// EnsureStore makes the store, with one replica, only if there is none.
func (f *Fleet) EnsureStore(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, SyncTimeout)
	defer cancel()
	_, err := f.Store.State.ReadFleet(ctx)
	if errors.Is(err, nats.ErrNoResponders) && errors.Is(f.Store.CheckJetStream(ctx), store.ErrNoJetStream) {
		return nil // a worker would wait for a domain, and a command must not
	} else if errors.Is(err, store.ErrNoStore) || errors.Is(err, nats.ErrNoResponders) {
		return f.Provision(ctx, 1)
	}
	return nil // a client has the better words for any other failure
}

// NoCatalogs is the filter of a client that needs only the servers' records.
func NoCatalogs(string) bool { return false }

// NewClient returns a client that the caller closes. It mirrors the catalogs that
// the filter picks; nil picks all.
func (f *Fleet) NewClient(ctx context.Context, tenant string, catalogs func(server string) bool) (*client.Client, error) {
	var checking sync.WaitGroup
	defer checking.Wait()
	ctx, cancel := context.WithTimeout(ctx, SyncTimeout)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	checking.Go(func() { f.checkJetStream(ctx, fail) })
	o := f.options
	c, err := client.New(store.With(ctx, f.Store), f.Store.Conn, client.Options{
		Tenant: tenant, Namespace: o.Namespace, JetStreamDomain: o.Domain, Key: f.at.Key, Actor: o.Actor, Catalogs: catalogs, Logger: o.Logger,
	})
	switch {
	case err != nil && errors.Is(context.Cause(ctx), store.ErrNoJetStream):
		return nil, context.Cause(ctx)
	case errors.Is(err, store.ErrNoStore):
		return nil, fmt.Errorf("namespace %q: %w", o.Namespace, store.ErrNoStore)
	}
	return c, err
}

// checkJetStream fails a start that is slow because there is no JetStream, which a
// client would wait for. It does not ask at once, since an agent's login may not.
func (f *Fleet) checkJetStream(ctx context.Context, fail context.CancelCauseFunc) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Second):
		if err := f.Store.CheckJetStream(ctx); errors.Is(err, store.ErrNoJetStream) {
			fail(err)
		}
	}
}
