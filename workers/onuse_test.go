package workers_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// onUse is scripted for a server that starts on use, and soon sleeps.
func onUse(t *testing.T, transport events.Transport, tools ...string) (*mcptest.Server, events.Spec) {
	t.Helper()
	s, spec := scripted(t, transport, tools...)
	spec.Start, spec.Limits.Idle = events.OnUse, ms(150)
	return s, spec
}

// awaitSleep returns the server once it has gone to sleep for the nth time.
func awaitSleep(t *testing.T, f *fleettest.Fleet, n int) *client.Server {
	t.Helper()
	waittest.Until(t, fmt.Sprint("sleep ", n), func() bool { return len(f.Events("s", events.Slept)) >= n })
	return f.Await("s", func(s *client.Server) bool { return s.Status().Asleep })
}

func callAs(t *testing.T, f *fleettest.Fleet, session string) client.Result {
	t.Helper()
	req := client.ToolCall("echo", nil)
	req.Caller.Session = session
	result, err := f.Do(fleettest.Context(t), "s", req)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestCallsStartASleepingServerOnceAndWaitForItsStartUp(t *testing.T) {
	t.Parallel()
	for _, transport := range []events.Transport{events.Stdio, events.HTTP} {
		t.Run(string(transport), func(t *testing.T) {
			t.Parallel()
			f := fleettest.Start(t)
			s, spec := onUse(t, transport, "echo")
			spec.Limits.ConnectionWait, spec.Exclusive = ms(1), transport == events.Stdio
			f.Register(spec)
			asleep := awaitSleep(t, f, 1)
			if status := asleep.Status(); status.State != events.Ready || status.Stale {
				t.Fatalf("asleep, it is %+v", status)
			}
			wantTools(t, asleep, "echo")
			s.Wait(t, func(c mcptest.Counts) bool { return c.Sessions == 0 && c.Streams == 0 })

			before, listing := s.Counts().Connections, s.Hold("tools/list")
			var calls sync.WaitGroup
			for range 8 {
				calls.Go(func() {
					if result, err := asleep.Call(fleettest.Context(t), "echo", nil); err != nil || result.StateLost {
						t.Errorf("a call got %+v, %v", result, err)
					}
				})
			}
			waittest.Until(t, "all calls wait", func() bool {
				a, _ := f.Activity(t.Context(), "s", client.Caller{})
				return a.Running+int(a.Calls) == 8
			})
			listing.Release()
			calls.Wait()
			awaitSleep(t, f, 2)
			if starts, woke := s.Counts().Connections-before, len(f.Events("s", events.Woke)); starts != 1 || woke != 1 {
				t.Errorf("it started %d times, and woke %d times", starts, woke)
			}
		})
	}
}

func TestANewOwnerLeavesAServerAsleepAndItsCatalogCurrent(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := onUse(t, events.Stdio, "echo")
	spec.View.StaleFor = new(events.Duration(0))
	f.Register(spec)
	awaitSleep(t, f, 1)
	callAs(t, f, "early")
	awaitSleep(t, f, 2)

	f.Worker.Shutdown(fleettest.Context(t))
	if status := f.Await("s", func(s *client.Server) bool { return s.Status().Owner == "" }).Status(); status.Stale || status.Expired {
		t.Errorf("with no worker it is %+v", status)
	}
	next := f.StartWorker(f.NATS.Connect())
	f.Await("s", func(s *client.Server) bool { return s.Status().Owner == next.ID() && fleettest.Ready(s) })
	if status := f.Await("s", fleettest.Ready).Status(); !status.Asleep || status.Stale || s.Counts().Children != 2 {
		t.Errorf("under a new owner it is %+v, after %d children", status, s.Counts().Children)
	}
	if callAs(t, f, "late").StateLost || !callAs(t, f, "early").StateLost {
		t.Error("the new owner does not know who used the earlier child")
	}
}

func TestOnlyThoseWhoUsedAnEarlierChildAreToldOfLostState(t *testing.T) {
	t.Parallel()
	for _, sharing := range []events.Sharing{"", events.PerSession} {
		t.Run("sharing "+string(sharing), func(t *testing.T) {
			t.Parallel()
			f := fleettest.Start(t)
			s, spec := onUse(t, events.Stdio, "echo")
			spec.Sharing = sharing
			f.Register(spec)
			awaitSleep(t, f, 1)
			if s.Counts().Children != 1 || callAs(t, f, "a").StateLost {
				t.Fatalf("the first caller was told of lost state, or listing took %d children", s.Counts().Children)
			}
			s.Wait(t, func(c mcptest.Counts) bool { return c.Sessions == 0 })
			if callAs(t, f, "b").StateLost || !callAs(t, f, "a").StateLost {
				t.Error("a newcomer was told, or the earlier user was not")
			}
		})
	}
}

func TestAServerStaysAwakeUnderACallAndUnderASubscription(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := onUse(t, events.Stdio, "sleep")
	spec.Limits.Poll = ms(20)
	f.Register(spec)
	awaitSleep(t, f, 1)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	if err := f.Subscribe(ctx, "s", "file:///a", client.Caller{}, func([]byte) {}); err != nil {
		t.Fatal(err)
	}
	s.Wait(t, func(c mcptest.Counts) bool { return c.Listings > 30 }) // polls, for three times its idleTimeout
	if children := s.Counts().Children; children != 2 {
		t.Fatalf("a subscription took %d children", children-1)
	}
	leave()
	awaitSleep(t, f, 2)
	mustCall(t, f.Client, "s", "sleep", `{"ms":500}`)
	if slept := len(f.Events("s", events.Slept)); slept != 2 {
		t.Errorf("it has slept %d times, want 2", slept)
	}
}

func TestAFailedWakeGivesItsCauseAndKeepsTheCatalog(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := onUse(t, events.Stdio, "echo")
	spec.Limits.ConnectionWait = hour
	f.Register(spec)
	awaitSleep(t, f, 1)
	heal := s.Answer("tools/list", mcptest.Fail(-32603, "no database"))
	_, err := f.Call(fleettest.Context(t), "s", "echo", nil)
	if message := failureOf(t, err, events.Unavailable).Message; !strings.Contains(message, "could not be started") || !strings.Contains(message, "no database") {
		t.Errorf("the call was told %q", message)
	}
	if status := f.Await("s", failedTimes(1)).Status(); !status.Asleep || status.Stale || status.State != events.Reconnecting {
		t.Errorf("after a failed wake it is %+v", status)
	}
	heal()
	mustCall(t, f.Client, "s", "echo", `{}`)
	if children := s.Counts().Children; children != 3 {
		t.Errorf("a listing and two calls took %d children", children)
	}
}

func TestAChildThatDiesIsLeftToTheNextCall(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := onUse(t, events.Stdio, "echo")
	spec.Limits.Idle = hour
	f.Add(spec)
	mustCall(t, f.Client, "s", "echo", `{}`)
	s.Children()[s.Counts().Children-1].Exit(1)
	waittest.Until(t, "its eviction", func() bool { return len(f.Events("s", events.Evicted)) == 1 })
	if status := awaitSleep(t, f, 1).Status(); status.State != events.Ready || status.Stale {
		t.Errorf("it is %+v", status)
	}
	if !mustCall(t, f.Client, "s", "echo", `{}`).StateLost {
		t.Error("its user was not told")
	}
}

func TestASleepingServerIsListedForACallARefreshAndAChange(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := onUse(t, events.HTTP, "echo")
	f.Register(spec)
	pinned := awaitSleep(t, f, 1)
	s.SetTools(mcptest.Tools("echo", "a")...)
	_, err := pinned.Call(fleettest.Context(t), "echo", nil)
	wantCode(t, err, events.StaleSnapshot)
	wantTools(t, awaitSleep(t, f, 2), "echo", "a")

	s.SetTools(mcptest.Tools("b")...)
	wantTools(t, mustRefresh(t, f.Client, "s"), "b")
	awaitSleep(t, f, 3)

	s.SetTools(mcptest.Tools("c", "d")...)
	spec.Limits.Queue = 7
	f.Register(spec)
	wantTools(t, awaitSleep(t, f, 4), "c", "d")

	spec.Start = ""
	f.Register(spec)
	f.Await("s", func(s *client.Server) bool { return fleettest.Ready(s) && !s.Record().Asleep })
	s.Wait(t, func(c mcptest.Counts) bool { return c.Streams == 1 })
}

func TestAnInstanceThatListsSomethingNewHasItsSleepingServerListed(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := onUse(t, events.HTTP, "echo")
	spec.Sharing = events.PerSession
	f.Register(spec)
	awaitSleep(t, f, 1)
	s.SetTools(mcptest.Tools("echo", "new")...)
	callAs(t, f, "a")
	wantTools(t, awaitSleep(t, f, 2), "echo", "new")
}

func TestAHeldChangeIsApprovedWithoutWakingTheServer(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := onUse(t, events.HTTP, "echo")
	spec.Hold = true
	f.Register(spec)
	awaitSleep(t, f, 1)
	s.SetTools(mcptest.Tools("echo", "new")...)
	_, err := f.Call(fleettest.Context(t), "s", "new", nil)
	wantCode(t, err, events.Denied)
	wantTools(t, awaitSleep(t, f, 2), "echo")

	next := f.StartWorker(f.NATS.Connect())
	f.Worker.Shutdown(fleettest.Context(t))
	f.Await("s", func(s *client.Server) bool { return s.Status().Owner == next.ID() })
	listings := s.Counts().Listings
	_, err = f.Call(fleettest.Context(t), "s", "new", nil)
	wantCode(t, err, events.Denied)
	held, err := f.Held(fleettest.Context(t), "s", "")
	if err != nil {
		t.Fatal(err)
	}
	if err := f.Approve(fleettest.Context(t), "s", "", held.Digest); err != nil {
		t.Fatal(err)
	}
	wantTools(t, f.Await("s", fleettest.Has("new")), "echo", "new")
	if more := s.Counts().Listings - listings; more > 1 { // one, if the call came before the owner had read the store
		t.Errorf("it was listed %d more times", more)
	}
}
