package config

import (
	"os"
	"path/filepath"
	"testing"
)

func TestDiscoverFollowsTheVariablesThatMoveAClientsFolder(t *testing.T) {
	t.Parallel()
	home, moved := t.TempDir(), t.TempDir()
	must(t, os.Mkdir(filepath.Join(moved, ".gemini"), 0o700))
	want := []Found{{"Claude Code", filepath.Join(moved, ".claude.json")}, {"Gemini CLI", filepath.Join(moved, ".gemini", "settings.json")}}
	for _, path := range []string{want[0].Path, want[1].Path, filepath.Join(home, ".claude.json")} {
		must(t, os.WriteFile(path, nil, 0o600))
	}
	variables := map[string]string{"CLAUDE_CONFIG_DIR": moved, "GEMINI_CLI_HOME": moved}
	for _, goos := range []string{"linux", "darwin", "windows"} {
		equal(t, goos, discover(goos, func(name string) string { return variables[name] }, home, ""), want)
	}
}
