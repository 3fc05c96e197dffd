package events

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// Instructions is the kind of a [Change] to the server's instructions. No
// definition has this kind.
const Instructions Kind = "instructions"

// Op is what happened to a definition.
type Op string

// The things that can happen to a definition.
const (
	Added   Op = "added"
	Changed Op = "changed"
	Deleted Op = "deleted"
	// HeldBack and Restored come only between revisions under drift: hold. The first is
	// withdrawn until a change to it is approved, and the second is back as it was.
	HeldBack Op = "held"
	Restored Op = "restored"
)

// Change is how one definition differs between two catalogs.
type Change struct {
	Kind Kind `json:"kind"`
	// Name is the definition's name. It is empty for [Instructions].
	Name string `json:"name,omitempty"`
	Op   Op     `json:"op"`
	// Breaking marks a change that can break an existing caller: a definition or
	// a parameter removed, a parameter newly required, a type changed or an enum
	// narrowed. Resources come and go as data does, so theirs never is.
	Breaking bool `json:"breaking,omitempty"`
	// Details say what differs, for people: their wording may change. Each is
	// one line, with the server's text in full and its invisible characters escaped.
	Details []string `json:"details,omitempty"`
	// Edits has the parts of those details that tell of a long value's change.
	Edits []Edit `json:"edits,omitempty"`
}

// Edit is a detail in parts, so that the words that changed can be picked out.
type Edit struct {
	// Detail is its index in [Change.Details].
	Detail  int    `json:"detail"`
	Subject string `json:"subject,omitempty"`
	Was     string `json:"was"`
	Is      string `json:"is"`
}

// Diff is how two catalogs differ.
type Diff struct {
	// Changes has tools, prompts, resources, templates and then the
	// instructions, each kind sorted by name.
	Changes []Change `json:"changes"`
}

// Compare returns what turns before into after. A nil catalog counts as empty.
// The order of definitions and of keys does not count.
func Compare(before, after *Catalog) Diff {
	before, after = cmp.Or(before, &Catalog{}), cmp.Or(after, &Catalog{})
	d := Diff{Changes: []Change{}}
	for _, kind := range kinds {
		d.Changes = append(d.Changes, compareLists(kind, *before.Of(kind), *after.Of(kind))...)
	}
	if was, is := before.Instructions, after.Instructions; was != is {
		d.Changes = append(d.Changes, compareInstructions(was, is))
	}
	return d
}

func compareInstructions(was, is string) Change {
	r, op := &report{}, Changed
	switch {
	case was == "":
		op = Added
		r.note(false, "added: %q", is)
	case is == "":
		op = Deleted
		r.note(false, "removed: %q", was)
	default:
		r.changed("", plain(strconv.Quote(was)), plain(strconv.Quote(is)))
	}
	return Change{Kind: Instructions, Op: op, Details: r.details, Edits: r.edits}
}

// Breaking reports whether any change can break an existing caller.
func (d Diff) Breaking() bool {
	return slices.ContainsFunc(d.Changes, func(c Change) bool { return c.Breaking })
}

// Names returns the sorted names of the definitions of one kind that op happened to.
func (d Diff) Names(kind Kind, op Op) []string {
	var names []string
	for _, c := range d.Changes {
		if c.Kind == kind && c.Op == op {
			names = append(names, c.Name)
		}
	}
	return names
}

func compareLists(kind Kind, before, after []Definition) []Change {
	if slices.Equal(before, after) {
		return nil
	}
	old, current := byName(before), byName(after)
	var changes []Change
	for name, is := range current {
		if was, ok := old[name]; !ok {
			changes = append(changes, Change{Kind: kind, Name: name, Op: Added})
		} else if !rawjson.Equal(was, is) {
			changes = append(changes, compareDefinitions(kind, name, was, is))
		}
	}
	for name := range old {
		if _, ok := current[name]; !ok {
			changes = append(changes, Change{Kind: kind, Name: name, Op: Deleted, Breaking: kind != Resource})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Name, b.Name) })
	return changes
}

// byName indexes definitions. Of duplicates the first wins, as in a listing.
func byName(list []Definition) map[string]string {
	index := make(map[string]string, len(list))
	for _, d := range slices.Backward(list) {
		index[d.Name] = string(d.JSON)
	}
	return index
}

func compareDefinitions(kind Kind, name, before, after string) Change {
	r := &report{}
	was, is := members(gjson.Parse(before)), members(gjson.Parse(after))
	for _, key := range keysOf(was, is) {
		a, b := was[key], is[key]
		if rawjson.Equal(a.Raw, b.Raw) {
			continue
		}
		noted := len(r.details)
		switch {
		case kind == Tool && key == "inputSchema":
			compareSchemas(r, a, b, false)
		case kind == Tool && key == "outputSchema" && a.IsObject():
			compareSchemas(r, a, b, true)
		case kind == Prompt && key == "arguments":
			compareArguments(r, a, b)
		case a.IsObject() && b.IsObject():
			inA, inB := members(a), members(b)
			for _, inner := range keysOf(inA, inB) {
				r.value(plain(key+"."+inner), inA[inner], inB[inner])
			}
		}
		if len(r.details) == noted {
			r.value(plain(key), a, b)
		}
	}
	if len(r.details) == 0 {
		r.note(false, "a repeated key changed")
	}
	if r.omitted > 0 {
		r.details = append(r.details, fmt.Sprintf("and %d more differences", r.omitted))
	}
	return Change{Kind: kind, Name: name, Op: Changed, Breaking: r.breaking, Details: r.details, Edits: r.edits}
}

func compareArguments(r *report, before, after gjson.Result) {
	index := func(list gjson.Result) map[string]gjson.Result {
		arguments := map[string]gjson.Result{}
		for _, a := range slices.Backward(list.Array()) {
			arguments[a.Get("name").Str] = a
		}
		return arguments
	}
	old, current := index(before), index(after)
	for _, name := range keysOf(old, current) {
		a, b := old[name], current[name]
		subject := fmt.Sprintf("argument %q", name)
		if !r.presence(subject, a, b, a.Get("required").Bool(), b.Get("required").Bool(), false) {
			continue
		}
		was, is := members(a), members(b)
		for _, key := range keysOf(was, is) {
			if key != "required" {
				r.value(subject+": "+plain(key), was[key], is[key])
			}
		}
	}
}

// members indexes an object. Of repeated keys the last wins, as in most parsers.
func members(object gjson.Result) map[string]gjson.Result {
	index := map[string]gjson.Result{}
	if object.IsObject() {
		object.ForEach(func(key, value gjson.Result) bool {
			index[key.Str] = value
			return true
		})
	}
	return index
}

// keysOf returns the keys that are in either map, sorted.
func keysOf[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
