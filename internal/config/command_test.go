//go:build unix

package config

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/internal/config/disk"
)

// withCommands reads an entry in dir, and runs its commands.
func withCommands(t *testing.T, dir, entry string) (server Server) {
	t.Helper()
	runner := NewRunner(slog.New(slog.DiscardHandler))
	defer runner.Close()
	lookup := func(name string) (string, bool) { return "${cmd:touch ran}", name == "TRAP" }
	if err := runner.Await(t.Context(), func(outputs map[Command]Output) []Server {
		server = Entry("s", []byte(entry), dir, Options{Outputs: outputs, LookupEnv: lookup})
		return []Server{server}
	}); err != nil {
		t.Fatal(err)
	}
	return server
}

func TestCommandsFillInTheirPlaces(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := withCommands(t, dir, `{"command": "srv --key ${cmd:echo 'a  b' $(echo c) | awk '{print $3}'}",
		"args": ["${cmd:echo x >>runs; echo once}", "${cmd:echo x >>runs; echo once}", "$${cmd:no}", "${cmd:echo \"${env:FIRST}-2\"}"],
		"env": {"FIRST": "${cmd:printf 'first\\r\\n'}"}}`)
	if want := []string{"--key", "c", "once", "once", "${cmd:no}", "first-2"}; !slices.Equal(s.Spec.Endpoint.Args, want) {
		t.Errorf("args %q; %s", s.Spec.Endpoint.Args, s.Spec.Invalid)
	}
	if runs, _ := os.ReadFile(filepath.Join(dir, "runs")); string(runs) != "x\n" {
		t.Errorf("the runs are %q", runs)
	}
	if !slices.Contains(s.Spec.Endpoint.Secrets, "once") || strings.Contains(s.Shown.Target(), "once") {
		t.Errorf("secrets %q, shown as %s", s.Spec.Endpoint.Secrets, s.Shown.Target())
	}
}

func TestAHeadersHelperIsToldItsServerAndWins(t *testing.T) {
	t.Parallel()
	s := withCommands(t, t.TempDir(), `{"url": "${cmd:echo http://localhost:1/}", "headers": {"X-A": "static", "X-B": "kept"},
		"headersHelper": "printf '{\"x-a\": \"Bearer %s@%s\"}' $CLAUDE_CODE_MCP_SERVER_NAME $CLAUDE_CODE_MCP_SERVER_URL"}`)
	ep := s.Spec.Endpoint
	if ep.Headers["X-A"] != "Bearer s@http://localhost:1/" || ep.Headers["X-B"] != "kept" || !slices.Contains(ep.Secrets, "s@http://localhost:1/") {
		t.Errorf("%+v; %s", ep, s.Spec.Invalid)
	}
}

func TestOnlyACommandThatIsWrittenInAUsableEntryRuns(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "trap"), []byte("A=${cmd:touch ran}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for entry, invalid := range map[string]string{
		`"args": ["${TRAP}", "${file:trap}", "${cmd:cat trap}"]`:    "",
		`"env": {"A": "; touch ran"}, "args": ["${cmd:echo ${A}}"]`: "",
		`"args": ["${cmd:touch ran}"], "disabled": true`:            "",
		`"args": ["${cmd:touch ran}"], "sharing": "nobody"`:         "sharing must be",
		`"args": ["$(touch ran)"]`:                                  "does not run",
		`"envFile": "trap"`:                                         "never run",
		`"args": ["${cmd:${cmd:echo touch ran}}"]`:                  "inside a command",
		`"args": ["-c", "echo ${cmd:echo '; touch ran'}"]`:          "as code",
	} {
		s := withCommands(t, dir, `{"command": "sh", `+entry+`}`)
		if !strings.Contains(s.Spec.Invalid, invalid) || (invalid == "") != (s.Spec.Invalid == "") || disk.Exists(filepath.Join(dir, "ran")) {
			t.Fatalf("%s: %q; ran: %t", entry, s.Spec.Invalid, disk.Exists(filepath.Join(dir, "ran")))
		}
	}
}

func TestAFailedCommandGivesItsCauseAndNoSecret(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"echo hunter2; echo hunter2: Vault is sealed >&2; exit 2": "failed (exit status 2): is sealed",
		"no-such-program-hunter2":                                 "not found",
		"true":                                                    "printed nothing",
		"yes hunter2":                                             "printed more than",
		"echo hunter2":                                            "JSON object",
	} {
		s := withCommands(t, t.TempDir(), `{"url": "http://localhost:1/", "headersHelper": "`+line+`"}`)
		if !strings.Contains(s.Spec.Invalid, want) || strings.Contains(s.Spec.Invalid, "hunter2") || s.Spec.Waiting {
			t.Errorf("%s: %q", line, s.Spec.Invalid)
		}
	}
}

func TestASlowCommandIsEnded(t *testing.T) {
	t.Parallel()
	got := Command{Line: "sleep 600 & sleep 600", Dir: t.TempDir()}.Run(context.Background(), time.Millisecond)
	if !strings.Contains(got.Failure, "did not end within") {
		t.Errorf("%+v", got)
	}
}

func TestALocalClientGetsTheReadersOutputAndRunsNothing(t *testing.T) {
	t.Parallel()
	s := withCommands(t, t.TempDir(), `{"command": "srv", "sharing": "project", "args": ["${cmd:echo from-reader}", "${ONLY_HERE}"]}`)
	ep, err := Reread(&s.Spec, t.TempDir(), Options{LookupEnv: func(string) (string, bool) { return "client", true }})
	if err != nil || !slices.Equal(ep.Args, []string{"from-reader", "client"}) {
		t.Errorf("%q, %v", ep.Args, err)
	}
}

func TestABadNameToForwardIsAFault(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{"authorization": "(Authorization) holds the client's credential", "X-*": "is a glob", "X: 1": "not a valid"} {
		s := Entry("s", []byte(`{"url": "http://localhost:1/", "forwardHeaders": ["`+name+`"]}`), ".", Options{})
		if !strings.Contains(s.Spec.Invalid, want) {
			t.Errorf("%s: %q", name, s.Spec.Invalid)
		}
	}
}
