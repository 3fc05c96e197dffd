// Package fleettest runs a fleet inside a test: a real NATS server, workers and
// clients, each on a connection of its own.
package fleettest

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/netip"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
	"github.com/toolberth/toolberth/workers"
)

// Fleet is a NATS server with one worker and a client of the default tenant.
type Fleet struct {
	*client.Client
	NATS   *natstest.Server
	Key    string
	Worker *workers.Worker

	tb   testing.TB
	mu   sync.Mutex
	seen []*nats.Msg
}

// Start starts a fleet that ends with the test. Its worker runs stdio servers and
// lets on-demand ones be on loopback, unless an option says otherwise.
func Start(tb testing.TB, options ...func(*workers.Options)) *Fleet {
	tb.Helper()
	return StartOn(tb, natstest.Start(tb), options...)
}

// StartOn is Start on a given NATS server.
func StartOn(tb testing.TB, server *natstest.Server, options ...func(*workers.Options)) *Fleet {
	tb.Helper()
	f := &Fleet{NATS: server, Key: seal.Generate(), tb: tb}
	observer := server.Connect()
	for _, subject := range []string{"toolberth.event.>", "toolberth.job.>"} {
		if _, err := observer.Subscribe(subject, func(msg *nats.Msg) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.seen = append(f.seen, msg)
		}); err != nil {
			tb.Fatal(err)
		}
	}
	if err := observer.Flush(); err != nil {
		tb.Fatal(err)
	}
	f.Worker = f.StartWorker(server.Connect(), options...)
	f.Client = f.NewClient(server.Connect(), client.Options{})
	return f
}

// Context returns a context that ends with the test, or after [waittest.Patience].
func Context(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), waittest.Patience)
	tb.Cleanup(cancel)
	return ctx
}

// StartWorker adds a worker, which is stopped at once when the test ends.
func (f *Fleet) StartWorker(nc *nats.Conn, options ...func(*workers.Options)) *workers.Worker {
	f.tb.Helper()
	o := workers.Options{
		Key: f.Key, AllowStdio: true, AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")},
		Logger: slog.New(slog.NewTextHandler(f.tb.Output(), nil)),
	}
	for _, option := range options {
		option(&o)
	}
	w, err := workers.Start(Context(f.tb), nc, o)
	if err != nil {
		f.tb.Fatal(err)
	}
	f.tb.Cleanup(func() { w.Shutdown(f.tb.Context()) })
	return w
}

// NewClient adds a client that has the fleet key.
func (f *Fleet) NewClient(nc *nats.Conn, o client.Options) *client.Client {
	f.tb.Helper()
	o.Key = f.Key
	c, err := client.New(Context(f.tb), nc, o)
	if err != nil {
		f.tb.Fatal(err)
	}
	f.tb.Cleanup(c.Close)
	return c
}

// Register registers servers, without waiting for them to connect.
func (f *Fleet) Register(specs ...events.Spec) {
	f.tb.Helper()
	if _, err := f.Apply(Context(f.tb), specs, client.ApplyOptions{}); err != nil {
		f.tb.Fatal(err)
	}
}

// Add registers a server, and returns it once it is ready.
func (f *Fleet) Add(spec events.Spec) *client.Server {
	f.tb.Helper()
	f.Register(spec)
	return f.Await(spec.Name, Ready)
}

// Await returns a server as soon as done accepts it.
func (f *Fleet) Await(name string, done func(*client.Server) bool) *client.Server {
	f.tb.Helper()
	return Await(f.tb, f.Client, name, done)
}

// Await is [Fleet.Await] for any client.
func Await(tb testing.TB, c *client.Client, name string, done func(*client.Server) bool) *client.Server {
	tb.Helper()
	var last client.Status
	for change := range c.Watch(Context(tb)) {
		if change.Name != name || change.Server == nil {
			continue
		}
		if last = change.Server.Status(); done(change.Server) {
			return change.Server
		}
	}
	tb.Fatalf("server %q never came to the state awaited; it is %+v", name, last)
	return nil
}

// Ready accepts a server that is ready.
func Ready(s *client.Server) bool { return s.Status().State == events.Ready }

// Has returns a condition that accepts a server with that tool.
func Has(tool string) func(*client.Server) bool {
	return func(s *client.Server) bool {
		_, ok := s.Tool(tool)
		return ok
	}
}

// Events returns the events of a type that have been published for a server.
func (f *Fleet) Events(server string, typ events.Type) []events.Event {
	return published[events.Event](f, events.DefaultNamespace.EventSubject(events.KeyOf(events.DefaultTenant, server), typ))
}

// Jobs returns the jobs of a kind that have been published for a server.
func (f *Fleet) Jobs(server string, kind events.JobKind) []events.Job {
	return published[events.Job](f, events.DefaultNamespace.JobSubject(kind, events.KeyOf(events.DefaultTenant, server)))
}

// published leaves out the repeats of a publisher that had to try again.
func published[T any](f *Fleet, subject string) []T {
	f.mu.Lock()
	defer f.mu.Unlock()
	var all []T
	last := ""
	for _, msg := range f.seen {
		var value T
		if msg.Subject == subject && string(msg.Data) != last && json.Unmarshal(msg.Data, &value) == nil {
			all, last = append(all, value), string(msg.Data)
		}
	}
	return all
}
