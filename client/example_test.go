package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// An agent reads its tools from a snapshot, and calls one.
func Example() {
	ctx := context.Background()
	nc, _, stop := fleettest.ExampleFleet() // in a program: nats.Connect(url, nats.MaxReconnects(-1))
	defer stop()

	c, err := client.New(ctx, nc, client.Options{})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	harmless := c.Snapshot().Filter(func(_ string, tool events.Definition) bool {
		return !strings.HasPrefix(tool.Name, "delete_")
	})
	for server := range harmless.Servers() {
		for tool := range server.Tools() {
			fmt.Println(server.Name(), tool.Name)
		}
	}

	result, err := c.Call(ctx, "notes", "echo", json.RawMessage(`{"id":9007199254740993}`))
	fmt.Println(result.Text(), err)
	// Output:
	// notes echo
	// {"id":9007199254740993} <nil>
}

// A watch starts with the current state. A call through an earlier snapshot is
// refused once the catalog has changed.
func ExampleClient_Watch() {
	ctx := context.Background()
	nc, notes, stop := fleettest.ExampleFleet()
	defer stop()
	c, err := client.New(ctx, nc, client.Options{})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	var first *client.Server
	for change := range c.Watch(ctx) {
		if first == nil {
			first = change.Server
			fmt.Println("revision", first.Status().Revision)
			notes.SetTools(mcptest.Tools("echo", "search")...)
		} else if _, ok := change.Server.Tool("search"); ok {
			fmt.Println("revision", change.Server.Status().Revision)
			break
		}
	}
	_, err = first.Call(ctx, "echo", nil)
	fmt.Println(errors.Is(err, events.StaleSnapshot))
	// Output:
	// revision 1
	// revision 2
	// true
}

// An LLM gateway passes on the server that came with a request.
func ExampleClient_Ensure() {
	ctx := context.Background()
	nc, theirs, stop := fleettest.ExampleFleet()
	defer stop()
	c, err := client.New(ctx, nc, client.Options{Tenant: "acme"})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	server, err := c.Ensure(ctx, client.OnDemand{URL: theirs.URL(), Headers: map[string]string{"Authorization": "Bearer t0ken"}})
	if err != nil {
		panic(err)
	}
	result, err := server.Call(ctx, "echo", json.RawMessage(`{"hello":"world"}`))
	fmt.Println(server.Status().Tools, result.Text(), err)
	// Output: 2 {"hello":"world"} <nil>
}
