package workers_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// near returns a client in a worker's process, which prefers the replica there.
func (f *replicated) near(worker string) *client.Client {
	return f.NewClient(f.conns[worker], client.Options{})
}

// atReplica sends a request to the first replica beside the owner's, whatever a client would do.
func (f *replicated) atReplica(tenant string, req rpc.Request) rpc.Reply {
	f.t.Helper()
	c, err := rpc.NewClient(rpc.Link{Conn: f.store.Conn, Namespace: f.store.Namespace}, tenant)
	if err != nil {
		f.t.Fatal(err)
	}
	defer c.Close()
	s, _ := f.Snapshot().Server("s")
	replica := s.Record().Replicas.Others[0]
	req.Key = replica.Key
	return c.Do(fleettest.Context(f.t), replica.Owner, req, rpc.Listener{})
}

func toolRequest(tool string) rpc.Request {
	return rpc.Request{Op: rpc.OpCall, Method: "tools/call", Body: client.ToolCall(tool, nil).Params}
}

// awaitAtReplica repeats a request until the replica has caught up, and ends it with that code.
func (f *replicated) awaitAtReplica(req rpc.Request, want events.Code) {
	f.t.Helper()
	waittest.Until(f.t, fmt.Sprintf("%s to be answered with %q", req.Body, want), func() bool {
		reply := f.atReplica(events.DefaultTenant, req)
		return !reply.Moved && (reply.Error == nil && want == "" || reply.Error != nil && reply.Error.Code == want)
	})
}

// answerWithPID has the tool "pid" say which child ran it.
func (f *replicated) answerWithPID() {
	f.server.Handle("pid", func(r *mcptest.Request) *mcptest.Reply {
		return mcptest.Result(fmt.Sprintf(`{"content":[{"type":"text","text":"%d"}]}`, r.Child.PID))
	})
}

func TestCallsSpreadOverSerialReplicas(t *testing.T) {
	f := newReplicated(t, 3, events.Stdio, withTools("block", "pid"))
	f.answerWithPID()
	on := f.apply(3)
	local := f.near(on[1])
	for name, next := range map[string]func() *client.Client{
		"one client":       func() *client.Client { return f.Client },
		"a local client":   func() *client.Client { return local },
		"one-shot callers": func() *client.Client { return f.NewClient(f.NATS.Connect(), client.Options{}) },
	} {
		for range 4 {
			var calls []<-chan error
			for n := range 3 {
				c := next()
				calls = append(calls, inBackground(func() (client.Result, error) { return c.Call(fleettest.Context(t), "s", "block", nil) }))
				f.server.Wait(t, running(n+1))
			}
			f.server.Unblock()
			for _, done := range calls {
				if err := waittest.Receive(t, done); err != nil {
					t.Fatalf("%s: %v", name, err)
				}
			}
		}
	}

	pids := map[string]bool{}
	for _, worker := range on {
		c := f.near(worker)
		first := mustCall(t, c, "s", "pid", `{}`).Text()
		for range 5 {
			if pid := mustCall(t, c, "s", "pid", `{}`).Text(); pid != first {
				t.Fatalf("a client beside a free replica was answered by %s and by %s", first, pid)
			}
		}
		pids[first] = true
	}
	if a, err := f.Activity(fleettest.Context(t), "s", client.Caller{}); len(pids) != 3 || err != nil || a.Calls != 3*4*3+3*6 {
		t.Errorf("%d children answered, and the activity is %+v, %v", len(pids), a, err)
	}
}

func TestOnlyARestartedReplicaTellsOfLostState(t *testing.T) {
	f := newReplicated(t, 2, events.Stdio, withTools("pid"))
	f.answerWithPID()
	f.apply(2)
	// lostBy calls until both children have answered, and returns those that told of lost state.
	lostBy := func() (lost []string) {
		for seen := map[string]int{}; len(seen) < 2 || slices.Min(slices.Collect(maps.Values(seen))) < 3; {
			result := mustCall(t, f.Client, "s", "pid", `{}`)
			seen[result.Text()]++
			if result.StateLost {
				lost = append(lost, result.Text())
			}
		}
		return lost
	}
	if lost := lostBy(); lost != nil {
		t.Fatalf("%v told of lost state", lost)
	}
	f.server.Child(t, 1).Exit(1)
	heir := fmt.Sprint(f.server.Child(t, 2).PID)
	if lost := lostBy(); !slices.Equal(lost, []string{heir}) {
		t.Errorf("%v told of lost state, want only %s", lost, heir)
	}
}

func TestACallCutOffAtAReplicaIsNotSentToAnother(t *testing.T) {
	f := newReplicated(t, 2, events.HTTP, withTools("cut"))
	for i, worker := range f.apply(2) {
		_, err := f.near(worker).Call(fleettest.Context(t), "s", "cut", nil)
		if wantCode(t, err, events.OutcomeUnknown); f.server.Executions("cut") != i+1 {
			t.Fatalf("%d calls ran %d times", i+1, f.server.Executions("cut"))
		}
	}
}

func TestAReplicaEnforcesWhatTheOwnerDoes(t *testing.T) {
	f := newReplicated(t, 2, events.HTTP, withTools("echo", "changed", "hidden"))
	f.spec.Hold, f.spec.View.Exclude = true, []string{"hidden"}
	on := f.apply(2)
	before, _ := f.Snapshot().Server("s")
	pinned := toolRequest("echo")
	pinned.Pin = new(rpc.PinOf(before.Record()))
	f.awaitAtReplica(pinned, "")
	f.awaitAtReplica(toolRequest("hidden"), events.Denied)

	agent := apiAgent{t, f.store.Conn}
	for want, token := range map[events.Code]access.Token{
		events.Denied:        {Caller: "reader", Role: access.Read},
		events.UnknownServer: {Caller: "other", Role: access.Call, Servers: []string{"other"}},
	} {
		req := toolRequest("echo")
		req.Token = agent.token(f.Fleet, token)
		f.awaitAtReplica(req, want)
	}
	for tenant, req := range map[string]rpc.Request{"another": toolRequest("echo"), events.DefaultTenant: {Op: rpc.OpDescribe}} {
		if reply := f.atReplica(tenant, req); reply.Error == nil || reply.Error.Code != events.UnknownServer {
			t.Errorf("a %s of tenant %s got %+v", req.Op, tenant, reply)
		}
	}

	mustRefresh(t, f.Client, "s")
	f.awaitAtReplica(pinned, events.StaleSnapshot)

	// Only the owner is asked to list, so the replica's own listing is out of date.
	f.server.SetQuiet(true)
	f.server.SetTools(mcptest.Tool("echo"), `{"name":"changed","description":"other words","inputSchema":{"type":"object"}}`, mcptest.Tool("new"))
	f.server.SetPrompts(mcptest.Prompt("new"))
	mustRefresh(t, f.Client, "s")
	prompt := rpc.Request{Op: rpc.OpCall, Method: "prompts/get", Body: []byte(`{"name":"new"}`)}
	for _, req := range []rpc.Request{toolRequest("new"), toolRequest("changed"), prompt} {
		f.awaitAtReplica(req, events.Denied)
	}
	if n := f.server.Executions("new") + f.server.Executions("hidden"); n != 0 {
		t.Errorf("%d forbidden calls ran", n)
	}
	held, _ := f.Snapshot().Server("s")
	if err := f.Approve(fleettest.Context(t), "s", "", held.Record().Held[""].Digest); err != nil {
		t.Fatal(err)
	}
	f.awaitAtReplica(toolRequest("new"), "")
	f.spec.View.Exclude = []string{"new"}
	f.Register(f.spec)
	f.awaitAtReplica(toolRequest("new"), events.Denied)

	f.stop(on[1])
	outcomes := map[string]bool{}
	if err := audit.Read(fleettest.Context(t), f.store, audit.Query{}, func(r audit.Record) bool {
		if r.Worker == on[1] && r.Server == "s" {
			outcomes[r.Name+" "+r.Outcome] = true
		}
		return true
	}); err != nil || !outcomes["echo ok"] || !outcomes["hidden denied"] {
		t.Errorf("the replica's audit records are %v, %v", outcomes, err)
	}
}

func TestAReplicaRunsNoDefinitionThatOnlyItHas(t *testing.T) {
	f := newReplicated(t, 2, events.Stdio, withTools("echo", "pid", "missing"))
	f.answerWithPID()
	f.server.Intercept("tools/list", func(r *mcptest.Request) *mcptest.Reply {
		if r.Child == f.server.Children()[0] {
			return nil
		}
		return mcptest.Result(`{"tools":[` + mcptest.Tool("echo") + `,{"name":"pid","description":"other words","inputSchema":{"type":"object"}}]}`)
	})
	f.apply(2)
	f.awaitAtReplica(toolRequest("pid"), "")
	if reply := f.atReplica(events.DefaultTenant, toolRequest("missing")); !reply.Moved {
		t.Errorf("a tool that the replica lacks got %+v", reply)
	}

	f.spec.Hold = true
	replica := f.near(f.apply(2)[1])
	waittest.Until(t, "the hold", func() bool { return f.atReplica(events.DefaultTenant, toolRequest("pid")).Moved })
	f.awaitAtReplica(toolRequest("echo"), "")
	if pid, want := mustCall(t, replica, "s", "pid", `{}`).Text(), fmt.Sprint(f.server.Children()[0].PID); pid != want {
		t.Errorf("child %s ran a definition that nobody approved, in place of %s", pid, want)
	}
}

func TestAReconnectReplacesEveryReplica(t *testing.T) {
	f := newReplicated(t, 2, events.Stdio, withTools("echo"))
	f.apply(2)
	old := f.server.Children()
	if _, err := f.Reconnect(fleettest.Context(t), "s"); err != nil {
		t.Fatal(err)
	}
	for _, child := range old {
		child.WaitExit(t)
	}
	if f.settled(2); f.server.Counts().Children != 4 {
		t.Errorf("%d children were started", f.server.Counts().Children)
	}
}

func TestEveryRoundOfAQuestionReachesTheSameReplica(t *testing.T) {
	f := newReplicated(t, 2, events.Stdio, mcptest.Options{Era: mcptest.Modern, Tools: mcptest.Tools("elicit")})
	f.spec.Endpoint.Interactive = true
	var mu sync.Mutex
	children := map[string][]int{}
	f.server.Handle("elicit", func(r *mcptest.Request) *mcptest.Reply {
		mu.Lock()
		defer mu.Unlock()
		id := r.Get("arguments.id").Str
		children[id] = append(children[id], r.Child.PID)
		return nil
	})
	on := f.apply(2)
	for i, worker := range on {
		params := `{"name":"elicit","arguments":{"id":"` + worker + `"}`
		req := client.Request{Method: "tools/call", Params: json.RawMessage(params + "}"), Capabilities: json.RawMessage(`{"elicitation":{}}`)}
		asked, err := f.near(worker).Do(fleettest.Context(t), "s", req)
		// The answer comes through a process that would rather use its own replica.
		req.Params = json.RawMessage(params + `,"inputResponses":{"question":{"action":"decline"}},"requestState":` + gjson.GetBytes(asked.JSON, "requestState").Raw + "}")
		done, again := f.near(on[1-i]).Do(fleettest.Context(t), "s", req)
		mu.Lock()
		if got := children[worker]; errors.Join(err, again) != nil || done.Text() != `{"action":"decline"}` || got[0] != got[1] {
			t.Errorf("the rounds ran in %v, and gave %s: %v", got, done.JSON, errors.Join(err, again))
		}
		mu.Unlock()
	}
}

func TestASubscriptionCoversEveryChildAndOneRemoteConnection(t *testing.T) {
	t.Parallel()
	for transport, each := range map[events.Transport]int{events.Stdio: 1, events.HTTP: 0} {
		t.Run(string(transport), func(t *testing.T) {
			f := newReplicated(t, 3, transport, withTools("echo"))
			subscribed := func(replicas int) {
				t.Helper()
				f.server.Wait(t, func(c mcptest.Counts) bool { return c.Subscriptions == max(replicas*each, 1) })
			}
			f.spec.Replicas = 2
			f.apply(2)
			ctx, cancel := context.WithCancel(fleettest.Context(t))
			defer cancel()
			updates := make(chan string, 64)
			if err := f.Subscribe(ctx, "s", "file:///a", client.Caller{}, func(params []byte) { updates <- gjson.GetBytes(params, "uri").Str }); err != nil {
				t.Fatal(err)
			}
			subscribed(2)
			f.spec.Replicas = 3
			on := f.apply(3)
			subscribed(3)
			f.stop(on[0])
			f.settled(2)
			subscribed(2)
			waittest.Until(t, "an update", func() bool {
				f.server.Broadcast("notifications/resources/updated", `{"uri":"file:///a/part"}`)
				return waittest.Receive(t, updates) == "file:///a/part"
			})
			cancel()
			f.server.Wait(t, func(c mcptest.Counts) bool { return c.Subscriptions == 0 })
		})
	}
}
