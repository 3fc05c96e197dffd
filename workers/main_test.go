package workers_test

import (
	"encoding/json"
	"errors"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestMain(m *testing.M) {
	mcptest.Main()
	waittest.Overlap()
	goleak.VerifyTestMain(m)
}

const hour = events.Duration(time.Hour)

func ms(n int) events.Duration { return events.Duration(time.Duration(n) * time.Millisecond) }

// scripted starts a server with the given tools, and returns a spec for it named "s".
func scripted(t *testing.T, transport events.Transport, tools ...string) (*mcptest.Server, events.Spec) {
	t.Helper()
	s := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools(tools...)})
	return s, events.Spec{Name: "s", Endpoint: s.Endpoint(transport)}
}

func toolNames(s *client.Server) []string {
	var names []string
	for tool := range s.Tools() {
		names = append(names, tool.Name)
	}
	return names
}

func wantTools(t *testing.T, s *client.Server, want ...string) {
	t.Helper()
	if got := toolNames(s); !slices.Equal(got, want) {
		t.Fatalf("tools = %q, want %q", got, want)
	}
}

func wantCode(t *testing.T, err error, want events.Code) {
	t.Helper()
	_ = failureOf(t, err, want)
}

func failureOf(t *testing.T, err error, want events.Code) *events.Error {
	t.Helper()
	failure, ok := errors.AsType[*events.Error](err)
	if !ok || failure.Code != want {
		t.Fatalf("error = %v, want code %s", err, string(want))
	}
	return failure
}

func mustCall(t *testing.T, c *client.Client, server, tool, arguments string) client.Result {
	t.Helper()
	result, err := c.Call(fleettest.Context(t), server, tool, json.RawMessage(arguments))
	if err != nil {
		t.Fatalf("calling %s: %v", tool, err)
	}
	return result
}

func mustRefresh(t *testing.T, c *client.Client, server string) *client.Server {
	t.Helper()
	s, err := c.Refresh(fleettest.Context(t), server)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// inBackground runs f, and returns a channel with its error.
func inBackground[T any](f func() (T, error)) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := f()
		done <- err
	}()
	return done
}

func running(n int) func(mcptest.Counts) bool {
	return func(c mcptest.Counts) bool { return c.Running == n }
}

func failedTimes(n int) func(*client.Server) bool {
	return func(s *client.Server) bool { return s.Status().Attempt >= n }
}

func eachTransport(t *testing.T, test func(t *testing.T, transport events.Transport)) {
	t.Parallel()
	for _, transport := range []events.Transport{events.HTTP, events.SSE, events.Stdio} {
		t.Run(string(transport), func(t *testing.T) {
			t.Parallel()
			test(t, transport)
		})
	}
}
