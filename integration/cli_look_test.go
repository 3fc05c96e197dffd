package integration_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// serveOne starts serve with one scripted server on HTTP, called "up", and returns
// once that is ready. The entry has any more keys.
func serveOne(t *testing.T, more harness.Entry, tools ...string) (*harness.Box, *harness.Process, *mcptest.Server) {
	t.Helper()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: tools})
	entry := harness.HTTP(up)
	maps.Copy(entry, more)
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": entry}))
	box.AwaitReady("up")
	// From here on, no notification is missed.
	up.Wait(t, func(c mcptest.Counts) bool { return c.Streams == 1 })
	return box, serve, up
}

func TestStatusJSONHasTheContractsFields(t *testing.T) {
	t.Parallel()
	box, serve, _ := serveOne(t, nil, mcptest.Tools("a", "b")...)
	var got []map[string]any
	box.JSON(&got, "status")
	for field, want := range map[string]any{
		"tenant": "default", "name": "up", "state": "ready", "stale": false, "owner": serve.WorkerID, "revision": 1.0, "tools": 2.0, "error": "",
	} {
		if got[0][field] != want {
			t.Errorf("%s is %v, want %v", field, got[0][field], want)
		}
	}
	harness.Contains(t, box.Must("status"), "NAME STATE TOOLS REV LISTED", "up ready 2 1 ", "s ago 0 0 "+serve.WorkerID)
	harness.Contains(t, box.Must("workers"), serve.WorkerID+" running")
	if out := box.Must("status", "--tenant", "other", "--json"); out != "[]\n" {
		t.Errorf("another tenant's status is %q", out)
	}
	box.Expect(1, harness.Args("status UP"), `has no server "UP"; did you mean "up"?`)
	harness.Contains(t, box.Must("__complete", "status", ""), "up :4")
	harness.Contains(t, box.Must("__complete", "call", "up", ""), "a b :4")
}

func TestStatusExplainsEachFailureWithTheNextStep(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	locked, crashing := mcptest.Start(t, mcptest.Options{}), mcptest.Start(t, mcptest.Options{})
	locked.RequireAuth("Bearer right")
	crashing.Intercept("", func(r *mcptest.Request) *mcptest.Reply {
		r.Child.Stderr("FATAL: no database\n")
		return mcptest.Cut()
	})
	page := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Welcome</html>") })
	site, untrusted := httptest.NewServer(page), httptest.NewUnstartedServer(page)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	t.Cleanup(site.Close)
	t.Cleanup(untrusted.Close)
	box.Serve("--config", box.Config("mcp.json", harness.Servers{
		"missing": {"command": filepath.Join(box.Home, "no-such-server")}, "crashing": harness.Stdio(crashing), "locked": harness.HTTP(locked),
		"site": {"url": site.URL}, "untrusted": {"url": untrusted.URL}, "unset": {"url": "${NOT_SET}"},
		"gpu": harness.HTTP(locked).With("placement", map[string]string{"gpu": "yes"}),
	}))
	for name, want := range map[string][]string{
		"missing":   {"The command no-such-server could not be started", "Next: Install it"},
		"crashing":  {"exited.", "| FATAL: no database"},
		"locked":    {"locked is needs-auth", "`toolberth login locked`"},
		"site":      {"not as an MCP server", "Next: Check the URL's path"},
		"untrusted": {"No trusted TLS connection"},
		"unset":     {"unset is invalid", "NOT_SET", "`toolberth check FILE`"},
		"gpu":       {"No running worker owns", "--label gpu=yes"},
	} {
		box.Await(name, func(s harness.Status) bool { return s.Error != "" })
		harness.Contains(t, box.Must("status", name), want...)
	}
	harness.Lacks(t, box.Must("status")+box.Must("status", "crashing"), "its last output:")
	box.Expect(1, harness.Args("call unset any"), "unavailable (not run)", "`toolberth check FILE`")
	box.Expect(1, harness.Args("tools locked"), "has no catalog: it is needs-auth")
}

func TestAServerThatFailsItsCallsDoesNotLookHealthy(t *testing.T) {
	t.Parallel()
	box, _, _ := serveOne(t, nil, mcptest.Tools("error", "echo")...)
	for range 3 {
		box.Expect(1, harness.Args("call up error"), "the tool reported an error")
	}
	harness.Contains(t, box.Must("status"), "up failing", "last 3 calls failed")
	harness.Contains(t, box.Must("status", "up"), "lists its tools, but its last 3 calls failed", "3 done, 3 failed")
	if s := box.Status()["up"]; !s.Failing || s.State != events.Ready {
		t.Errorf("the status is %+v", s)
	}
	box.Must("call", "up", "echo")
	harness.Contains(t, box.Must("status"), "up ready")
}

func TestToolsShowsDefinitionsUnchangedAndSaysWhatItLeftOut(t *testing.T) {
	t.Parallel()
	const exact = `{"name":"exact","z":9007199254740993,"a":1.50,"description":"<b> & more\nsecond line","inputSchema":{"type":"object"}}`
	box, _, up := serveOne(t, harness.Entry{"excludeTools": []string{"hidden"}}, exact, mcptest.Tool("hidden"), mcptest.Tool("exact"))
	r := box.Expect(0, harness.Args("tools"), "up exact <b> & more", `skipped tool "exact"`, "1 tool hidden by its filters")
	harness.Lacks(t, r.Stdout, "hidden", "second line")
	for _, line := range []string{"tools --json", "tools up --catalog", "tools up exact"} {
		var compact bytes.Buffer
		if err := json.Compact(&compact, []byte(box.Must(harness.Args(line)...))); err != nil {
			t.Fatal(err)
		}
		harness.Contains(t, compact.String(), exact)
	}
	box.Expect(1, harness.Args("tools up hidden"), `offers no tool "hidden"`)

	up.SetPrompts(mcptest.Prompt("greet"))
	up.SetResources(mcptest.Resource("file:///a"))
	up.SetTemplates(mcptest.Template("file:///{name}"))
	box.Must("refresh", "up")
	harness.Lacks(t, box.Expect(0, harness.Args("tools up --kind prompts"), "up greet").Stdout, "exact")
	box.Expect(0, harness.Args("tools --kind all"), "up tool exact", "up prompt greet", "up resource file:///a", "up template file:///{name}")
}

func TestAServersTextCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	const nasty = `\u001b[2J\u009b\u202e\u0007\r`
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{})
	box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": harness.Stdio(up)}))
	box.AwaitReady("up")
	watch := box.Start("watch")
	watch.AwaitStdout("up", "ready")
	up.SetTools(mcptest.Tool("echo"), `{"name":"t`+nasty+`","description":"d`+nasty+`x","inputSchema":{"type":"object"}}`)
	up.Handle("echo", func(r *mcptest.Request) *mcptest.Reply {
		r.Child.Stderr("err\x1b[2J\u202e\n")
		return mcptest.Result(`{"content":[{"type":"text","text":"r` + nasty + `x"}]}`)
	})
	outputs := map[string]string{"event": watch.AwaitStdout("catalog-updated", "+echo")}
	run := func(lines ...string) {
		for _, line := range lines {
			r := box.Run(harness.Args(line)...)
			outputs[line] = r.Stdout + r.Stderr
		}
	}
	run("tools", "history up", "diff up", "call up echo")
	up.Answer("tools/list", &mcptest.Reply{Error: `{"code":-32603,"message":"e` + nasty + `x"}`})
	run("refresh up", "status", "status up")
	for line, output := range outputs {
		if strings.ContainsAny(output, "\x1b\u009b\u202e\a\r") || !strings.Contains(output, `\u202e`) {
			t.Errorf("%s printed %q", line, output)
		}
	}
}

func TestWatchPrintsTheStateThenEventsAndResumes(t *testing.T) {
	t.Parallel()
	box, _, up := serveOne(t, nil, mcptest.Tool("a"))
	watch := box.Start("watch", "--json")
	watch.AwaitStdout(`"type":"state"`, `"state":"ready"`)
	up.SetTools(mcptest.Tool("b"))
	var seen struct {
		events.Event
		Position uint64
	}
	if err := json.Unmarshal([]byte(watch.AwaitStdout(`"catalog-updated"`, `"revision":2`)), &seen); err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(seen.Added, []string{"b"}) || !slices.Equal(seen.Removed, []string{"a"}) || !seen.Breaking {
		t.Errorf("the event is %+v", seen)
	}
	watch.Stop()

	up.SetTools(mcptest.Tools("b", "c")...)
	box.Await("up", func(s harness.Status) bool { return s.Revision == 3 })
	resumed := box.Start("watch", "--after", fmt.Sprint(seen.Position))
	resumed.AwaitStdout("revision 3")
	box.Must("remove", "up")
	resumed.AwaitStdout("removed")
	harness.Contains(t, resumed.Stdout(), "up catalog-updated revision 3: +c")
	harness.Lacks(t, resumed.Stdout(), "revision 2")
}
