package mcptest_test

import (
	"context"
	"os"
	"os/exec"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestMain(m *testing.M) {
	mcptest.Main()
	goleak.VerifyTestMain(m)
}

func command(e events.Endpoint) *exec.Cmd {
	cmd := exec.Command(e.Command, e.Args...)
	cmd.Env = os.Environ()
	for name, value := range e.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

// connect opens a session with the go-sdk's client.
func connect(t *testing.T, e events.Endpoint, opts *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	var transport mcp.Transport
	switch e.Transport {
	case events.Stdio:
		transport = &mcp.CommandTransport{Command: command(e)}
	case events.SSE:
		transport = &mcp.SSEClientTransport{Endpoint: e.URL}
	default:
		transport = &mcp.StreamableClientTransport{Endpoint: e.URL, MaxRetries: -1}
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, opts).Connect(context.Background(), transport, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = session.Close() })
	return session
}

// everyWay runs a test on each transport in each era.
func everyWay(t *testing.T, test func(*testing.T, *mcptest.Server, events.Endpoint)) {
	t.Parallel()
	for name, way := range map[string]struct {
		transport events.Transport
		opts      mcptest.Options
	}{
		"legacy json":   {events.HTTP, mcptest.Options{}},
		"legacy events": {events.HTTP, mcptest.Options{SSEReplies: true}},
		"legacy sse":    {events.SSE, mcptest.Options{}},
		"legacy stdio":  {events.Stdio, mcptest.Options{}},
		"modern json":   {events.HTTP, mcptest.Options{Era: mcptest.Modern}},
		"modern events": {events.HTTP, mcptest.Options{Era: mcptest.Both, SSEReplies: true}},
		"modern stdio":  {events.Stdio, mcptest.Options{Era: mcptest.Modern}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			way.opts.Tools = mcptest.Builtins()
			s := mcptest.Start(t, way.opts)
			test(t, s, s.Endpoint(way.transport))
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}
