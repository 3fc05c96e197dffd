package layout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/dialect"
	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

const maxUnreadNotes = 20

var (
	// otherPrograms are keys under which clients keep commands that are no MCP servers.
	otherPrograms = []string{"hooks", "lsp", "formatter", "agent_servers", "languages", "languageserver", "dap", "tasks", "launch", "terminal", "statusLine", "endpoints"}
	serverKey     = lazyregexp.New(`mcp|servers`)
	serverURL     = lazyregexp.New(`/(mcp|sse)/?(\?|$)`)
)

// noteUnread points out what looks like a server anywhere outside the lists that were read.
func (f *File) noteUnread(read map[*tree.Node]bool) {
	found := 0
	var walk func(n *tree.Node, path []string)
	walk = func(n *tree.Node, path []string) {
		if read[n] {
			return
		}
		if len(path) > 0 && looksLikeServer(n, path) {
			found++
			if found <= maxUnreadNotes {
				f.Notes = append(f.Notes, tree.Note{Line: n.Line, Text: fmt.Sprintf("%.200q is ignored: it looks like a server, but lies outside the list of servers", strings.Join(path, "."))})
			}
			return
		}
		for _, m := range n.Members {
			if !tree.HasKey(otherPrograms, m.Key) || m.Value.Get("mcpServers") != nil {
				walk(m.Value, append(path, strings.Trim(tree.QuoteKey(m.Key), `"`)))
			}
		}
		for i, item := range n.Items {
			walk(item, append(path, fmt.Sprint(i)))
		}
	}
	walk(f.Top, nil)
	if found > maxUnreadNotes {
		f.Notes = append(f.Notes, tree.Note{Text: fmt.Sprintf("%d more servers lie outside the list of servers", found-maxUnreadNotes)})
	}
}

// looksLikeServer asks for more than a command or a URL, unless the place suggests a server.
func looksLikeServer(n *tree.Node, path []string) bool {
	if !dialect.LooksLikeEntry(n) && !n.Get("cmd").Is(tree.Scalar) && !n.Get("uri").Is(tree.Scalar) && !n.Get("transport").Is(tree.Object) {
		return false
	}
	_, typed := dialect.Transport(strings.Join(n.Get("type").Scalars(), ""))
	return len(path) == 1 || typed || n.Get("args").Is(tree.List) || slices.ContainsFunc(n.Get("url").Scalars(), serverURL.MatchString) ||
		slices.ContainsFunc(path, func(key string) bool { return serverKey.MatchString(tree.Fold(key)) })
}
