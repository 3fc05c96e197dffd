package integration_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestCallPassesArgumentsAndResultsExactly(t *testing.T) {
	t.Parallel()
	box, _, up := serveOne(t, nil, mcptest.Tools("echo", "progress", "fail", "cut")...)
	const arguments = `{"z":9007199254740993,"a":"<&>"}`
	if got := box.Must("call", "up", "echo", arguments); got != arguments+"\n" {
		t.Errorf("the text is %q", got)
	}
	if got := box.Feed(arguments+"\n", "call", "up", "echo", "-", "--raw"); got.Stdout != arguments {
		t.Errorf("from standard input, the result is %+v", got)
	}
	harness.Contains(t, box.Must("call", "up", "echo", arguments, "--json"), `"structuredContent":`+arguments)

	r := box.Expect(0, harness.Args("call up progress", `{"steps":2}`))
	harness.Contains(t, r.Stderr, "progress 1/2", "progress 2/2")
	harness.Lacks(t, r.Stdout, "1/2")

	box.Expect(1, harness.Args("call up nope"), "unknown-tool (not run)", "`toolberth tools` lists them")
	box.Expect(1, harness.Args("call up fail --json"), `"code":"server-error"`, "-32050")
	box.Expect(1, harness.Args("call up cut"), "outcome-unknown (may have run)")
	if n := up.Executions("cut"); n != 1 {
		t.Errorf("the cut call ran %d times", n)
	}
}

func TestACallEndsWithItsCommandUnlessItIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	box, _, up := serveOne(t, nil, mcptest.Tools("block")...)
	call := box.Start("call", "up", "block")
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 })
	if call.Signal(os.Interrupt); call.Wait() != 1 {
		t.Error("an interrupted call did not exit with 1")
	}
	harness.Contains(t, call.Log(), "may have run")
	up.Wait(t, func(c mcptest.Counts) bool { return c.Cancellations == 1 && c.Running == 0 })

	box.Expect(1, harness.Args("call up nope --no-wait"), "unknown-tool")
	if r := box.Feed(`{"id":"detached"}`, "call", "--no-wait", "up", "block", "-"); r.Code != 0 {
		t.Fatalf("call --no-wait: %+v", r)
	}
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 })
	up.Unblock()
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 0 })
	if c := up.Counts(); c.Cancellations != 1 || up.ExecutionsOf("detached") != 1 {
		t.Errorf("after the detached call: %+v", c)
	}
}

func TestReconnectRestartsAChildAndCallSaysThatItsStateWasLost(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("counter")})
	box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": harness.Stdio(up)}))
	box.AwaitReady("up")
	box.Must("call", "up", "counter")
	harness.Lacks(t, box.Expect(0, harness.Args("call up counter"), "2").Stderr, "restarted")
	box.Expect(0, harness.Args("reconnect up"), "up: reconnected; 1 tool, revision 1 (unchanged)")
	up.Child(t, 0).WaitExit(t)
	if r := box.Expect(0, harness.Args("call up counter"), "the server was restarted"); r.Stdout != "1\n" {
		t.Errorf("the new child counted %q", r.Stdout)
	}
}

func TestRefreshWaitsForTheOutcome(t *testing.T) {
	t.Parallel()
	box, _, up := serveOne(t, nil, mcptest.Tool("a"))
	up.SetQuiet(true)
	box.Expect(0, harness.Args("refresh up"), "1 tool, revision 1 (unchanged)")
	up.SetTools(mcptest.Tools("a", "b")...)
	box.Expect(0, harness.Args("refresh up"), "2 tools, revision 2 (changed)")

	gate := up.Hold("tools/list")
	box.Expect(0, harness.Args("refresh up --no-wait"), "refresh queued")
	gate.Wait(t, 1)
	box.Expect(1, harness.Args("refresh up --timeout 100ms"), "refresh failed")
	gate.Release()

	up.Answer("tools/list", mcptest.Fail(-32603, "out of order"))
	box.Expect(1, harness.Args("refresh up"), "refresh failed", "out of order")
	box.Expect(0, harness.Args("tools up"), "up b", "the catalog is stale")
}

func TestRefreshAllIsBoundedAndOneFailureCostsNoOther(t *testing.T) {
	t.Parallel()
	box, farm := harness.New(t), mcptest.StartFarm(t)
	names, servers := []string{"a", "b", "c", "d", "e", "f"}, harness.Servers{}
	for _, name := range names {
		servers[name] = harness.HTTP(farm.Add(name, mcptest.Options{Stateless: true}))
	}
	servers["off"] = servers["a"].With("disabled", true)
	box.Serve("--config", box.Config("mcp.json", servers))
	box.AwaitReady(names...)
	gates := []*mcptest.Gate{farm.Server("a").Hold("tools/list"), farm.Server("b").Hold("tools/list")}
	farm.Server("c").Answer("tools/list", mcptest.Fail(-32603, "out of order"))
	before := farm.Server("f").Counts().Listings

	refresh := box.Start("refresh", "--all", "--parallel", "2", "--json")
	for _, gate := range gates {
		gate.Wait(t, 1)
	}
	if s := box.Status()["c"]; !s.Ready() || farm.Server("f").Counts().Listings != before {
		t.Errorf("a third refresh began while two were held: %+v", s)
	}
	for _, gate := range gates {
		gate.Release()
	}
	if code := refresh.Wait(); code != 1 {
		t.Errorf("exit %d", code)
	}
	var outcomes []struct{ Name, Outcome string }
	if err := json.Unmarshal([]byte(refresh.Stdout()), &outcomes); err != nil {
		t.Fatal(err)
	}
	harness.Contains(t, fmt.Sprint(outcomes), "[{a unchanged} {b unchanged} {c failed} {d unchanged} {e unchanged} {f unchanged}]")
	harness.Contains(t, refresh.Log(), "Skipping off, which is disabled", "6 of 6 done, 1 failed")
	if got := farm.Server("f").Counts().Listings; got != before+1 {
		t.Errorf("f was listed %d times", got-before)
	}
}

func TestAJobWithAnEmptyBodyListsAgainAndABadOneIsLoggedOnce(t *testing.T) {
	t.Parallel()
	box, serve, up := serveOne(t, nil, mcptest.Tool("a"))
	box.Must("refresh", "up")
	up.SetQuiet(true)
	up.SetTools(mcptest.Tool("b"))
	js, err := jetstream.New(box.Connect())
	if err != nil {
		t.Fatal(err)
	}
	publish := func(subject, body string) {
		if _, err := js.Publish(t.Context(), subject, []byte(body)); err != nil {
			t.Fatal(err)
		}
	}
	bad := map[string]string{
		"toolberth.job.refresh.default.nobody": "", "toolberth.job.reconnect.default.up": "{not json",
		"toolberth.job.explode.default.up": "", "toolberth.job.refresh": "",
	}
	for subject, body := range bad {
		publish(subject, body)
	}
	publish("toolberth.job.refresh.default.up", "")
	box.Await("up", func(s harness.Status) bool { return s.Revision == 2 })

	// Once the queue is empty nothing can be delivered, and so logged, again.
	harness.Eventually(t, func() error {
		jobs, err := js.Stream(t.Context(), "toolberth_jobs")
		if err == nil && jobs.CachedInfo().State.Msgs > 0 {
			return errors.New("jobs are still queued")
		}
		return err
	})
	serve.Stop()
	for subject := range bad {
		if lines := serve.Logged("dropping a job", subject+" "); len(lines) != 1 {
			t.Errorf("%s was logged as %q", subject, lines)
		}
	}
	if n := up.Counts().Connections; n != 1 {
		t.Errorf("a malformed reconnect job led to %d connections", n)
	}
}
