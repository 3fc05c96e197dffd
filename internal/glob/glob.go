// Package glob matches names against the patterns of config files, tokens and
// flags. Unlike in path.Match, a slash is a character like any other.
package glob

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Match reports whether name matches any of the globs. In a glob, "*" stands for
// any run of characters, "?" for any one, and "\" makes the next one literal. The
// exception is "\_", for the rules of clients that rewrite names: it stands for "_"
// and for what they replace with it, which is all but ASCII letters, digits and "-".
func Match(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return glob == name || matchOne(glob, name) })
}

var quoted = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`)

// Quote returns the glob that matches name and nothing else.
func Quote(name string) string { return quoted.Replace(name) }

var strict = strings.NewReplacer(`\\`, `\\`, `\_`, "_")

// Strict returns a glob with "_" in place of each "\_", which is how the first release reads it.
func Strict(glob string) string { return strict.Replace(glob) }

// matchOne goes back only to the latest star, so its time is bounded by the
// product of the lengths. A matcher that recurses at each star can be stalled by
// a server's choice of tool name.
func matchOne(glob, name string) bool {
	var starred bool
	var afterStar, unmatched string
	for glob != "" || name != "" {
		_, size := utf8.DecodeRuneInString(name)
		literal := glob
		if len(glob) > 1 && glob[0] == '\\' {
			literal = glob[1:]
		}
		switch {
		case strings.HasPrefix(glob, "*"):
			glob = glob[1:]
			starred, afterStar, unmatched = true, glob, name
		case name != "" && strings.HasPrefix(glob, "?"):
			glob, name = glob[1:], name[size:]
		case name != "" && strings.HasPrefix(glob, `\_`) && !isKept(name[0]):
			glob, name = glob[2:], name[size:]
		case name != "" && strings.HasPrefix(literal, name[:size]):
			glob, name = literal[size:], name[size:]
		case starred && unmatched != "":
			_, size = utf8.DecodeRuneInString(unmatched)
			unmatched = unmatched[size:]
			glob, name = afterStar, unmatched
		default:
			return false
		}
	}
	return true
}

func isKept(c byte) bool {
	return c == '-' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
