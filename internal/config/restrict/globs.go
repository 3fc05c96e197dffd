package restrict

import (
	"strings"

	"github.com/toolberth/toolberth/internal/glob"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// covers reports whether wide matches every name that the other glob does.
func covers(wide, other string) bool {
	return wide == other || !strings.Contains(wide, "?") && glob.Match([]string{wide}, glob.Strict(other))
}

var notInToolName = lazyregexp.New(`[^A-Za-z0-9_-]`)

// sanitized returns a name as most clients give it to a model.
func sanitized(name string) string { return notInToolName.ReplaceAllString(name, "_") }

// loose makes globs over sanitized names match the names that a server gives. Only
// newer workers can own such a server, so it is for clients that do rewrite names.
func loose(globs []string) []string {
	for i, pattern := range globs {
		globs[i] = strings.ReplaceAll(pattern, "_", `\_`)
	}
	return globs
}

// strict undoes loose.
func strict(globs []string) []string {
	for i, pattern := range globs {
		globs[i] = glob.Strict(pattern)
	}
	return globs
}

// matchesText matches a URL or a command line, in whose pattern only "*" is special.
func matchesText(pattern, text string) bool {
	return glob.Match([]string{strings.NewReplacer(`\`, `\\`, "?", `\?`).Replace(pattern)}, text)
}
