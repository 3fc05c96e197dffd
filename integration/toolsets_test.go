package integration_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// toolsetConfig saves a file with the servers db and wiki, which are both up, and these tool sets.
func toolsetConfig(box *harness.Box, up *mcptest.Server, sets string) string {
	servers, _ := json.Marshal(harness.Servers{"db": harness.HTTP(up), "wiki": harness.HTTP(up)})
	return box.Write("mcp.json", fmt.Sprintf("{\"mcpServers\": %s,\n\"toolsets\": %s}", servers, sets))
}

func TestToolSetsAreAppliedPrunedAndRestored(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo", "drop")})
	serve := box.Serve("--allow-network", "127.0.0.0/8")
	file := toolsetConfig(box, up, `{"review": {"db": ["*", "!drop", "!drip"]}, "bad": {"db": [""]}}`)
	box.Expect(1, harness.Args("check", file), "tool set review: ok", `line 2: a glob of "db" is empty`)
	box.Expect(1, harness.Args("apply --source infra", file), "review (tool set)", "invalid: line 2")
	box.AwaitReady("db", "wiki")
	backup := filepath.Join(box.Home, "backup")
	box.Expect(0, harness.Args("backup", backup), "2 tool sets")

	remote := box.With("TOOLBERTH_API_URL="+serve.URL, "TOOLBERTH_TOKEN="+box.NewToken("ci", "--role", "owner"))
	for _, b := range []*harness.Box{box, remote} {
		harness.Contains(t, b.Must("toolsets"), "nothing matches db: !drip")
		for _, command := range []string{"tools", "search echo drop"} {
			shown := b.Expect(0, harness.Args(command+" --toolset review --json"), `"echo"`).Stdout
			harness.Lacks(t, shown, `"drop"`, "wiki")
		}
		b.Expect(1, harness.Args("tools --toolset bad"), `tool set "bad" cannot be used: line 2`)
	}

	toolsetConfig(box, up, `{"review": {"db": ["*", "!db__drop"]}}`)
	box.Expect(0, harness.Args("apply --dry-run", file), `tool set review: line 2: "db" names a tool with its server's prefix`)

	toolsetConfig(box, up, `{"review": {"wiki": ["*"]}}`)
	harness.Contains(t, box.Must("apply", file, "--source", "infra", "--prune", "--dry-run"), "changes db, wiki", "pruned")
	harness.Lacks(t, box.Must("apply", file, "--source", "other", "--prune", "--dry-run"), "pruned")
	harness.Contains(t, remote.Must("apply", file, "--source", "infra", "--prune"), "updated", "pruned")
	harness.Lacks(t, box.Must("toolsets"), "bad", "drop")
	harness.Contains(t, box.Must("audit", "--no-follow", "--caller", "ci", "--act", "toolset-*"), "toolset-apply", "toolset-remove")
	harness.Contains(t, box.Must("restore", backup), "tool set")
	harness.Contains(t, box.Must("toolsets"), "bad", "!drop")
}

func TestATokensToolSetHoldsAtEveryDoor(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo", "drop")})
	serve := box.Serve("--config", toolsetConfig(box, up, `{"review": {"db": ["*", "!drop"]}}`))
	box.AwaitReady("db", "wiki")
	token, nc := box.NewToken("alice", "--role", "owner", "--toolset", "review"), box.Connect()
	alice, api := visitor{t: t, url: serve.URL, token: token}, newAPIUser(t, serve.URL, token)
	signIn(t, serve.URL, token).awaitTools("db__echo")
	_, metadata := alice.try(visit{method: http.MethodGet, path: "/.well-known/oauth-protected-resource/mcp?toolset=review"})
	harness.Contains(t, metadata, `"resource":"`+serve.URL+`/mcp?toolset=review"`)

	shown := api.want(200, "GET", "/tools", "", `"echo"`).Raw + api.want(200, "GET", "/toolsets", "", `"tools":1`).Raw +
		askAPI(t, nc, "default", "catalog", map[string]any{"token": token}).Raw
	for _, path := range []string{"live?view=servers", "catalog?server=db", "toolsets"} {
		_, body := alice.try(visit{method: http.MethodGet, path: "/ui/api/" + path})
		shown += body
	}
	harness.Lacks(t, shown, "drop", "wiki")
	for _, path := range []string{"/calls", "/tasks"} {
		api.want(404, "POST", path, `{"server":"db","tool":"drop"}`)
	}
	harness.Contains(t, askAPI(t, nc, "default", "call", map[string]any{"token": token, "server": "db", "tool": "drop"}).Raw, "unknown-tool")
	api.want(403, "POST", "/tokens", `{"caller":"wider"}`)
	api.want(403, "POST", "/toolsets", `{"toolsets":{"review":{"*":["*"]}}}`)

	toolsetConfig(box, up, `{}`)
	for _, door := range []func() string{
		func() string { return askAPI(t, nc, "default", "catalog", map[string]any{"token": token}).Raw },
		func() string { return alice.call("db__drop", "{}") },
		func() string { _, body := api.send("GET", "/tools", ""); return body },
		func() string { _, body := alice.try(visit{method: http.MethodGet, path: "/ui/api/me"}); return body },
	} {
		harness.Eventually(t, func() error {
			if answer := door(); !strings.Contains(answer, `no tool set \"review\"`) {
				return fmt.Errorf("without its set, the token gets %s", answer)
			}
			return nil
		})
	}
	if n := up.Counts().Executions; n != 0 {
		t.Errorf("%d calls ran", n)
	}
}

func TestStdioFollowsAReloadedToolSetUnderItsOwnName(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	serve := box.Serve("--config", toolsetConfig(box, up, `{"review": {"db": ["*"]}}`))
	box.AwaitReady("db", "wiki")
	c := openStdio(t, box.Command("stdio", "--toolset", "review", "--name", "alice"), mcptest.LegacyVersion, "db__echo")
	box.Expect(1, harness.Args("stdio --toolset none"), `no tool set "none"`)
	box.Expect(1, harness.Args("stdio --toolset review --server wiki"), `tool set "review" has no server "wiki"`)
	box.Expect(2, harness.Args("stdio --toolset="), "the name is empty")

	toolsetConfig(box, up, `{"review": {"wiki": ["*"]}}`)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	noError(t, c.awaitTool(ctx, "wiki__echo"))
	if c.echo(ctx, "db__echo", "late") == nil {
		t.Errorf("a tool that left the set was called; the log has %s", serve.Log())
	}
	box.Start("audit", "--json", "--agent", "alice").AwaitStdout(`"caller":"local"`, `"agent":"alice"`, `"server":"db"`, `"outcome":"ok"`)
}
