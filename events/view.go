package events

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// View says which of a server's tools are offered and how. It never changes the
// stored catalog, and it holds no secret, so the record carries it in the clear.
type View struct {
	// Include has globs of the tools to offer. Nil offers all; empty offers none.
	Include []string `json:"includeTools,omitzero"`
	// Exclude has globs of tools to hide, and wins over Include.
	Exclude []string `json:"excludeTools,omitempty"`
	// Rename and Describe give a tool, by its own name, another name or
	// description at the gateway.
	Rename   map[string]string `json:"renameTools,omitempty"`
	Describe map[string]string `json:"describeTools,omitempty"`
	// StaleFor is how long stale tools stay on offer; nil means five minutes.
	StaleFor *Duration `json:"staleFor,omitempty"`
}

// Offers reports whether the view lets the tool through.
func (v View) Offers(tool string) bool {
	return (v.Include == nil || Match(v.Include, tool)) && !Match(v.Exclude, tool)
}

// StaleLimit returns how long stale tools stay on offer.
func (v View) StaleLimit() time.Duration {
	if v.StaleFor == nil {
		return 5 * time.Minute
	}
	return v.StaleFor.Std()
}

func (v View) clone() View {
	return View{
		Include: slices.Clone(v.Include), Exclude: slices.Clone(v.Exclude),
		Rename: maps.Clone(v.Rename), Describe: maps.Clone(v.Describe),
		StaleFor: clonePointer(v.StaleFor),
	}
}

// Match reports whether name matches any of the globs. In a glob, "*" stands for
// any run of characters, "?" for any one, and "\" makes the next one literal.
func Match(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return glob == name || matchGlob(glob, name) })
}

// matchGlob goes back only to the latest star, so its time is bounded by the
// product of the lengths. A matcher that recurses at each star can be stalled by
// a server's choice of tool name.
func matchGlob(glob, name string) bool {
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
