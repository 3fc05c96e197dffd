//go:build clients && linux

// Package clients_test moves real coding agents onto toolberth, with a mock of their
// models. They phone home, so it runs only where there is no network but loopback.
package clients_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// laptop is a home folder with every agent's settings, and a project.
type laptop struct {
	*harness.Box
	modules harness.Modules
	project string
}

// converse has an agent read the project's file, show a server's variables, and try the
// denied tool. It returns the tools that the model was offered.
func (l laptop) converse(t *testing.T, a agent) []string {
	m := startModel(t, a.provider, []call{
		{a.tool("files", "read_text_file"), `{"path":"note.txt"}`},
		{a.tool("all", "get-env"), `{}`},
		{a.tool("files", "write_file"), `{"path":"denied.txt","content":"x"}`},
	})
	variables, line := a.command(l.modules, m.url)
	// env starts the agent in the project, with the variables of the user's shell.
	l.For(t).With(variables...).Program("env", slices.Concat([]string{"-C", l.project, "PWD=" + l.project, "WORD=from-the-shell"}, line)...).Output()

	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.results) != len(m.script) {
		t.Fatalf("the model was offered %q, and got the results %q", m.offered, m.results)
	}
	harness.Contains(t, m.results[0], "the project's own note")
	harness.Contains(t, m.results[1], "from-the-shell")
	if _, err := os.Stat(filepath.Join(l.project, "denied.txt")); err == nil || slices.Contains(m.offered, m.script[2].name) {
		t.Errorf("the deny rule was not obeyed: %s", m.results[2])
	}
	return m.offered
}

func TestEachAgentKeepsItsToolsAndItsRulesThroughSetup(t *testing.T) {
	harness.RequireOnlyLoopback(t)
	l := laptop{Box: harness.New(t), modules: harness.NPM(t, "integration/clients")}
	l.project = filepath.Dir(l.Write("my project/note.txt", "the project's own note"))
	commands := strings.NewReplacer("FILES", l.modules.Bin("mcp-server-filesystem"), "ALL", l.modules.Bin("mcp-server-everything"))
	for _, a := range agents {
		for path, text := range a.files {
			l.Write(path, commands.Replace(text))
		}
	}
	before := map[string][]string{}
	for _, a := range agents {
		t.Run("before/"+a.name, func(t *testing.T) { before[a.name] = l.converse(t, a) })
	}

	harness.StopBackground(t, l.Data)
	t.Log(l.With("WORD=from-setup").Must("setup", "--yes"))
	for i, a := range agents {
		t.Run("after/"+a.name, func(t *testing.T) {
			l.Must("service", "stop") // so that this agent starts it, with the little that it may pass on
			if after := l.converse(t, a); !slices.Equal(after, before[a.name]) {
				t.Errorf("the model was offered\n%q\nand before setup\n%q", after, before[a.name])
			}
			harness.Eventually(t, func() error {
				audit := l.Must("audit", "--no-follow", "--json")
				if got := strings.Count(audit, `"read_text_file"`); got != i+1 || strings.Contains(audit, "write_file") {
					return fmt.Errorf("the calls through toolberth were %s", audit)
				}
				return nil
			})
		})
	}

	l.Must("setup", "--undo", "--yes")
	for _, a := range agents {
		t.Run("undone/"+a.name, func(t *testing.T) {
			for path := range a.files {
				text, err := os.ReadFile(filepath.Join(l.Home, path))
				if err != nil || strings.Contains(string(text), "--server") {
					t.Errorf("%s is %s, %v", path, text, err)
				}
			}
		})
	}
}
