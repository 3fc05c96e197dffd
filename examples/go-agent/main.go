// Command go-agent follows one server's tools, and calls a tool as soon as the
// server offers it.
//
//	eval "$(toolberth env)"
//	go run ./examples/go-agent SERVER TOOL '{"some":"arguments"}'
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: go-agent SERVER TOOL JSON")
	}
	if err := run(os.Args[1], os.Args[2], json.RawMessage(os.Args[3])); err != nil {
		log.Fatal(err)
	}
}

func run(server, tool string, arguments json.RawMessage) error {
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

	// A watch yields each server as it is now, and then again whenever it changes.
	for change := range c.Watch(ctx) {
		s := change.Server
		if change.Name != server || s == nil {
			continue
		}
		fmt.Printf("%s is %s:", server, s.Status().State)
		for definition := range s.Tools() {
			fmt.Print(" ", definition.Name)
		}
		fmt.Println()
		if _, offered := s.Tool(tool); !offered || s.Status().State != events.Ready {
			continue
		}

		// A call through s runs only if the catalog is still the one just printed.
		result, err := s.Call(ctx, tool, arguments)
		switch {
		case errors.Is(err, events.StaleSnapshot):
			continue // it did not run, and the newer catalog is on its way
		case err != nil:
			return err
		case result.IsError():
			return errors.New(result.Text())
		}
		fmt.Println(result.Text())
		return nil
	}
	return ctx.Err()
}
