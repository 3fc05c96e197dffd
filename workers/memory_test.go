package workers_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
	"github.com/toolberth/toolberth/workers"
)

const mib = 1 << 20

func padded(size int) string { return "{\n\"pad\":\"" + strings.Repeat("x", size) + `"}` }

func TestCallsPastAWorkersBudgetAreRefusedAndTheirResultsAreNeverNotRun(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport events.Transport) {
		f := fleettest.Start(t)
		f.Worker.Shutdown(t.Context())
		b, nc := budget.New(8*mib, time.Millisecond), f.NATS.Connect()
		w, err := workers.Start(budget.With(fleettest.Context(t), b), nc, workers.Options{Key: f.Key, AllowStdio: true})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { w.Shutdown(t.Context()) })
		s, spec := scripted(t, transport, "echo", "block", "big")
		spec.Limits.Concurrency = 8
		f.Add(spec)
		local, agent := f.NewClient(nc, client.Options{}), apiAgent{t, f.NATS.Connect()}

		// Two calls take the caller's share for arguments and the place ahead of it.
		var blocked []<-chan error
		for i := range 2 {
			blocked = append(blocked, inBackground(func() (client.Result, error) {
				return f.Call(fleettest.Context(t), "s", "block", json.RawMessage(padded(5*mib/2)))
			}))
			s.Wait(t, running(i+1))
		}
		for _, c := range []*client.Client{f.Client, local} {
			_, err := c.Call(fleettest.Context(t), "s", "echo", json.RawMessage(padded(mib)))
			if busy := failureOf(t, err, events.Busy); busy.RetryAfter <= 0 {
				t.Errorf("%v has no time to retry after", busy)
			}
			_, err = c.Call(fleettest.Context(t), "s", "big", fmt.Appendf(nil, `{"bytes":%d}`, 3*mib))
			if failureOf(t, err, events.TooLarge).NotRun() {
				t.Errorf("a result with no room is told as %v", err)
			}
			mustCall(t, c, "s", "big", `{"bytes":100}`)
		}
		agent.want(agent.ask("call", `{"server":"s","tool":"echo","arguments":%s}`, padded(mib/2)), "error.code", `"busy"`)
		if n := s.Executions("echo"); n != 0 {
			t.Errorf("%d refused calls ran", n)
		}

		s.Unblock()
		for _, done := range blocked {
			if err := waittest.Receive(t, done); err != nil && !errors.Is(err, events.TooLarge) {
				t.Error(err) // each echoes more than there is room for
			}
		}
		empty := func() bool { return b.Stats().Used == 0 }
		waittest.Until(t, "the budget to be empty", empty)
		if got := mustCall(t, local, "s", "echo", padded(mib)).Text(); !strings.HasSuffix(got, padded(mib)[2:]) {
			t.Errorf("large arguments came back as %d bytes", len(got))
		}
		agent.want(agent.ask("call", `{"server":"s","tool":"echo","arguments":%s}`, padded(mib/2)), "error", "")
		waittest.Until(t, "the budget to be empty", empty)
	})
}

func TestAWorkerHasABudgetOfItsOwn(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, func(o *workers.Options) { o.MaxInFlight = mib })
	s := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo", "big"), SSEReplies: true})
	f.Add(events.Spec{Name: "s", Endpoint: s.Endpoint(events.HTTP)})
	for tool, arguments := range map[string]string{"echo": padded(mib), "big": fmt.Sprintf(`{"bytes":%d}`, mib)} {
		_, err := f.Call(fleettest.Context(t), "s", tool, json.RawMessage(arguments))
		if failure := failureOf(t, err, events.TooLarge); failure.Ran != (s.Executions(tool) == 1) || !strings.Contains(failure.Message, "--max-in-flight") {
			t.Errorf("%s ran %d times, and got %v", tool, s.Executions(tool), err)
		}
	}
}
