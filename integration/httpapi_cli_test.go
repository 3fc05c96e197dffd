package integration_test

import (
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestCommandsPrintTheSameThroughTheHTTPAPI(t *testing.T) {
	t.Parallel()
	box, serve, api := startAPI(t, "--allow-network", "127.0.0.0/8")
	// CI has another home, and so no way to NATS or the key.
	ci := harness.New(t).With("TOOLBERTH_API_URL="+serve.URL, "TOOLBERTH_TOKEN="+api.token, "KEY=CANARY-1")
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo", "hidden")})
	entry := harness.HTTP(up).With("headers", map[string]string{"X-Key": "${KEY}"}).With("drift", "hold").With("excludeTools", []string{"hidden", "typo"})
	ci.Expect(0, harness.Args("apply --source infra", ci.Config("a.json", harness.Servers{"up": entry, "..": harness.HTTP(up).With("sharing", "caller")})), "added")
	ci.Expect(0, harness.Args("refresh --all"), "2 of 2 done")
	ci.Expect(0, harness.Args("add other", up.URL()), "added")
	ci.Expect(1, harness.Args("add other", up.URL()+"?x"), "--replace")
	ci.Expect(0, harness.Args("remove other"), "removed other")
	watch := ci.Start("watch")
	watch.AwaitStdout("up")
	up.SetTools(mcptest.Tools("echo", "hidden", "fresh")...)
	ci.Expect(0, harness.Args("refresh --all"), "up: refreshed")
	ci.With("V=secret").Expect(0, harness.Args("credential set .. --caller bob --header X-Key=env:V"), "Stored")

	for _, line := range []string{
		"tools", "tools up --catalog", "tools up echo", "tools UP", "search echo --json", "history up", "diff up", "diff up --json", "diff up 9",
		`call up echo {"n":1.50} --json`, "call up hidden", "token list --json", "credential list", "tasks get nothing", "audit --no-follow --act apply --json",
	} {
		if direct, remote := box.Run(harness.Args(line)...), ci.Run(harness.Args(line)...); direct != remote {
			t.Errorf("%s gives\n%+v\non NATS, and through the API\n%+v", line, direct, remote)
		}
	}
	if got := up.Last("tools/call").Header.Get("X-Key"); got != "CANARY-1" {
		t.Errorf("the variable arrived as %q", got)
	}
	ci.Expect(0, harness.Args("status up"), "up is ready", "infra", "held for approval")
	ci.Expect(0, harness.Args("approve up --yes"), "+ tool fresh", "approved")
	watch.AwaitStdout("+fresh")
	ci.Expect(0, harness.Args("tasks get --wait", strings.TrimSpace(ci.Must("call", "up", "echo", `{"n":"later"}`, "--task"))), "later")
	ci.Expect(1, harness.Args("remove up --token", strings.TrimSpace(ci.Must("token", "create", "ops", "--role", "admin"))), "needs the role owner")
	ci.Expect(2, harness.Args("workers"), "cannot work through the HTTP API")
	ci.Expect(2, harness.Args("status --tenant other"), `tenant "default"`)
	// What `toolberth env` exports does not choose the API.
	box.With("TOOLBERTH_URL="+serve.URL, "TOOLBERTH_TOKEN=wrong").Must("workers")

	// The source, and not the path, says what to prune.
	for _, from := range []*harness.Box{box.With("KEY=CANARY-2"), ci.With("KEY=CANARY-2")} {
		file := from.Config("b.json", harness.Servers{"up": entry.With("callTimeout", "9s")})
		dry := from.Expect(0, harness.Args("apply --source infra --prune --dry-run", file), "replaced", "callTimeout", "headers.X-Key", "pruned")
		harness.Lacks(t, dry.Stdout+dry.Stderr, "CANARY")
	}
	ci.Expect(0, harness.Args("apply --source infra --prune", ci.Config("c.json", harness.Servers{"up": entry})), "pruned")
	ci.Expect(0, harness.Args("token revoke ci"), "Revoked")
	if watch.Wait() != 1 {
		t.Errorf("a watch outlived its token: %s", watch.Log())
	}
}
