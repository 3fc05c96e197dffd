package dashboard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// parameter is a field of the form that calls a tool.
type parameter struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Required    bool   `json:"required,omitempty"`
	Description string `json:"description,omitempty"`
	// Default and Choices are JSON text.
	Default string   `json:"default,omitempty"`
	Choices []string `json:"choices,omitempty"`
}

const (
	// maxFields bounds a form and each list of choices. Beyond it there is "Edit as JSON".
	maxFields = 200
	// maxRead bounds the bytes of schema that are read for one form, and maxDepth the
	// nesting, since references can loop. A field past either takes any JSON.
	maxRead  = 32 << 20
	maxDepth = 16
)

// schemaReader reads one input schema.
type schemaReader struct {
	refs rawjson.Refs
	read int
}

func parameters(schema gjson.Result) (fields []parameter) {
	r := schemaReader{refs: rawjson.Refs{Root: schema}}
	required, seen := map[string]bool{}, map[string]bool{}
	for _, part := range r.parts(schema, 0) {
		for _, name := range part.Get("required").Array() {
			required[name.Str] = true
		}
		if properties := part.Get("properties"); properties.IsObject() {
			properties.ForEach(func(name, property gjson.Result) bool {
				if !seen[name.Str] && len(fields) < maxFields {
					seen[name.Str] = true
					fields = append(fields, r.parameter(name.Str, property))
				}
				return len(fields) < maxFields
			})
		}
	}
	for i := range fields {
		fields[i].Required = required[fields[i].Name]
	}
	return fields
}

func (r *schemaReader) parameter(name string, property gjson.Result) parameter {
	p := parameter{Name: name}
	for _, part := range r.parts(property, 0) {
		p.Description = cmp.Or(p.Description, clip(part.Get("description").Str, 4*maxLine))
		p.Default = cmp.Or(p.Default, clip(part.Get("default").Raw, maxLine))
	}
	types, choices := r.values(property, 0)
	// Null is how many generators write "optional", and an empty field does as well.
	types = slices.DeleteFunc(types, func(name string) bool { return name == "null" })
	p.Type = cmp.Or(clip(strings.Join(types, " or "), 80), "any")
	if len(choices) <= maxFields && !slices.Equal(choices, []string{"null"}) {
		p.Choices = choices
	}
	return p
}

// parts returns a schema, and those that its $ref and allOf add to it.
func (r *schemaReader) parts(schema gjson.Result, depth int) []gjson.Result {
	r.read += len(schema.Raw)
	if !schema.IsObject() || depth > maxDepth || depth > 0 && r.read > maxRead {
		return nil
	}
	all := []gjson.Result{schema}
	if ref := rawjson.Get(schema, "$ref"); ref.Exists() {
		target, read := r.refs.Resolve(ref.Str)
		r.read += read
		all = append(all, r.parts(target, depth+1)...)
	}
	for _, part := range schema.Get("allOf").Array() {
		all = append(all, r.parts(part, depth+1)...)
	}
	return all
}

// values returns the types that a schema allows, and its choices if it allows no other value.
func (r *schemaReader) values(schema gjson.Result, depth int) (types, choices []string) {
	for _, part := range r.parts(schema, depth) {
		partTypes, partChoices := r.union(slices.Concat(part.Get("anyOf").Array(), part.Get("oneOf").Array()), depth+1)
		if named := part.Get("type").Array(); len(named) > 0 {
			partTypes = nil
			for _, t := range named {
				partTypes = addNew(partTypes, t.Str)
			}
		}
		listed := part.Get("enum").Array()
		if only := part.Get("const"); only.Exists() {
			listed = []gjson.Result{only}
		}
		if len(listed) > 0 {
			partChoices = nil
			for _, choice := range listed {
				partChoices = addNew(partChoices, rawjson.Spell(choice.Get("@ugly").Raw))
			}
		}
		if types == nil {
			types = partTypes
		}
		if choices == nil {
			choices = partChoices
		}
	}
	return types, choices
}

// union is values for a list of alternatives.
func (r *schemaReader) union(alternatives []gjson.Result, depth int) (types, choices []string) {
	open := false
	for _, alternative := range alternatives {
		itsTypes, itsChoices := r.values(alternative, depth)
		if itsChoices == nil && slices.Equal(itsTypes, []string{"null"}) {
			itsChoices = []string{"null"}
		}
		if itsTypes == nil {
			itsTypes = []string{"any"}
		}
		open = open || itsChoices == nil
		types, choices = addNew(types, itsTypes...), addNew(choices, itsChoices...)
	}
	if open {
		return types, nil
	}
	return types, choices
}

// addNew appends the values that the list lacks, until it is too long to be offered.
func addNew(list []string, values ...string) []string {
	for _, value := range values {
		if len(list) <= maxFields && !slices.Contains(list, value) {
			list = append(list, value)
		}
	}
	return list
}
