package setup

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/toolberth/toolberth/internal/background"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/setup/edit"
)

const (
	claudeFile   = ".claude.json"
	codexFile    = ".codex/config.toml"
	geminiFile   = ".gemini/settings.json"
	opencodeFile = ".config/opencode/opencode.json"
	cursorFile   = ".cursor/mcp.json"
)

// machine is a home with clients' files in it. In their text, HOME stands for that folder.
type machine struct {
	*testing.T
	Options
}

func newMachine(t *testing.T, files map[string]string) *machine {
	t.Helper()
	dir := t.TempDir()
	m := &machine{t, Options{Home: filepath.Join(dir, "home"), DataDir: filepath.Join(dir, "data"), Program: "/bin/toolberth", WillList: true}}
	m.Folder = m.path("project")
	for name, text := range files {
		m.write(name, text)
	}
	return m
}

func (m *machine) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *machine) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(m.Home, name)
}

func (m *machine) write(name, text string) {
	m.Helper()
	m.must(os.MkdirAll(filepath.Dir(m.path(name)), 0o700))
	m.must(os.WriteFile(m.path(name), []byte(strings.ReplaceAll(text, "HOME/", m.Home+"/")), 0o640))
}

func (m *machine) read(name string) string {
	m.Helper()
	data, err := os.ReadFile(m.path(name))
	m.must(err)
	return strings.ReplaceAll(string(data), m.Home+"/", "HOME/")
}

// replace edits a file as its user would.
func (m *machine) replace(name, old, with string) {
	m.Helper()
	if !strings.Contains(m.read(name), old) {
		m.Fatalf("%s lacks %q:\n%s", name, old, m.read(name))
	}
	m.write(name, strings.Replace(m.read(name), old, with, 1))
}

// files returns all that is in the home.
func (m *machine) files() map[string]string {
	files := map[string]string{}
	m.must(filepath.WalkDir(m.Home, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files[path] = m.read(path)
		}
		return err
	}))
	return files
}

func (m *machine) wantFiles(want map[string]string) {
	m.Helper()
	if diff := cmp.Diff(want, m.files()); diff != "" {
		m.Error(diff)
	}
}

// wantValue compares a value in a file with JSON text.
func (m *machine) wantValue(name, want string, at ...string) {
	m.Helper()
	got, err := edit.Parse(name, []byte(m.read(name)))
	m.must(err)
	wanted, err := edit.Parse("want.json", []byte(want))
	m.must(err)
	if diff := cmp.Diff(wanted.Get(), got.Get(at...)); diff != "" {
		m.Errorf("%s %q: %s", name, at, diff)
	}
}

func (m *machine) plan() *Plan {
	m.Helper()
	p, err := NewPlan(m.Options)
	m.must(err)
	unlock, err := Lock(m.DataDir)
	m.must(err)
	unlock()
	return p
}

func (m *machine) setUp() *Plan {
	m.Helper()
	p := m.plan()
	m.must(p.AddServers(nil))
	m.must(p.EditClients())
	return p
}

func (m *machine) undo() *Undone {
	m.Helper()
	u, err := Undo(m.Options, false)
	m.must(err)
	return u
}

func (m *machine) serversFile() string { return background.ServersFile(m.DataDir) }

// reading gives every variable its own name in brackets.
func (m *machine) reading() config.Options {
	return config.Options{Home: m.Home, LookupEnv: func(name string) (string, bool) { return "[" + name + "]", true }}
}

func (m *machine) servers() *config.File {
	m.Helper()
	file, err := config.Load(m.serversFile(), m.reading())
	m.must(err)
	return file
}

func (m *machine) wantServers(want ...string) {
	m.Helper()
	var names []string
	for _, s := range m.servers().Servers {
		if names = append(names, s.Spec.Name); s.Spec.Invalid != "" || len(s.Notes) > 0 {
			m.Errorf("%s: %s %v", s.Spec.Name, s.Spec.Invalid, s.Notes)
		}
	}
	if diff := cmp.Diff(want, names); diff != "" {
		m.Error(diff)
	}
}
