package events

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// set is a set of strings. As a constraint, nil allows everything.
type set map[string]bool

// without returns the sorted members of s that are not in other.
func (s set) without(other set) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s)), func(v string) bool { return other[v] })
}

// both returns the constraint that allows only what a and b do.
func both(a, b set) set {
	if a == nil {
		return b
	}
	if b != nil {
		maps.DeleteFunc(a, func(v string, _ bool) bool { return !b[v] })
	}
	return a
}

// either returns the constraint that allows what a or b does.
func either(a, b set) set {
	if a == nil || b == nil {
		return nil
	}
	maps.Copy(a, b)
	return a
}

// shape is one level of a schema with its references followed and its allOf,
// anyOf and oneOf folded in, so that two ways to write one thing compare equal.
type shape struct {
	types, enum, required set
	properties            map[string]gjson.Result
	// elements has the schemas of array items and map values, by path suffix.
	elements map[string]gjson.Result
	// other has the remaining keywords.
	other map[string]gjson.Result
}

// schema reads the shapes of one schema document.
type schema struct {
	refs rawjson.Refs
	// used has every reference that was followed, unescaped, and open those being followed.
	used, open set
	work       *int
}

func newSchema(root gjson.Result, work *int) *schema {
	return &schema{refs: rawjson.Refs{Root: root}, used: set{}, open: set{}, work: work}
}

func (s *schema) shapeOf(node gjson.Result) shape {
	sh := shape{
		required: set{}, properties: map[string]gjson.Result{},
		elements: map[string]gjson.Result{}, other: map[string]gjson.Result{},
	}
	if *s.work -= len(node.Raw); *s.work < 0 {
		return sh
	}
	if node.Type == gjson.False {
		sh.types = set{}
	}
	keywords := members(node)
	var parts []shape
	for _, key := range keysOf(keywords, nil) {
		switch v := keywords[key]; {
		case key == "$defs" || key == "definitions":
		case key == "$ref" && s.resolve(v.Str).Exists():
			parts = append(parts, s.follow(v.Str))
		case key == "allOf" && v.IsArray():
			for _, part := range v.Array() {
				parts = append(parts, s.shapeOf(part))
			}
		case (key == "anyOf" || key == "oneOf") && v.IsArray():
			parts = append(parts, s.union(v.Array()))
		default:
			sh.read(key, v)
		}
	}
	for _, part := range parts {
		sh.types, sh.enum = both(sh.types, part.types), both(sh.enum, part.enum)
		maps.Copy(sh.required, part.required)
		s.gather(&sh, []shape{part}, "allOf")
	}
	return sh
}

// read takes in one keyword that does not combine schemas.
func (sh *shape) read(key string, v gjson.Result) {
	collect := func(values []gjson.Result, name func(gjson.Result) string) set {
		names := set{}
		for _, value := range values {
			names[name(value)] = true
		}
		return names
	}
	switch {
	case key == "type":
		sh.types = collect(v.Array(), gjson.Result.String)
	case key == "enum" && v.IsArray():
		sh.enum = both(sh.enum, collect(v.Array(), canonical))
	case key == "const":
		sh.enum = both(sh.enum, set{canonical(v): true})
	case key == "required" && v.IsArray():
		sh.required = collect(v.Array(), gjson.Result.String)
	case key == "properties" && v.IsObject():
		sh.properties = members(v)
	case (key == "items" || key == "prefixItems") && v.IsArray():
		for i, item := range v.Array() {
			sh.elements[fmt.Sprintf("[%d]", i)] = item
		}
	case key == "items":
		sh.elements["[]"] = v
	case key == "additionalProperties" && v.IsObject():
		sh.elements[".*"] = v
	default:
		sh.other[key] = v
	}
}

// union returns the shape that allows what any of the branches does.
func (s *schema) union(branches []gjson.Result) shape {
	u := s.shapeOf(gjson.Result{})
	u.types, u.enum = set{}, set{}
	var required set
	shapes := make([]shape, len(branches))
	for i, branch := range branches {
		b := s.shapeOf(branch)
		shapes[i] = b
		// The null branch of an optional value says nothing about the value.
		if len(b.types) != 1 || !b.types["null"] {
			u.enum = either(u.enum, b.enum)
		}
		if b.types == nil || b.types["object"] {
			required = both(required, b.required)
		}
		u.types = either(u.types, b.types)
	}
	if len(u.enum) == 0 {
		u.enum = nil
	}
	maps.Copy(u.required, required)
	s.gather(&u, shapes, "anyOf")
	return u
}

// gather adds the properties, elements and other keywords of parts to sh. A
// name that occurs more than once gets a list of its values: for schemas, under
// the keyword that combines them.
func (s *schema) gather(sh *shape, parts []shape, keyword string) {
	merge := func(into map[string]gjson.Result, of func(shape) map[string]gjson.Result, format string) {
		values := map[string]set{}
		for _, part := range parts {
			for name, v := range of(part) {
				if values[name] == nil {
					values[name] = set{}
				}
				values[name][v.Raw] = true
			}
		}
		for name, raws := range values {
			if own, ok := into[name]; ok {
				raws[own.Raw] = true
			}
			text := strings.Join(raws.without(nil), ",")
			if len(raws) > 1 {
				text = fmt.Sprintf(format, text)
			}
			if *s.work -= len(text); *s.work < 0 {
				return
			}
			into[name] = gjson.Parse(text)
		}
	}
	combined := `{"` + keyword + `":[%s]}`
	merge(sh.properties, func(p shape) map[string]gjson.Result { return p.properties }, combined)
	merge(sh.elements, func(p shape) map[string]gjson.Result { return p.elements }, combined)
	merge(sh.other, func(p shape) map[string]gjson.Result { return p.other }, "[%s]")
}

// follow returns the shape that a local reference leads to. A reference back to
// itself adds nothing.
func (s *schema) follow(ref string) shape {
	if len(s.open) > maxSchemaDepth {
		*s.work = -1
	}
	if s.open[ref] {
		return s.shapeOf(gjson.Result{})
	}
	keys, _ := rawjson.Pointer(ref) // it has been resolved
	s.used["#/"+strings.Join(keys, "/")], s.open[ref] = true, true
	defer delete(s.open, ref)
	return s.shapeOf(s.resolve(ref))
}

// resolve returns what a reference such as "#/$defs/Name" points at, if it is local.
func (s *schema) resolve(ref string) gjson.Result {
	target, read := s.refs.Resolve(ref)
	*s.work -= read
	return target
}
