package mend

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// Ajv compiles by recursion, so a schema can overflow its stack. Each level, through
// references too, costs levelCost, and each earlier sibling one.
const (
	maxCost   = 1000
	levelCost = 10
)

// keywordTypes has the JSON types that Ajv insists on, for the keywords of draft 7.
var keywordTypes = map[string][]string{
	"maximum": {"number"}, "minimum": {"number"}, "exclusiveMaximum": {"number"}, "exclusiveMinimum": {"number"}, "multipleOf": {"number"},
	"maxLength": {"number"}, "minLength": {"number"}, "maxItems": {"number"}, "minItems": {"number"},
	"maxProperties": {"number"}, "minProperties": {"number"},
	"$ref": {"string"}, "pattern": {"string"}, "format": {"string"},
	"formatMaximum": {"string"}, "formatMinimum": {"string"}, "formatExclusiveMaximum": {"string"}, "formatExclusiveMinimum": {"string"},
	"uniqueItems": {"boolean"}, "nullable": {"boolean"},
	"enum": {"array"}, "required": {"array"}, "allOf": {"array"}, "anyOf": {"array"}, "oneOf": {"array"},
	"properties": {"object"}, "patternProperties": {"object"}, "dependencies": {"object"},
	"items": {"object", "boolean", "array"}, "additionalItems": {"object", "boolean"}, "contains": {"object", "boolean"},
	"additionalProperties": {"object", "boolean"}, "propertyNames": {"object", "boolean"},
	"not": {"object", "boolean"}, "if": {"object", "boolean"}, "then": {"object", "boolean"}, "else": {"object", "boolean"},
}

var (
	typeNames      = []any{"string", "number", "integer", "boolean", "null", "object", "array"}
	orderedFormats = []any{"date", "time", "date-time", "iso-time", "iso-date-time"}
)

// compiles reports why the TypeScript SDK's Ajv would fail to compile a schema, which
// has no $id but its own. Like Ajv, it does not look at definitions that are not used.
func compiles(schema string) error {
	var root map[string]any
	if err := json.Unmarshal([]byte(schema), &root); err != nil {
		return err
	}
	refs, err := newReferences(root)
	if err != nil {
		return err
	}
	delete(root, "$id")
	c := compiler{refs: refs, visited: map[string]bool{}}
	return c.schema(root, 0)
}

type compiler struct {
	refs    references
	visited map[string]bool // references
}

func (c compiler) schema(value any, cost int) error {
	if cost > maxCost {
		return errors.New("it is too large or too deep for clients to compile")
	}
	switch s := value.(type) {
	case bool:
		return nil
	case []any:
		if len(s) == 0 { // how PHP writes {}
			return nil
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(s)) {
			if err := checkKeyword(s, key); err != nil {
				return err
			}
			if err := c.descend(key, s[key], cost+levelCost); err != nil {
				return err
			}
		}
		return nil
	}
	return fmt.Errorf("it has %s in place of a schema", show(value))
}

// descend compiles the schemas that a keyword applies.
func (c compiler) descend(key string, value any, cost int) error {
	var schemas []any
	switch v := value.(type) {
	case string:
		if key != "$ref" || c.visited[v] {
			return nil
		}
		c.visited[v] = true
		target, err := c.refs.follow(v)
		if err != nil {
			return err
		}
		schemas = []any{target}
	case []any:
		if holds[key] == listedSchemas {
			schemas = v
		}
	case map[string]any:
		switch {
		case keywordTypes[key] == nil:
		case holds[key] != namedSchemas:
			schemas = []any{v}
		default:
			for _, name := range slices.Sorted(maps.Keys(v)) {
				if key != "dependencies" || !allStrings(v[name]) {
					schemas = append(schemas, v[name])
				}
			}
		}
	}
	for i, s := range schemas {
		if err := c.schema(s, cost+i); err != nil {
			return err
		}
	}
	return nil
}

// checkKeyword checks one keyword of a schema, apart from the schemas within it.
func checkKeyword(schema map[string]any, key string) error {
	value := schema[key]
	if types := keywordTypes[key]; types != nil && !slices.Contains(types, jsonType(value)) {
		return fmt.Errorf("its %q is %s, not of type %s", key, show(value), types[0])
	}
	sound := true
	switch key {
	case "id", "$id", "$async":
		return fmt.Errorf("clients do not support its keyword %q", key)
	case "type":
		sound = !slices.ContainsFunc(asList(value), func(t any) bool { return !slices.Contains(typeNames, t) })
	case "nullable":
		types, typed := schema["type"]
		if !typed || len(asList(types)) == 0 || value == false && slices.Contains(asList(types), "null") {
			return errors.New(`it has "nullable" without a type that agrees`)
		}
	case "enum":
		sound = len(asList(value)) > 0
	case "required":
		sound = allStrings(value)
	case "formatMaximum", "formatMinimum", "formatExclusiveMaximum", "formatExclusiveMinimum":
		sound = slices.Contains(orderedFormats, schema["format"])
	case "pattern":
		pattern, _ := value.(string)
		return checkPatterns(pattern)
	case "patternProperties":
		byPattern, _ := value.(map[string]any)
		return checkPatterns(slices.Sorted(maps.Keys(byPattern))...)
	}
	if !sound {
		return fmt.Errorf("its %q cannot be %s", key, show(value))
	}
	return nil
}

func checkPatterns(patterns ...string) error {
	for _, p := range patterns {
		if !isPattern(p) {
			return fmt.Errorf("its pattern %s is not a JavaScript regular expression in Unicode mode", show(p))
		}
	}
	return nil
}

func asList(value any) []any {
	if list, ok := value.([]any); ok {
		return list
	}
	return []any{value}
}

func allStrings(value any) bool {
	list, ok := value.([]any)
	return ok && !slices.ContainsFunc(list, func(v any) bool { return jsonType(v) != "string" })
}

func jsonType(value any) string {
	switch value.(type) {
	case string:
		return "string"
	case float64:
		return "number"
	case bool:
		return "boolean"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return "null"
}

func show(value any) string {
	text, _ := rawjson.Marshal(value) // it was decoded from JSON
	return brief(string(text))
}
