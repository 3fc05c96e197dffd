package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// syncTimeout bounds a client's first read of its tenant's catalogs.
const syncTimeout = 30 * time.Second

// fleet is this process's one connection to a fleet. Everything in the process
// shares it, which is what lets a call to a local worker skip the bus.
type fleet struct {
	conn  *nats.Conn
	store *store.Store
	log   *slog.Logger
	// tenant is --tenant. The key is "" if this process has none.
	namespace, tenant, key string
	// natsURL may hold a password.
	natsURL string
	// dataDir is serve's data folder, and httpURL its listener, where known.
	dataDir, httpURL string
	telemetry

	ctx      context.Context // ends with close
	cancel   context.CancelFunc
	starting singleflight.Group
	mu       sync.Mutex
	clients  map[string]*client.Client
}

// newFleet takes over a connection.
func (a *app) newFleet(nc *nats.Conn, at location) (*fleet, error) {
	b, err := store.New(nc, a.namespace)
	if err != nil {
		nc.Close()
		return nil, err
	}
	f := &fleet{
		conn: nc, store: b, log: a.log, namespace: a.namespace, tenant: a.tenant,
		key: at.key, natsURL: at.nats.URL, dataDir: at.dataDir, httpURL: at.httpURL, clients: map[string]*client.Client{},
	}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	return f, nil
}

func (f *fleet) close() {
	f.mu.Lock()
	f.cancel()
	clients := f.clients
	f.clients = nil
	f.mu.Unlock()
	for _, c := range clients {
		c.Close()
	}
	if f.conn.IsConnected() {
		_ = f.conn.FlushTimeout(time.Second) // a last cancellation or heartbeat may be waiting
	}
	f.conn.Close()
}

// sealKey returns the fleet key, or an error that says how to give it.
func (f *fleet) sealKey() (*seal.Key, error) {
	if f.key == "" {
		return nil, errors.New("this needs the fleet key: set TOOLBERTH_KEY or --key-file; for a new fleet, make one with `openssl rand -base64 32`")
	}
	return seal.Parse(f.key)
}

// provision checks the server and the key, and makes the store if there is none.
func (f *fleet) provision(ctx context.Context, replicas int) error {
	key, err := f.sealKey()
	if err != nil {
		return err
	}
	var once sync.Once
	_, err = f.store.Provision(ctx, key.ID(), replicas, func(err error) {
		once.Do(func() { f.log.Warn("waiting for JetStream", "error", err) })
	})
	return err
}

// newClient returns a client that the caller closes. It mirrors the catalogs that
// the filter picks; nil picks all.
func (f *fleet) newClient(ctx context.Context, tenant string, catalogs func(server string) bool) (*client.Client, error) {
	var doubting sync.WaitGroup
	defer doubting.Wait()
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	doubting.Go(func() { f.doubtJetStream(ctx, fail) })
	c, err := client.New(ctx, f.conn, client.Options{
		Tenant: tenant, Namespace: f.namespace, Key: f.key, Actor: actor(), Catalogs: catalogs, Logger: f.log,
	})
	switch {
	case err != nil && errors.Is(context.Cause(ctx), errNoJetStream):
		return nil, errNoJetStream
	case errors.Is(err, store.ErrNoStore):
		return nil, fmt.Errorf("namespace %q: %w", f.namespace, store.ErrNoStore)
	}
	return c, err
}

var errNoJetStream = errors.New("JetStream is not enabled on this NATS server or account: start nats-server with -js, or enable it in the account")

// doubtJetStream fails a start that is slow because there is no JetStream, which a
// client would wait for. It does not ask at once, since an agent's login may not.
func (f *fleet) doubtJetStream(ctx context.Context, fail context.CancelCauseFunc) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Second):
		_, err := f.store.JetStream.AccountInfo(ctx)
		if errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
			fail(errNoJetStream)
		}
	}
}

// client returns a tenant's shared client, with all its catalogs. It is made on
// first use and lasts until the fleet closes, so the tenant must be a verified one.
func (f *fleet) client(ctx context.Context, tenant string) (*client.Client, error) {
	if c := f.knownClient(tenant); c != nil {
		return c, nil
	}
	// One caller that gives up must not fail the others, so the start has the
	// fleet's context.
	started := f.starting.DoChan(tenant, func() (any, error) {
		if c := f.knownClient(tenant); c != nil {
			return c, nil
		}
		c, err := f.newClient(f.ctx, tenant, nil)
		if err != nil {
			return nil, err
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		if err := f.ctx.Err(); err != nil {
			c.Close()
			return nil, err
		}
		f.clients[tenant] = c
		return c, nil
	})
	select {
	case result := <-started:
		c, _ := result.Val.(*client.Client)
		return c, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (f *fleet) knownClient(tenant string) *client.Client {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.clients[tenant]
}
