package workers_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
	"github.com/toolberth/toolberth/workers"
)

func callInBackground(ctx context.Context, c *client.Client, tool string) <-chan error {
	return inBackground(func() (client.Result, error) { return c.Call(ctx, "s", tool, nil) })
}

func TestArgumentsAndResultsCrossTheBusUnchangedAtAnySize(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport events.Transport) {
		f := fleettest.StartOn(t, natstest.Start(t, natstest.MaxPayload(16<<10)))
		_, spec := scripted(t, transport, "echo")
		f.Add(spec)
		for _, padding := range []int{0, 7 << 10, 16 << 10, 300 << 10} {
			arguments := fmt.Sprintf(`{"z":9007199254740993,"a":"<\"%s"}`, strings.Repeat("x", padding))
			if got := mustCall(t, f.Client, "s", "echo", arguments).Text(); got != arguments {
				t.Fatalf("%d bytes came back as %d: %.80s", len(arguments), len(got), got)
			}
		}
	})
}

func TestACallCutOffRanOnceAndItsOutcomeIsUnknown(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport events.Transport) {
		f := fleettest.Start(t)
		s, spec := scripted(t, transport, "echo")
		s.SetTools(`{"name":"cut","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true,"idempotentHint":true}}`, mcptest.Tool("echo"))
		f.Add(spec)
		_, err := f.Call(fleettest.Context(t), "s", "cut", nil)
		if failureOf(t, err, events.OutcomeUnknown).NotRun() {
			t.Fatal("it claims not to have run")
		}
		mustCall(t, f.Client, "s", "echo", `{}`)
		if n := s.Executions("cut"); n != 1 {
			t.Fatalf("it ran %d times", n)
		}
	})
}

func TestOnlyAnOptedInToolIsSentAgainAndOnlyOnce(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "cut")
	spec.RetryTools = []string{"c*"}
	f.Add(spec)
	_, err := f.Call(fleettest.Context(t), "s", "cut", nil)
	if wantCode(t, err, events.OutcomeUnknown); s.Executions("cut") != 2 {
		t.Fatalf("it ran %d times", s.Executions("cut"))
	}
}

func TestACallWhoseSessionWasLostGoesThroughOnTheNewOne(t *testing.T) {
	t.Parallel()
	for _, status := range []int{404, 400, 401} {
		f := fleettest.Start(t)
		s, spec := scripted(t, events.HTTP, "echo")
		s.RefuseStreams(405) // so that only the call can find out
		spec.Limits.ConnectionWait = hour
		f.Add(spec)
		s.DropSessions(status)
		if result := mustCall(t, f.Client, "s", "echo", `{}`); result.StateLost || s.Counts().Executions != 1 || s.Counts().Listings != 2 {
			t.Fatalf("after %d: %+v, %+v", status, result, s.Counts())
		}
	}
}

func TestTheFirstResultAfterARestartSaysThatStateWasLost(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	other := f.NewClient(f.NATS.Connect(), client.Options{})
	s, spec := scripted(t, events.Stdio, "counter")
	f.Add(spec)
	fleettest.Await(t, other, "s", fleettest.Ready)
	lost := func(c *client.Client) bool { return mustCall(t, c, "s", "counter", `{}`).StateLost }
	if lost(f.Client) || lost(other) {
		t.Fatal("the first child lost nothing")
	}
	s.Child(t, 0).Exit(1)
	waittest.Until(t, "the restart", func() bool { return len(f.Events("s", events.Connected)) == 2 })
	if got := fmt.Sprint(lost(f.Client), lost(other), lost(f.Client), lost(other)); got != "true true false false" {
		t.Fatalf("StateLost = %s, want once for each agent", got)
	}
}

func TestProgressCancellationAndDeadlinesCrossTheBus(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport events.Transport) {
		f := fleettest.Start(t)
		s, spec := scripted(t, transport, "progress", "block")
		spec.Limits.Call = hour
		f.Add(spec)

		var steps []string
		req := client.ToolCall("progress", json.RawMessage(`{"steps":3}`))
		req.OnNotify = func(method string, _ []byte) { steps = append(steps, method) }
		if _, err := f.Do(fleettest.Context(t), "s", req); err != nil || len(steps) != 3 || steps[0] != "notifications/progress" {
			t.Fatalf("notifications = %q, %v", steps, err)
		}

		ctx, cancel := context.WithCancel(t.Context())
		done := callInBackground(ctx, f.Client, "block")
		s.Wait(t, running(1))
		cancel()
		if err := <-done; !errors.Is(err, context.Canceled) || !errors.Is(err, events.OutcomeUnknown) {
			t.Fatalf("error = %v", err)
		}
		s.Wait(t, func(c mcptest.Counts) bool { return c.Cancellations == 1 })

		// The caller's link goes with its call running, so no cancel can follow.
		link := f.NATS.Proxy()
		far := f.NewClient(link.Connect(), client.Options{})
		ctx, cancel = context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		done = callInBackground(ctx, far, "block")
		s.Wait(t, running(1))
		link.Cut()
		s.Wait(t, func(c mcptest.Counts) bool { return c.Cancellations == 2 })
		if wantCode(t, <-done, events.OutcomeUnknown); s.Counts().Connections != 1 {
			t.Fatalf("counts = %+v", s.Counts())
		}
	})
}

func TestATimedOutCallCostsNoOtherItsConnection(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport events.Transport) {
		f := fleettest.Start(t)
		s, spec := scripted(t, transport, "block", "counter")
		f.Add(spec)
		mustCall(t, f.Client, "s", "counter", `{}`)
		spec.Limits.Call = ms(100)
		f.Register(spec)
		mustRefresh(t, f.Client, "s") // the owner has the new limit by then
		_, err := f.Call(fleettest.Context(t), "s", "block", nil)
		if failure := failureOf(t, err, events.OutcomeUnknown); !strings.Contains(failure.Message, "no progress for 100ms") {
			t.Fatalf("message = %s", failure.Message)
		}
		spec.Limits.Call = 0
		f.Register(spec)
		mustRefresh(t, f.Client, "s")
		if got := mustCall(t, f.Client, "s", "counter", `{}`).Text(); got != "2" || s.Counts().Connections != 1 {
			t.Fatalf("counter = %s, %+v", got, s.Counts())
		}
	})
}

func TestCallsPastTheQueueAreBusy(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "block")
	spec.Limits = events.Limits{Concurrency: 2, Queue: 1}
	f.Add(spec)
	ctx := fleettest.Context(t)
	calls := []<-chan error{callInBackground(ctx, f.Client, "block"), callInBackground(ctx, f.Client, "block"), callInBackground(ctx, f.Client, "block")}
	waittest.Until(t, "one call to queue", func() bool {
		a, _ := f.Activity(ctx, "s", client.Caller{})
		return a.Queued == 1 && s.Counts().Running == 2
	})
	_, err := f.Call(ctx, "s", "block", nil)
	wantCode(t, err, events.Busy)
	s.Unblock()
	s.Wait(t, func(c mcptest.Counts) bool { return c.Executions == 3 && c.Running == 1 })
	s.Unblock()
	for _, done := range calls {
		if err := <-done; err != nil {
			t.Fatal(err)
		}
	}
	if c := s.Counts(); c.Peak != 2 || c.Executions != 3 {
		t.Fatalf("counts = %+v", c)
	}
}

func TestAStdioServerRunsWritesOneAtATimeAndReadsTogether(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.Stdio)
	s.SetTools(mcptest.Tool("sleep"), `{"name":"block","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}`)
	f.Add(spec)
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() {
			if _, err := f.Call(fleettest.Context(t), "s", "sleep", json.RawMessage(`{"ms":10}`)); err != nil {
				t.Error(err)
			}
		})
	}
	if calls.Wait(); s.Counts().Peak != 1 {
		t.Fatalf("counts = %+v", s.Counts())
	}
	first, second := callInBackground(t.Context(), f.Client, "block"), callInBackground(t.Context(), f.Client, "block")
	s.Wait(t, running(2))
	s.Unblock()
	if err := errors.Join(<-first, <-second); err != nil {
		t.Fatal(err)
	}
}

func TestOneByteOverALimitIsTooLargeAndTheConnectionLives(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport events.Transport) {
		f := fleettest.Start(t)
		s, spec := scripted(t, transport, "take", "give")
		sized := func(n int) string { return `{"a":"` + strings.Repeat("x", n-8) + `"}` }
		s.Handle("take", func(*mcptest.Request) *mcptest.Reply { return mcptest.Text("taken") })
		s.Handle("give", func(r *mcptest.Request) *mcptest.Reply { return mcptest.Result(sized(int(r.Get("arguments.n").Int()))) })
		const limit = 200_000
		spec.Limits = events.Limits{MaxRequestBytes: limit, MaxResultBytes: limit}
		f.Add(spec)

		envelope := len(client.ToolCall("take", json.RawMessage(`{}`)).Params) - 2
		_, err := f.Call(fleettest.Context(t), "s", "take", json.RawMessage(sized(limit-envelope+1)))
		if !failureOf(t, err, events.TooLarge).NotRun() || s.Counts().Executions != 0 {
			t.Fatalf("%v, %+v", err, s.Counts())
		}
		_, err = f.Call(fleettest.Context(t), "s", "give", fmt.Appendf(nil, `{"n":%d}`, limit+1))
		if failureOf(t, err, events.TooLarge).NotRun() {
			t.Fatal("a call whose result was dropped claims not to have run")
		}
		mustCall(t, f.Client, "s", "take", sized(limit-envelope))
		if n := len(mustCall(t, f.Client, "s", "give", fmt.Sprintf(`{"n":%d}`, limit)).JSON); n != limit || s.Counts().Connections != 1 {
			t.Fatalf("%d bytes, %+v", n, s.Counts())
		}
	})
}

func TestAServersErrorIsPassedOnUnchanged(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "echo")
	f.Add(spec)
	for _, size := range []int{1, 2 << 20} {
		raw := `{"message":"no <way>","code":-32050,"data":{"n":9007199254740993,"x":"` + strings.Repeat("x", size) + `"}}`
		s.Handle("echo", func(*mcptest.Request) *mcptest.Reply { return &mcptest.Reply{Error: raw} })
		_, err := f.Call(fleettest.Context(t), "s", "echo", nil)
		if got := failureOf(t, err, events.ServerError).Server; string(got) != raw {
			t.Fatalf("error = %.200s", got)
		}
	}
}

func TestTheOwnerRefusesWhatItCannotCheck(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.Stdio, "echo", "secret")
	spec.View.Exclude = []string{"secret"}
	wantTools(t, f.Add(spec), "echo")
	for params, want := range map[string]events.Code{
		`{"name":"secret"}`:                       events.Denied,
		`{"name":"\u0073ecret"}`:                  events.Denied,
		`{"name":"missing"}`:                      events.UnknownTool,
		`{"name":"echo","name":"secret"}`:         events.BadRequest,
		`{"name":"echo","Name":"secret"}`:         events.BadRequest,
		`{"name":"echo"}}` + "\n" + `{"id":1`:     events.BadRequest,
		`[]`:                                      events.BadRequest,
		`{"name":"echo","a":` + deeply(300) + `}`: events.BadRequest,
	} {
		_, err := f.Do(fleettest.Context(t), "s", client.Request{Method: "tools/call", Params: json.RawMessage(params)})
		if !errors.Is(err, want) {
			t.Errorf("%.40s: %v, want %s", params, err, string(want))
		}
	}
	_, err := f.Call(fleettest.Context(t), "s", "echo", json.RawMessage(`{},"x":1`))
	wantCode(t, err, events.BadRequest)
	_, err = f.Do(fleettest.Context(t), "s", client.Request{Method: "tools/list", Params: json.RawMessage(`{}`)})
	wantCode(t, err, events.BadRequest)
	if c := s.Counts(); c.Executions != 0 || c.Listings != 1 {
		t.Fatalf("counts = %+v", c)
	}
	// The filter made a view: the stored catalog is whole.
	if c, err := f.CatalogAt(fleettest.Context(t), "s", 1); err != nil || len(c.Tools) != 2 {
		t.Fatalf("stored = %+v, %v", c, err)
	}
}

func TestTheOwnerRefusesWhatIsHeld(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "echo", "changed")
	spec.Hold = true
	f.Add(spec)
	s.SetQuiet(true)
	s.SetTools(mcptest.Tool("echo"), `{"name":"changed","description":"other words","inputSchema":{"type":"object"}}`, mcptest.Tool("new"))
	s.SetPrompts(mcptest.Prompt("new"))
	wantTools(t, mustRefresh(t, f.Client, "s"), "echo")
	for _, req := range []client.Request{
		client.ToolCall("changed", nil), client.ToolCall("new", nil), {Method: "prompts/get", Params: json.RawMessage(`{"name":"new"}`)},
	} {
		_, err := f.Do(fleettest.Context(t), "s", req)
		wantCode(t, err, events.Denied)
	}
	mustCall(t, f.Client, "s", "echo", `{}`)
	if calls, gets := s.Requests("tools/call"), s.Requests("prompts/get"); calls != 1 || gets != 0 {
		t.Fatalf("the server got %d calls and %d requests for a prompt", calls, gets)
	}
}

func deeply(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }

func TestACallerInTheOwnersProcessNeedsNoBus(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, func(o *workers.Options) { o.AllowStdio = false })
	link := f.NATS.Proxy()
	nc := link.Connect()
	f.StartWorker(nc)
	near := f.NewClient(nc, client.Options{})
	_, spec := scripted(t, events.Stdio, "echo")
	f.Add(spec)
	fleettest.Await(t, near, "s", fleettest.Ready)
	link.Cut()
	waittest.Until(t, "the cut", func() bool { return !nc.IsConnected() })
	mustCall(t, near, "s", "echo", `{}`)
	link.Restore()
}

func TestAQuestionReachesTheCallerThatRaisedIt(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport events.Transport) {
		f := fleettest.Start(t)
		_, spec := scripted(t, transport, "elicit")
		spec.Endpoint.Interactive = true
		f.Add(spec)
		var calls sync.WaitGroup
		for i := range 4 {
			calls.Go(func() {
				mine := fmt.Sprint("caller-", i)
				req := client.ToolCall("elicit", nil)
				req.Capabilities = json.RawMessage(`{"elicitation":{}}`)
				req.OnAsk = func(context.Context, string, []byte) ([]byte, error) {
					return fmt.Appendf(nil, `{"action":"accept","content":{"answer":%q}}`, mine), nil
				}
				if result, err := f.Do(fleettest.Context(t), "s", req); err != nil || !strings.Contains(result.Text(), mine) {
					t.Errorf("%s got %s, %v", mine, result.JSON, err)
				}
			})
		}
		calls.Wait()
	})
}

func TestSubscribersShareOneSubscriptionThatFollowsAReconnect(t *testing.T) {
	eachTransport(t, func(t *testing.T, transport events.Transport) {
		f := fleettest.Start(t)
		s, spec := scripted(t, transport)
		f.Add(spec)
		ctx, cancel := context.WithCancel(fleettest.Context(t))
		defer cancel()
		updates := make(chan string, 16)
		for range 2 {
			if err := f.Subscribe(ctx, "s", "file:///a", client.Caller{}, func(params []byte) { updates <- string(params) }); err != nil {
				t.Fatal(err)
			}
		}
		bothHear := func() {
			t.Helper()
			for range 2 {
				select {
				case params := <-updates:
					if !strings.Contains(params, "file:///a") {
						t.Fatalf("update = %s", params)
					}
				case <-ctx.Done():
					t.Fatal("no update came")
				}
			}
		}
		s.NotifyUpdated("file:///a")
		if bothHear(); s.Requests("resources/subscribe") != 1 {
			t.Fatalf("%d subscriptions", s.Requests("resources/subscribe"))
		}
		s.DropSessions(404)
		bothHear() // one may have been missed
		s.NotifyUpdated("file:///a")
		bothHear()
		cancel()
		s.Wait(t, func(c mcptest.Counts) bool { return c.Subscriptions == 0 })
	})
}
