package workers_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestAWorkerForwardsOnlyTheListedHeadersWhateverIsSent(t *testing.T) {
	t.Parallel()
	f, up := fleettest.Start(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("a")})
	endpoint := up.Endpoint(events.HTTP)
	endpoint.Headers = map[string]string{"X-Own": "own"}
	r := f.Add(events.Spec{Name: "s", Endpoint: endpoint, ForwardHeaders: []string{"x-user", "X-Own", "X_Own", "X-Token"}}).Record()

	bus, err := rpc.NewClient(rpc.Link{Conn: f.NATS.Connect(), Namespace: "toolberth"}, "default")
	if err != nil {
		t.Fatal(err)
	}
	defer bus.Close()
	reply := bus.Do(fleettest.Context(t), r.Owner, rpc.Request{
		Op: rpc.OpCall, Key: r.Key(), Method: "tools/call", Body: []byte(`{"name":"a"}`),
		Headers: map[string]string{
			"X-User": "alice", "X-Own": "mine", "X_own": "mine", "X-Unlisted": "b", "Authorization": "c", "X-Token": "tbt_" + strings.Repeat("0", 40),
		},
	}, rpc.Listener{})
	if reply.Error != nil {
		t.Fatal(reply.Error)
	}
	got := up.Last("tools/call").Header
	for name, want := range map[string]string{"X-User": "alice", "X-Own": "own", "X_own": "", "X-Unlisted": "", "Authorization": "", "X-Token": ""} {
		if value := strings.Join(got.Values(name), ", "); value != want {
			t.Errorf("%s is %q, want %q", name, value, want)
		}
	}
}

func TestForwardedHeadersGoWithOneCallAndIntoNoError(t *testing.T) {
	t.Parallel()
	f, up := fleettest.Start(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("a", "fails")})
	up.Handle("fails", func(r *mcptest.Request) *mcptest.Reply { return mcptest.Fail(-32000, "who is "+r.Header.Get("X-User")) })
	f.Add(events.Spec{Name: "s", Endpoint: up.Endpoint(events.HTTP), ForwardHeaders: []string{"X-User"}})
	call := func(tool, user string, task *client.TaskOptions) error {
		req := client.ToolCall(tool, nil)
		if req.Task = task; user != "" {
			req.Header = http.Header{"X-User": {user}}
		}
		_, err := f.Do(fleettest.Context(t), "s", req)
		return err
	}
	for _, user := range []string{"alice", "", "bob"} {
		if err := call("a", user, nil); err != nil || up.Last("tools/call").Header.Get("X-User") != user {
			t.Errorf("for %q: %v, %v", user, err, up.Last("tools/call").Header)
		}
	}
	if _, err := f.Refresh(fleettest.Context(t), "s"); err != nil || up.Last("tools/list").Header.Get("X-User") != "" {
		t.Errorf("the listing: %v, %v", err, up.Last("tools/list").Header)
	}
	if err := call("fails", "private", nil); err == nil || !strings.Contains(err.Error(), "who is [secret]") {
		t.Errorf("the error is %v", err)
	}
	if err := call("a", "carol", &client.TaskOptions{}); err != nil {
		t.Fatal(err)
	}
	waittest.Until(t, "the task's call", func() bool { return up.Last("tools/call").Header.Get("X-User") == "carol" })
}

func TestARefusedKeyOfOneCallerLeavesTheServerReady(t *testing.T) {
	t.Parallel()
	f, up := fleettest.Start(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("a")})
	up.Handle("a", func(*mcptest.Request) *mcptest.Reply { return mcptest.Status(http.StatusUnauthorized) })
	names, withOwn := []string{"X-Api-Key", "X-Request-Id", "Idempotency-Key"}, up.Endpoint(events.HTTP)
	withOwn.Headers = map[string]string{"Authorization": "Bearer expired"}
	f.Add(events.Spec{Name: "bare", Endpoint: up.Endpoint(events.HTTP), ForwardHeaders: names})
	f.Add(events.Spec{Name: "own", Endpoint: withOwn, ForwardHeaders: names})
	call := func(server string, header http.Header, want string) {
		t.Helper()
		req := client.ToolCall("a", nil)
		req.Header = header
		if _, err := f.Do(fleettest.Context(t), server, req); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s with %v: %v, want %q", server, header, err, want)
		}
	}
	call("bare", nil, "X-Api-Key")
	for _, server := range []string{"bare", "own"} {
		call(server, http.Header{"X-Api-Key": {"wrong"}}, "X-Api-Key")
		if s, err := f.Refresh(fleettest.Context(t), server); err != nil || !fleettest.Ready(s) {
			t.Fatalf("%s is not ready: %v", server, err)
		}
	}
	call("own", http.Header{"X-Request-Id": {"1"}, "Idempotency-Key": {"2"}}, "401")
	f.Await("own", func(s *client.Server) bool { return s.Status().State == events.NeedsAuth })
}
