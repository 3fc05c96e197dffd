//go:build interop && unix

package interop_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// The stock nats CLI must be on PATH.
func TestTheNATSCLIDrivesTheFleet(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	up.SetQuiet(true) // so that only a job can bring the change in
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up)}))
	box.AwaitReady("up")
	shell := func(line string) *harness.Process {
		path := "PATH=" + filepath.Dir(harness.Binary(t)) + string(os.PathListSeparator) + os.Getenv("PATH")
		return box.With(path).Program("sh", "-c", `eval "$(toolberth env)"; exec `+line)
	}

	watch := shell("nats kv watch toolberth_catalog")
	watch.AwaitStdout("default.up", `"type":"catalog-updated"`, `"added":["echo"]`)
	up.SetTools(mcptest.Tools("echo", "second")...)
	shell("nats pub -J toolberth.job.refresh.default.up ''").Output()
	watch.AwaitStdout("default.up", `"type":"catalog-updated"`, `"added":["second"]`)

	reply := shell(`nats request --raw toolberth.api.default.call '{"server":"up","tool":"second","arguments":{"n":1}}'`).Output()
	if !strings.Contains(reply, `"structuredContent":{"n":1}`) {
		t.Errorf("a call through the API gave %s", reply)
	}

	bad := map[string]string{
		"toolberth.job.refresh.default.up":     "'{not json'",
		"toolberth.job.refresh.default.nobody": "''",
		"toolberth.job.repaint.default.up":     "''",
		"toolberth.job.refresh.up":             "''",
	}
	listings := up.Counts().Listings
	for subject, body := range bad {
		shell("nats pub -J " + subject + " " + body).Output()
		serve.AwaitLog(subject + " ")
	}
	// A job that has left its work queue cannot be delivered, or logged, again.
	harness.Eventually(t, func() error {
		var info struct{ State struct{ Messages *int } }
		if decode(t, shell("nats stream info toolberth_jobs --json").Output(), &info); *info.State.Messages > 0 {
			return fmt.Errorf("%d jobs are still queued", *info.State.Messages)
		}
		return nil
	})
	for subject := range bad {
		if lines := serve.Logged(subject + " "); len(lines) != 1 {
			t.Errorf("the job on %s was logged %d times, want once: %q", subject, len(lines), lines)
		}
	}
	if got := up.Counts().Listings; got != listings {
		t.Errorf("bad jobs caused %d listings", got-listings)
	}
}
