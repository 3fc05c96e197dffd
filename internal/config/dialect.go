package config

import (
	"fmt"
	"strings"
	"time"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// dialect holds what one client reads differently from the rest. Keys and rules that
// can mean only one thing are not here: they are accepted in every dialect.
type dialect struct {
	name string
	// timeoutUnit is the unit of a bare "timeout"; zero guesses it from the size.
	timeoutUnit time.Duration
	// timeoutIsForStart says that "timeout" is meant for starting and listing.
	timeoutIsForStart bool
	// timeoutSetting is the path of the file's own default for "timeout".
	timeoutSetting string
	// callTimeout is how long the client waits for a call, if longer than toolberth.
	callTimeout time.Duration
	// placeholders has the forms that expand, if more than those in braces.
	placeholders *lazyregexp.Regexp
	// emptyListAllowsAll says that an empty list of tools to offer is no list.
	emptyListAllowsAll bool
	// files has the names of the client's files and folders, in lower case.
	files []string
	// settings and marks have top-level paths and entry keys that give the client away.
	settings, marks []string
}

const (
	generic   = "generic"
	claude    = "claude"
	gemini    = "gemini"
	opencode  = "opencode"
	librechat = "librechat"
	zed       = "zed"
	crush     = "crush"
	amazonq   = "amazonq"
	kiro      = "kiro"
	goose     = "goose"
)

var dialects = []dialect{
	{name: generic},
	// Claude Desktop ignores "timeout", so its files hold other clients' units too.
	{name: claude, files: []string{"claude_desktop_config.json", ".claude.json", ".mcp.json", "managed-mcp.json", ".claude", ".claude-plugin"}},
	{name: "cursor", files: []string{".cursor"}},
	{name: "vscode", files: []string{".vscode"}},
	{name: "windsurf", files: []string{"windsurf", ".windsurf", ".codeium"}, marks: []string{"serverUrl"}},
	{
		name: gemini, timeoutUnit: time.Millisecond, callTimeout: 10 * time.Minute, placeholders: withDollarNames,
		files: []string{".gemini", "gemini-extension.json"}, marks: []string{"httpUrl", "trust"},
		settings: []string{"mcp.allowed", "mcp.excluded", "tools.exclude", "tools.core", "tools.sandbox"},
	},
	{name: "cline", timeoutUnit: time.Second, files: []string{"cline_mcp_settings.json"}, marks: []string{"autoApprove", "transportType"}},
	{name: "roo", timeoutUnit: time.Second, files: []string{".roo", "mcp_settings.json"}, marks: []string{"alwaysAllow", "watchPaths"}},
	{name: zed, timeoutUnit: time.Second, timeoutSetting: "context_server_timeout"},
	{
		name: opencode, timeoutUnit: time.Millisecond, timeoutIsForStart: true, timeoutSetting: "experimental.mcp_timeout",
		placeholders: lazyregexp.New(bracedForms + `|\{file:[^{}]*\}`),
		files:        []string{"opencode.json", "opencode.jsonc", "opencode", ".opencode"},
	},
	{name: "codex", callTimeout: 5 * time.Minute},
	{
		name: librechat, timeoutUnit: time.Millisecond, placeholders: lazyregexp.New(bracedForms + `|\{\{\s*\w+\s*\}\}`),
		files: []string{"librechat.yaml", "librechat.yml"}, marks: []string{"initTimeout", "chatMenu", "customUserVars", "serverInstructions"},
		settings: []string{"mcpSettings.allowedDomains"},
	},
	{name: "continue", files: []string{".continue"}},
	{name: "smg"},
	{
		name: crush, timeoutUnit: time.Second, timeoutIsForStart: true, callTimeout: 10 * time.Minute,
		placeholders: withDollarNames, emptyListAllowsAll: true, files: []string{"crush.json", ".crush.json", "crush", ".crush"},
	},
	// Kiro's editor and its command line share a file, which holds both units.
	{name: kiro, callTimeout: 2 * time.Minute, files: []string{".kiro"}, settings: []string{"powers", "includeMcpJson", "permissions.rules"}},
	{
		name: amazonq, timeoutUnit: time.Millisecond, callTimeout: 2 * time.Minute,
		files: []string{".amazonq", "amazonq"}, settings: []string{"useLegacyMcpJson", "toolsSettings", "toolAliases"},
	},
	{name: "amp"},
	{name: goose, timeoutUnit: time.Second, callTimeout: 5 * time.Minute, emptyListAllowsAll: true},
}

// Dialects returns the names that [Options].Dialect accepts.
func Dialects() []string {
	names := make([]string, len(dialects))
	for i, d := range dialects {
		names[i] = d.name
	}
	return names
}

func dialectNamed(name string) (dialect, error) {
	for _, d := range dialects {
		if d.name == fold(name) {
			return d, nil
		}
	}
	return dialect{}, fmt.Errorf("there is no dialect %q; use one of %s", name, strings.Join(Dialects(), ", "))
}
