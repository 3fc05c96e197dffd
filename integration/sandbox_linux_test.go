package integration_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/upstream/sandbox"
)

// snoop notes in its report what it could read and write, and then becomes the server.
const snoop = `report=$1/report; shift
for f in notes/a "$DATA/fleet.key" fleet.key mcp.json other.json /proc/$PPID/environ /proc/$PPID/cmdline; do
	cat "$f" >/dev/null 2>&1 && echo "read $f"
done >"$TMPDIR/report"
for f in notes/a outside mcp.json; do
	(echo >>"$f") 2>/dev/null && echo "wrote $f"
done >>"$TMPDIR/report"
echo "$HOME" >"$report.home"; cp "$TMPDIR/report" "$report"
exec "$@"`

func TestASandboxedServerCannotReadTheKeyWriteOutsideOrReachAListener(t *testing.T) {
	if err := sandbox.Supported(); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	box := harness.New(t)
	box.Write("notes/a", "text")
	snooper := func(name string, s *mcptest.Server, network bool) harness.Entry {
		box.Write(name+"/report", "it has not run")
		e := s.Endpoint(events.Stdio)
		e.Env["DATA"] = box.Data
		return harness.Entry{
			"command": "sh", "args": append([]string{"-c", snoop, "sh", name, e.Command}, e.Args...), "env": e.Env,
			"sandbox": map[string]any{"read": []string{"/"}, "write": []string{name}, "network": network},
		}
	}
	// A scripted server's child reaches it over loopback.
	reached, unreached := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")}), mcptest.Start(t, mcptest.Options{})
	file := box.Config("mcp.json", harness.Servers{
		"online":  snooper("online", reached, true),
		"private": snooper("private", reached, true).With("sharing", "caller").With("start", "on-use"),
		"offline": snooper("offline", unreached, false).With("backoffMin", "1h").With("backoffMax", "1h"),
		"missing": harness.Stdio(reached).With("sandbox", map[string]any{"read": []string{"later"}, "network": true}),
	})
	keyFile := box.Write("fleet.key", harness.NewKey())
	box = box.With("TOOLBERTH_KEY_FILE=" + keyFile)
	box.Write("../data/fleet.key", string(sure(os.ReadFile(keyFile))))
	serve := box.Serve("--config", file, "--config", box.Config("other.json", nil))

	box.AwaitReady("online", "private")
	box.Must("call", "private", "echo")
	refused := box.Await("offline", func(s harness.Status) bool { return s.Cause == events.CauseExited })
	if !strings.Contains(refused.Error, "socket: permission denied") {
		t.Errorf("with no network, the child ended with %q", refused.Error)
	}
	for _, name := range []string{"online", "private"} {
		if got := string(sure(os.ReadFile(filepath.Join(box.Home, name, "report")))); got != "read notes/a\n" {
			t.Errorf("%s reports:\n%s", name, got)
		}
	}
	for _, shown := range []string{box.Must("status", "online"), box.Must("check", file)} {
		if want := "reads /, writes " + box.Home + "/online, has the network"; !strings.Contains(shown, want) {
			t.Errorf("want %q in:\n%s", want, shown)
		}
	}

	invalid := box.Await("missing", func(s harness.Status) bool { return s.State == events.Invalid })
	if invalid.Cause != events.CauseSandbox || !strings.Contains(invalid.Error, "later, which does not exist") {
		t.Errorf("a missing path gives %s: %s", invalid.Cause, invalid.Error)
	}
	box.Write("later/a", "")
	box.Must("reconnect", "missing")
	box.AwaitReady("missing")

	home := strings.TrimSpace(string(sure(os.ReadFile(filepath.Join(box.Home, "online/report.home")))))
	if _, err := os.Stat(home); err != nil || home == box.Home {
		t.Errorf("its home is %s: %v", home, err)
	}
	serve.Stop()
	if _, err := os.Stat(home); err == nil {
		t.Errorf("%s is left", home)
	}
}
