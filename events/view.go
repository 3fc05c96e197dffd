package events

import (
	"maps"
	"slices"
	"time"

	"github.com/toolberth/toolberth/internal/glob"
)

// View says which of a server's tools are offered and how. It never changes the
// stored catalog, and it holds no secret, so the record carries it in the clear.
//
// In a glob, "*" stands for any run of characters, "?" for any one, and "\" makes
// the next one literal.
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
	// SpillOver, if set, is the size in bytes above which a gateway stores a tool's result,
	// and gives an MCP client its start.
	SpillOver int `json:"spillOver,omitempty"`
}

// MinSpillOver is the smallest [View.SpillOver].
const MinSpillOver = 1000

// Offers reports whether the view lets the tool through.
func (v View) Offers(tool string) bool {
	return (v.Include == nil || glob.Match(v.Include, tool)) && !glob.Match(v.Exclude, tool)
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
		StaleFor: clonePointer(v.StaleFor), SpillOver: v.SpillOver,
	}
}
