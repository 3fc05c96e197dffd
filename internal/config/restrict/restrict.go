// Package restrict honours whatever keeps a server or a tool from being used.
//
// A rule is a restriction that lies outside the entries, and names servers or tools as its
// client does. Each client has a file here, with a function that applies its rules to an [Offer].
package restrict

import (
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/dialect"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/layout"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// clients has the rules of each client. They apply wherever they are found, so that a dialect
// taken for another loses none.
var clients = []func(settings, Server, *Offer){
	applySwitches, applyClaude, applyGemini, applyOpencode, applyLibreChat, applyZed,
	applyCrush, applyAmazonQ, applyKiro, applyAmp, applySMG, applyVSCode,
}

// Server is what a rule may test of an entry.
type Server struct {
	layout.Entry
	Endpoint *events.Endpoint
	// Scope is for the placeholders in a rule.
	Scope expand.Scope
}

// Rules are those of one file.
type Rules struct {
	top      *tree.Node
	dialect  dialect.Dialect
	fileName string
	// servers has the names by which the rules know the file's servers.
	servers map[string]bool
	// matched has each rule, by the note to give if it matches no entry.
	matched map[tree.Note]bool
}

// New returns the rules of the file that has that base name.
func New(file *layout.File, fileName string) *Rules {
	servers := map[string]bool{}
	for _, entry := range file.Entries {
		servers[entry.ListedAs] = true
	}
	return &Rules{top: file.Top, dialect: file.Dialect, fileName: fileName, servers: servers, matched: map[tree.Note]bool{}}
}

// Apply returns what the entry's keys and the file's rules leave of a server.
// Where several restrict, all of them apply.
func (rs *Rules) Apply(r *field.Reader, keys *field.Keys, s Server) *Offer {
	disabled, enabled := r.Flag(keys.Take("disabled"), false), r.Flag(keys.Take("enabled"), true)
	o := &Offer{Disabled: disabled || !enabled, r: r}
	readToolLists(r, keys, rs.dialect, o)
	if o.Include != nil && len(o.Include) == 0 {
		r.Note(field.At(s.Value, "the allow list"), "is empty, so no tool is offered")
	}
	for _, apply := range clients {
		apply(settings{Reader: r, Rules: *rs}, s, o)
	}
	if slices.Contains(o.Exclude, "*") { // nothing is left for a loose glob to decide
		o.Include, o.Exclude = strict(o.Include), strict(o.Exclude)
	}
	o.Include, o.Exclude = field.SortedSet(o.Include), field.SortedSet(o.Exclude)
	return o
}

// Notes points out the rules that have no effect, once they have been applied to every entry.
func (rs *Rules) Notes() []tree.Note {
	notes := rs.agentNotes()
	for note, matched := range rs.matched {
		if !matched {
			notes = append(notes, note)
		}
	}
	return notes
}

// agentNotes points out the rules that hold for only one of a client's agents or profiles.
func (rs *Rules) agentNotes() (notes []tree.Note) {
	for _, path := range []string{"agent", "agent.profiles"} {
		agents := field.Setting(rs.top, path)
		members, _ := agents.Distinct(tree.Exact)
		for _, m := range members {
			hasRules := rs.dialect.Name == dialect.Opencode && (m.Value.Get("tools") != nil || m.Value.Get("permission") != nil)
			if hasRules || m.Value.Get("context_servers") != nil || m.Value.Get("enable_all_context_servers") != nil {
				notes = append(notes, agents.Child(m).Remark("has rules for one agent or profile, which do not apply; use includeTools or excludeTools"))
			}
		}
	}
	return notes
}
