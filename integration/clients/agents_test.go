//go:build clients && linux

package clients_test

import (
	"path/filepath"
	"runtime"
	"strings"

	"github.com/toolberth/toolberth/integration/harness"
)

// agent is a real coding agent, set up with the servers "files" and "all" and a rule that
// denies the tool write_file of the first.
type agent struct {
	name     string
	provider api
	// files are its settings, by their paths in the home folder. FILES and ALL stand for
	// the servers' commands.
	files map[string]string
	// tool returns its name for a server's tool.
	tool func(server, tool string) string
	// command returns the variables and the command line that ask the model at url once.
	command func(modules harness.Modules, url string) (variables, line []string)
}

// native returns the path of a program in the npm package for this processor. Install
// scripts, which would copy it to the package's command, are not run.
func native(modules harness.Modules, path string) string {
	return filepath.Join(modules.Dir, strings.Replace(path, "ARCH", strings.Replace(runtime.GOARCH, "amd64", "x64", 1), 1))
}

var agents = []agent{
	{
		name: "Claude Code", provider: anthropic,
		files: map[string]string{
			".claude.json": `{
  "hasCompletedOnboarding": true,
  "mcpServers": {
    "files": {"type": "stdio", "command": "FILES", "args": ["."]},
    "all": {"type": "stdio", "command": "ALL", "env": {"GREETING": "${WORD}"}}
  }
}
`,
			".claude/settings.json": `{"permissions": {"allow": ["mcp__files", "mcp__all"], "deny": ["mcp__files__write_file"]}}`,
		},
		tool: func(server, tool string) string { return "mcp__" + server + "__" + tool },
		command: func(modules harness.Modules, url string) (variables, line []string) {
			// With its tool search on, the model is sent no MCP tool until it asks.
			return []string{"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=mock", "ENABLE_TOOL_SEARCH=false", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"},
				[]string{native(modules, "@anthropic-ai/claude-code-linux-ARCH/claude"), "-p", "go"}
		},
	},
	{
		name: "Codex", provider: openAI,
		// Codex goes on without a server that is slow to start, unless it is required.
		files: map[string]string{".codex/config.toml": `model = "mock"
model_provider = "mock"

# Only for reading.
[mcp_servers.files]
command = "FILES"
args = ["."]
disabled_tools = ["write_file"]
default_tools_approval_mode = "approve"
required = true

[mcp_servers.all]
command = "ALL"
env_vars = ["WORD"]
default_tools_approval_mode = "approve"
required = true
`},
		tool: func(server, tool string) string { return "mcp__" + server + "." + strings.ReplaceAll(tool, "-", "_") },
		command: func(modules harness.Modules, url string) (variables, line []string) {
			return nil, []string{modules.Bin("codex"), "exec", "--skip-git-repo-check", "-c", `model_providers.mock={name="mock",base_url="` + url + `"}`, "go"}
		},
	},
	{
		name: "Gemini CLI", provider: google,
		files: map[string]string{".gemini/settings.json": `{
  // A comment, as Gemini CLI allows.
  "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}},
  "privacy": {"usageStatisticsEnabled": false},
  "mcpServers": {
    "files": {"command": "FILES", "args": ["."], "trust": true, "excludeTools": ["write_file"]},
    "all": {"command": "ALL", "env": {"GREETING": "$WORD"}, "trust": true}
  }
}
`},
		tool: func(server, tool string) string { return "mcp_" + server + "_" + tool },
		command: func(modules harness.Modules, url string) (variables, line []string) {
			return []string{"GOOGLE_GEMINI_BASE_URL=" + url, "GEMINI_API_KEY=mock"}, []string{modules.Bin("gemini"), "-m", "gemini-2.5-flash", "-p", "go"}
		},
	},
	{
		name: "opencode", provider: anthropic,
		files: map[string]string{".config/opencode/opencode.json": `{
  "$schema": "https://opencode.ai/config.json",
  "model": "anthropic/mock",
  "provider": {"anthropic": {"options": {"baseURL": "{env:MODEL_URL}/v1", "apiKey": "mock"}, "models": {"mock": {}}}},
  "permission": {"files_write_file": "deny"},
  "mcp": {
    "files": {"type": "local", "command": ["FILES", "."]},
    "all": {"type": "local", "command": ["ALL"], "environment": {"GREETING": "{env:WORD}"}}
  }
}
`},
		tool: func(server, tool string) string { return server + "_" + tool },
		command: func(modules harness.Modules, url string) (variables, line []string) {
			return []string{"MODEL_URL=" + url, "OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_AUTOUPDATE=1", "npm_config_offline=true"},
				[]string{native(modules, "opencode-linux-ARCH/bin/opencode"), "run", "go"}
		},
	},
}
