package restrict

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/dialect"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// readToolLists reads the keys with which clients list tools in an entry.
func readToolLists(r *field.Reader, keys *field.Keys, d dialect.Dialect, o *Offer) {
	o.Exclude = r.Globs(keys.Take("excludeTools"))
	for _, key := range []string{"disallowedTools", "deniedTools", "blockedTools"} {
		o.hide(r.Globs(keys.Take(key))...)
	}
	denied := keys.Take("disabledTools")
	if names := r.Names(denied); slices.Contains(names, "*") {
		o.hide("*")
	} else {
		o.hide(o.literals(denied, names)...)
	}

	include := keys.Take("includeTools")
	if d.Name == dialect.Gemini {
		// The key is Gemini CLI's own here, and it reads "name(...)" as "name".
		names := r.Names(include)
		for i, name := range names {
			names[i], _, _ = strings.Cut(name, "(")
		}
		o.allowOnly(include, names)
	} else {
		o.Include = r.Globs(include)
	}
	for _, key := range []string{"enabled_tools", "available_tools", "allowedTools", "tools"} {
		f := keys.Take(key)
		if key == "tools" && f.Is(tree.Object) {
			readToolTable(r, o, f)
			continue
		}
		names := r.Names(f)
		allowsAll := key == "tools" && slices.Contains(names, "*") || len(names) == 0 && d.EmptyListAllowsAll
		if !allowsAll {
			o.allowOnly(f, names)
		}
	}
}

// readToolTable hides the tools that a table of settings by tool turns off.
func readToolTable(r *field.Reader, o *Offer, table field.Field) {
	for _, m := range r.Members(table, tree.Exact) {
		f := table.Child(m)
		on, isFlag := tree.Truth(f.Node)
		if isFlag && !on || !r.Flag(f.Key("enabled"), true) || tree.IsOn(f.Get("disabled")) {
			o.hide(m.Key)
		} else {
			r.Note(f, "is ignored; use includeTools or excludeTools")
		}
	}
}
