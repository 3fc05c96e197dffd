package integration_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func asleep(s harness.Status) bool { return s.Ready() && s.Asleep }

func TestKillingServeStartsNoServerThatStartsOnUse(t *testing.T) {
	t.Parallel()
	box, s := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	config := box.Config("mcp.json", harness.Servers{"s": harness.Stdio(s).With("start", "on-use").With("staleFor", 0)})
	serve := box.Serve("--config", config)
	box.AwaitReady("s")
	box.Must("call", "s", "echo")
	children := s.Counts().Children
	serve.Kill()

	serve = box.Serve("--config", config)
	agent := visitor{t: t, url: serve.URL, token: box.Token()}
	harness.Contains(t, agent.tools(), "s__echo")
	box.Await("s", func(s harness.Status) bool { return asleep(s) && s.Owner == serve.WorkerID })
	harness.Contains(t, box.Must("status"), "asleep")
	if more := s.Counts().Children - children; more != 0 {
		t.Fatalf("the restart started %d children", more)
	}
	harness.Contains(t, agent.call("s__echo", `{"id":"woken"}`), "woken")
}

func TestPollsOfACallersOwnCatalogKeepNoInstanceAwake(t *testing.T) {
	t.Parallel()
	box, s := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	entry := harness.Stdio(s).With("start", "on-use").With("sharing", "caller").With("idleTimeout", "1s")
	box.Serve("--config", box.Config("mcp.json", harness.Servers{"s": entry}))
	box.AwaitReady("s")
	ann := box.Client(client.Options{Token: box.NewToken("ann")})
	harness.Eventually(t, func() error {
		_, err := ann.Instance(fleettest.Context(t), "s", client.Caller{}) // as a gateway does for a caller with a credential
		if c := s.Counts(); err != nil || c.Children < 2 || c.Sessions > 0 {
			return errors.Join(err, fmt.Errorf("%d of %d children run", c.Sessions, c.Children))
		}
		return nil
	})
}

func TestOnlyAnAdminSeesALoginLinkAndTheWholeCommand(t *testing.T) {
	t.Parallel()
	const link = "https://id.example.test/authorize?state=Zq81&resource=https%3A%2F%2Fmcp.example.test%2Fbilling%2Fsse"
	box, s := harness.New(t), mcptest.Start(t, mcptest.Options{})
	s.Intercept("", func(*mcptest.Request) *mcptest.Reply { return mcptest.Ignore() })
	child := s.Endpoint(events.Stdio)
	args := append(slices.Clone(child.Args), "https://mcp.example.test/billing/sse", "--token", "opensesame")
	box.Serve("--config", box.Config("mcp.json", harness.Servers{"s": {"command": child.Command, "args": args, "env": child.Env}}))
	s.Child(t, 0).Stdout("Sign in at " + link + " and press enter: ")
	harness.Eventually(t, func() error {
		if shown := box.Must("status"); !strings.Contains(shown, link+"\n") {
			return errors.New(shown)
		}
		return nil
	})
	harness.Contains(t, box.Must("status", "s"), link, child.Command, "https://mcp.example.test/billing/sse --token [secret]")

	other := box.Client(client.Options{Token: box.NewToken("ann")})
	one, err := other.Activity(fleettest.Context(t), "s", client.Caller{})
	noError(t, err)
	all, err := other.Activities(fleettest.Context(t), client.Caller{})
	noError(t, err)
	server, _ := other.Snapshot().Server("s")
	harness.Lacks(t, fmt.Sprint(one, all, server.Record()), "Zq81", "billing")
}
