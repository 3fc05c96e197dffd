package mend

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/lazyregexp"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// SchemaID is the $id of a tool's output schema.
type SchemaID struct{ id, schema string }

// IDsOf returns the ids that legacy clients would get with these tools.
func IDsOf(tools []Offer) (ids []SchemaID) {
	for _, tool := range tools {
		if tool.WithoutID != "" {
			schema := gjson.Get(tool.Legacy, "outputSchema")
			ids = append(ids, SchemaID{strings.ToLower(strings.TrimSuffix(schema.Get("$id").Str, "#")), schema.Raw})
		}
	}
	return ids
}

// SchemaIDs has the output schemas in one list, by their ids. A legacy client keeps one
// schema for an $id, and would check a tool's results against another tool's.
type SchemaIDs map[string]string

// Add adds one server's ids, and reports false if another schema has one of them.
func (known SchemaIDs) Add(ids []SchemaID) bool {
	for _, s := range ids {
		if other, ok := known[s.id]; ok && other != s.schema {
			return false
		}
		known[s.id] = s.schema
	}
	return true
}

// plainID matches a name, URL or URN that no client fails to parse, and that cannot
// point into another schema.
var plainID = lazyregexp.New(`^((https?://[a-z][a-z0-9.-]*)?[\w/-][\w./-]*|urn:uuid:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|urn:[a-t][a-z0-9]{1,30}:[\w.:-]+)#?$`)

// withoutIDs returns a schema with no $id, unless keepOwn is set and its own is plain.
// Ajv registers those of all tools in one table, and fails on a clash with an inner one.
func withoutIDs(schema gjson.Result, keepOwn bool) string {
	if !schema.IsObject() || !strings.Contains(schema.Raw, "$id") && !strings.Contains(schema.Raw, `\u00`) {
		return schema.Raw
	}
	inner := func(_ string, v gjson.Result) string { return withoutIDs(v, false) }
	return mapMembers(schema, func(key string, v gjson.Result) string {
		switch {
		case key == "$id" && keepOwn && plainID.MatchString(v.Str):
			keepOwn = false
			return v.Raw
		case key == "$id":
			return ""
		case holds[key] == data:
			return v.Raw
		case holds[key] == namedSchemas && v.IsObject():
			return mapMembers(v, inner)
		case holds[key] == listedSchemas && v.IsArray():
			var after []string
			changed := false
			for i, element := range v.Array() {
				after = append(after, inner("", element))
				changed = changed || after[i] != element.Raw
			}
			if changed {
				return rawjson.Array(after)
			}
		}
		return inner(key, v)
	})
}

// holding is what Ajv takes a keyword's value for, when it looks for ids and anchors.
type holding int

const (
	oneSchema holding = iota // even for a keyword that it does not know
	namedSchemas
	listedSchemas
	data
)

var holds = map[string]holding{
	"properties": namedSchemas, "patternProperties": namedSchemas, "dependencies": namedSchemas, "$defs": namedSchemas, "definitions": namedSchemas,
	"items": listedSchemas, "allOf": listedSchemas, "anyOf": listedSchemas, "oneOf": listedSchemas,
	"default": data, "const": data, "enum": data,
}
