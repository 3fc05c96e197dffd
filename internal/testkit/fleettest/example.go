package fleettest

import (
	"context"
	"net/netip"
	"os"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/workers"
)

// Runnable examples have no testing.TB, so what they start panics if it fails.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// ExampleNATS starts an empty NATS server for a runnable example.
func ExampleNATS() (nc *nats.Conn, key string, stop func()) {
	dir := must(os.MkdirTemp("", "toolberth-example"))
	server := must(embedded.Start(embedded.Options{Dir: dir}))
	nc = must(server.Connect())
	return nc, server.Key(), func() {
		nc.Close()
		server.Shutdown()
		_ = os.RemoveAll(dir)
	}
}

// ExampleFleet starts a fleet for a runnable example. It has one server, "notes",
// which is ready and has the tools echo and delete_all.
func ExampleFleet() (nc *nats.Conn, notes *mcptest.Server, stop func()) {
	ctx := context.Background()
	nc, key, stopNATS := ExampleNATS()
	w := must(workers.Start(ctx, nc, workers.Options{Key: key, AllowNetworks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}))
	farm := must(mcptest.NewFarm())
	notes = farm.Add("notes", mcptest.Options{Tools: mcptest.Tools("echo", "delete_all")})

	ops := must(client.New(ctx, nc, client.Options{Key: key}))
	defer ops.Close()
	must(ops.Apply(ctx, []events.Spec{{Name: "notes", Endpoint: notes.Endpoint(events.HTTP)}}, client.ApplyOptions{}))
	must(ops.Refresh(ctx, "notes"))
	return nc, notes, func() {
		w.Shutdown(ctx)
		farm.Close()
		stopNATS()
	}
}
