// Package dialect says which client wrote a config file, and what that client reads
// differently from the rest.
package dialect

import (
	"fmt"
	"strings"
	"time"

	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// Dialect holds what one client reads differently from the rest. Keys and rules that
// can mean only one thing are not here: they are accepted in every dialect.
type Dialect struct {
	Name string
	// Guessed is set when nothing but the entries' keys tells the dialect.
	Guessed bool
	// TimeoutUnit is the unit of a bare "timeout"; zero guesses it from the size.
	TimeoutUnit time.Duration
	// TimeoutIsForStart says that "timeout" is meant for starting and listing.
	TimeoutIsForStart bool
	// TimeoutSetting is the path of the file's own default for "timeout".
	TimeoutSetting string
	// CallTimeout is how long the client waits for a call, if longer than toolberth.
	CallTimeout time.Duration
	// Placeholders has the forms that expand, if more than those in braces.
	Placeholders *lazyregexp.Regexp
	// Backquotes says that the client runs what is between them.
	Backquotes bool
	// EmptyListAllowsAll says that an empty list of tools to offer is no list.
	EmptyListAllowsAll bool
	// files has the names of the client's files and folders, in lower case.
	files []string
	// settings and marks have top-level paths and entry keys that give the client away.
	settings, marks []string
}

// The names of the dialects that code refers to.
const (
	Generic   = "generic"
	Claude    = "claude"
	Gemini    = "gemini"
	Opencode  = "opencode"
	LibreChat = "librechat"
	Zed       = "zed"
	Crush     = "crush"
	AmazonQ   = "amazonq"
	Kiro      = "kiro"
	Goose     = "goose"
)

var dialects = []Dialect{
	{Name: Generic},
	// Claude Desktop ignores "timeout", so its files hold other clients' units too.
	{Name: Claude, files: []string{"claude_desktop_config.json", ".claude.json", ".mcp.json", "managed-mcp.json", ".claude", ".claude-plugin"}},
	{Name: "cursor", files: []string{".cursor"}},
	{Name: "vscode", files: []string{".vscode"}},
	{Name: "windsurf", files: []string{"windsurf", ".windsurf", ".codeium"}, marks: []string{"serverUrl"}},
	{
		Name: Gemini, TimeoutUnit: time.Millisecond, CallTimeout: 10 * time.Minute, Placeholders: expand.WithDollarNames,
		files: []string{".gemini", "gemini-extension.json"}, marks: []string{"httpUrl", "trust"},
		settings: []string{"mcp.allowed", "mcp.excluded", "tools.exclude", "tools.core", "tools.sandbox"},
	},
	{Name: "cline", TimeoutUnit: time.Second, files: []string{"cline_mcp_settings.json"}, marks: []string{"autoApprove", "transportType"}},
	{Name: "roo", TimeoutUnit: time.Second, files: []string{".roo", "mcp_settings.json"}, marks: []string{"alwaysAllow", "watchPaths"}},
	{Name: Zed, TimeoutUnit: time.Second, TimeoutSetting: "context_server_timeout"},
	{
		Name: Opencode, TimeoutUnit: time.Millisecond, TimeoutIsForStart: true, TimeoutSetting: "experimental.mcp_timeout",
		Placeholders: expand.WithBareFiles,
		files:        []string{"opencode.json", "opencode.jsonc", "opencode", ".opencode"},
	},
	{Name: "codex", CallTimeout: 5 * time.Minute},
	{
		Name: LibreChat, TimeoutUnit: time.Millisecond, Placeholders: expand.WithUserFields,
		files: []string{"librechat.yaml", "librechat.yml"}, marks: []string{"initTimeout", "chatMenu", "customUserVars", "serverInstructions"},
		settings: []string{"mcpSettings.allowedDomains"},
	},
	{Name: "continue", files: []string{".continue"}},
	{Name: "smg"},
	{
		Name: Crush, TimeoutUnit: time.Second, TimeoutIsForStart: true, CallTimeout: 10 * time.Minute,
		Placeholders: expand.WithDollarNames, Backquotes: true, EmptyListAllowsAll: true, files: []string{"crush.json", ".crush.json", "crush", ".crush"},
	},
	// Kiro's editor and its command line share a file, which holds both units.
	{Name: Kiro, CallTimeout: 2 * time.Minute, files: []string{".kiro"}, settings: []string{"powers", "includeMcpJson", "permissions.rules"}},
	{
		Name: AmazonQ, TimeoutUnit: time.Millisecond, CallTimeout: 2 * time.Minute,
		files: []string{".amazonq", "amazonq"}, settings: []string{"useLegacyMcpJson", "toolsSettings", "toolAliases"},
	},
	{Name: "amp"},
	{Name: Goose, TimeoutUnit: time.Second, CallTimeout: 5 * time.Minute, EmptyListAllowsAll: true},
}

// Names returns the name of every dialect.
func Names() []string {
	names := make([]string, len(dialects))
	for i, d := range dialects {
		names[i] = d.Name
	}
	return names
}

// Named returns the dialect of that name, in any letter case.
func Named(name string) (Dialect, error) {
	for _, d := range dialects {
		if d.Name == tree.Fold(name) {
			return d, nil
		}
	}
	return Dialect{}, fmt.Errorf("there is no dialect %q; use one of %s", name, strings.Join(Names(), ", "))
}

// IsAgentFile reports whether top-level lists of tools are those of an Amazon Q or Kiro agent.
func (d Dialect) IsAgentFile() bool { return d.Name == AmazonQ || d.Name == Kiro }
