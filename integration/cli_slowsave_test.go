package integration_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestAServerThatLeavesAWatchedFileGetsAllBackIfItReturnsTheSame(t *testing.T) {
	t.Parallel()
	box, farm := harness.New(t), mcptest.StartFarm(t)
	first := farm.Add("first", mcptest.Options{})
	up := farm.Add("up", mcptest.Options{Tools: mcptest.Tools("echo", "old")})
	half := fmt.Sprintf("mcpServers:\n  first:\n    url: %s\n", first.URL())
	whole := half + fmt.Sprintf("  up:\n    url: %s\n    sharing: caller\n    drift: hold\n", up.URL())
	box.Serve("--config", box.Write("mcp.yaml", whole))
	box.AwaitReady("up")
	giveCredential := func() {
		t.Helper()
		if r := box.Feed("Bearer alices", "credential", "set", "up", "--caller", "alice", "--header", "Authorization"); r.Code != 0 {
			t.Fatal(r.Stderr)
		}
	}
	giveCredential()
	alice := box.NewToken("alice")
	up.SetTools(mcptest.Tools("echo")...)
	box.Must("refresh", "up")
	up.SetTools(mcptest.Tools("echo", "unapproved")...)
	box.Must("refresh", "up")
	before := box.Await("up", func(s harness.Status) bool { return s.Held })
	leave := func() {
		box.Write("mcp.yaml", half)
		box.AwaitAll(func(all map[string]harness.Status) bool { return len(all) == 1 })
	}
	sentBy := make(chan string, 1)
	up.Intercept("tools/call", func(r *mcptest.Request) *mcptest.Reply {
		sentBy <- r.Header.Get("Authorization")
		return nil
	})
	alicesCredential := func() string {
		t.Helper()
		box.Must("call", "up", "echo", "--token", alice)
		return <-sentBy
	}

	leave()
	box.Expect(1, harness.Args("call up echo"), "no server")
	box.Write("mcp.yaml", whole)
	after := box.Await("up", func(s harness.Status) bool { return s.Ready() })
	var history []events.Event
	box.JSON(&history, "history", "up")
	if !after.Held || after.Digest != before.Digest || after.Revision != before.Revision || len(history) != 2 {
		t.Errorf("it was %+v, and came back as %+v with %d revisions", before, after, len(history))
	}
	harness.Lacks(t, box.Must("tools", "--json"), "unapproved")
	if got := alicesCredential(); got != "Bearer alices" {
		t.Errorf("after its return, her call came with %q", got)
	}

	for name, comeBack := range map[string]func(){
		"after a remove": func() {
			box.Must("remove", "up")
			box.Write("mcp.yaml", whole)
		},
		"at another URL": func() { box.Write("mcp.yaml", strings.Replace(whole, up.URL(), up.URL()+"?other", 1)) },
	} {
		giveCredential()
		leave()
		comeBack()
		box.AwaitReady("up")
		if got := alicesCredential(); got != "" {
			t.Errorf("%s, her call came with %q", name, got)
		}
	}
}
