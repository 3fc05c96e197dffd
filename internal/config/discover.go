package config

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// Found is a client's config file that exists on this machine.
type Found struct {
	// Client is the client's name as people know it, such as "Claude Desktop".
	Client string `json:"client"`
	Path   string `json:"path"`
}

// Discover returns the config files of known clients in the project folder cwd,
// and then those of the user whose home is given. It opens none of them, so a
// file may turn out to hold no servers. An empty folder name is skipped.
func Discover(home, cwd string) []Found {
	// The variables describe the current user, and no other home.
	getenv := func(string) string { return "" }
	if own, _ := os.UserHomeDir(); own == home {
		getenv = os.Getenv
	}
	return discover(runtime.GOOS, getenv, home, cwd)
}

func discover(goos string, getenv func(string) string, home, cwd string) []Found {
	folder := func(variable, fallback string) string {
		if dir := getenv(variable); dir != "" || home == "" {
			return dir
		}
		return filepath.Join(home, fallback)
	}
	xdg := folder("XDG_CONFIG_HOME", ".config")
	apps, zedDir, zedFile := xdg, xdg, "zed/settings.json"
	gooseDir, gooseFile := xdg, "goose/config.yaml"
	switch goos {
	case "darwin":
		apps = folder("", "Library/Application Support")
	case "windows":
		apps = folder("APPDATA", "AppData/Roaming")
		zedDir, zedFile = apps, "Zed/settings.json"
		gooseDir, gooseFile = apps, "Block/goose/config/config.yaml"
	}
	var found []Found
	for _, c := range []struct{ client, dir, file string }{
		{"Claude Code", cwd, ".mcp.json"},
		{"Cursor", cwd, ".cursor/mcp.json"},
		{"VS Code", cwd, ".vscode/mcp.json"},
		{"Gemini CLI", cwd, ".gemini/settings.json"},
		{"Roo Code", cwd, ".roo/mcp.json"},
		{"Zed", cwd, ".zed/settings.json"},
		{"opencode", cwd, "opencode.json"},
		{"opencode", cwd, "opencode.jsonc"},
		{"opencode", cwd, ".opencode/opencode.json"},
		{"opencode", cwd, ".opencode/opencode.jsonc"},
		{"Codex", cwd, ".codex/config.toml"},
		{"LibreChat", cwd, "librechat.yaml"},
		{"Crush", cwd, ".crush.json"},
		{"Crush", cwd, "crush.json"},
		{"Amazon Q", cwd, ".amazonq/mcp.json"},
		{"Amazon Q", cwd, ".amazonq/default.json"},
		{"Amazon Q", cwd, ".amazonq/agents/*.json"},
		{"Amazon Q", cwd, ".amazonq/cli-agents/*.json"},
		{"Kiro", cwd, ".kiro/settings/mcp.json"},
		{"Kiro", cwd, ".kiro/agents/*.json"},
		{"Amp", cwd, ".amp/settings.json"},
		{"Claude Desktop", apps, "Claude/claude_desktop_config.json"},
		{"Claude Code", folder("CLAUDE_CONFIG_DIR", ""), ".claude.json"},
		{"Cursor", home, ".cursor/mcp.json"},
		{"VS Code", apps, "Code/User/mcp.json"},
		{"Windsurf", home, ".codeium/windsurf/mcp_config.json"},
		{"Gemini CLI", folder("GEMINI_CLI_HOME", ""), ".gemini/settings.json"},
		{"Cline", apps, "Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json"},
		{"Roo Code", apps, "Code/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json"},
		{"Zed", zedDir, zedFile},
		{"opencode", xdg, "opencode/config.json"},
		{"opencode", xdg, "opencode/opencode.json"},
		{"opencode", xdg, "opencode/opencode.jsonc"},
		{"Codex", folder("CODEX_HOME", ".codex"), "config.toml"},
		{"Continue", home, ".continue/config.yaml"},
		{"Crush", xdg, "crush/crush.json"},
		{"Amazon Q", home, ".aws/amazonq/mcp.json"},
		{"Amazon Q", home, ".aws/amazonq/default.json"},
		{"Amazon Q", home, ".aws/amazonq/agents/*.json"},
		{"Amazon Q", home, ".aws/amazonq/cli-agents/*.json"},
		{"Kiro", home, ".kiro/settings/mcp.json"},
		{"Kiro", home, ".kiro/agents/*.json"},
		{"Amp", xdg, "amp/settings.json"},
		{"Goose", gooseDir, gooseFile},
	} {
		if c.dir == "" {
			continue
		}
		names, _ := fs.Glob(os.DirFS(c.dir), c.file) // the patterns are well formed
		for _, name := range names {
			f := Found{c.client, filepath.Join(c.dir, name)}
			if info, err := os.Stat(f.Path); err == nil && info.Mode().IsRegular() && !slices.Contains(found, f) {
				found = append(found, f)
			}
		}
	}
	return found
}
