package cli

import (
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/node"
)

// ownToken matches the start of a token that toolberth made.
var ownToken = regexp.MustCompile(`\btbt_\w+_`)

// noteLoops adds a warning to each entry that looks like toolberth itself. Only running
// it can tell, since another fleet's gateway looks much the same.
func noteLoops(file *config.File, dataDir string) {
	_, defaultPort, _ := strings.Cut(defaultListen, ":")
	ports := []string{defaultPort}
	if dir, err := node.DataDir(dataDir); err == nil {
		running, _ := embedded.Find(dir) // with no serve, there is no other port
		if u, err := url.Parse(running.HTTP); err == nil && u.Port() != "" {
			ports = append(ports, u.Port())
		}
	}
	for i := range file.Servers {
		s := &file.Servers[i]
		if !s.Spec.Disabled && (startsItself(s.Spec.Endpoint, file.Path) || reachesGateway(s.Spec, ports)) {
			s.Notes = append(s.Notes, config.Note{Text: "warning: this looks like toolberth itself. A server that leads back to the toolberth " +
				"that runs it is invalid, so keep this entry in a file that only your MCP client reads"})
		}
	}
}

// commandWords splits a command and its arguments, those of a `sh -c` too.
func commandWords(e events.Endpoint) []string {
	return strings.FieldsFunc(e.Command+" "+strings.Join(e.Args, " "), func(r rune) bool { return strings.ContainsRune(" \t\n\"';=", r) })
}

// startsItself reports whether a command is `toolberth stdio`, unless on other files alone.
func startsItself(e events.Endpoint, path string) bool {
	words := commandWords(e)
	program := slices.IndexFunc(words, func(word string) bool {
		return strings.HasPrefix(filepath.Base(word), "toolberth") || filepath.Base(word) == filepath.Base(os.Args[0])
	})
	if program < 0 || !slices.Contains(words[program:], "stdio") {
		return false
	}
	return !slices.Contains(words, "--config") || slices.ContainsFunc(slices.Concat(words, e.Args), func(word string) bool {
		if !filepath.IsAbs(word) {
			word = filepath.Join(e.Dir, word)
		}
		a, _ := os.Stat(word) // SameFile is false for a missing one
		b, _ := os.Stat(path)
		return os.SameFile(a, b)
	})
}

// reachesGateway reports whether an entry, or the bridge that it starts, has the URL of an
// /mcp endpoint with toolberth's port, name or kind of token.
func reachesGateway(spec events.Spec, ports []string) bool {
	e := spec.Endpoint
	words := append(commandWords(e), e.URL)
	marked := spec.Name == "toolberth" ||
		slices.ContainsFunc(slices.Concat(words, slices.Collect(maps.Values(e.Headers)), slices.Collect(maps.Values(e.Env))), ownToken.MatchString)
	return slices.ContainsFunc(words, func(word string) bool {
		u, err := url.Parse(word)
		return err == nil && u.Host != "" && strings.Contains(u.Path+"/", "/mcp/") && (marked || slices.Contains(ports, u.Port()))
	})
}
