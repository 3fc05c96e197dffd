// Command go-sdk-agent is a client of the MCP Go SDK that reaches a fleet over NATS.
// It prints the fleet's tools whenever they change, and calls one as soon as it is there.
//
//	eval "$(toolberth env)"
//	go run ./examples/go-sdk-agent SERVER__TOOL '{"some":"arguments"}'
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/client/sdk"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: go-sdk-agent SERVER__TOOL JSON")
	}
	if err := run(os.Args[1], json.RawMessage(os.Args[2])); err != nil {
		log.Fatal(err)
	}
}

func run(tool string, arguments json.RawMessage) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	nc, err := nats.Connect(os.Getenv("NATS_URL"), nats.MaxReconnects(-1), nats.LameDuckModeHandler(client.LeaveNode))
	if err != nil {
		return err
	}
	defer nc.Close()
	c, err := client.New(ctx, nc, client.Options{})
	if err != nil {
		return err
	}
	defer c.Close()

	changed := make(chan struct{}, 1)
	agent := mcp.NewClient(&mcp.Implementation{Name: "go-sdk-agent"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {
			select {
			case changed <- struct{}{}:
			default:
			}
		},
	})
	session, err := agent.Connect(ctx, &sdk.Transport{Client: c}, nil)
	if err != nil {
		return err
	}
	defer session.Close()

	if err := awaitTool(ctx, session, tool, changed); err != nil {
		return err
	}
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result)
}

func awaitTool(ctx context.Context, session *mcp.ClientSession, name string, changed <-chan struct{}) error {
	for {
		var names []string
		for tool, err := range session.Tools(ctx, nil) {
			if err != nil {
				return err
			}
			names = append(names, tool.Name)
		}
		fmt.Println("tools:", names)
		if slices.Contains(names, name) {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
