//go:build unix

package integration_test

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// fromVault is an entry whose token is in the file "vault", and which counts the reads in "runs".
func fromVault(up *mcptest.Server) harness.Entry {
	return harness.HTTP(up).With("headers", map[string]string{"Authorization": "Bearer ${cmd:echo >>runs; cat vault}"})
}

func commandRuns(box *harness.Box) int {
	runs, _ := os.ReadFile(filepath.Join(box.Home, "runs"))
	return len(runs)
}

func TestACommandRunsAgainWhenItFailedOrItsOutputIsRefused(t *testing.T) {
	t.Parallel()
	box, up, other := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("a")}), mcptest.Start(t, mcptest.Options{})
	up.RequireAuth("Bearer first-secret")
	servers := harness.Servers{
		"s": fromVault(up).With("drift", "hold"), "other": harness.HTTP(other),
		"slow": harness.HTTP(other).With("headersHelper", "sleep 600"),
	}
	serve := box.Serve("--config", box.Config("mcp.json", servers))
	box.AwaitReady("other")
	harness.Contains(t, box.Await("s", func(s harness.Status) bool { return s.State == events.Invalid }).Error, "exit status 1", "no such file")
	box.Write("vault", "first-secret\n")
	box.AwaitReady("s")

	runs := commandRuns(box)
	servers["added"] = harness.HTTP(other)
	box.Config("mcp.json", servers)
	box.AwaitReady("added")
	if now := commandRuns(box); now != runs {
		t.Errorf("an unrelated change ran it %d times", now-runs)
	}

	box.Write("vault", "second-secret\n")
	up.SetQuiet(true)
	up.SetTools(mcptest.Tools("a", "unapproved")...)
	up.RequireAuth("Bearer second-secret")
	harness.Eventually(t, func() error {
		if result := box.Run("call", "s", "a"); result.Code != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	})
	harness.Lacks(t, box.Must("tools", "s"), "unapproved")
	harness.Lacks(t, serve.Log()+box.Must("status", "--json"), "first-secret", "second-secret")
}

func TestOnlyWhatRegistersAServerRunsItsCommand(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{})
	up.RequireAuth("Bearer a-secret")
	box.Write("vault", "a-secret")
	box.Serve()
	file := box.Config("mcp.json", harness.Servers{"s": fromVault(up), "twin": fromVault(up)})
	box.Expect(0, harness.Args("check", file), "was not run")
	box.Expect(0, harness.Args("apply --dry-run", file), "skipped", "was not run")
	if runs := commandRuns(box); runs != 0 {
		t.Fatalf("it ran %d times", runs)
	}
	box.Must("apply", file)
	box.AwaitReady("s", "twin")
	if runs := commandRuns(box); runs != 1 {
		t.Errorf("it ran %d times", runs)
	}
	box.Must("add", "added", up.URL(), "--header", "Authorization: Bearer ${cmd:echo a-secret}")
	box.AwaitReady("added")
}

func TestHeadersAreForwardedThroughAGatewayButNeverItsToken(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t).OnNATS(natstest.Start(t).URL()), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("a")})
	entry := harness.HTTP(up).With("forwardHeaders", []string{"x-request-id", "X-Key"})
	box.Worker("--config", box.Config("mcp.json", harness.Servers{
		"plain": entry, "many": entry.With("replicas", 2), "own": entry.With("sharing", "caller"),
	}))
	gateway, token := box.Gateway(), box.NewToken("alice")
	box.AwaitReady("plain", "many", "own")
	for _, c := range [][2]string{
		{"", `{"name":"plain__a"}`}, {"", `{"name":"many__a"}`}, {"", `{"name":"own__a"}`},
		{"?mode=search", `{"name":"call_tool","arguments":{"name":"plain__a"}}`},
	} {
		body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + c[1] + `}`
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, gateway.URL+"/mcp"+c[0], strings.NewReader(body))
		req.Header = http.Header{
			"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
			"X-Request-Id": {c[1]}, "X-Key": {token}, "X-Unlisted": {"b"},
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		answer, _ := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		got := up.Last("tools/call")
		if got == nil || got.Header.Get("X-Request-Id") != c[1] || got.Header.Get("X-Key")+got.Header.Get("Authorization")+got.Header.Get("X-Unlisted") != "" {
			t.Errorf("%s: the server got %+v, and the client %s", c[1], got, answer)
		}
	}
}
