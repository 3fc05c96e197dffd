package events

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	// maxSchemaDepth bounds how deep parameters are compared one by one.
	maxSchemaDepth = 32
	// A comparison may read workPerByte times its two schemas, and baseWork bytes
	// more, however their references multiply.
	workPerByte = 32
	baseWork    = 1 << 20
)

// schemaWalk compares two JSON schemas, parameter by parameter.
type schemaWalk struct {
	*report
	before, after *schema
	// output is set for a schema of results, which breaks its readers by allowing
	// more, where one of inputs breaks its senders by allowing less.
	output bool
	// seen has the pairs of places already compared, which ends recursive types.
	seen map[[2]string]bool
	// work is how many more bytes may be read.
	work int
	// cutShort is set when a bound ended the walk.
	cutShort bool
}

func compareSchemas(r *report, before, after gjson.Result, output bool) {
	w := &schemaWalk{
		report: r, output: output, seen: map[[2]string]bool{},
		work: baseWork + workPerByte*(len(before.Raw)+len(after.Raw)),
	}
	w.before, w.after = newSchema(before, &w.work), newSchema(after, &w.work)
	w.compare("", before, after, 0)
	if w.cutShort {
		// What was not read may break a caller, and a false alarm costs less.
		r.note(true, "%s changed, and is too intricate to compare in full", w.subject(""))
		return
	}
	// No parameter leads to these, but an agent that is shown the schema reads them.
	for _, section := range []string{"$defs", "definitions"} {
		was, is := members(members(before)[section]), members(members(after)[section])
		for _, name := range keysOf(was, is) {
			if ref := "#/" + section + "/" + name; !w.before.used[ref] && !w.after.used[ref] {
				r.value(w.subject("")+": "+plain(section+"."+name), was[name], is[name])
			}
		}
	}
}

func (w *schemaWalk) subject(path string) string {
	switch {
	case w.output && path == "":
		return "output"
	case w.output:
		return fmt.Sprintf("output field %q", path)
	case path == "":
		return "input"
	default:
		return fmt.Sprintf("parameter %q", path)
	}
}

func (w *schemaWalk) compare(path string, before, after gjson.Result, depth int) {
	// Equal text can still refer to definitions that differ.
	if before.Raw == after.Raw && !strings.Contains(before.Raw, "$ref") {
		return
	}
	pair := [2]string{before.Raw, after.Raw}
	if w.seen[pair] {
		return
	}
	if strings.Contains(before.Raw, "$ref") || strings.Contains(after.Raw, "$ref") {
		w.seen[pair] = true
	}
	was, is := w.before.shapeOf(before), w.after.shapeOf(after)
	if w.work -= len(path); w.work < 0 || depth > maxSchemaDepth {
		w.cutShort = true
		return
	}
	subject := w.subject(path)
	w.compareTypes(subject, was.types, is.types)
	w.compareEnums(subject, was.enum, is.enum)
	for _, key := range keysOf(was.other, is.other) {
		w.value(subject+": "+plain(key), was.other[key], is.other[key])
	}
	names := slices.Concat(keysOf(was.properties, is.properties), keysOf(was.required, is.required))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		inner := strings.TrimPrefix(path+"."+name, ".")
		if w.work -= len(inner); w.work < 0 {
			w.cutShort = true
			return
		}
		a, b := was.properties[name], is.properties[name]
		if w.presence(w.subject(inner), a, b, was.required[name], is.required[name], w.output) {
			w.compare(inner, a, b, depth+1)
		}
	}
	for _, suffix := range keysOf(was.elements, is.elements) {
		a, b := was.elements[suffix], is.elements[suffix]
		// Elements that came or went with their container are told as its type.
		if (a.Exists() && b.Exists()) || maps.Equal(was.types, is.types) {
			w.compare(path+suffix, a, b, depth+1)
		} else if b.Exists() {
			w.value(w.subject(path+suffix), a, b)
		}
	}
}

func (w *schemaWalk) compareTypes(subject string, was, is set) {
	if (was == nil) == (is == nil) && maps.Equal(was, is) {
		return
	}
	narrow, wide := was, is
	if w.output {
		narrow, wide = is, was
	}
	lost := narrow.without(wide)
	if wide["number"] {
		lost = slices.DeleteFunc(lost, func(t string) bool { return t == "integer" })
	}
	breaking := wide != nil && (narrow == nil || len(lost) > 0)
	w.note(breaking, "%s: type changed from %s to %s", subject, typeNames(was), typeNames(is))
}

func typeNames(types set) string {
	switch {
	case types == nil:
		return "any"
	case len(types) == 0:
		return "none"
	default:
		return plain(strings.Join(types.without(nil), " or "))
	}
}

func (w *schemaWalk) compareEnums(subject string, was, is set) {
	list := func(values []string) string { return plain(strings.Join(values, ", ")) }
	switch {
	case was == nil && is == nil:
	case was == nil:
		w.note(!w.output, "%s: now limited to %s", subject, list(is.without(nil)))
	case is == nil:
		w.note(w.output, "%s: no longer limited to %s", subject, list(was.without(nil)))
	default:
		if lost := was.without(is); len(lost) > 0 {
			w.note(!w.output, "%s: no longer allows %s", subject, list(lost))
		}
		if gained := is.without(was); len(gained) > 0 {
			w.note(false, "%s: now also allows %s", subject, list(gained))
		}
	}
}

// canonical returns the form of a value that equal values share.
func canonical(v gjson.Result) string { return string(rawjson.AppendCanonical(nil, v.Raw)) }
