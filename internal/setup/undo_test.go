package setup

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/internal/setup/edit"
)

const added = "\n[mcp_servers.more]\ncommand = \"more\"\n"

func TestRunningAgainTakesInOnlyWhatIsNewAndUndoRestoresAll(t *testing.T) {
	t.Parallel()
	m := newMachine(t, fourClients)
	before := m.files()
	m.setUp()
	m.replace(m.serversFile(), `"files": {`, "// mine\n"+`"mine": {"command": "mine"}, "files": {"excludeTools": ["x"],`)
	moved, servers := m.files(), m.read(m.serversFile())
	if m.setUp(); m.read(m.serversFile()) != servers {
		t.Errorf("a second run wrote\n%s", m.read(m.serversFile()))
	}
	m.wantFiles(moved)

	// The user has narrowed "files", which a client that comes later must not suffer.
	m.write(codexFile, m.read(codexFile)+added)
	m.write(cursorFile, `{"mcpServers": {"files": {"command": "npx", "args": ["-y", "@modelcontextprotocol/server-filesystem@1.2", "."]}}}`)
	before[m.path(codexFile)] += added
	before[m.path(cursorFile)] = m.read(cursorFile)
	m.setUp()
	m.wantServers("docs", "docs-gemini", "files", "files-cursor", "files-shop", "mine", "more")
	m.wantValue(m.serversFile(), `["x"]`, "mcpServers", "files", "excludeTools")

	m.undo()
	m.wantFiles(before)
	m.wantServers("mine")
	if u := m.undo(); len(u.Files)+len(u.Dropped) > 0 {
		t.Errorf("a second undo did %+v", u)
	}
}

func TestUndoRevertsOnlyItsOwnEditsInAFileThatChanged(t *testing.T) {
	t.Parallel()
	m := newMachine(t, fourClients)
	m.setUp()
	// Claude Code writes its file anew, one entry is replaced by hand, and another is copied.
	var top map[string]any
	m.must(json.Unmarshal([]byte(m.read(claudeFile)), &top))
	top["numStartups"] = 4
	rewritten, _ := json.MarshalIndent(top, "", "  ")
	m.write(claudeFile, string(rewritten))
	m.replace(codexFile, `args = ["stdio", "--server", "docs"]`, `args = ["mine"]`)
	m.write(cursorFile, `{"mcpServers": {"copy": {"command": "toolberth", "args": ["stdio", "--server", "docs-gemini"]}}}`)
	m.must(os.Remove(m.path(opencodeFile)))

	if u := m.undo(); !slices.Equal(u.Kept, []string{"docs-gemini"}) {
		t.Errorf("%+v", u)
	}
	m.Clients = []string{"zed"}
	m.setUp()
	m.wantValue(claudeFile, strings.Replace(fourClients[claudeFile], "3", "4", 1))
	m.wantValue(codexFile, `["mine"]`, "mcp_servers", "docs", "args")
	m.wantValue(codexFile, `"npx"`, "mcp_servers", "fs", "command")
	m.wantServers("docs-gemini")
}

func TestUndoOfOneClientKeepsWhatTheOthersUse(t *testing.T) {
	t.Parallel()
	m := newMachine(t, fourClients)
	m.setUp()
	m.Clients = []string{"Gemini CLI"}
	if m.undo(); m.read(geminiFile) != fourClients[geminiFile] || m.read(codexFile) == fourClients[codexFile] {
		t.Error(m.files())
	}
	m.wantServers("docs", "files", "files-shop")
}

func TestAFileThatCannotBeRestoredYetKeepsItsServers(t *testing.T) {
	t.Parallel()
	m := newMachine(t, fourClients)
	before := m.files()
	m.setUp()
	m.replace(geminiFile, "{", "{{")
	if _, err := Undo(m.Options, false); err == nil || !strings.Contains(err.Error(), "line 1") {
		t.Errorf("got %v", err)
	}
	m.wantServers("docs-gemini", "files")
	m.replace(geminiFile, "{{", "{")
	m.undo()
	m.wantFiles(before)
	m.wantServers()
}

func TestACrashAfterAnyStepLosesNothing(t *testing.T) {
	t.Parallel()
	for step, crash := range map[string]func(*machine){
		"the servers are in the journal": func(m *machine) {
			m.must(m.plan().AddServers(nil))
			m.must(os.Remove(m.serversFile()))
		},
		"the servers are written": func(m *machine) { m.must(m.plan().AddServers(nil)) },
		"a file's edits are in the journal": func(m *machine) {
			m.setUp()
			m.write(opencodeFile, fourClients[opencodeFile])
		},
	} {
		for _, again := range []bool{false, true} {
			t.Run(step, func(t *testing.T) {
				m := newMachine(t, fourClients)
				before := m.files()
				if crash(m); again {
					m.setUp()
					m.wantServers("docs", "docs-gemini", "files", "files-shop")
				}
				m.undo()
				m.wantFiles(before)
				m.wantServers()
			})
		}
	}
}

func TestAFileThatChangesAfterThePlanKeepsTheChange(t *testing.T) {
	t.Parallel()
	m := newMachine(t, fourClients)
	p := m.plan()
	m.replace(claudeFile, `"numStartups": 3`, `"numStartups": 4`)
	m.replace(claudeFile, `"mcp.js"`, `"new.js"`)
	m.must(p.AddServers([]string{"docs"}))
	m.must(p.EditClients())
	m.wantServers("docs-claude-code", "docs-gemini", "files")
	m.wantValue(claudeFile, "4", "numStartups")
	m.wantValue(claudeFile, `{"files": {"command": "node", "args": ["new.js"]}}`, "projects", "HOME/shop", "mcpServers")

	writes := 0
	m.must(editFile(m.DataDir, "test", m.path(claudeFile), func(doc *edit.Document) error {
		if writes++; writes == 1 {
			m.replace(claudeFile, `"numStartups": 4`, `"numStartups": 5`)
		}
		_, err := doc.Change(nil, []edit.Member{{Key: "ours", Value: true}})
		return err
	}))
	m.wantValue(claudeFile, "5", "numStartups")
	m.wantValue(claudeFile, "true", "ours")
}

func TestLinksAndModesStayAndWhatHoldsSecretsIsPrivate(t *testing.T) {
	t.Parallel()
	m := newMachine(t, map[string]string{"dotfiles/codex": fourClients[codexFile], ".codex/x": "", geminiFile: fourClients[geminiFile]})
	m.must(os.Symlink("../dotfiles/codex", m.path(codexFile)))
	m.must(os.Chmod(m.path(geminiFile), 0o444))
	m.setUp()
	m.wantServers("docs", "fs")
	if !strings.Contains(m.read("dotfiles/codex"), "toolberth") || m.read(geminiFile) != fourClients[geminiFile] {
		t.Error(m.files())
	}
	backups, _ := filepath.Glob(filepath.Join(Folder(m.DataDir), "backups", "*-codex-*"))
	if len(backups) != 1 || m.read(backups[0]) != fourClients[codexFile] {
		t.Fatalf("the backups are %v", backups)
	}
	for path, want := range map[string]os.FileMode{m.path(codexFile): 0o640, m.serversFile(): 0o600, journalPath(m.DataDir): 0o600, backups[0]: 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode() != want {
			t.Errorf("%s: %v, %v", path, info.Mode(), err)
		}
	}
}

func TestEntriesLearnWhereToolberthHasMoved(t *testing.T) {
	t.Parallel()
	m := newMachine(t, fourClients)
	before := m.files()
	m.Program = m.path("old/toolberth")
	m.setUp()
	m.Program = "/new/toolberth"
	m.setUp()
	m.wantValue(opencodeFile, `["/new/toolberth", "stdio", "--server", "files"]`, "mcp", "files", "command")
	m.undo()
	m.wantFiles(before)
}

func TestTheJournalKeepsItsFormat(t *testing.T) {
	t.Parallel()
	const original = `{"mcpServers": {"s": {"command": "x", "env": {"A": "b"}}}}`
	m := newMachine(t, map[string]string{claudeFile: original})
	m.setUp()
	golden, err := os.ReadFile("testdata/journal-v1.json")
	m.must(err)
	if got := m.read(journalPath(m.DataDir)); got != string(golden) {
		t.Errorf("the journal is\n%s", got)
	}
	for text, want := range map[string]string{`{"v": 2, "edits": {}}`: "newer", `{"v": 1, "ed`: "damaged"} {
		m.write(journalPath(m.DataDir), text)
		if _, err := Undo(m.Options, false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
	m.write(journalPath(m.DataDir), string(golden))
	if m.undo(); m.read(claudeFile) != original {
		t.Error(m.read(claudeFile))
	}
}
