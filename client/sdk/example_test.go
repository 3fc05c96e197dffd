package sdk_test

import (
	"context"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/client/sdk"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// A go-sdk client lists the fleet's tools, calls one, and hears of a change.
func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	nc, notes, stop := fleettest.ExampleFleet() // in a program: nats.Connect(url, nats.MaxReconnects(-1))
	defer stop()
	c, err := client.New(ctx, nc, client.Options{})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	changed := make(chan struct{}, 1)
	agent := mcp.NewClient(&mcp.Implementation{Name: "agent"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {
			select {
			case changed <- struct{}{}:
			default:
			}
		},
	})
	session, err := agent.Connect(ctx, &sdk.Transport{Client: c}, nil)
	if err != nil {
		panic(err)
	}
	defer session.Close()

	printTools := func() {
		for tool, err := range session.Tools(ctx, nil) {
			if err != nil {
				panic(err)
			}
			fmt.Println(tool.Name)
		}
	}
	printTools()
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "notes__echo", Arguments: map[string]string{"hello": "world"}})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Content[0].(*mcp.TextContent).Text)

	notes.SetTools(mcptest.Tool("search"))
	select {
	case <-changed:
		printTools()
	case <-ctx.Done():
	}
	// Output:
	// notes__delete_all
	// notes__echo
	// {"hello":"world"}
	// notes__search
}
