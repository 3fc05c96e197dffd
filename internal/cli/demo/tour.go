package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/cli/display"
)

// tourTimeout bounds the whole tour, which takes a few seconds.
const tourTimeout = 2 * time.Minute

// Tour shows a fleet at work on the samples. All that it prints as an event or a
// job was read from the bus.
type Tour struct {
	Samples *Samples
	// Executable is this program.
	Executable string
	Client     *client.Client
	Conn       *nats.Conn
	Namespace  events.Namespace
	Tenant     string

	Out *display.Printer
	// PrintEvent prints an event as watch does, and PrintLine anything else in that form.
	PrintEvent func(*events.Event)
	PrintLine  func(at time.Time, server string, kind display.Text, detail string)
}

// Run gives the tour.
func (t *Tour) Run(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, tourTimeout)
	defer cancel()
	for _, step := range []func(context.Context) error{t.start, t.call, t.outage, t.drift} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("the demo did not go as it should: %w", err)
		}
	}
	return nil
}

func (t *Tour) heading(text string) { t.Out.Printf("\n%s\n", display.Bold.Of(text)) }

// await returns a server once done accepts its status.
func (t *Tour) await(ctx context.Context, name string, done func(client.Status) bool) (*client.Server, error) {
	var last client.Status
	for change := range t.Client.Watch(ctx) {
		if change.Name == name && change.Server != nil {
			if last = change.Server.Status(); done(last) {
				return change.Server, nil
			}
		}
	}
	return nil, fmt.Errorf("waiting for %s, which is %s %s: %w", name, last.State, last.Error, ctx.Err())
}

func ready(s client.Status) bool { return s.State == events.Ready && !s.Stale }

func (t *Tour) start(ctx context.Context) error {
	t.heading("1. Starting four sample MCP servers, and reading their catalogs")
	specs := t.Samples.specs(t.Executable)
	if _, err := t.Client.Apply(ctx, specs, client.ApplyOptions{Source: "toolberth demo"}); err != nil {
		return err
	}
	table := display.NewTable("SERVER", "OVER", "TOOL", "DESCRIPTION")
	for _, spec := range specs {
		s, err := t.await(ctx, spec.Name, ready)
		if err != nil {
			return err
		}
		for tool := range s.Tools() {
			table.Add(spec.Name, spec.Endpoint.Transport, tool.Name, tool.Description())
		}
	}
	t.Out.Table(table)
	return nil
}

type sampleCall struct{ server, tool, arguments string }

var sampleCalls = []sampleCall{
	{"calc", "add", `{"a":2,"b":40}`},
	{"notes", "add_note", `{"text":"Try the dashboard."}`},
	{"text", "upper_case", `{"text":"one connection for the fleet"}`},
	{"calc", "divide", `{"a":1,"b":0}`},
	{"clock", "now", `{}`},
	{"calc", "divide", `{"a":1,"b":8}`},
	{"notes", "list_notes", `{}`},
}

func (t *Tour) call(ctx context.Context) error {
	t.heading("2. Calling tools, each through the worker that owns its connection")
	for _, call := range sampleCalls[:4] {
		result, err := t.Client.Call(ctx, call.server, call.tool, json.RawMessage(call.arguments))
		if err != nil {
			return err
		}
		answer := display.Green.Of(result.Text())
		if result.IsError() {
			answer = display.Red.Of("error: " + result.Text())
		}
		t.Out.Printf("%s %s %s -> %s\n", call.server, call.tool, call.arguments, answer)
	}
	return nil
}

// Traffic makes a few calls a second until ctx ends, for the dashboard to show.
func (t *Tour) Traffic(ctx context.Context) {
	ticker := time.NewTicker(400 * time.Millisecond)
	defer ticker.Stop()
	for i := 0; ; i++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			// A failure is one more thing to look at: the visitor may have removed the server.
			call := sampleCalls[i%len(sampleCalls)]
			_, _ = t.Client.Call(ctx, call.server, call.tool, json.RawMessage(call.arguments))
		}
	}
}

func (t *Tour) drift(ctx context.Context) error {
	t.heading(`4. text, which has "drift": "hold", rewrites a description`)
	t.Samples.rewriteText()
	if _, err := t.await(ctx, "text", func(s client.Status) bool { return s.Held }); err != nil {
		return err
	}
	held, err := t.Client.Held(ctx, "text", "")
	if err != nil {
		return err
	}
	for _, change := range events.Compare(held.Approved, held.Candidate).Changes {
		for _, detail := range change.Details {
			t.Out.Printf("%s %s: %s\n", display.Yellow.Of("~"), change.Name, detail)
		}
	}
	t.Out.Printf("The change is held: no agent sees it until someone approves it.\n")
	return nil
}
