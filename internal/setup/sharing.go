package setup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

const (
	// bySession gives each client process a connection of its own, as it had.
	bySession = "session"
	// byProject gives one to the clients that are open in one folder.
	byProject = "project"
)

var (
	// stateless matches the packages, programs and images whose calls do not depend on earlier
	// ones, but through files or services that all their processes share anyway.
	stateless = lazyregexp.New(`(^|[/\\])(` +
		`(@modelcontextprotocol[/\\]|mcp-)server-(filesystem|memory|git|github|gitlab|fetch|time|slack|brave-search|google-maps)|` +
		`github-mcp-server|context7-mcp|notion-mcp-server|brave-search-mcp-server|tavily-mcp|exa-mcp-server` +
		`)([@:=][\w.=^~-]+|\.cmd|\.exe|[/\\]dist[/\\][\w.]+js|[/\\]bin[/\\][\w.]+js)?$`)
	browser = lazyregexp.New(`(?i)playwright|puppeteer|chrom(e|ium)|browser|selenium`)
	// projectTool matches the programs that look in their working folder for what to run.
	projectTool = lazyregexp.New(`^(uv|poetry|pdm|python[\d.]*|npm|pnpm|yarn|bun|deno|make|just|go|cargo|bundle|mix|dotnet|gradle|mvn)(\.exe|\.cmd)?$`)
)

// sharing returns who may share a connection with no one noticing, or "" for everyone.
func (ep endpoint) sharing() string {
	switch {
	case ep.URL != "" && (ep.isLoopback() || browser.MatchString(ep.URL)):
		return bySession
	case ep.URL != "":
		return ""
	case slices.ContainsFunc(ep.words(), stateless.MatchString) && !slices.ContainsFunc(ep.words(), browser.MatchString):
		return byProject
	}
	return bySession
}

// needsFolder reports whether a command is likely to start only in this folder.
func (ep endpoint) needsFolder(dir string) bool {
	return projectTool.MatchString(filepath.Base(ep.Command)) || slices.ContainsFunc(ep.words(), func(word string) bool {
		if _, value, ok := strings.Cut(word, "="); ok {
			word = value
		}
		_, err := os.Stat(filepath.Join(dir, word))
		return err == nil && isRelative(word) && filepath.Clean(word) != "."
	})
}

// isRelative reports whether a path in an entry starts at the working folder.
func isRelative(path string) bool {
	return !filepath.IsAbs(path) && !strings.HasPrefix(path, "~") && !strings.HasPrefix(path, "${")
}
