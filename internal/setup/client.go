package setup

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// client is how one client writes and runs a server. Empty fields mean the usual.
type client struct {
	// name is the one that package config finds its files under, flag is the one for
	// --client, and dialect is that of its files.
	name, flag, dialect string
	// never says why none of the client's servers can be moved.
	never string

	// root is the path of its servers.
	root []string
	// command, env and headers are its keys for these, and urls those for a URL.
	command, env, headers string
	urls                  []string
	// commandIsList says that the arguments are in the command's key.
	commandIsList bool
	// stdioType is the "type" of an entry that has a command.
	stdioType string
	// ignoresCwd says that "cwd" in an entry has no effect.
	ignoresCwd bool
	// layered says that entries of one name in several files are merged key by key.
	layered bool

	// placeholders matches what the client fills in.
	placeholders *lazyregexp.Regexp
	// passesEnv says that a child gets the client's whole environment. Otherwise
	// variable is the format of a placeholder by which an entry passes one on.
	passesEnv bool
	variable  string

	// roots says that it offers the project folder as a root.
	roots bool
	asks  asks
	// editor says that the project is its ${workspaceFolder}, wherever it starts a child.
	editor bool
}

const (
	claudeCode    = "Claude Code"
	claudeDesktop = "Claude Desktop"
	codex         = "Codex"
	gemini        = "Gemini CLI"
	vscode        = "VS Code"
)

const dollarForms = `\$\{[^}]+\}|\$[A-Za-z_]\w*`

var (
	bracedNames = lazyregexp.New(`\$\{[^}]+\}`)
	dollarNames = lazyregexp.New(dollarForms)
	envNames    = lazyregexp.New(`\$\{env:[^}]+\}`)
	editorNames = lazyregexp.New(`\$\{(\w+:[^-}][^}]*|[a-z]+[A-Z]\w*|/|cwd|file)\}`)
)

var clients = withUsualKeys([]client{
	{name: claudeCode, flag: "claude-code", dialect: "claude", ignoresCwd: true, placeholders: bracedNames, passesEnv: true, roots: true, asks: asksUser},
	{name: codex, flag: "codex", dialect: "codex", root: []string{"mcp_servers"}, headers: "http_headers", layered: true, asks: asksUser},
	{name: gemini, flag: "gemini", dialect: "gemini", urls: []string{"httpUrl", "url"}, placeholders: dollarNames, variable: "$%s", roots: true},
	{
		name: "opencode", flag: "opencode", dialect: "opencode", root: []string{"mcp"}, env: "environment", commandIsList: true, stdioType: "local",
		layered: true, placeholders: lazyregexp.New(`\{(env|file):[^}]+\}`), passesEnv: true, roots: true,
	},
	{name: claudeDesktop, flag: "claude-desktop", dialect: "claude", ignoresCwd: true},
	{name: "Cursor", flag: "cursor", dialect: "cursor", placeholders: editorNames, variable: "${env:%s}", roots: true, asks: asksUser, editor: true},
	{
		name: vscode, flag: "vscode", dialect: "vscode", root: []string{"servers"},
		placeholders: editorNames, variable: "${env:%s}", roots: true, asks: asksUserOrModel, editor: true,
	},
	{
		name: "Windsurf", flag: "windsurf", dialect: "windsurf", urls: []string{"serverUrl", "url"},
		placeholders: lazyregexp.New(`\$\{(env|file):[^}]+\}`), variable: "${env:%s}",
	},
	{name: "Cline", flag: "cline", dialect: "cline", placeholders: envNames, variable: "${env:%s}"},
	{name: "Roo Code", flag: "roo", dialect: "roo", placeholders: editorNames, variable: "${env:%s}", editor: true},
	{name: "Zed", flag: "zed", dialect: "zed", root: []string{"context_servers"}, ignoresCwd: true},
	{
		name: "Crush", flag: "crush", dialect: "crush", root: []string{"mcp"}, ignoresCwd: true, layered: true,
		placeholders: lazyregexp.New(dollarForms + "|\\$\\(|`"), passesEnv: true,
	},
	{name: "Amazon Q", flag: "amazonq", dialect: "amazonq", ignoresCwd: true, placeholders: envNames, variable: "${env:%s}"},
	{name: "Kiro", flag: "kiro", dialect: "kiro", placeholders: bracedNames, variable: "${%s}"},
	{name: "Amp", flag: "amp", dialect: "amp", root: []string{"amp.mcpServers"}, placeholders: bracedNames, variable: "${%s}"},
	{name: "Continue", flag: "continue", dialect: "continue", placeholders: lazyregexp.New(`\$\{\{[^}]*\}\}`)},
	{
		name: "Goose", flag: "goose", dialect: "goose", root: []string{"extensions"}, command: "cmd", env: "envs", urls: []string{"uri"},
		placeholders: dollarNames, passesEnv: true,
	},
	{name: "LibreChat", flag: "librechat", dialect: "librechat", never: "LibreChat serves many people, often from a container; give it toolberth's URL instead"},
})

func withUsualKeys(all []client) []client {
	usual := func(key *string, value string) {
		if *key == "" {
			*key = value
		}
	}
	for i := range all {
		c := &all[i]
		usual(&c.command, "command")
		usual(&c.env, "env")
		usual(&c.headers, "headers")
		usual(&c.stdioType, "stdio")
		if c.root == nil {
			c.root = []string{"mcpServers"}
		}
		if c.urls == nil {
			c.urls = []string{"url"}
		}
	}
	return all
}

// ClientNames returns the names that [Options].Clients takes.
func ClientNames() []string {
	names := make([]string, len(clients))
	for i, c := range clients {
		names[i] = c.flag
	}
	return names
}

// CheckClient reports whether a name is a client's, as a flag, a dialect or people write it.
func CheckClient(name string) error {
	if clientNamed(name) == nil {
		return fmt.Errorf("there is no client %q; use one of %s", name, strings.Join(ClientNames(), ", "))
	}
	return nil
}

var withoutSeparators = strings.NewReplacer(" ", "", "-", "", "_", "")

func clientNamed(name string) *client {
	same := func(other string) bool {
		return strings.EqualFold(withoutSeparators.Replace(other), withoutSeparators.Replace(name))
	}
	i := slices.IndexFunc(clients, func(c client) bool { return same(c.name) || same(c.flag) || same(c.dialect) })
	if i < 0 {
		return nil
	}
	return &clients[i]
}
